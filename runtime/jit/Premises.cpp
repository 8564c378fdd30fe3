#include "runtime/jit/Premises.h"

#include "runtime/launch/Scalar.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace kiln::runtime {

using support::Parameter;
using Role = support::Argument::Role;

Premises::Premises(const Request &request, const Choices &given, const HeaderText &header)
    : assumptions(describeSpecialization(request)) {
  for (const Parameter &parameter : request.signature().parameters)
    if (parameter.kind == Parameter::Kind::Const && !given.given.constants.contains(parameter.name))
      addConstant(request, given, parameter);
  for (const Guard &guard : request.guards)
    if (!guard.isVacuous())
      assumptions.push_back(describe(guard));
  llvm::append_range(assumptions, header.conditions);
  addOverlaps(request);
  if (llvm::any_of(request.guards, [](const Guard &guard) {
        return guard.argument.role == Role::Extent && guard.assumption.isPassed();
      }))
    assumptions.emplace_back("each extent is at least 0 and below 2^62");
  assumptions.emplace_back("the grid has at least 1 program, and fewer than 2^31");
}

/// A default that reads an extent is compiled in, though the extent itself may not be.
void Premises::addConstant(const Request &request, const Choices &given,
                           const Parameter &constant) {
  const support::Constant &value = request.specialization.constants.at(constant.name);
  if (!constant.defaultValue) {
    warnings.push_back(llvm::formatv("{0} has no value, so the code is right only where {0} = {1}; "
                                     "give it one, as with -D {0}=VALUE",
                                     constant.name, formatConstant(value)));
    return;
  }
  std::vector<llvm::StringRef> guessed;
  bool canChange = false;
  for (const std::string &name : constant.defaultValue->names) {
    auto isCompiledIn = [&](const Guard &guard) {
      return guard.argument.name == name && !guard.assumption.isPassed();
    };
    if (!llvm::is_contained(request.signature().extents, name))
      continue;
    canChange |= llvm::none_of(request.guards, isCompiledIn);
    if (!given.extents.contains(name))
      guessed.emplace_back(name);
  }
  if (!canChange)
    return;
  assumptions.push_back(describeDefault(constant, value));
  if (!guessed.empty())
    warnings.push_back(llvm::formatv("{0} is compiled in, so the code is right only where {1}; "
                                     "give {2} a value, as with --shape {3}=SIZE",
                                     constant.name, assumptions.back(),
                                     llvm::join(guessed, " and "), guessed.front()));
}

void Premises::addOverlaps(const Request &request) {
  const support::Signature &signature = request.signature();
  for (const Parameter &tensor : signature.parameters) {
    if (tensor.access == support::Access::In || !request.specialization.has(tensor))
      continue;
    std::vector<llvm::StringRef> twins;
    for (const auto [output, input] : signature.inplace) {
      const unsigned own = signature.indexOf(tensor);
      const Parameter &twin = signature.parameters[own == output ? input : output];
      if ((own == output || own == input) && request.specialization.has(twin))
        twins.emplace_back(twin.name);
    }
    assumptions.push_back(
        tensor.name + " overlaps neither itself nor another tensor" +
        (twins.empty() ? "" : ", but may be the very same view as " + llvm::join(twins, " or ")));
  }
}

} // namespace kiln::runtime

#include "support/Formulas.h"

#include "support/FloatMode.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"

namespace kiln::support {

std::optional<uint64_t> LoweredFormula::evaluate(const Specialization &specialization,
                                                 const Extents &extents) const {
  llvm::SmallVector<uint64_t, 4> arguments;
  for (const std::string &name : names) {
    if (auto extent = extents.find(name); extent != extents.end())
      arguments.push_back(extent->second);
    else if (auto found = specialization.constants.find(name);
             found != specialization.constants.end())
      arguments.push_back(bitsOf(found->second));
    else
      return std::nullopt;
  }
  return evaluate(arguments);
}

std::optional<uint64_t> LoweredFormula::evaluate(llvm::ArrayRef<uint64_t> arguments) const {
  std::optional<DefaultFloatMode> mode;
  if (llvm::any_of(steps, [](const Step &step) { return isFloat(step.dtype); }))
    mode.emplace();
  Registers registers;
  if (steps.empty() || runSteps(steps, arguments, registers) != steps.size())
    return std::nullopt;
  return registers[result];
}

} // namespace kiln::support

#include "runtime/jit/Request.h"

#include "codegen/Codegen.h"
#include "kernels_dsl/frontend/Module.h"
#include "runtime/launch/Scalar.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace kiln::runtime {

std::vector<std::string> describeSpecialization(const Request &request) {
  const support::Specialization &chosen = request.specialization;
  std::vector<std::string> lines;
  for (const auto &[name, dtype] : chosen.types)
    lines.push_back(name + " = " + support::nameOf(dtype).str());
  for (const auto &[name, value] : chosen.constants)
    lines.push_back(name + " = " + formatConstant(value));
  for (const support::Parameter &parameter : request.signature().parameters)
    if (parameter.optional)
      lines.push_back(parameter.name + (chosen.has(parameter) ? " is present" : " is absent"));
  return lines;
}

static std::string keyOf(const Request &request, const std::string &digest) {
  const support::Target &target = request.target;
  std::vector<std::string> lines = {
      digest + " " + request.signature().name, "the target is " + target.name(),
      target.isGpu() ? target.toolchain : codegen::hostKey(),
      // A machine's other figures follow from its instruction set and the toolchain.
      llvm::formatv("the machine is {0} with {1} SMs and {2} bytes of shared memory",
                    target.machine.isa.name(), target.machine.smCount, target.machine.sharedBytes)};
  lines.emplace_back(target.machine.features.hasWarpgroups ? "it has wgmma" : "it has no wgmma");
  for (const support::ScheduleField &field : support::kScheduleFields) {
    const unsigned value = request.schedule.*field.member;
    lines.push_back(field.name.str() + " = " + (value ? std::to_string(value) : "the default"));
  }
  lines.emplace_back(request.specialization.check ? "checks are on" : "checks are off");
  llvm::append_range(lines, describeSpecialization(request));
  for (const Guard &guard : request.guards)
    if (guard.argument.role != support::Argument::Role::Scalar)
      lines.push_back(describe(guard));
  return llvm::join(lines, "\n");
}

std::string keyOf(const Request &request) {
  return keyOf(request, request.source.interface().digest);
}

std::string tuningKeyOf(const Request &request) {
  return keyOf(request, "tuned " + request.source.kernel().module().tokenDigest());
}

} // namespace kiln::runtime

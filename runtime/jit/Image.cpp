#include "runtime/jit/Image.h"

#include "runtime/device/Target.h"
#include "runtime/device/cuda/FitRegisters.h"
#include "runtime/interface/Failure.h"
#include "runtime/jit/Compiler.h"
#include "support/CompilerBug.h"
#include "support/Try.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace kiln::runtime {
namespace {

llvm::Error refuseLongParameters(const Request &request, const codegen::Artifact &code,
                                 const cuda::Driver &driver) {
  return llvm::make_error<Failure>(
      KILN_ERROR_SOURCE,
      llvm::formatv(
          "kernel '{0}' is passed {1} addresses, strides, scalars and extents, past the "
          "limit of 4096 bytes that a driver for CUDA {2} takes; give it fewer tensors or "
          "axes, or use a driver for CUDA {3} or later",
          request.signature().name, code.arguments.size(),
          cuda::formatCudaVersion(driver.cudaVersion), cuda::formatCudaVersion(kCudaWithPtx81)));
}

/// Empty if the code has one shape. Its steps then read all of a call's arguments, and not only
/// those that are `passed`.
std::optional<support::ShapeChooser>
chooserFor(const Request &request, support::ShapeChooser chooser, llvm::ArrayRef<unsigned> passed) {
  support::Teams &teams = chooser.teams;
  if (!teams.isOpen())
    return std::nullopt;
  // The CPU runs a program's threads in turn, so more teams would only repeat work.
  if (!request.target.isGpu())
    for (unsigned *count : {&teams.perBlock, &teams.slots, &teams.cluster})
      *count = std::max(*count, 1U);
  for (support::Step &step : chooser.trips)
    if (step.opcode == support::Opcode::Argument)
      step.immediate = passed[step.immediate];
  return chooser;
}

} // namespace

llvm::Expected<VariantInterface> interfaceOf(const Request &request, const Compiled &compiled) {
  std::vector<unsigned> passed;
  for (const support::Argument &argument : compiled.code.arguments) {
    const Guard *found = llvm::find_if(
        request.guards, [&](const Guard &guard) { return guard.argument == argument; });
    if (found == request.guards.end())
      return llvm::make_error<support::CompilerBug>("the code takes an unknown argument, " +
                                                    describe(argument));
    passed.push_back(found - request.guards.begin());
  }
  auto chooser = chooserFor(request, compiled.report.chooser, passed);
  return VariantInterface{request.specialization, request.guards,
                          compiled.header,        std::move(passed),
                          compiled.code.entry,    compiled.report.schedule,
                          compiled.code.launch,   request.source.interface().files,
                          std::move(chooser),     compiled.code.maps};
}

llvm::Expected<Image> Image::build(const Request &request, AcceptHeader accept) {
  Compiled compiled = KILN_TRY(compile(request, Product::Code, accept, Purpose::Launch));
  codegen::Artifact &code = compiled.code;
  if (request.target.isGpu()) {
    llvm::Expected<const cuda::Driver &> driver = cuda::Driver::get();
    if (!driver)
      return driver.takeError();
    if (code.hasLongParameters() && driver->cudaVersion < kCudaWithPtx81)
      return refuseLongParameters(request, code, *driver);
    cuda::Cubin cubin = KILN_TRY(cuda::assembleWithDriver(
        *driver, code.contents, code.isa.isSpecific ? std::optional(code.isa) : std::nullopt));
    code.contents = std::move(cubin.bytes);
    if (cubin.registers)
      compiled.report.chooser.warpsPerSm =
          cuda::warpsHeld(request.target.machine, *cubin.registers);
  }
  return Image{KILN_TRY(interfaceOf(request, compiled)), std::move(code.contents)};
}

llvm::Expected<Image> Image::parse(llvm::StringRef bytes) {
  const auto [line, code] = bytes.split('\n');
  return Image{KILN_TRY(llvm::json::parse<VariantInterface>(line)), code.str()};
}

std::string Image::bytes() const { return llvm::formatv("{0}\n", toJSON(interface)).str() + code; }

} // namespace kiln::runtime

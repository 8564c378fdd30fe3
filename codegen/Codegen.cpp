#include "codegen/Codegen.h"

#include "codegen/Backend.h"
#include "codegen/Target.h"
#include "codegen/Translate.h"
#include "dialect/CompilerBug.h"
#include "dialect/Ops.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Module.h"

namespace kiln::codegen {
namespace {

std::string entryName(llvm::StringRef kernel) {
  // Names that PTX or ptxas keeps for itself, and the one function that a kernel may call.
  static constexpr std::array<llvm::StringRef, 6> kReserved = {
      "_", "A7", "WARP_SZ", "function_name", "inlined_at", "vprintf"};
  std::string name = kernel.str();
  std::ranges::replace_if(name, [](char letter) { return !llvm::isAlnum(letter); }, '_');
  const bool isRefused = name.empty() || llvm::isDigit(name[0]) || name.starts_with("__") ||
                         llvm::is_contained(kReserved, name);
  return isRefused ? "kiln_" + name : name;
}

llvm::Expected<Code> compile(mlir::ModuleOp module, std::optional<unsigned> architecture,
                             Output output) {
  if (architecture && !llvm::is_contained(gpuArchitectures(), *architecture))
    return llvm::createStringError("cannot compile for sm_" + llvm::Twine(*architecture));
  auto kernels = module.getOps<ir::KernelOp>();
  ir::KernelOp kernel = llvm::hasSingleElement(kernels) ? *kernels.begin() : nullptr;
  if (!kernel || !kernel.getWarps() || !kernel.getSharedBytes())
    return llvm::make_error<ir::CompilerBug>("code generation needs one per-thread kernel");

  Code code{{},
            entryName(kernel.getName()),
            kernel.describeArguments(),
            *kernel.getWarps(),
            *kernel.getSharedBytes()};
  llvm::LLVMContext context;
  context.setDiscardValueNames(output != Output::Llvm);
  llvm::Module translated(code.entry, context);
  const std::unique_ptr<Target> target =
      architecture ? createGpuTarget(translated, *architecture) : createHostTarget(translated);
  if (llvm::Error error = translate(kernel, code.entry, *target))
    return error;
  if (llvm::Error error = runBackend(translated, architecture, output).moveInto(code.contents))
    return error;
  return code;
}

} // namespace

llvm::ArrayRef<unsigned> gpuArchitectures() {
  static constexpr std::array kArchitectures = {80U, 86U, 89U, 90U, 100U, 120U};
  return kArchitectures;
}

llvm::Expected<Code> emitPtx(mlir::ModuleOp module, unsigned architecture) {
  return compile(module, architecture, Output::Machine);
}

llvm::Expected<Code> emitHostObject(mlir::ModuleOp module) {
  return compile(module, std::nullopt, Output::Machine);
}

llvm::Expected<Code> emitLlvm(mlir::ModuleOp module, std::optional<unsigned> architecture) {
  return compile(module, architecture, Output::Llvm);
}

const std::string &hostKey() { return describeHost(); }

} // namespace kiln::codegen

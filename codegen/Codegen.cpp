#include "codegen/Codegen.h"

#include "codegen/Backend.h"
#include "codegen/Translate.h"
#include "codegen/common/Emitter.h"
#include "dialect/Ops.h"
#include "support/CompilerBug.h"
#include "support/Try.h"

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

} // namespace

llvm::Expected<Artifact> generate(mlir::ModuleOp module, const support::Target &target,
                                  Output output) {
  auto kernels = module.getOps<ir::KernelOp>();
  ir::KernelOp kernel = llvm::hasSingleElement(kernels) ? *kernels.begin() : nullptr;
  if (!kernel || !kernel.getWarps() || !kernel.getSharedBytes())
    return llvm::make_error<support::CompilerBug>("code generation needs one per-thread kernel");

  Artifact artifact{
      {}, entryName(kernel.getName()), kernel.describeArguments(), kernel.getLaunchShape()};
  llvm::LLVMContext context;
  context.setDiscardValueNames(output != Output::Llvm);
  llvm::Module translated(artifact.entry, context);
  const std::unique_ptr<Emitter> emitter =
      target.isGpu() ? createPtxEmitter(translated, target.machine) : createHostEmitter(translated);
  KILN_TRY(translate(kernel, artifact.entry, *emitter));
  artifact.contents = KILN_TRY(runBackend(translated, target, output));
  return artifact;
}

const std::string &hostKey() { return describeHost(); }

} // namespace kiln::codegen

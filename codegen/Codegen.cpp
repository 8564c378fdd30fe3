#include "codegen/Codegen.h"

#include "codegen/Translate.h"
#include "codegen/common/Passes.h"
#include "codegen/host/Host.h"
#include "codegen/nvptx/Ptx.h"
#include "dialect/Ops.h"
#include "support/CompilerBug.h"
#include "support/Try.h"

#include "codegen/common/UnitOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/MathExtras.h"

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

llvm::Error verify(const llvm::Module &module) {
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  if (llvm::verifyModule(module, &stream))
    return llvm::make_error<support::CompilerBug>("invalid LLVM IR: " + problems);
  return llvm::Error::success();
}

} // namespace

bool Artifact::hasLongParameters() const {
  uint64_t bytes = 0;
  for (const support::Argument &argument : arguments) {
    const uint64_t size = support::byteSize(argument.dtype);
    bytes = llvm::alignTo(bytes, size) + size;
  }
  if (!maps.empty())
    bytes = llvm::alignTo(bytes, support::kMapAlignment) + maps.size() * support::kMapBytes;
  return bytes > 4096;
}

llvm::Expected<Artifact> generate(mlir::ModuleOp module, const support::Target &target,
                                  Output output) {
  auto kernels = module.getOps<ir::KernelOp>();
  ir::KernelOp kernel = llvm::hasSingleElement(kernels) ? *kernels.begin() : nullptr;
  if (!kernel || !kernel.getWarps() || !kernel.getSharedBytes())
    return llvm::make_error<support::CompilerBug>("code generation needs one per-thread kernel");

  Artifact artifact{
      {}, entryName(kernel.getName()), kernel.describeArguments(), kernel.getLaunchShape()};
  for (ir::TensorMapAttr map : kernel.getTensorMaps())
    artifact.maps.push_back({map.getTensor().str(), map.getElementBytes(), map.getAxes().vec(),
                             map.getColumns(), map.getRows()});
  artifact.isa = target.machine.isa;
  PtxNeeds needs{.hasLongParameters = artifact.hasLongParameters()};
  kernel.walk([&](mlir::Operation *op) {
    artifact.isa.isSpecific |= WarpgroupOps::contains(op);
    needs.usesUnits |= UnitOps::contains(op);
  });
  llvm::LLVMContext context;
  context.setDiscardValueNames(output != Output::Llvm);
  llvm::Module translated(artifact.entry, context);
  const std::unique_ptr<Emitter> emitter = target.isGpu()
                                               ? createPtxEmitter(translated, target.machine)
                                               : createHostEmitter(translated, target.machine);
  KILN_TRY(translate(kernel, artifact.entry, *emitter));
  permuteBytes(emitter->builder());
  widenInPairs(emitter->builder());
  convertFields(emitter->builder());
  KILN_TRY(verify(translated));
  artifact.contents =
      KILN_TRY(target.isGpu() ? compileToPtx(emitter->builder(), artifact.isa, needs, output)
                              : compileForHost(translated, output));
  return artifact;
}

const std::string &hostKey() { return describeHost(); }

} // namespace kiln::codegen

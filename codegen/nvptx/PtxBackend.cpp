#include "codegen/nvptx/Ptx.h"

#include "codegen/common/Llvm.h"
#include "codegen/common/Passes.h"
#include "codegen/nvptx/AvoidCalls.h"
#include "codegen/nvptx/HideOperands.h"
#include "codegen/nvptx/PairExtremes.h"
#include "codegen/nvptx/PtxBuilder.h"
#include "codegen/nvptx/Workarounds.h"
#include "support/Try.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/LICM.h"
#include "llvm/Transforms/Scalar/LoopPassManager.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"

using namespace llvm;

namespace kiln::codegen {
namespace {

// Some of the GPU back end takes quadratic time. Past the first of these instruction counts it goes
// without reworking addresses, and past the second it leaves all optimising to the driver.
constexpr unsigned kLongKernel = 4000, kVeryLongKernel = 16000;

/// LLVM writes the lowest version of PTX that has the GPU, which may be too low for the kernel.
Processor gpuProcessor(support::InstructionSet isa, const Module &module, PtxNeeds needs) {
  const bool predatesPtx81 = is_contained({80U, 86U, 87U, 89U, 90U}, isa.capability);
  const bool needsPtx81 =
      needs.hasLongParameters || (isa.capability == 89 && usesFp8Instructions(module));
  if (predatesPtx81 && needsPtx81)
    return {"nvptx64-nvidia-cuda", isa.name(), "+ptx81"};
  const bool needsPtx80 =
      needs.usesUnits || Intrinsic::getDeclarationIfExists(
                             &module, Intrinsic::nvvm_barrier_cluster_arrive_relaxed_aligned);
  return {"nvptx64-nvidia-cuda", isa.name(), predatesPtx81 && needsPtx80 ? "+ptx80" : ""};
}

/// Lowering has chosen the code's shape and the driver optimises again, so this only tidies.
FunctionPassManager gpuPasses() {
  FunctionPassManager tidy;
  tidy.addPass(InstCombinePass());
  tidy.addPass(createFunctionToLoopPassAdaptor(LICMPass(LICMOptions()), /*UseMemorySSA=*/true));
  tidy.addPass(SimplifyCFGPass());
  return tidy;
}

/// LLVM takes 64-bit integers to be as cheap as narrower ones, and undoes a truncation that loses
/// nothing. On a GPU they cost twice as much. So the optimiser is told that they are not native,
/// and the back end is not told which truncations are exact.
void optimiseKeepingIntegersNarrow(Module &module, TargetMachine &machine) {
  module.setDataLayout("e-i64:64-n16:32");
  optimise(module, machine, gpuPasses());
  module.setDataLayout(machine.createDataLayout());
  for (Function &function : module)
    for (Instruction &instruction : instructions(function))
      if (isa<TruncInst>(instruction))
        instruction.dropPoisonGeneratingFlags();
}

} // namespace

Expected<std::string> compileToPtx(ScalarBuilder &builder, support::InstructionSet isa,
                                   PtxNeeds needs, Output output) {
  Module &module = builder.module;
  const auto machine =
      KILN_TRY(aimAt(gpuProcessor(isa, module, needs), CodeGenOptLevel::Less, module));
  optimiseKeepingIntegersNarrow(module, *machine);
  guardInstructions(module);
  hideOperands(module);
  pairExtremes(module);
  avoidCalls(builder);
  orderForRegisters(module);
  inlineBranching(module);
  if (output == Output::Llvm)
    return textOf(module);

  withholdInstructions(module, *machine);
  const unsigned length = module.getInstructionCount();
  SmallVector<StringRef> skipped;
  if (length > kVeryLongKernel) {
    machine->setOptLevel(CodeGenOptLevel::None);
    splitLongBlocks(module);
    // At each call of a private function, the back end would look at all the others.
    for (Function &function : module)
      function.setLinkage(GlobalValue::ExternalLinkage);
  } else {
    skipped = {"machine-sink"}; // It would undo `orderForRegisters`.
    // It runs several times, finds next to nothing after `gpuPasses`, and takes 7% of a compile.
    skipped.push_back("early-cse");
    // It can regroup a chain of integer maxima for ever.
    skipped.push_back("nary-reassociate");
    if (length > kLongKernel)
      skipped.push_back("slsr");
  }
  const std::string ptx =
      KILN_TRY(writeCode(module, *machine, CodeGenFileType::AssemblyFile, skipped));
  return mendPtx(ptx);
}

} // namespace kiln::codegen

#include "codegen/host/Host.h"

#include "codegen/common/Llvm.h"
#include "codegen/common/Passes.h"
#include "support/Try.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Instructions.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/Transforms/Coroutines/CoroCleanup.h"
#include "llvm/Transforms/Coroutines/CoroEarly.h"
#include "llvm/Transforms/Coroutines/CoroSplit.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "llvm/Transforms/Scalar/DCE.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/SCCP.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"
#include "llvm/Transforms/Scalar/Sink.h"

using namespace llvm;

namespace kiln::codegen {
namespace {

const Processor &hostProcessor() {
  static const Processor kHost = [] {
    std::vector<std::string> features;
    for (const auto &[name, isPresent] : sys::getHostCPUFeatures())
      features.push_back((isPresent ? "+" : "-") + name.str());
    sort(features);
    return Processor{sys::getProcessTriple(), sys::getHostCPUName().str(), join(features, ",")};
  }();
  return kHost;
}

ModulePassManager hostPasses() {
  FunctionPassManager tidy;
  tidy.addPass(DCEPass());
  tidy.addPass(EarlyCSEPass());
  ModulePassManager passes;
  passes.addPass(createModuleToFunctionPassAdaptor(std::move(tidy)));
  passes.addPass(CoroEarlyPass());
  // Recomputing values after each pause, in place of saving them, can multiply the code.
  const std::function<bool(Instruction &)> recomputes = [](Instruction &) { return false; };
  passes.addPass(createModuleToPostOrderCGSCCPassAdaptor(CoroSplitPass(recomputes)));
  passes.addPass(CoroCleanupPass());
  // Splitting leaves dead copies of the body, behind branches on constants.
  passes.addPass(createModuleToFunctionPassAdaptor(SCCPPass()));
  passes.addPass(createModuleToFunctionPassAdaptor(SimplifyCFGPass()));
  // What only one side of a branch needs moves there, as it does on a GPU.
  passes.addPass(createModuleToFunctionPassAdaptor(SinkingPass()));
  passes.addPass(GlobalDCEPass());
  return passes;
}

/// A routine is short and is called for each element, so it pays for it to save the few registers
/// that it uses. LLVM then also selects its instructions with care, which it does not for a kernel.
void makeCheapToCall(Function &function) {
  if (function.isDeclaration() || !function.doesNotAccessMemory())
    return;
  function.setCallingConv(CallingConv::PreserveMost);
  for (User *call : function.users())
    cast<CallInst>(call)->setCallingConv(CallingConv::PreserveMost);
}

/// The host's instruction scheduler takes time quadratic in the length of a block.
void splitLongBlocks(Function &function) {
  constexpr unsigned kLongestBlock = 1000;
  SmallVector<Instruction *> cuts;
  for (BasicBlock &block : function) {
    unsigned length = 0;
    for (Instruction &instruction : make_range(block.getFirstNonPHIOrDbgOrAlloca(), block.end()))
      if (++length % kLongestBlock == 0)
        cuts.push_back(&instruction);
  }
  for (Instruction *cut : reverse(cuts))
    cut->getParent()->splitBasicBlock(cut);
}

} // namespace

Expected<std::string> compileForHost(Module &module, Output output) {
  // Optimising takes four times as long, and far more than that for a long kernel.
  const auto machine = KILN_TRY(aimAt(hostProcessor(), CodeGenOptLevel::None, module));
  inlineBranching(module); // Before the tidying, which takes its results out of their array.
  optimise(module, *machine, hostPasses());
  orderForRegisters(module); // After the coroutine is split, so that nothing crosses a pause.
  for_each(module, makeCheapToCall);
  for_each(module, splitLongBlocks);
  if (output == Output::Llvm)
    return textOf(module);
  return writeCode(module, *machine, CodeGenFileType::ObjectFile);
}

const std::string &describeHost() {
  static const std::string kText =
      hostProcessor().triple + " " + hostProcessor().name + " " + hostProcessor().features;
  return kText;
}

} // namespace kiln::codegen

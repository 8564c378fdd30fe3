#include "codegen/host/Host.h"

#include "codegen/common/Llvm.h"
#include "codegen/common/Passes.h"
#include "codegen/host/Coroutine.h"
#include "support/Try.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Instructions.h"
#include "llvm/TargetParser/Host.h"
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

FunctionPassManager hostPasses() {
  FunctionPassManager tidy;
  tidy.addPass(SimplifyCFGPass());
  // What only one side of a branch needs moves there, as it does on a GPU.
  tidy.addPass(SinkingPass());
  return tidy;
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

} // namespace

Expected<std::string> compileForHost(Module &module, Output output) {
  // Optimising takes four times as long, and far more than that for a long kernel.
  const auto machine = KILN_TRY(aimAt(hostProcessor(), CodeGenOptLevel::None, module));
  inlineBranching(module); // Before the tidying, which takes its results out of their array.
  optimise(module, *machine, hostPasses());
  splitAtPauses(module);
  orderForRegisters(module); // After the coroutine is split, so that nothing crosses a pause.
  for_each(module, makeCheapToCall);
  splitLongBlocks(module);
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

#include "codegen/Backend.h"

#include "codegen/nvptx/GpuBuilder.h"
#include "codegen/nvptx/OrderForRegisters.h"
#include "support/CompilerBug.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/Transforms/Coroutines/CoroCleanup.h"
#include "llvm/Transforms/Coroutines/CoroEarly.h"
#include "llvm/Transforms/Coroutines/CoroSplit.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/DCE.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/LICM.h"
#include "llvm/Transforms/Scalar/SCCP.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace kiln::codegen {
namespace {

// Some of the GPU back end takes quadratic time. Past the first of these instruction counts it goes
// without reworking addresses, and past the second it leaves all optimising to the driver.
constexpr unsigned kLongKernel = 4000, kVeryLongKernel = 16000;

struct Processor {
  std::string triple, name, features;
};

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

/// LLVM writes the lowest version of PTX that has the GPU.
Processor gpuProcessor(support::InstructionSet isa, const Module &module) {
  return {"nvptx64-nvidia-cuda", isa.name(),
          isa.capability == 89 && usesFp8Instructions(module) ? "+ptx81" : ""};
}

void registerTargets() {
  [[maybe_unused]] static const bool kRegistered = [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    InitializeNativeTarget();
    InitializeNativeTargetAsmPrinter();
    return true;
  }();
}

Expected<std::unique_ptr<TargetMachine>> createMachine(const Processor &processor,
                                                       CodeGenOptLevel level) {
  registerTargets();
  const Triple triple(processor.triple);
  std::string problem;
  const llvm::Target *target = TargetRegistry::lookupTarget(triple, problem);
  if (!target)
    return createStringError("cannot compile for " + processor.triple + ": " + problem);
  TargetOptions options;
  options.AllowFPOpFusion = FPOpFusion::Strict;
  options.MCOptions.AsmVerbose = false;
  return std::unique_ptr<TargetMachine>(target->createTargetMachine(
      triple, processor.name, processor.features, options, Reloc::PIC_, CodeModel::Small, level));
}

/// Lowering has chosen the code's shape and the driver optimises again, so this only tidies.
ModulePassManager gpuPasses() {
  FunctionPassManager tidy;
  tidy.addPass(DCEPass());
  tidy.addPass(EarlyCSEPass());
  tidy.addPass(InstCombinePass());
  tidy.addPass(createFunctionToLoopPassAdaptor(LICMPass(LICMOptions()), /*UseMemorySSA=*/true));
  tidy.addPass(SimplifyCFGPass());
  ModulePassManager passes;
  passes.addPass(createModuleToFunctionPassAdaptor(std::move(tidy)));
  passes.addPass(GlobalDCEPass());
  return passes;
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
  passes.addPass(GlobalDCEPass());
  return passes;
}

/// Inlines what `ScalarBuilder::branching` defined.
void expandBranchingCalls(Module &module) {
  for (Function &function : module) {
    // From the last, since each splits its block and moves what follows.
    SmallVector<CallInst *> calls;
    for (Instruction &instruction : instructions(function))
      if (auto *call = dyn_cast<CallInst>(&instruction);
          call && call->hasFnAttr(Attribute::AlwaysInline))
        calls.push_back(call);
    for (CallInst *call : reverse(calls)) {
      InlineFunctionInfo unused;
      InlineFunction(*call, unused);
    }
  }
  for (Function &function : make_early_inc_range(module))
    if (function.hasFnAttribute(Attribute::AlwaysInline))
      function.eraseFromParent();
}

/// Leaves out some of the back end's own passes. Sinking would undo the schedule.
class PassFilter final : public OptPassGate {
public:
  explicit PassFilter(bool isLong) : isLong(isLong) {}

  bool isEnabled() const override { return true; }
  bool shouldRunPass(StringRef name, StringRef) const override {
    return name != "machine-sink" && !(isLong && (name == "slsr" || name == "nary-reassociate"));
  }

private:
  bool isLong;
};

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

void optimise(Module &module, TargetMachine &machine, ModulePassManager passes) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  passes.run(module, modules);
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

Expected<std::string> runBackend(Module &module, const support::Target &target, Output output) {
  SmallString<0> text;
  raw_svector_ostream stream(text);
  if (verifyModule(module, &stream))
    return make_error<support::CompilerBug>("invalid LLVM IR: " + text);

  // Optimising for the host takes four times as long, and far more than that for a long kernel.
  auto machine =
      createMachine(target.isGpu() ? gpuProcessor(target.machine.isa, module) : hostProcessor(),
                    target.isGpu() ? CodeGenOptLevel::Less : CodeGenOptLevel::None);
  if (!machine)
    return machine.takeError();
  module.setTargetTriple((*machine)->getTargetTriple());
  module.setDataLayout((*machine)->createDataLayout());
  if (!target.isGpu()) {
    optimise(module, **machine, hostPasses());
    for_each(module, splitLongBlocks);
  } else {
    optimiseKeepingIntegersNarrow(module, **machine);
    for_each(module, orderForRegisters);
    expandBranchingCalls(module);
  }

  if (output == Output::Llvm) {
    stream << module;
    return std::string(text);
  }
  if (module.getInstructionCount() > kVeryLongKernel)
    (*machine)->setOptLevel(CodeGenOptLevel::None);
  PassFilter filter(module.getInstructionCount() > kLongKernel);
  module.getContext().setOptPassGate(filter);
  legacy::PassManager emission;
  const auto type = target.isGpu() ? CodeGenFileType::AssemblyFile : CodeGenFileType::ObjectFile;
  if ((*machine)->addPassesToEmitFile(emission, stream, nullptr, type))
    return make_error<support::CompilerBug>("LLVM cannot write code for this target");
  emission.run(module);
  return std::string(text);
}

const std::string &describeHost() {
  static const std::string kText =
      hostProcessor().triple + " " + hostProcessor().name + " " + hostProcessor().features;
  return kText;
}

} // namespace kiln::codegen

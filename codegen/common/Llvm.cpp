#include "codegen/common/Llvm.h"

#include "support/CompilerBug.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "llvm/Transforms/Scalar/DCE.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"

using namespace llvm;

namespace kiln::codegen {
namespace {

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

/// While it lives, the back end leaves out the passes of some names.
class PassFilter final : public OptPassGate {
public:
  PassFilter(LLVMContext &context, ArrayRef<StringRef> skipped)
      : context(context), previous(context.getOptPassGate()), skipped(skipped) {
    context.setOptPassGate(*this);
  }
  PassFilter(const PassFilter &) = delete;
  PassFilter &operator=(const PassFilter &) = delete;
  ~PassFilter() override { context.setOptPassGate(previous); }

  bool isEnabled() const override { return true; }
  bool shouldRunPass(StringRef name, StringRef) const override {
    if (!is_contained(skipped, name))
      return true;
    met.insert(name);
    return false;
  }

  bool hasMet(StringRef name) const { return met.contains(name); }

private:
  LLVMContext &context;
  OptPassGate &previous;
  ArrayRef<StringRef> skipped;
  mutable StringSet<> met;
};

struct UnlessVeryLong : PassInfoMixin<UnlessVeryLong> {
  static constexpr unsigned kMaxInstructions = 24'000;

  PreservedAnalyses run(Function &function, FunctionAnalysisManager &analyses) {
    return function.getInstructionCount() > kMaxInstructions ? PreservedAnalyses::all()
                                                             : passes.run(function, analyses);
  }

  FunctionPassManager passes;
};

} // namespace

Expected<std::unique_ptr<TargetMachine>> aimAt(const Processor &processor, CodeGenOptLevel level,
                                               Module &module) {
  registerTargets();
  const Triple triple(processor.triple);
  std::string problem;
  const llvm::Target *target = TargetRegistry::lookupTarget(triple, problem);
  if (!target)
    return createStringError("cannot compile for " + processor.triple + ": " + problem);
  TargetOptions options;
  options.AllowFPOpFusion = FPOpFusion::Strict;
  options.MCOptions.AsmVerbose = false;
  std::unique_ptr<TargetMachine> machine(target->createTargetMachine(
      triple, processor.name, processor.features, options, Reloc::PIC_, CodeModel::Small, level));
  module.setTargetTriple(triple);
  module.setDataLayout(machine->createDataLayout());
  return machine;
}

void optimise(Module &module, TargetMachine &machine, FunctionPassManager further) {
  FunctionPassManager tidy;
  tidy.addPass(DCEPass());
  tidy.addPass(EarlyCSEPass());
  tidy.addPass(UnlessVeryLong{{}, std::move(further)});
  ModulePassManager passes;
  passes.addPass(createModuleToFunctionPassAdaptor(std::move(tidy)));
  passes.addPass(GlobalDCEPass());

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

std::string textOf(const Module &module) {
  std::string text;
  raw_string_ostream(text) << module;
  return text;
}

Expected<std::string> writeCode(Module &module, TargetMachine &machine, CodeGenFileType type,
                                ArrayRef<StringRef> skipped) {
  SmallString<0> code;
  raw_svector_ostream stream(code);
  PassFilter filter(module.getContext(), skipped);
  legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, stream, nullptr, type))
    return make_error<support::CompilerBug>("LLVM cannot write code for this target");
  passes.run(module);
  for (StringRef name : skipped)
    if (!filter.hasMet(name))
      return make_error<support::CompilerBug>("LLVM has no pass '" + name + "' to leave out");
  return std::string(code);
}

} // namespace kiln::codegen

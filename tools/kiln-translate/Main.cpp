// kiln-translate: generates the code of a per-thread program, or runs one of Kiln's passes on LLVM
// IR, and prints the result.

#include "codegen/Codegen.h"
#include "codegen/common/Passes.h"
#include "codegen/host/Coroutine.h"
#include "codegen/host/HostBuilder.h"
#include "codegen/nvptx/AvoidCalls.h"
#include "codegen/nvptx/HideOperands.h"
#include "codegen/nvptx/PtxBuilder.h"
#include "dialect/Context.h"
#include "support/Try.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "llvm/IR/Verifier.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"

using namespace kiln;
using namespace kiln::codegen;
using llvm::createStringError;

namespace {

namespace cl = llvm::cl;

enum class Pass : uint8_t {
  PermuteBytes,
  WidenInPairs,
  ConvertFields,
  HideOperands,
  AvoidCalls,
  OrderForRegisters,
  InlineBranching,
  SplitAtPauses
};

cl::OptionCategory category("Options");
cl::opt<std::string> input(cl::Positional, cl::desc("FILE"), cl::init("-"), cl::cat(category));
cl::opt<std::string> machineName("machine", cl::desc("The machine to generate code for"),
                                 cl::init("sm_90"), cl::cat(category));
cl::opt<bool> isHost("host", cl::desc("Stand in for it on the host, and print LLVM IR"),
                     cl::cat(category));
cl::opt<bool> printsLlvm("llvm", cl::desc("Print LLVM IR in place of PTX"), cl::cat(category));
cl::opt<Pass> pass("run", cl::desc("Read LLVM IR, and run one pass on it"), cl::cat(category),
                   cl::values(clEnumValN(Pass::PermuteBytes, "permute-bytes", ""),
                              clEnumValN(Pass::WidenInPairs, "widen-in-pairs", ""),
                              clEnumValN(Pass::ConvertFields, "convert-fields", ""),
                              clEnumValN(Pass::HideOperands, "hide-operands", ""),
                              clEnumValN(Pass::AvoidCalls, "avoid-calls", ""),
                              clEnumValN(Pass::OrderForRegisters, "order-for-registers", ""),
                              clEnumValN(Pass::InlineBranching, "inline-branching", ""),
                              clEnumValN(Pass::SplitAtPauses, "split-at-pauses", "")));

void runPass(ScalarBuilder &&builder) {
  switch (pass.getValue()) {
  case Pass::PermuteBytes:
    return permuteBytes(builder);
  case Pass::WidenInPairs:
    return widenInPairs(builder);
  case Pass::ConvertFields:
    return convertFields(builder);
  case Pass::AvoidCalls:
    return avoidCalls(builder);
  case Pass::HideOperands:
    return hideOperands(builder.module);
  case Pass::OrderForRegisters:
    return orderForRegisters(builder.module);
  case Pass::InlineBranching:
    return inlineBranching(builder.module);
  case Pass::SplitAtPauses:
    return splitAtPauses(builder.module);
  }
}

llvm::Error rewriteLlvm(const support::Machine &machine) {
  llvm::LLVMContext context;
  llvm::SMDiagnostic problem;
  const std::unique_ptr<llvm::Module> module = llvm::parseIRFile(input, problem, context);
  if (!module)
    problem.print(nullptr, llvm::errs());
  if (!module || llvm::verifyModule(*module, &llvm::errs()))
    return createStringError("'" + input + "' is not valid LLVM IR");
  if (isHost)
    runPass(HostBuilder(*module, machine.features));
  else
    runPass(PtxBuilder(*module, machine.features));
  if (llvm::verifyModule(*module, &llvm::errs()))
    return createStringError("the pass left invalid LLVM IR");
  llvm::outs() << *module;
  return llvm::Error::success();
}

llvm::Error translateProgram(const support::Machine &machine) {
  auto text = llvm::MemoryBuffer::getFileOrSTDIN(input);
  if (!text)
    return llvm::createFileError(input, text.getError());
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(*text), {});
  const auto context = ir::createContext();
  const auto module = mlir::parseSourceFile<mlir::ModuleOp>(sources, context.get());
  if (!module)
    return createStringError("'" + input + "' is not a valid program");
  const auto target = isHost ? support::Target::cpu(machine) : support::Target::gpu(machine);
  const Artifact artifact =
      KILN_TRY(generate(*module, target, isHost || printsLlvm ? Output::Llvm : Output::Native));
  llvm::outs() << artifact.contents;
  return llvm::Error::success();
}

llvm::Error run() {
  const std::optional<support::Machine> machine = support::Machine::named(machineName);
  if (!machine)
    return createStringError("there is no machine '" + machineName + "'");
  return pass.getNumOccurrences() ? rewriteLlvm(*machine) : translateProgram(*machine);
}

} // namespace

int main(int argc, char **argv) {
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, "Runs Kiln's code generation alone\n");
  llvm::ExitOnError("kiln-translate: ")(run());
}

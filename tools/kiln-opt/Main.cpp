// kiln-opt: reads the dialect's text, runs the passes that are named, and prints the result.

#include "lowering/PassTable.h"
#include "lowering/analysis/IndexAnalysis.h"
#include "lowering/ops/Models.h"
#include "support/Try.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"

using namespace kiln;
using lowering::Form;
using mlir::LogicalResult;

namespace {

namespace cl = llvm::cl;

cl::opt<std::string> machineName("machine", cl::desc("The machine to lower for"),
                                 cl::init("sm_90"));
cl::opt<std::string> scheduleText("schedule", cl::desc("Such as 'warps=4, unroll=2'"));
cl::list<std::string> assumptionTexts(
    "assume", cl::CommaSeparated,
    cl::desc("For each argument in turn: N for a multiple of N, =N, or contiguous"));

llvm::Expected<support::Assumption> parseAssumption(llvm::StringRef text) {
  using Kind = support::Assumption::Kind;
  if (text == "contiguous")
    return support::Assumption{Kind::Contiguous};
  support::Assumption assumption{text.starts_with("=") ? Kind::Equals : Kind::MultipleOf};
  if (text.ltrim('=').getAsInteger(10, assumption.value))
    return llvm::createStringError("'" + text + "' is not N, =N or contiguous");
  return assumption;
}

/// The options point into `assumptions`.
llvm::Expected<lowering::Options> parseOptions(std::vector<support::Assumption> &assumptions) {
  const std::optional<support::Machine> machine = support::Machine::named(machineName);
  if (!machine)
    return llvm::createStringError("there is no machine '" + machineName + "'");
  for (const std::string &text : assumptionTexts)
    assumptions.push_back(KILN_TRY(parseAssumption(text)));
  const support::Schedule schedule = KILN_TRY(support::Schedule::parse(scheduleText));
  return lowering::Options{*machine, schedule, assumptions};
}

/// The pipeline keeps its passes in order; here, whoever names them may not.
LogicalResult checkForm(ir::KernelOp kernel, const lowering::Pass &pass) {
  bool hasLayouts = false, lacksLayouts = false;
  kernel.walk([&](mlir::Operation *op) {
    for (mlir::Type type : op->getResultTypes())
      if (auto tile = llvm::dyn_cast<ir::TileType>(type))
        (tile.getLayout() ? hasLayouts : lacksLayouts) = true;
  });
  const bool isPerThread = kernel.getSharedBytes().has_value();
  const auto need = [&](bool holds, llvm::StringRef what) -> LogicalResult {
    return holds ? mlir::success() : kernel.emitError("--") << pass.name << " needs " << what;
  };
  switch (pass.form) {
  case Form::Tiles:
    return need(!isPerThread && !hasLayouts, "tiles with no layouts");
  case Form::Layouts:
    return need(!isPerThread && !lacksLayouts && kernel.getWarps(), "tiles with layouts");
  case Form::Thread:
    return need(isPerThread, "the per-thread program");
  }
  llvm_unreachable("not a form");
}

LogicalResult printIndexFacts(ir::KernelOp kernel, const lowering::Options &, lowering::Report &) {
  const lowering::IndexAnalysis analysis(kernel);
  kernel.walk([&](mlir::Operation *op) {
    if (!op->hasAttr("show"))
      return;
    std::string text;
    llvm::raw_string_ostream os(text);
    analysis[op->getResult(0)].print(os);
    emitRemark(op->getLoc(), text);
  });
  return mlir::success();
}

/// Remarks on each operation that is marked `{show}`.
constexpr lowering::Pass kPrintIndexFacts{"print-index-facts", Form::Tiles, printIndexFacts};

/// A row of the table, as MLIR's pass manager wants it.
class TablePass : public mlir::OperationPass<mlir::ModuleOp> {
public:
  explicit TablePass(const lowering::Pass &row)
      : OperationPass(mlir::TypeID::getFromOpaquePointer(&row)), row(row) {}

  llvm::StringRef getName() const override { return row.name; }
  llvm::StringRef getArgument() const override { return row.name; }

  void runOnOperation() override {
    std::vector<support::Assumption> assumptions;
    llvm::Expected<lowering::Options> options = parseOptions(assumptions);
    if (!options) {
      emitError(getOperation().getLoc(), toString(options.takeError()));
      return signalPassFailure();
    }
    lowering::Report unused;
    for (ir::KernelOp kernel : getOperation().getOps<ir::KernelOp>())
      if (failed(checkForm(kernel, row)) || failed(row.run(kernel, *options, unused)))
        signalPassFailure();
  }

private:
  std::unique_ptr<Pass> clonePass() const override { return std::make_unique<TablePass>(row); }

  const lowering::Pass &row;
};

void registerPasses() {
  const auto add = [](const lowering::Pass &row) {
    mlir::registerPass([&row] { return std::make_unique<TablePass>(row); });
  };
  llvm::StringSet<> names;
  for (const lowering::Pass &row : lowering::passTable())
    if (names.insert(row.name).second)
      add(row);
  add(kPrintIndexFacts);
  static const mlir::PassPipelineRegistration<> kWhole(
      "lower", "Every pass, in order", [](mlir::OpPassManager &manager) {
        for (const lowering::Pass &row : lowering::passTable())
          manager.addPass(std::make_unique<TablePass>(row));
      });
}

} // namespace

int main(int argc, char **argv) {
  registerPasses();
  mlir::DialectRegistry registry;
  registry.insert<ir::KilnDialect>();
  lowering::registerModels(registry);
  const auto [input, output] =
      registerAndParseCLIOptions(argc, argv, "Runs Kiln's passes on its dialect\n", registry);
  if (input != "-" && llvm::sys::fs::is_regular_file(output) &&
      llvm::sys::fs::equivalent(input, output)) {
    llvm::errs() << "kiln-opt: error: " << output << ": cannot write it: it is the input\n";
    return 1;
  }
  return mlir::asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
}

#include "lowering/Pipeline.h"

#include "dialect/Kinds.h"
#include "lowering/PassTable.h"
#include "lowering/ops/Models.h"
#include "lowering/passes/DescribeAccesses.h"
#include "lowering/passes/TeamPasses.h"
#include "support/CompilerBug.h"
#include "support/Stopwatch.h"
#include "support/Try.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Verifier.h"

#include "support/DoesNotFit.h"
#include <cstdlib>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// What is done after each pass.
struct Scrutiny {
  bool verifies = false;
  bool prints = false;

  static llvm::Expected<Scrutiny> fromEnvironment() {
    const StringRef setting = std::getenv("KILN_PASSES");
    if (!llvm::is_contained({"", "verify", "print"}, setting))
      return llvm::createStringError("KILN_PASSES is '" + setting +
                                     "', but it must be 'verify' or 'print'");
    return Scrutiny{!setting.empty(), setting == "print"};
  }
};

std::vector<std::string> findInexactBuiltins(KernelOp kernel, const Features &features) {
  std::vector<std::string> names;
  kernel.walk([&](Operation *op) {
    StringRef name;
    if (auto unary = dyn_cast<UnaryOp>(op); unary && traitsOf(unary.getKind()).isInexact)
      name = stringifyUnaryKind(unary.getKind());
    if (auto binary = dyn_cast<BinaryOp>(op); binary && traitsOf(binary.getKind()).isInexact)
      name = stringifyBinaryKind(binary.getKind());
    if (auto atomic = dyn_cast<AtomicOp>(op); atomic && atomic.getKind() == AtomicKind::Add &&
                                              isFloat(dtypeOf(atomic.getValue().getType())))
      name = "unordered_add";
    if (auto dot = dyn_cast<DotOp>(op);
        dot && bitWidth(dtypeOf(dot.getA().getType())) == 16 && !features.hasHopperSums)
      name = "dot";
    if (!name.empty() && !llvm::is_contained(names, name))
      names.push_back(name.str());
  });
  return names;
}

} // namespace

llvm::Expected<Report> lower(ModuleOp module, const Options &options, Stage stage) {
  const Scrutiny scrutiny = KILN_TRY(Scrutiny::fromEnvironment());
  KernelOp kernel = *module.getOps<KernelOp>().begin();
  DialectRegistry models;
  registerModels(models);
  module.getContext()->appendDialectRegistry(models);
  std::string fault;
  const ScopedDiagnosticHandler handler(module.getContext(), [&](Diagnostic &diagnostic) {
    llvm::raw_string_ostream(fault) << diagnostic.getLocation() << ": " << diagnostic;
  });
  const auto bug = [&](const Twine &what) {
    return llvm::make_error<CompilerBug>(what + ": " + fault);
  };
  if (failed(verify(kernel)))
    return bug("invalid IR after the front end");

  Report report;
  report.schedule = {.unroll = 1, .stages = 1};
  for (const Pass &pass : passTable()) {
    const support::Stopwatch stopwatch;
    if (failed(pass.run(kernel, options, report)))
      return report.refusal.empty() ? bug(pass.name + " failed")
                                    : llvm::make_error<DoesNotFit>(report.refusal);
    report.passTimes.push_back({pass.name.str(), stopwatch.milliseconds()});

    if (scrutiny.prints)
      module.print(llvm::errs() << "// After " << pass.name << "\n");
    if (scrutiny.verifies && failed(verify(kernel)))
      return bug("invalid IR after " + pass.name);
    if (pass.completes == Stage::Ir) // Dead code is gone, and nothing is yet rewritten.
      report.inexactBuiltins = findInexactBuiltins(kernel, options.machine.features);
    if (options.explains && pass.completes == Stage::Ir)
      report.wholeTensors = findWholeTensors(kernel);
    if (options.explains && pass.completes == Stage::Layout)
      report.accesses = describeAccesses(kernel);
    if (pass.completes == stage)
      break;
  }
  if (failed(verify(kernel)))
    return bug("invalid IR after lowering (KILN_PASSES=verify finds the pass)");

  report.schedule.warps = kernel.getWarps().value_or(0);
  if (kernel.getWarps())
    reportTeams(kernel, options, report);
  return report;
}

} // namespace kiln::lowering

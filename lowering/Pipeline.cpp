#include "lowering/Pipeline.h"

#include "lowering/passes/Passes.h"
#include "lowering/thread/Distribute.h"
#include "support/CompilerBug.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Verifier.h"

#include <chrono>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

using PassRunner = function_ref<void(StringRef name, function_ref<void(KernelOp)> pass)>;

void runPasses(PassRunner run, const Options &options, Stage stage, Report &report) {
  const Schedule &schedule = options.schedule;
  run("drop-checks", dropChecks);
  run("apply-assumptions", [&](KernelOp kernel) { applyAssumptions(kernel, options.assumptions); });
  run("eliminate-dead-values", eliminateDeadValues);
  run("join-interleaved", joinInterleaved); // Before their bounds make their masks differ.
  run("mask-accesses", maskAccesses);
  run("simplify", simplify); // Makes the user's own bounds tests one with those just added.
  if (stage == Stage::Ir)
    return;

  run("prove-masks", proveMasks);
  run("simplify", simplify); // Drops the masks that were proved, so they split no tails.
  run("gather-stores", gatherStores);
  run("split-tails", splitTails);
  run("simplify", simplify);        // Drops the masks of full tiles.
  run("merge-stores", mergeStores); // Takes only stores with no mask.
  // These two come after masks are settled, since they hide a loop's counter from the proofs.
  if (schedule.unroll > 1)
    run("unroll-loops", [&](KernelOp kernel) { unrollLoops(kernel, schedule.unroll); });
  if (schedule.stages > 1)
    run("prefetch-loads", prefetchLoads);
  run("choose-layouts", chooseLayouts);
  run("place-barriers", placeBarriers); // Layouts say which threads share an element.
  if (stage == Stage::Layout)
    return;

  run("distribute", [&](KernelOp kernel) { distribute(kernel, report); });
}

std::vector<std::string> findInexactBuiltins(KernelOp kernel) {
  std::vector<std::string> names;
  kernel.walk([&](Operation *op) {
    StringRef name;
    if (auto unary = dyn_cast<UnaryOp>(op); unary && unary.getKind() >= UnaryKind::ApproxExp2)
      name = stringifyUnaryKind(unary.getKind());
    if (auto binary = dyn_cast<BinaryOp>(op); binary && binary.getKind() == BinaryKind::ApproxDiv)
      name = stringifyBinaryKind(binary.getKind());
    if (auto update = dyn_cast<UpdateOp>(op); update && update.getKind() == AtomicKind::Add &&
                                              isa<FloatType>(update.getValue().getType()))
      name = "unordered_add";
    if (!name.empty() && !llvm::is_contained(names, name))
      names.push_back(name.str());
  });
  return names;
}

} // namespace

llvm::Expected<Report> lower(ModuleOp module, const Options &options, Stage stage) {
  KernelOp kernel = *module.getOps<KernelOp>().begin();
  std::string fault;
  const ScopedDiagnosticHandler handler(module.getContext(), [&](Diagnostic &diagnostic) {
    llvm::raw_string_ostream(fault) << diagnostic.getLocation() << ": " << diagnostic;
  });
  const auto bugAfter = [&](StringRef step) {
    return llvm::make_error<CompilerBug>("invalid IR after " + step + ": " + fault);
  };
  if (failed(verify(kernel)))
    return bugAfter("the front end");

  Report decisions;
  const auto timed = [&](StringRef name, function_ref<void(KernelOp)> pass) {
    const auto start = std::chrono::steady_clock::now();
    pass(kernel);
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    decisions.passTimes.push_back({name.str(), time.count()});
  };
  if (options.schedule.warps != 0)
    kernel.setWarps(options.schedule.warps);
  runPasses(timed, options, stage, decisions);
  if (failed(verify(kernel)))
    return bugAfter("lowering");

  decisions.schedule =
      options.schedule.orElse({.warps = kernel.getWarps().value_or(0), .unroll = 1, .stages = 1});
  decisions.inexactBuiltins = findInexactBuiltins(kernel);
  return decisions;
}

} // namespace kiln::lowering

// kiln-opt: reads the dialect's text, runs the passes that are named, and prints the result.

#include "lowering/analysis/IndexAnalysis.h"
#include "lowering/passes/Passes.h"
#include "lowering/thread/Distribute.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

using namespace mlir;
using namespace kiln;
using namespace kiln::lowering;

namespace {

void printIndexFacts(ir::KernelOp kernel) {
  const IndexAnalysis analysis(kernel);
  kernel.walk([&](Operation *op) {
    if (!op->hasAttr("show"))
      return;
    std::string text;
    llvm::raw_string_ostream os(text);
    analysis[op->getResult(0)].print(os);
    emitRemark(op->getLoc(), text);
  });
}

void distributeQuietly(ir::KernelOp kernel) {
  Report unused;
  distribute(kernel, unused);
}

struct Entry {
  StringRef name;
  void (*run)(ir::KernelOp);
  StringRef description;
  bool needsLayouts = false;
};

const std::array kEntries = {
    Entry{"drop-checks", dropChecks, "Remove what the host checks"},
    Entry{"eliminate-dead-values", eliminateDeadValues, "Remove what no effect depends on"},
    Entry{"join-interleaved", joinInterleaved, "Join accesses that take turns along an axis"},
    Entry{"mask-accesses", maskAccesses, "Add the bounds to each access's mask"},
    Entry{"simplify", simplify, "Fold, and remove dead and repeated code"},
    Entry{"prove-masks", proveMasks, "Decide comparisons"},
    Entry{"gather-stores", gatherStores, "Bring stores to one tensor together"},
    Entry{"split-tails", splitTails, "Give full tiles a path with no masks"},
    Entry{"merge-stores", mergeStores, "Merge stores that fill a range"},
    Entry{"unroll-loops", [](ir::KernelOp kernel) { unrollLoops(kernel, 2); }, "Unroll twice"},
    Entry{"prefetch-loads", prefetchLoads, "Load one iteration ahead"},
    Entry{"choose-layouts", chooseLayouts, "Give each tile a layout"},
    Entry{"place-barriers", placeBarriers, "Order accesses that may conflict", true},
    Entry{"distribute", distributeQuietly, "Make the per-thread program", true},
    Entry{"print-index-facts", printIndexFacts, "Remark on each operation marked {show}"},
};

class KernelPass : public OperationPass<ModuleOp> {
public:
  explicit KernelPass(const Entry &entry)
      : OperationPass(TypeID::getFromOpaquePointer(&entry)), entry(entry) {}

  StringRef getName() const override { return entry.name; }
  StringRef getArgument() const override { return entry.name; }
  StringRef getDescription() const override { return entry.description; }

  void runOnOperation() override {
    for (ir::KernelOp kernel : getOperation().getOps<ir::KernelOp>()) {
      if (entry.needsLayouts && !kernel.getWarps()) {
        kernel.emitError("--") << entry.name << " needs --choose-layouts before it";
        return signalPassFailure();
      }
      entry.run(kernel);
    }
  }

private:
  std::unique_ptr<Pass> clonePass() const override { return std::make_unique<KernelPass>(entry); }

  const Entry &entry;
};

} // namespace

int main(int argc, char **argv) {
  for (const Entry &entry : kEntries)
    registerPass([&entry] { return std::make_unique<KernelPass>(entry); });
  DialectRegistry registry;
  registry.insert<ir::KilnDialect>();
  return asMainReturnCode(MlirOptMain(argc, argv, "Runs Kiln's passes on its dialect\n", registry));
}

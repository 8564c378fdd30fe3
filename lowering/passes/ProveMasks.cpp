#include "lowering/passes/Passes.h"

#include "dialect/TileBuilder.h"
#include "lowering/analysis/IndexAnalysis.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {

void proveMasks(KernelOp kernel) {
  const IndexAnalysis analysis(kernel);
  SmallVector<std::pair<CompareOp, bool>> decided;
  kernel.walk([&](CompareOp compare) {
    if (const std::optional<bool> outcome = analysis.decide(compare))
      decided.emplace_back(compare, *outcome);
  });
  for (auto [compare, outcome] : decided) {
    compare.replaceAllUsesWith(TileBuilder(compare).constant(compare.getType(), outcome));
    compare.erase();
  }
}

} // namespace kiln::lowering

#include "lowering/passes/Passes.h"

#include "dialect/TileBuilder.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Replaces a stride argument with the product of the later extents of its view.
void makeContiguous(Value stride, unsigned axis) {
  for (OpOperand &use : llvm::make_early_inc_range(stride.getUses())) {
    auto view = cast<ViewOp>(use.getOwner());
    TileBuilder builder(view);
    Value product = builder.constant(DType::I64, 1);
    for (Value extent : view.getShape().drop_front(axis + 1))
      product = builder.mul(product, extent);
    use.set(product);
  }
}

} // namespace

void applyAssumptions(KernelOp kernel, const Options &options) {
  const ArrayRef<Assumption> assumptions = options.assumptions;
  auto builder = TileBuilder(kernel);
  for (unsigned index : llvm::reverse(llvm::seq<unsigned>(assumptions.size()))) {
    const auto [kind, value] = assumptions[index];
    Value argument = kernel.getBody()->getArgument(index);
    switch (kind) {
    case Assumption::Kind::MultipleOf:
      kernel.assumeMultiple(index, value);
      continue;
    case Assumption::Kind::Equals:
      builder.setInsertionPointToStart(kernel.getBody());
      argument.replaceAllUsesWith(builder.constant(argument.getType(), value));
      break;
    case Assumption::Kind::Contiguous:
      makeContiguous(argument, kernel.describeArgument(index).axis);
      break;
    }
    kernel.eraseArgument(index);
  }
}

} // namespace kiln::lowering

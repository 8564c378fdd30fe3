#include "lowering/passes/Passes.h"

#include "dialect/TileBuilder.h"
#include "lowering/analysis/LayoutOpInterface.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/ScopedHashTable.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Puts the chosen layouts into the types, and makes each operand agree with its user.
class LayoutWriter {
public:
  explicit LayoutWriter(const LayoutChoice &choice)
      : choice(choice), recomputable(choice.graph.recomputable) {}

  void run(KernelOp kernel) {
    // The graph knows uses by the values in them, so it is read before any is replaced.
    kernel.walk([&](Operation *op) {
      if (!recomputable.contains(op))
        for (OpOperand &use : op->getOpOperands())
          if (isTile(use.get()))
            demands[&use] = cast<LayoutOpInterface>(op).demand(use, choice);
    });
    rewrite(*kernel.getBody());
    for (Operation *op : llvm::reverse(originals))
      op->erase();
  }

private:
  void rewrite(Block &block);
  Value inLayout(TileBuilder &builder, Value tile, const Layout &layout);

  static TileType withLayout(Value tile, const Layout &layout) {
    return TileType::get(shapeOf(tile.getType()), elementOf(tile.getType()),
                         layout.toAttribute(tile.getContext()));
  }

  using Versions = llvm::ScopedHashTable<std::pair<Value, Type>, Value>;

  const LayoutChoice &choice;
  const RecomputableTiles &recomputable;
  DenseMap<OpOperand *, Layout> demands;
  /// The copies of each tile in other layouts that the current operation can see.
  Versions versions;
  SmallVector<Operation *> originals;
};

void LayoutWriter::rewrite(Block &block) {
  const Versions::ScopeTy scope(versions);
  for (BlockArgument argument : block.getArguments())
    if (isTile(argument))
      argument.setType(withLayout(argument, choice.of(argument)));

  for (Operation &op : block) {
    if (recomputable.contains(&op)) {
      originals.push_back(&op);
      continue;
    }
    TileBuilder builder(&op);
    for (OpOperand &use : op.getOpOperands())
      if (isTile(use.get()))
        use.set(inLayout(builder, use.get(), demands.at(&use)));
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        rewrite(inner);
    for (OpResult result : op.getResults())
      if (isTile(result))
        result.setType(withLayout(result, cast<LayoutOpInterface>(op).supply(result, choice)));
  }
}

Value LayoutWriter::inLayout(TileBuilder &builder, Value tile, const Layout &layout) {
  const Type type = withLayout(tile, layout);
  if (tile.getType() == type)
    return tile;
  if (const Value known = versions.lookup({tile, type}))
    return known;

  Value version;
  if (recomputable.contains(tile)) {
    Operation *op = tile.getDefiningOp();
    const Layout inputLayout = rearranges(op) ? layout.renamed(Rearrangement::of(op).map) : layout;
    IRMapping inputs;
    for (Value input : op->getOperands())
      if (isTile(input))
        inputs.map(input, inLayout(builder, input, inputLayout));
    version = builder.clone(*op, inputs)->getResult(0);
    version.setType(type);
  } else {
    version = ConvertLayoutOp::create(builder, type, tile);
  }
  versions.insert({tile, type}, version);
  return version;
}

} // namespace

LogicalResult chooseLayouts(KernelOp kernel, const Options &options) {
  if (!kernel.getWarps())
    return kernel.emitOpError("needs its warps before its layouts");
  const WalkResult search = kernel.getBody()->walk([](Operation *op) -> WalkResult {
    if (bearsOnLayouts(op) && !isa<LayoutOpInterface>(op))
      return op->emitOpError("has no rule for its layouts");
    return success();
  });
  if (search.wasInterrupted())
    return failure();

  const RecomputableTiles recomputable(kernel);
  const LayoutGraph graph(kernel, recomputable, options.machine.costs);
  const LayoutChoice choice = searchLayouts(graph, kernel.getWarpBits(), options.machine.costs);
  LayoutWriter(choice).run(kernel);
  return success();
}

} // namespace kiln::lowering

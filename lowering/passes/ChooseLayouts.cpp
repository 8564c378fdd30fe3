#include "lowering/passes/Passes.h"

#include "lowering/layout/LayoutSearch.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/ScopedHashTable.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Puts the chosen layouts into the types, and makes each operand agree with its user.
class LayoutWriter {
public:
  LayoutWriter(const LayoutGraph &graph, const RecomputableTiles &recomputable, unsigned warpBits)
      : graph(graph), recomputable(recomputable), choice(searchLayouts(graph, warpBits)),
        warpBits(warpBits) {}

  void run(KernelOp kernel) {
    // The graph knows uses by the values in them, so it is read before any is replaced.
    kernel.walk([&](Operation *op) {
      if (!recomputable.contains(op))
        for (OpOperand &use : op->getOpOperands())
          if (isa<TileType>(use.get().getType()))
            demands[&use] = demandOf(use);
    });
    rewrite(*kernel.getBody());
    for (Operation *op : llvm::reverse(originals))
      op->erase();
  }

private:
  Layout demandOf(OpOperand &use) const;
  Layout supplyOf(OpResult result) const;
  void rewrite(Block &block);
  Value inLayout(TileBuilder &builder, Value tile, const Layout &layout);

  static TileType withLayout(Value tile, const Layout &layout) {
    return TileType::get(shapeOf(tile.getType()), elementOf(tile.getType()),
                         layout.toAttribute(tile.getContext()));
  }

  using Versions = llvm::ScopedHashTable<std::pair<Value, Type>, Value>;

  const LayoutGraph &graph;
  const RecomputableTiles &recomputable;
  const LayoutChoice choice;
  const unsigned warpBits;
  DenseMap<OpOperand *, Layout> demands;
  /// The copies of each tile in other layouts that the current operation can see.
  Versions versions;
  SmallVector<Operation *> originals;
};

Layout LayoutWriter::demandOf(OpOperand &use) const {
  Operation *op = use.getOwner();
  if (const auto own = choice.ofAccess.find(op); own != choice.ofAccess.end())
    return own->second;
  if (isa<BroadcastOp, TransposeOp>(op))
    return choice.ofGroup[graph.groupOf(op->getResult(0))].renamed(Rearrangement::of(op).map);
  return choice.ofGroup[graph.groupOf(use)];
}

/// The layout in which an operation makes a result. Its users convert it, if they must.
Layout LayoutWriter::supplyOf(OpResult result) const {
  Operation *op = result.getOwner();
  if (const auto own = choice.ofAccess.find(op); own != choice.ofAccess.end())
    return own->second;
  if (!isa<ReduceOp>(op))
    return choice.ofGroup[graph.groupOf(result)];
  const Type input = op->getOperand(0).getType();
  return Layout::of(input, warpBits).renamed(BitMap::dropping(indexBits(input), combinedBits(op)));
}

void LayoutWriter::rewrite(Block &block) {
  const Versions::ScopeTy scope(versions);
  for (BlockArgument argument : block.getArguments())
    if (isa<TileType>(argument.getType()))
      argument.setType(withLayout(argument, choice.ofGroup[graph.groupOf(argument)]));

  for (Operation &op : block) {
    if (recomputable.contains(&op)) {
      originals.push_back(&op);
      continue;
    }
    TileBuilder builder(&op);
    for (OpOperand &use : op.getOpOperands())
      if (isa<TileType>(use.get().getType()))
        use.set(inLayout(builder, use.get(), demands.at(&use)));
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        rewrite(inner);
    for (OpResult result : op.getResults())
      if (isa<TileType>(result.getType()))
        result.setType(withLayout(result, supplyOf(result)));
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
      if (isa<TileType>(input.getType()))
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

void chooseLayouts(KernelOp kernel) {
  const RecomputableTiles recomputable(kernel);
  const LayoutGraph graph(kernel, recomputable);
  LayoutWriter(graph, recomputable, warpBitsOf(kernel)).run(kernel);
}

} // namespace kiln::lowering

// The operations that move a tile's elements to places known when compiling. Each is free where the
// layouts of its input and its result differ only by the names of their index bits.

#include "lowering/layout/Route.h"
#include "lowering/ops/Families.h"
#include "lowering/thread/Exchange.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// The places of the result, with the names that their elements have in the input.
Layout wantedOfInput(Operation *op, const Layout &result) {
  return result.renamed(Rearrangement::of(op).map);
}

void linkResultToInput(Operation *op, LayoutGraph &graph, double runs) {
  graph[op->getResult(0)].links.push_back(
      {graph.groupOf(op->getOpOperand(0)), Rearrangement::of(op).map, runs});
}

void linkInputToResult(Operation *op, LayoutGraph &graph, double runs) {
  TileGroup &input = graph[op->getOpOperand(0)];
  const IndexMap map = Rearrangement::of(op).map.inverse(input.bits);
  input.links.push_back({graph.groupOf(op->getResult(0)), map, runs, map.ignored()});
}

/// A broadcast or a transpose asks for its input in the layout that makes it free.
struct RenamingLayouts : GroupedLayouts<RenamingLayouts> {
  static void tie(Operation *, LayoutTies &) {}
  static void weigh(Operation *op, LayoutGraph &graph, double runs) {
    linkResultToInput(op, graph, runs);
    if (isa<TransposeOp>(op))
      linkInputToResult(op, graph, runs);
  }
  static Layout demand(Operation *op, OpOperand &, const LayoutChoice &choice) {
    return wantedOfInput(op, choice.of(op->getResult(0)));
  }
};

/// A slice takes its input as it is, since converting would move more than the slice.
struct SliceLayouts : GroupedLayouts<SliceLayouts> {
  static void tie(Operation *, LayoutTies &) {}
  static void weigh(Operation *op, LayoutGraph &graph, double runs) {
    linkInputToResult(op, graph, runs);
  }
};

struct ExpandRearrangement : ExpandOpInterface::FallbackModel<ExpandRearrangement> {
  static bool needsExpanding(Operation *op, unsigned warpBits) {
    const Layout wanted = wantedOfInput(op, Layout::of(op->getResult(0).getType(), warpBits));
    return routeBetween(Layout::of(op->getOperand(0).getType(), warpBits), wanted) ==
           Route::SharedMemory;
  }

  static ExchangeBuilder::Tiles expand(Operation *op, ExchangeBuilder &builder) {
    if (auto slice = dyn_cast<SliceOp>(op))
      return {builder.sliceThroughBuffer(slice)};
    const Layout wanted = wantedOfInput(op, builder.layoutOf(op->getResult(0)));
    ExchangeBuilder::Tiles converted = builder.convert(op->getOperands(), wanted);
    if (isa<ConvertLayoutOp>(op))
      return converted;
    Operation *free = builder.clone(*op);
    free->setOperands(converted);
    return free->getResults();
  }
};

void lowerRearrangement(Distributor &thread, Operation *op) {
  const auto [map, offset] = Rearrangement::of(op);
  const Layout layout = thread.builder.layoutOf(op->getResult(0));
  const Fragment moved =
      exchange(thread.builder, thread.fragmentOf(op->getOperands()), layout.renamed(map), offset);
  Tuples result;
  for (RegisterBits number : layout.eachRegister())
    result.push_back(moved.at(map(layout.registers(number))));
  thread.define(op->getResults(), result);
}

template <typename Model>
void attachToAll(MLIRContext &context) {
  attach<Model, ReshapeOp, ConvertLayoutOp, BroadcastOp, TransposeOp, SliceOp>(context);
}

} // namespace

void attachShapeModels(MLIRContext &context) {
  attach<OneLayout, ReshapeOp, ConvertLayoutOp>(context);
  attach<RenamingLayouts, BroadcastOp, TransposeOp>(context);
  attach<SliceLayouts, SliceOp>(context);
  attachToAll<ExpandRearrangement>(context);
  attachToAll<DistributeBy<lowerRearrangement>>(context);
}

} // namespace kiln::lowering

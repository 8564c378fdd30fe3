#include "lowering/passes/ProductPasses.h"

#include "dialect/ControlFlow.h"
#include "dialect/Teams.h"
#include "dialect/TileBuilder.h"
#include "lowering/analysis/Hazards.h"
#include "lowering/analysis/ProductSchedule.h"
#include "lowering/analysis/Provenance.h"
#include "lowering/analysis/SharedPlacement.h"
#include "lowering/passes/BuildElement.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Shorter lines would write parts of sectors.
constexpr unsigned kShortestLine = 32;

struct BoxStore {
  StoreOp store;
  LayoutAttr layout;
  TensorMapAttr map;
  bool mayEndInChunk; ///< Whether the tensor's rows may.
};

/// The layout of a `wgmma` that `tile` is computed from, and has the shape of. Null if there is
/// none.
LayoutAttr layoutBehind(Value tile) {
  LayoutAttr layout;
  isComputedFrom(tile, [&](Value source) {
    auto product = source.getDefiningOp<MultiplyOp>();
    if (product && product.getBy() == Multiplier::Wgmma &&
        shapeOf(source.getType()) == shapeOf(tile.getType()))
      layout = product.getLayout();
    return layout != nullptr;
  });
  return layout;
}

class BoxFinder {
public:
  explicit BoxFinder(KernelOp kernel)
      : kernel(kernel), analysis(kernel), recomputable(kernel), hazards(kernel) {}

  std::optional<BoxStore> match(StoreOp store);

private:
  bool mayLandLate(StoreOp store);

  KernelOp kernel;
  const IndexAnalysis analysis;
  const RecomputableTiles recomputable;
  const HazardAnalysis hazards;
};

/// Nothing waits for a box to land, so nothing else in the program may touch its elements.
bool BoxFinder::mayLandLate(StoreOp store) {
  ViewOp view = AccessOpInterface(store).getView();
  const auto isRival = [&](ViewOp other) { return other != view && mayAlias(view, other); };
  if (!view->hasOneUse() || llvm::any_of(kernel.getOps<ViewOp>(), isRival))
    return false;
  const TensorEffect effect{store, view, /*writes=*/true};
  for (Operation *op = store->getParentOp(); op != kernel; op = op->getParentOp())
    if (isLoop(op) && !isProgramLoop(op) && hazards.mayMeet(effect, effect, op))
      return false;
  return true;
}

std::optional<BoxStore> BoxFinder::match(StoreOp store) {
  const Type type = store.getValue().getType();
  const LayoutAttr layout = loopDepth(store) > 0 ? layoutBehind(store.getValue()) : nullptr;
  const auto isNatural = [&](Value index) { return analysis[index].range.min >= 0; };
  if (!layout || !llvm::all_of(store.getIndices(), isNatural) || !mayLandLate(store))
    return std::nullopt;

  const Panels whole{{shapeOf(type)[0], shapeOf(type)[1]}, 1, byteSize(dtypeOf(type))};
  const Box box = Box::match(store, whole, analysis, recomputable);
  const IndexBits split = Layout::of(layout).inWarps() & whole.columnBits();
  const Panels ofWarp{{kWarpRows, whole.columns() >> split.count()}, 1, whole.elementBytes};
  if (!box.obstacle.empty() || ofWarp.lineBytes() < kShortestLine)
    return std::nullopt;
  ViewOp view = AccessOpInterface(store).getView();
  const unsigned zeros = analysis[view.getShape()[box.axes.front()]].trailingZeros();
  return BoxStore{store, layout, box.map(view, ofWarp, kWarpRows),
                  zeros < llvm::Log2_32(kMaxAccessBytes / whole.elementBytes)};
}

/// The TMA writes all 16 bytes in which a row ends. So a tile that holds such an end keeps its
/// store, as a tail, and the builder is left in the branch's other side.
void keepStoreForRaggedEnds(TileBuilder &builder, const BoxStore &found, ValueRange origin) {
  StoreOp store = found.store;
  const unsigned axis = found.map.getAxes().front();
  const Value extent = AccessOpInterface(store).getView().getShape()[axis];
  const Value rest = builder.bitAnd(extent, kMaxAccessBytes / found.map.getElementBytes() - 1);
  const Value last = builder.sub(extent, shapeOf(store.getValue().getType())[1]);
  const Value isWhole = builder.bitOr(builder.compare(Predicate::Eq, rest, 0),
                                      builder.compare(Predicate::Le, origin[axis], last));
  auto branch = scf::IfOp::create(builder, isWhole, /*withElseRegion=*/true);
  markTail(branch, Tail::Rare);
  builder.setInsertionPointToStart(branch.elseBlock());
  builder.clone(*store);
  builder.setInsertionPointToStart(branch.thenBlock());
}

/// Each warp gets room for as many of its pieces as `bytes` allow. False if that is none.
bool rewrite(KernelOp kernel, BoxStore found, unsigned bytes) {
  auto [store, layout, map, mayEndInChunk] = found;
  const int64_t warps = *kernel.getWarps(), piece = int64_t{map.getRows()} * map.getColumns();
  const int64_t pieces = (int64_t{kWarpSize} << layout.getRegisters().size()) / piece;
  const int64_t slots = std::min<int64_t>(
      pieces, llvm::bit_floor<uint64_t>(bytes / map.getElementBytes() / (warps * piece)));
  if (slots == 0)
    return false;

  TileBuilder builder(store);
  const auto origin = llvm::map_to_vector(
      store.getIndices(), [&](Value index) { return buildElement(builder, index, IndexBits()); });
  builder.setInsertionPointToStart(kernel.getBody());
  const Type element = elementOf(store.getValue().getType());
  auto buffer = SharedAllocOp::create(
      builder, SharedType::get(builder.getContext(), {warps, slots, piece}, element, {}));
  buffer.setAligned(kSwizzlePeriod);
  buffer.setLasting(true);
  builder.setInsertionPoint(store);
  if (mayEndInChunk)
    keepStoreForRaggedEnds(builder, found, origin);
  StoreBoxOp::create(builder, buffer, store.getTensor(), origin, store.getValue(), map, layout);
  store.erase();
  return true;
}

} // namespace

void storeBoxes(KernelOp kernel, const Options &options) {
  // A checked run judges stores by their instructions, and of several teams only the first stores.
  if (!holdsAny<SettleOp>(kernel) || kernel.getChecked() || hasSpreadLoop(kernel))
    return;
  BoxFinder finder(kernel);
  SmallVector<BoxStore> stores;
  kernel.walk([&](StoreOp store) {
    if (const std::optional<BoxStore> found = finder.match(store))
      stores.push_back(*found);
  });
  if (stores.empty())
    return;
  const unsigned free = SharedRoom(kernel, options.machine).freeDuring(kernel);
  const unsigned each = (free - std::min(free, kLeastExchangeBytes)) / stores.size();
  // A buffer that is not a whole number of periods would move those after it by more than itself.
  const unsigned bytes = llvm::alignDown(each, kSwizzlePeriod);
  if (llvm::count_if(stores, [&](BoxStore found) { return rewrite(kernel, found, bytes); }) == 0)
    return;
  OpBuilder builder = OpBuilder::atBlockEnd(kernel.getBody());
  DrainOp::create(builder, kernel.getLoc());
}

} // namespace kiln::lowering

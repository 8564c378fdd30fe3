#include "lowering/passes/Passes.h"

#include "lowering/analysis/AccessPattern.h"
#include "lowering/analysis/Recomputable.h"
#include "lowering/passes/BuildElement.h"

#include "lowering/analysis/SharedPlacement.h"
#include <map>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Below this, the barrier costs more than wide instructions save.
constexpr int64_t kMinMergedBytes = 512;

/// Stores that are this wide on their own are left alone.
constexpr unsigned kWideEnoughBytes = 8;

/// How far one index bit moves along each of the tensor's leading axes.
using Movement = SmallVector<int64_t>;

/// A merged store, before it is built. The tensor's leading axes choose a range; the rest have
/// constant strides, and move within one.
struct Merge {
  SmallVector<StoreOp> stores;
  SmallVector<Movement> rangeMovements;
  SmallVector<SmallVector<int64_t>> places;
  int64_t length = 0;
  int64_t start = 0; ///< Of the first range, in elements after the first store's element 0.
};

/// Where a store's elements go, from the first store's element 0.
struct Footprint {
  SmallVector<int64_t> place;             ///< Within a range: the start, and each bit's step.
  std::map<Movement, unsigned> rangeBits; ///< The index bits that lead to other ranges.
};

std::optional<Footprint> footprintOf(StoreOp store, StoreOp first, unsigned leadingAxes,
                                     const IndexAnalysis &analysis) {
  const unsigned bits = indexBits(store.getValue().getType());
  Footprint footprint{SmallVector<int64_t>(1 + bits, 0), {}};
  SmallVector<Movement> movements(bits);
  ViewOp view = cast<AccessOpInterface>(*store).getView();
  for (auto [axis, index, firstIndex] : llvm::enumerate(store.getIndices(), first.getIndices())) {
    const IndexFacts &facts = analysis[index], &reference = analysis[firstIndex];
    if (!facts.origin || !reference.origin || !facts.offsets())
      return std::nullopt;
    const std::optional<int64_t> distance = facts.origin->distanceFrom(*reference.origin);
    if (axis < leadingAxes) {
      if (distance != 0)
        return std::nullopt;
      for (unsigned bit = 0; bit < bits; ++bit)
        movements[bit].push_back(facts.steps[bit]);
      continue;
    }
    // The limits keep the sums below from overflowing; nothing past them could fit anyway.
    const std::optional<int64_t> stride = constantOf(view.getStrides()[axis]);
    if (!distance || !stride || !llvm::isInt<17>(*distance) || !llvm::isInt<17>(*stride))
      return std::nullopt;
    footprint.place[0] += *distance * *stride;
    for (unsigned bit = 0; bit < bits; ++bit)
      footprint.place[1 + bit] += facts.steps[bit] * *stride;
  }
  for (auto [bit, movement] : llvm::enumerate(movements))
    if (llvm::any_of(movement, std::identity()) &&
        (footprint.place[1 + bit] != 0 || !footprint.rangeBits.emplace(movement, bit).second))
      return std::nullopt;
  return footprint;
}

/// Where the footprints start, if they put just one element at each of `length` positions.
std::optional<int64_t> startOfFilledRange(ArrayRef<Footprint> footprints, int64_t length) {
  std::vector<int64_t> positions;
  for (const Footprint &footprint : footprints) {
    std::vector<int64_t> own{footprint.place[0]};
    for (auto [bit, step] : llvm::enumerate(llvm::drop_begin(footprint.place)))
      if (!llvm::is_contained(llvm::make_second_range(footprint.rangeBits), bit))
        for (size_t i : llvm::seq(own.size()))
          own.push_back(own[i] + step);
    llvm::append_range(positions, own);
  }
  llvm::sort(positions);
  const int64_t start = positions.front();
  return llvm::equal(positions, llvm::seq(start, start + length)) ? std::optional(start)
                                                                  : std::nullopt;
}

std::optional<Merge> planMerge(ArrayRef<StoreOp> stores, int64_t total, unsigned leadingAxes,
                               const IndexAnalysis &analysis) {
  Merge merge;
  SmallVector<Footprint, 2> footprints;
  for (StoreOp store : stores) {
    std::optional<Footprint> footprint = footprintOf(store, stores[0], leadingAxes, analysis);
    if (!footprint)
      return std::nullopt;
    const auto movements = llvm::make_first_range(footprint->rangeBits);
    if (footprints.empty())
      llvm::append_range(merge.rangeMovements, movements);
    else if (!llvm::equal(movements, merge.rangeMovements))
      return std::nullopt;
    footprints.push_back(*footprint);
  }
  merge.length = total >> merge.rangeMovements.size();
  const std::optional<int64_t> start = startOfFilledRange(footprints, merge.length);
  if (!start)
    return std::nullopt;

  merge.stores.assign(stores);
  merge.start = *start;
  for (auto &[place, rangeBits] : footprints) {
    place[0] -= *start;
    for (auto [rank, bit] : llvm::enumerate(llvm::make_second_range(rangeBits)))
      place[1 + bit] = merge.length << rank;
    merge.places.push_back(place);
  }
  return merge;
}

/// The widest instruction that any layout could use for `store`.
unsigned bestWidth(StoreOp store, const IndexAnalysis &analysis) {
  const AccessPattern pattern(store, analysis);
  const Layout allInRegisters =
      Layout::blocked(pattern.address.allBits().each(), pattern.address.bits, /*warpBits=*/0);
  return pattern.directPlan(allInRegisters).runBytes;
}

std::optional<Merge> planMerge(ArrayRef<StoreOp> stores, const IndexAnalysis &analysis,
                               const Machine &machine) {
  const ViewType tensor = StoreOp(stores[0]).getTensor().getType();
  int64_t total = 0, narrow = 0;
  for (StoreOp store : stores) {
    const int64_t count = elementCount(store.getValue().getType());
    total += count;
    narrow += bestWidth(store, analysis) < kWideEnoughBytes ? count : 0;
  }
  const int64_t bytes = total * byteSize(dtypeOf(tensor.getElementType()));
  if (bytes < kMinMergedBytes || bytes > machine.exchangeBytes() || 2 * narrow < total)
    return std::nullopt;
  for (unsigned leadingAxes = 0; leadingAxes < tensor.getRank(); ++leadingAxes)
    if (std::optional<Merge> merge = planMerge(stores, total, leadingAxes, analysis))
      return merge;
  return std::nullopt;
}

void build(Merge &merge) {
  StoreOp first = merge.stores.front();
  TileBuilder builder(merge.stores.back());
  const OperandRange strides = cast<AccessOpInterface>(*first).getView().getStrides();

  Value origin = builder.constant(DType::I64, merge.start);
  for (auto [index, stride] : llvm::zip(first.getIndices(), strides))
    origin = builder.add(origin, builder.mul(buildElement(builder, index, IndexBits()), stride));
  SmallVector<Value> rangeSteps;
  for (const Movement &movement : merge.rangeMovements) {
    Value &step = rangeSteps.emplace_back(builder.constant(DType::I64, 0));
    for (auto [distance, stride] : llvm::zip(movement, strides))
      step = builder.add(step, builder.mul(stride, distance));
  }
  SmallVector<Value> values;
  SmallVector<Attribute> places;
  bool stream = true;
  for (auto [store, place] : llvm::zip(merge.stores, merge.places)) {
    values.push_back(store.getValue());
    places.push_back(builder.getDenseI64ArrayAttr(place));
    stream &= store.getStream();
  }
  MergedStoreOp::create(builder, first.getTensor(), origin, rangeSteps, values, merge.length,
                        builder.getArrayAttr(places), stream);
  for (StoreOp store : merge.stores)
    store.erase();
}

} // namespace

void mergeStores(KernelOp kernel, const Options &options) {
  std::optional<IndexAnalysis> analysis; // Most kernels never need it.
  const RecomputableTiles recomputable(kernel);
  const SharedRoom room(kernel, options.machine);
  const auto isCandidate = [&](StoreOp store) {
    return store && store.getInBounds() && !store.getMask() &&
           isa<TileType>(store.getValue().getType()) &&
           llvm::all_of(store.getIndices(), [&](Value i) { return recomputable.contains(i); });
  };

  SmallVector<Merge, 1> merges;
  kernel.walk([&](Block *block) {
    // Stores to one tensor with no other effect between them, so that all may wait for the last.
    SmallVector<StoreOp> group;
    const auto close = [&] {
      if (group.size() > 1)
        if (auto merge = planMerge(group, analysis ? *analysis : analysis.emplace(kernel),
                                   room.machineFor(group.back())))
          merges.push_back(std::move(*merge));
      group.clear();
    };
    for (Operation &op : *block) {
      if (isMemoryEffectFree(&op))
        continue;
      auto store = dyn_cast<StoreOp>(op);
      const bool joins = isCandidate(store);
      if (!joins || (!group.empty() && group[0].getTensor() != store.getTensor()))
        close();
      if (joins)
        group.push_back(store);
    }
    close();
  });
  for (Merge &merge : merges)
    build(merge);
}

} // namespace kiln::lowering

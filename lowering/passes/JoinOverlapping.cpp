// Loads of `x[t - 3]` to `x[t]` want nearly the same elements. Cut the tile into the runs that
// threads will hold, and each run's loads together want one stretch of memory:
//
//     position     -3 -2 -1  0  1  2  3  4  5  6  7
//     x[t - 3]      a  b  c  d  e  f  g  h
//     x[t]                   a  b  c  d  e  f  g  h
//     pieces       |-|----|-----------------------|
//
// So the stretch is loaded once, in *pieces* whose lengths are powers of two, and each old load is
// woven from their columns. In a layout that keeps a run in one thread, that only renames
// registers. Just the same elements are read as before.

#include "lowering/passes/Passes.h"

#include "dialect/TileBuilder.h"
#include "lowering/analysis/Hazards.h"
#include "lowering/analysis/Likeness.h"
#include "lowering/analysis/Narrowness.h"
#include "lowering/analysis/Provenance.h"

#include "llvm/ADT/MapVector.h"

#include <map>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// A load looks for its family among this many of the latest, which keeps the pass linear.
constexpr size_t kMaxFamiliesTried = 16;

/// Loads that differ only by constant shifts along an axis whose stride is 1.
struct Family {
  unsigned axis;
  int64_t runLength;
  /// In program order, each with its distance from the first.
  SmallVector<std::pair<LoadOp, int64_t>, 4> members;
};

/// Whether `condition` says no more than the bounds of an axis will.
bool restatesBounds(const Conjunct &conjunct, AccessOpInterface load,
                    const IndexAnalysis &analysis) {
  auto compare = conjunct.condition.getDefiningOp<CompareOp>();
  if (!compare)
    return false;
  const IndexFacts tested = conjunct.stretched(analysis[compare.getLhs()]);
  for (auto [index, extent] : llvm::zip(load.getIndices(), load.getView().getShape())) {
    const IndexFacts &facts = analysis[index];
    const bool isBound =
        (compare.getPredicate() == Predicate::Ge && constantOf(compare.getRhs()) == 0) ||
        (compare.getPredicate() == Predicate::Lt && uniformScalarOf(compare.getRhs()) == extent);
    if (isBound && tested.origin && tested.steps == facts.steps &&
        tested.origin->distanceFrom(*facts.origin) == 0)
      return true;
  }
  return false;
}

class OverlapFinder {
public:
  explicit OverlapFinder(KernelOp kernel) : analysis(kernel) {
    kernel.walk([&](AccessOpInterface access) {
      const Type data = access.getData().getType();
      unsigned &bytes = widestElements[elementCount(data)];
      bytes = std::max(bytes, byteSize(dtypeOf(data)));
    });
  }

  /// Takes one block's loads of one tensor.
  SmallVector<Family, 0> find(ArrayRef<LoadOp> loads) const;

  const IndexAnalysis analysis;

private:
  std::optional<Family> familyOf(LoadOp load) const;

  /// By the size of the tile. They decide how long a run is, since it fills one instruction.
  DenseMap<int64_t, unsigned> widestElements;
};

/// A family of `load` alone, if each of its elements depends on nothing but its place in the
/// tensor.
std::optional<Family> OverlapFinder::familyOf(LoadOp load) const {
  const auto isAffine = [&](Value index) {
    return analysis[index].origin && analysis[index].offsets();
  };
  if (!llvm::all_of(load.getIndices(), isAffine) ||
      (load.getOther() && !uniformScalarOf(load.getOther())))
    return std::nullopt;
  for (const Conjunct &conjunct : conjunctsOf(load.getMask()))
    if (!restatesBounds(conjunct, load, analysis))
      return std::nullopt;

  const int64_t count = elementCount(load.getType());
  const int64_t runLength =
      std::min<int64_t>(kMaxAccessBytes / widestElements.at(count), count / kWarpSize);
  if (runLength < 2)
    return std::nullopt;
  const auto followsRun = [&](unsigned axis) {
    for (auto [at, index] : llvm::enumerate(load.getIndices()))
      for (IndexBits bit : IndexBits(runLength - 1).each())
        if (analysis[index].stepOf(bit) != (at == axis ? bit.value() : 0))
          return false;
    return true;
  };
  for (auto [axis, stride] : llvm::enumerate(cast<AccessOpInterface>(*load).getView().getStrides()))
    if (constantOf(stride) == 1 && followsRun(axis))
      return Family{static_cast<unsigned>(axis), runLength, {{load, 0}}};
  return std::nullopt;
}

/// Parts a family where a whole run lies between two shifts, and drops the loads that are left
/// alone.
void splitAtGaps(const Family &family, SmallVectorImpl<Family> &parts) {
  auto shifts = llvm::to_vector(llvm::make_second_range(family.members));
  llvm::sort(shifts);
  for (size_t first = 0, last = 0; first < shifts.size(); first = ++last) {
    while (last + 1 < shifts.size() && shifts[last + 1] - shifts[last] < family.runLength)
      ++last;
    if (shifts[first] == shifts[last])
      continue;
    Family &part = parts.emplace_back(family.axis, family.runLength);
    for (auto [load, shift] : family.members)
      if (shifts[first] <= shift && shift <= shifts[last])
        part.members.emplace_back(load, shift);
    const int64_t origin = part.members[0].second;
    for (int64_t &shift : llvm::make_second_range(part.members))
      shift -= origin;
  }
}

SmallVector<Family, 0> OverlapFinder::find(ArrayRef<LoadOp> loads) const {
  SmallVector<Family, 0> families;
  for (LoadOp load : loads) {
    std::optional<Family> own = familyOf(load);
    const auto adopts = [&](Family &family) {
      const std::optional<int64_t> shift =
          shiftAlong(own->axis, load, family.members[0].first, analysis);
      if (shift)
        family.members.emplace_back(load, *shift);
      return shift.has_value();
    };
    if (own && llvm::none_of(MutableArrayRef(families).take_back(kMaxFamiliesTried), adopts))
      families.push_back(std::move(*own));
  }
  SmallVector<Family, 0> overlapping;
  for (const Family &family : families)
    splitAtGaps(family, overlapping);
  return overlapping;
}

/// Builds in place of a family's first load. Tiles are [run, position in the run].
class Weaver {
public:
  Weaver(const Family &family, const IndexAnalysis &analysis);

  /// The tile that the load at `shift` gave.
  Value weave(int64_t shift);

private:
  Value startsOfRuns(const IndexFacts &facts);
  Value loadPiece(int64_t start, int64_t length);

  const Family &family;
  LoadOp model;
  TileBuilder builder;
  const int64_t runCount;
  /// For each axis, the index of each run's position 0. Its constant term is added last, since in
  /// the sum it would hide that a piece is aligned.
  SmallVector<Value> starts;
  SmallVector<uint64_t> constants;
  /// The piece that is a whole run, and the likeliest to be aligned.
  Value body;
  int64_t bodyStart;
  std::map<int64_t, Value> pieces, columns; ///< By position.
};

Weaver::Weaver(const Family &family, const IndexAnalysis &analysis)
    : family(family), model(family.members[0].first), builder(model),
      runCount(elementCount(model.getType()) / family.runLength) {
  for (Value index : model.getIndices()) {
    starts.push_back(startsOfRuns(analysis[index]));
    constants.push_back(analysis[index].origin->constant);
  }

  const auto shifts = llvm::to_vector(llvm::make_second_range(family.members));
  const auto [low, highest] = std::ranges::minmax(shifts);
  const int64_t length = family.runLength, high = highest + length;
  const auto constant = constants[family.axis];
  const int64_t aligned = low + static_cast<int64_t>(-(constant + low) % length);
  bodyStart = aligned <= highest ? aligned : low;
  body = loadPiece(bodyStart, length);

  // Two elements that may be misaligned take two instructions anyway.
  const bool alignsPairs =
      analysis[cast<AccessOpInterface>(*model).getView().getAddress()].baseZeros >
      llvm::Log2_32(byteSize(dtypeOf(model.getType())));
  const auto longestIn = [&](int64_t room) {
    const auto longest = static_cast<int64_t>(llvm::bit_floor<uint64_t>(std::min(room, length)));
    return longest == 2 && !alignsPairs ? 1 : longest;
  };
  for (int64_t end = bodyStart; end > low; end -= longestIn(end - low))
    loadPiece(end - longestIn(end - low), longestIn(end - low));
  for (int64_t start = bodyStart + length; start < high; start += longestIn(high - start))
    loadPiece(start, longestIn(high - start));

  // Slices follow all the loads, so that the loads alone share a test for full tiles.
  const auto column = TileType::get({runCount, 1}, elementOf(model.getType()));
  for (auto [start, piece] : pieces)
    for (int64_t at = 0; at < shapeOf(piece.getType()).back(); ++at)
      columns[start + at] =
          builder.broadcast(builder.createOrFold<SliceOp>(column, piece, ArrayRef<int64_t>{0, at}),
                            {runCount, length});
}

/// A slice would hide the index from later passes, so this builds it anew from its steps.
Value Weaver::startsOfRuns(const IndexFacts &facts) {
  Value origin = builder.constant(DType::I64, 0);
  for (auto [symbol, coefficient] : facts.origin->terms)
    origin = builder.add(origin, builder.mul(symbol, coefficient));
  Value sum = builder.broadcast(origin, {runCount, 1});
  const unsigned runBits = llvm::Log2_64(family.runLength);
  // Bits whose steps double are one range.
  for (unsigned first = runBits, end = first + 1; first < facts.bits; first = end++) {
    while (end < facts.bits && facts.steps[end] == 2 * facts.steps[end - 1])
      ++end;
    const int64_t inner = int64_t{1} << (first - runBits), count = int64_t{1} << (end - first);
    const Value range = builder.mul(builder.iota({1, count, 1}), facts.steps[first]);
    const Value stretched = builder.broadcast(range, {runCount / count / inner, count, inner});
    if (facts.steps[first] != 0)
      sum = builder.add(sum, builder.reshape(stretched, {runCount, 1}));
  }
  return sum;
}

Value Weaver::loadPiece(int64_t start, int64_t length) {
  const SmallVector<int64_t> shape{runCount, length};
  SmallVector<Value> indices;
  for (auto [axis, sum, constant] : llvm::enumerate(starts, constants)) {
    const bool isAlong = axis == family.axis;
    const Value index = builder.broadcast(
        builder.add(sum, static_cast<int64_t>(constant + (isAlong ? start : 0))), shape);
    indices.push_back(
        isAlong ? builder.add(index, builder.broadcast(builder.iota({1, length}), shape)) : index);
  }
  const Type element = elementOf(model.getType());
  const Value other =
      model.getOther() ? builder.broadcast(uniformScalarOf(model.getOther()), shape) : Value();
  const Value piece =
      LoadOp::create(builder, TileType::get(shape, element), model.getTensor(), indices, Value(),
                     other, llvm::all_of(llvm::make_first_range(family.members), isStreamed));
  if (length < family.runLength)
    piece.getDefiningOp()->setLoc(NameLoc::get(builder.getStringAttr(kHaloName), model.getLoc()));
  pieces[start] = piece;
  return piece;
}

Value Weaver::weave(int64_t shift) {
  // Starting from the body gives both one layout, whose choice then weighs the cost of the slices.
  Value woven = body;
  const Value position =
      builder.broadcast(builder.iota({1, family.runLength}), {runCount, family.runLength});
  for (int64_t at = 0; at < family.runLength && shift != bodyStart; ++at)
    woven =
        builder.select(builder.compare(Predicate::Eq, position, at), columns.at(shift + at), woven);
  return builder.reshape(woven, shapeOf(model.getType()));
}

} // namespace

void joinOverlapping(KernelOp kernel) {
  std::optional<OverlapFinder> finder; // Most kernels never need it.
  SmallVector<Family, 0> families;
  kernel.walk([&](Block *block) {
    llvm::MapVector<Value, SmallVector<LoadOp>> byTensor;
    for (LoadOp load : block->getOps<LoadOp>())
      if (isInvariantLoad(load) && isTile(load))
        byTensor[load.getTensor()].push_back(load);
    for (const auto &loads : llvm::make_second_range(byTensor))
      if (loads.size() > 1 && !kernel.getChecked()) // Each fault must name its own line.
        families.append((finder ? *finder : finder.emplace(kernel)).find(loads));
  });
  for (const Family &family : families) {
    Weaver weaver(family, finder->analysis);
    for (auto [load, shift] : family.members)
      load.replaceAllUsesWith(weaver.weave(shift));
    for (LoadOp load : llvm::make_first_range(family.members))
      load.erase();
  }
}

} // namespace kiln::lowering

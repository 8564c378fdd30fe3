#include "lowering/analysis/Copies.h"

#include "lowering/analysis/AccessPattern.h"
#include "lowering/analysis/Provenance.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

constexpr unsigned kChunkZeros = std::countr_zero(kMaxAccessBytes);
/// With fewer, panels would start in the middle of a swizzle's pattern.
constexpr int64_t kFewestBoxRows = 8;

constexpr Obstacle kNotAligned = "its rows are not known to be contiguous and 16-byte aligned";

/// Whether `facts` go up by `step` for each 1 that these bits count.
bool risesAlong(const IndexFacts &facts, IndexBits bits, int64_t step) {
  for (IndexBits bit : bits.each()) {
    if (!(facts.regular & bit) || facts.stepOf(bit) != step)
      return false;
    step *= 2;
  }
  return true;
}

IndexBits bitsOfChunk(const Panels &panels) {
  return panels.layout().offsets.preimage(OffsetBits::first(kChunkZeros));
}

bool staysSame(const Conjunct &conjunct, IndexBits chunk, const IndexAnalysis &analysis) {
  return risesAlong(conjunct.stretched(analysis[conjunct.condition]), chunk, 0);
}

/// Whether a condition that fails in a chunk fails in all the rest of it.
bool failsLast(const Conjunct &conjunct, IndexBits chunk, const IndexAnalysis &analysis) {
  const auto factsOf = [&](Value value) { return conjunct.stretched(analysis[value]); };
  if (staysSame(conjunct, chunk, analysis))
    return true;
  auto test = conjunct.condition.getDefiningOp<CompareOp>();
  return test && llvm::is_contained({Predicate::Lt, Predicate::Le}, test.getPredicate()) &&
         analysis[test.getLhs()].isExact() && risesAlong(factsOf(test.getLhs()), chunk, 1) &&
         risesAlong(factsOf(test.getRhs()), chunk, 0);
}

bool areEqual(const IndexFacts &a, const IndexFacts &b) {
  return a.origin && b.origin && a.steps == b.steps && a.origin->distanceFrom(*b.origin) == 0;
}

/// Whether a condition only says that some index is in range, which the engine tests itself.
bool isBound(const Conjunct &conjunct, AccessOpInterface access, const IndexAnalysis &analysis) {
  auto test = conjunct.condition.getDefiningOp<CompareOp>();
  const Value limit = test ? uniformScalarOf(test.getRhs()) : Value();
  if (!limit)
    return false;
  const IndexFacts tested = conjunct.stretched(analysis[test.getLhs()]);
  for (auto [index, extent] : llvm::zip(access.getIndices(), access.getView().getShape())) {
    const bool isLower = test.getPredicate() == Predicate::Ge && constantOf(limit) == 0;
    const bool isUpper =
        test.getPredicate() == Predicate::Lt && areEqual(analysis[limit], analysis[extent]);
    if ((isLower || isUpper) && areEqual(tested, analysis[index]))
      return true;
  }
  return false;
}

/// Empty unless one axis follows the tile's columns, one its rows, and the rest stay still.
SmallVector<unsigned> findBoxAxes(AccessOpInterface access, const Panels &panels,
                                  const IndexAnalysis &analysis) {
  SmallVector<unsigned> axes;
  for (auto [alongColumns, alongRows] : {std::pair(1, 0), std::pair(0, 1), std::pair(0, 0)}) {
    const size_t before = axes.size();
    for (auto [axis, index] : llvm::enumerate(access.getIndices()))
      if (risesAlong(analysis[index], panels.columnBits(), alongColumns) &&
          risesAlong(analysis[index], panels.rowBits(), alongRows))
        axes.push_back(axis);
    if ((alongColumns || alongRows) && axes.size() != before + 1)
      return {};
  }
  if (axes.size() != access.getIndices().size())
    return {};
  return axes;
}

bool hasAlignedRows(AccessOpInterface access, unsigned innermost, const Panels &panels,
                    const IndexAnalysis &analysis) {
  ViewOp view = access.getView();
  const unsigned zeros = kChunkZeros - llvm::Log2_32(panels.elementBytes);
  for (auto [axis, stride] : llvm::enumerate(view.getStrides()))
    if (axis == innermost ? constantOf(stride) != 1 : analysis[stride].trailingZeros() < zeros)
      return false;
  const IndexFacts &column = analysis[access.getIndices()[innermost]];
  return startsAligned(view, analysis) && panels.lineBytes() >= kMaxAccessBytes &&
         column.trailingZeros(column.allBits()) >= zeros;
}

} // namespace

Obstacle whyNotInChunks(AccessOpInterface access, const Panels &panels,
                        const IndexAnalysis &analysis) {
  if (panels.lineBytes() < kMaxAccessBytes)
    return "it takes fewer than 16 adjacent bytes of a row";
  const IndexBits chunk = bitsOfChunk(panels);
  const IndexFacts address = AccessPattern(access, analysis).address;
  if (!risesAlong(address, chunk, panels.elementBytes))
    return panels.elementBytes == 1 ? "its bytes are not known to be adjacent along K"
                                    : kNotAligned;
  if (address.trailingZeros(chunk) < kChunkZeros)
    return kNotAligned;
  const auto suits = [&](const Conjunct &each) { return failsLast(each, chunk, analysis); };
  return llvm::all_of(conjunctsOf(access.getMask()), suits) ? ""
                                                            : "its mask may change within 16 bytes";
}

SmallVector<Value> testsWithinChunks(FetchOp fetch, const IndexAnalysis &analysis) {
  const IndexBits chunk = bitsOfChunk(Panels::of(fetch.getBuffer().getType()));
  SmallVector<Value> tests;
  for (const Conjunct &conjunct : conjunctsOf(fetch.getMask()))
    if (!staysSame(conjunct, chunk, analysis))
      tests.push_back(conjunct.condition);
  return tests;
}

Box Box::match(AccessOpInterface access, const Panels &panels, const IndexAnalysis &analysis,
               const RecomputableTiles &recomputable) {
  if (panels.rows() < kFewestBoxRows)
    return {{}, "it has fewer than 8 rows"};
  if (access.getIndices().size() > kMaxMapRank)
    return {{}, "its tensor has more than 5 axes"};
  const SmallVector<unsigned> axes = findBoxAxes(access, panels, analysis);
  const auto isRecomputable = [&](Value index) { return recomputable.contains(index); };
  if (axes.empty() || access.getView().getFlat() ||
      !llvm::all_of(access.getIndices(), isRecomputable))
    return {{}, "its indices are not known to be adjacent rows and columns"};
  if (!hasAlignedRows(access, axes.front(), panels, analysis))
    return {{}, kNotAligned};
  const auto isImplied = [&](const Conjunct &each) { return isBound(each, access, analysis); };
  if (!llvm::all_of(conjunctsOf(access.getMask()), isImplied))
    return {{}, "it has a mask beside its tensor's bounds"};
  return {axes};
}

TensorMapAttr Box::map(ViewOp view, const Panels &panels, int64_t rows) const {
  return TensorMapAttr::get(view.getContext(), view.getName(), panels.elementBytes, axes,
                            panels.lineBytes() / panels.elementBytes, rows);
}

} // namespace kiln::lowering

#include "lowering/analysis/FlatIndex.h"

#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// An index is a few steps from its division. Looking no further keeps the search linear.
constexpr unsigned kMaxSteps = 8;

/// An index as `division * scale + offset`.
struct Term {
  BinaryOp division;
  IndexFacts numerator; ///< Stretched as the index is.
  int64_t scale = 1;
  Interval offsets = {0, 0};
  SmallVector<OpOperand *> path = {};
};

/// Makes `term` stand for the result of the operation that `use` belongs to, if it can.
bool extend(Term &term, OpOperand &use, const IndexAnalysis &analysis) {
  Operation *op = use.getOwner();
  term.path.push_back(&use);
  if (rearranges(op)) {
    term.numerator = term.numerator.rearranged(Rearrangement::of(op));
    return true;
  }
  const IndexFacts &other = analysis[op->getOperand(1 - use.getOperandNumber())];
  const bool adds = cast<BinaryOp>(op).getKind() == BinaryKind::Add;
  const int64_t factor = adds ? 1 : other.asConstant().value_or(0);
  const auto offsets = adds ? term.offsets.plus(other.range) : term.offsets.times(other.range);
  const auto scale = llvm::checkedMul(term.scale, factor);
  if (factor <= 0 || !offsets || !scale)
    return false;
  term.offsets = *offsets;
  term.scale = *scale;
  return true;
}

std::optional<Term> termOf(Value index, BinaryKind kind, const IndexAnalysis &analysis,
                           unsigned stepsLeft = kMaxSteps) {
  if (!isTile(index))
    return std::nullopt;
  if (BinaryOp division = definedAs(kind, index); division && uniformScalarOf(division.getRhs()))
    return Term{division, analysis[division.getLhs()]};
  Operation *op = index.getDefiningOp();
  const bool isLinear =
      rearranges(op) || definedAs(BinaryKind::Add, index) || definedAs(BinaryKind::Mul, index);
  if (!isLinear || stepsLeft == 0)
    return std::nullopt;
  for (OpOperand &use : op->getOpOperands())
    if (std::optional<Term> term = termOf(use.get(), kind, analysis, stepsLeft - 1);
        term && extend(*term, use, analysis))
      return term;
  return std::nullopt;
}

bool areEqual(const IndexFacts &a, const IndexFacts &b) {
  return a.origin && b.origin && a.steps == b.steps && a.origin->distanceFrom(*b.origin) == 0;
}

bool fitTogether(const Term &row, const Term &column) {
  const auto scaled = column.numerator.range.times({column.scale, column.scale});
  return areEqual(row.numerator, column.numerator) && row.scale == 1 &&
         row.offsets == Interval{0, 0} && column.offsets.min >= 0 &&
         column.offsets.max < column.scale && scaled && scaled->plus(column.offsets);
}

} // namespace

std::optional<FlatIndex> FlatIndex::of(AccessOpInterface access, const IndexAnalysis &analysis) {
  const OperandRange indices = access.getIndices();
  for (unsigned axis = 0; axis + 1 < indices.size(); ++axis) {
    auto row = termOf(indices[axis], BinaryKind::FloorDiv, analysis);
    if (!row)
      continue;
    const bool isCheap = analysis[indices[axis]].isAffine() && constantOf(row->division.getRhs());
    if (isCheap && !constantOf(access.getView().getStrides()[axis]))
      continue;
    const auto column = termOf(indices[axis + 1], BinaryKind::Mod, analysis);
    if (column && fitTogether(*row, *column))
      return FlatIndex{axis, column->scale, row->division, column->division, column->path};
  }
  return std::nullopt;
}

} // namespace kiln::lowering

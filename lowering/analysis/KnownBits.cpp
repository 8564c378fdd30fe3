#include "lowering/analysis/KnownBits.h"

#include "dialect/Folders.h"
#include "lowering/layout/IndexMaps.h"

#include <memory>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Indices are short formulas. Looking no further back bounds the time and the stack.
constexpr unsigned kMaxDepth = 64;

constexpr uint64_t kAllBits = ~uint64_t{0};

uint64_t extend(uint64_t bits, DType dtype) {
  const unsigned width = bitWidth(dtype);
  return isSigned(dtype) ? llvm::SignExtend64(bits, width) : bits & llvm::maxUIntN(width);
}

APInt numberOf(uint64_t bits, DType dtype) {
  return {bitWidth(dtype), bits, /*isSigned=*/false, /*implicitTrunc=*/true};
}

bool isWhole(const KnownBits &known) { return known.unknown == 0; }

/// The bits that may be set in some element.
uint64_t possibleBits(const KnownBits &known) {
  uint64_t bits = known.unknown;
  for (uint64_t element : known.elements)
    bits |= element;
  return bits;
}

KnownBits tabulate(size_t count, uint64_t unknown, function_ref<uint64_t(IndexBits)> element) {
  KnownBits known{{}, unknown};
  known.elements.reserve(count);
  for (unsigned index = 0; index < count; ++index)
    known.elements.push_back(element(IndexBits(index)));
  return known;
}

size_t countOf(const auto &...operands) { return std::max({operands.elements.size()...}); }

KnownBits nothingKnown() { return {.unknown = kAllBits}; }

/// The bits of `a KIND b` that the unknown bits of its operands can reach.
uint64_t unknownAfter(BinaryKind kind, const KnownBits &a, const KnownBits &b, DType dtype) {
  using enum BinaryKind;
  const uint64_t either = a.unknown | b.unknown;
  if (!either || kind == Or || kind == Xor || (kind == Add && !(possibleBits(a) & possibleBits(b))))
    return either;
  if (kind == And)
    return either & possibleBits(a) & possibleBits(b);
  // By a constant, these only move bits or drop them.
  if (isWhole(b) && b.elements.size() == 1) {
    const APInt constant = numberOf(b.elements[0], dtype);
    const bool isPower = constant.isPowerOf2() && !(isSigned(dtype) && constant.isNegative());
    if (kind == Shl || kind == Shr || (isPower && llvm::is_contained({Mul, FloorDiv, Mod}, kind)))
      return evaluate(kind, numberOf(a.unknown, dtype), constant, isSigned(dtype)).getZExtValue();
  }
  // A carry only goes up.
  return llvm::is_contained({Add, Sub, Mul}, kind) ? either | -either : kAllBits;
}

KnownBits applyUnary(UnaryKind kind, const KnownBits &input, DType dtype) {
  const auto each = [&](uint64_t unknown, auto function) {
    return tabulate(countOf(input), unknown, [&](IndexBits at) { return function(input[at]); });
  };
  const uint64_t anyIfUnknown = isWhole(input) ? 0 : kAllBits;
  switch (kind) {
  case UnaryKind::Not:
    return each(input.unknown, [](uint64_t x) { return ~x; });
  case UnaryKind::Neg:
    return each(input.unknown | -input.unknown, [](uint64_t x) { return -x; });
  case UnaryKind::Abs:
    return each(anyIfUnknown, [&](uint64_t x) { return isSigned(dtype) && x >> 63 ? -x : x; });
  case UnaryKind::Popcount:
    return each(anyIfUnknown, [&](uint64_t x) { return numberOf(x, dtype).popcount(); });
  case UnaryKind::Clz:
    return each(anyIfUnknown, [&](uint64_t x) { return numberOf(x, dtype).countl_zero(); });
  default:
    return nothingKnown();
  }
}

KnownBits applyBinary(BinaryKind kind, const KnownBits &a, const KnownBits &b, DType dtype) {
  const uint64_t unknown = extend(unknownAfter(kind, a, b, dtype), dtype);
  if (unknown == extend(kAllBits, dtype))
    return nothingKnown();
  return tabulate(countOf(a, b), unknown, [&](IndexBits at) {
    return evaluate(kind, numberOf(a[at], dtype), numberOf(b[at], dtype), isSigned(dtype))
        .getZExtValue();
  });
}

KnownBits applyCompare(Predicate predicate, const KnownBits &a, const KnownBits &b, DType dtype) {
  if (!isWhole(a) || !isWhole(b))
    return nothingKnown();
  return tabulate(countOf(a, b), 0, [&](IndexBits at) {
    return evaluate(predicate, numberOf(a[at], dtype), numberOf(b[at], dtype), isSigned(dtype));
  });
}

KnownBits applySelect(const KnownBits &condition, const KnownBits &a, const KnownBits &b) {
  KnownBits chosen = tabulate(countOf(condition, a, b), a.unknown | b.unknown,
                              [&](IndexBits at) { return condition[at] ? a[at] : b[at]; });
  if (!isWhole(condition))
    for (unsigned index = 0; index < chosen.elements.size(); ++index)
      chosen.unknown |= a[IndexBits(index)] ^ b[IndexBits(index)];
  return chosen;
}

class Evaluator {
public:
  const KnownBits &of(Value value, unsigned depth = 0) {
    if (const auto found = results.find(value); found != results.end())
      return *found->second;
    const DType dtype = dtypeOf(value.getType());
    Operation *op = value.getDefiningOp();
    KnownBits known =
        op && !isFloat(dtype) && depth < kMaxDepth ? apply(op, dtype, depth) : nothingKnown();
    known.unknown = extend(known.unknown, dtype);
    for (uint64_t &element : known.elements)
      element = extend(element, dtype) & ~known.unknown;
    if (llvm::all_equal(known.elements))
      known.elements.resize(1);
    return *(results[value] = std::make_unique<KnownBits>(std::move(known)));
  }

private:
  /// The result may have stray bits, beyond its width or where it is unknown.
  KnownBits apply(Operation *op, DType dtype, unsigned depth) {
    const auto operand = [&](unsigned index) -> const KnownBits & {
      return of(op->getOperand(index), depth + 1);
    };
    const auto count = [&] { return elementCount(op->getResult(0).getType()); };
    const auto operandType = [&] { return dtypeOf(op->getOperand(0).getType()); };
    if (isa<ConstantOp>(op))
      return {{static_cast<uint64_t>(*constantOf(op->getResult(0)))}};
    if (isa<IotaOp>(op))
      return tabulate(count(), 0, [](IndexBits at) { return at.value(); });
    if (auto table = dyn_cast<TableOp>(op))
      return tabulate(count(), 0, [values = table.getValues()](IndexBits at) {
        return cast<IntegerAttr>(values[at.value()]).getValue().getZExtValue();
      });
    if (isa<SplatOp, ToScalarOp>(op) || (rearranges(op) && countOf(operand(0)) == 1))
      return operand(0);
    if (rearranges(op)) {
      const KnownBits &input = operand(0);
      return tabulate(count(), input.unknown, [&, moved = Rearrangement::of(op)](IndexBits at) {
        return input[moved.map(at) ^ moved.offset];
      });
    }
    if (isa<BitcastOp>(op) || (isa<CastOp>(op) && !isFloat(operandType()) && dtype != DType::Bool))
      return operand(0);
    if (auto unary = dyn_cast<UnaryOp>(op))
      return applyUnary(unary.getKind(), operand(0), dtype);
    if (auto binary = dyn_cast<BinaryOp>(op)) {
      const bool swaps = binary.getKind() == BinaryKind::Mul && constantOf(binary.getLhs());
      return applyBinary(binary.getKind(), operand(swaps), operand(!swaps), dtype);
    }
    if (auto compare = dyn_cast<CompareOp>(op))
      return applyCompare(compare.getPredicate(), operand(0), operand(1), operandType());
    if (isa<SelectOp>(op))
      return applySelect(operand(0), operand(1), operand(2));
    return nothingKnown();
  }

  DenseMap<Value, std::unique_ptr<KnownBits>> results;
};

/// Far quicker to ask than what the elements are, and most tiles fail it within a few steps.
bool isMadeOfConstants(Value value, DenseSet<Value> &seen, unsigned depth = 0) {
  Operation *op = value.getDefiningOp();
  if (!op || isFloat(dtypeOf(value.getType())) || depth == kMaxDepth)
    return false;
  if (isa<ConstantOp, IotaOp, TableOp>(op) || !seen.insert(value).second)
    return true;
  return (op->hasTrait<PerElement>() || rearranges(op) || isa<SplatOp>(op)) &&
         llvm::all_of(op->getOperands(),
                      [&](Value operand) { return isMadeOfConstants(operand, seen, depth + 1); });
}

} // namespace

KnownBits knownBitsOf(Value value) { return Evaluator().of(value); }

std::optional<KnownBits> evaluateConstantTile(Value tile) {
  if (DenseSet<Value> seen; !isMadeOfConstants(tile, seen))
    return std::nullopt;
  KnownBits known = knownBitsOf(tile);
  return isWhole(known) ? std::optional(std::move(known)) : std::nullopt;
}

} // namespace kiln::lowering

#include "kernels_dsl/frontend/builtins/SortKeys.h"

#include "support/Casts.h"

using namespace kiln::ir;

namespace kiln::frontend {
namespace {

constexpr unsigned kWordBits = 32;

/// The low bits of a float that are 0 because it was widened, as 16 are in an `f32` from `bf16`.
unsigned spareBitsOf(mlir::Value floats) {
  while (rearranges(floats.getDefiningOp()))
    floats = floats.getDefiningOp()->getOperand(0);
  auto cast = floats.getDefiningOp<CastOp>();
  if (!cast || !isFloat(dtypeOf(cast.getInput().getType())))
    return 0;
  const auto precisionOf = [](mlir::Value value) {
    return llvm::APFloat::semanticsPrecision(semanticsOf(dtypeOf(value.getType())));
  };
  return precisionOf(floats) - std::min(precisionOf(floats), precisionOf(cast.getInput()));
}

/// Probabilities and magnitudes are a few steps from the function that makes them so.
constexpr unsigned kSignDepth = 8;

/// Whether each float is +0 or more, or NaN.
bool isNeverNegative(mlir::Value floats, unsigned depth = kSignDepth) {
  mlir::Operation *op = floats.getDefiningOp();
  if (!op || depth == 0 || !isFloat(dtypeOf(floats.getType())))
    return false;
  const auto holdsOf = [&](mlir::Value operand) { return isNeverNegative(operand, depth - 1); };
  if (auto constant = llvm::dyn_cast<ConstantOp>(op))
    return !llvm::cast<mlir::FloatAttr>(constant.getValue()).getValue().isNegative();
  if (auto unary = llvm::dyn_cast<UnaryOp>(op)) {
    using enum UnaryKind;
    return llvm::is_contained({Abs, Exp, Exp2, Sigmoid}, unary.getKind());
  }
  if (auto binary = llvm::dyn_cast<BinaryOp>(op)) {
    using enum BinaryKind;
    return llvm::is_contained({Add, Mul, Div, Min, Max}, binary.getKind()) &&
           llvm::all_of(op->getOperands(), holdsOf);
  }
  if (auto reduce = llvm::dyn_cast<ReduceOp>(op)) {
    mlir::Block &combiner = reduce.getCombiner().front();
    BinaryOp sum = definedAs(BinaryKind::Add, combiner.back().getOperand(0));
    return sum && llvm::equal(sum.getOperands(), combiner.getArguments()) &&
           holdsOf(op->getOperand(0));
  }
  if (rearranges(op) || llvm::isa<SplatOp, ToScalarOp, CastOp>(op))
    return holdsOf(op->getOperand(0));
  return false;
}

} // namespace

KeyFormat::KeyFormat(TileBuilder &builder, mlir::Value tile, unsigned tagBits)
    : builder(builder), element(dtypeOf(tile.getType())), tagMask((int64_t{1} << tagBits) - 1),
      mayBeNegative(!isNeverNegative(tile)) {
  const unsigned width = bitWidth(element);
  const bool hasSign = isFloat(element) || isSigned(element);
  bare = packed = *integerOf(std::max(width, kWordBits), hasSign);
  if (tagBits == 0 || (isFloat(element) && tagBits <= spareBitsOf(tile)))
    return;
  if (width + tagBits <= kWordBits) {
    shift = tagBits;
  } else if (width <= kWordBits) {
    packed = *integerOf(2 * kWordBits, hasSign);
    shift = kWordBits;
  } else {
    isTagApart = true;
  }
}

/// Between a float's bits and an integer of the same order, in either direction.
mlir::Value KeyFormat::flipNegatives(mlir::Value bits) const {
  if (!mayBeNegative)
    return bits;
  const unsigned width = bitWidth(bare);
  const mlir::Value signs = builder.binary(BinaryKind::Shr, bits, width - 1);
  return builder.binary(BinaryKind::Xor, bits, builder.bitAnd(signs, llvm::maxIntN(width)));
}

mlir::Value KeyFormat::bareKeysOf(mlir::Value elements) const {
  // A bitcast sees every NaN as the largest integer.
  return isFloat(element) ? flipNegatives(builder.bitcast(elements, bare))
                          : builder.cast(elements, bare);
}

Keys KeyFormat::tagged(mlir::Value bareKeys, mlir::Value tags) const {
  if (isTagApart)
    return {bareKeys, tags};
  const mlir::Value withRoom =
      shift ? builder.binary(BinaryKind::Shl, builder.cast(bareKeys, packed), shift)
            : builder.bitAnd(bareKeys, ~tagMask);
  return {builder.bitOr(withRoom, builder.cast(tags, packed))};
}

mlir::Value KeyFormat::elementsOf(const Keys &keys) const {
  const mlir::Value untagged = builder.cast(builder.binary(BinaryKind::Shr, keys[0], shift), bare);
  if (!isFloat(element))
    return builder.cast(untagged, element);
  const bool holdsTag = !shift && !isTagApart;
  return builder.bitcast(builder.bitAnd(flipNegatives(untagged), holdsTag ? ~tagMask : -1),
                         element);
}

mlir::Value KeyFormat::tagsOf(const Keys &keys) const {
  return builder.bitAnd(builder.cast(keys.back(), DType::I32), tagMask);
}

} // namespace kiln::frontend

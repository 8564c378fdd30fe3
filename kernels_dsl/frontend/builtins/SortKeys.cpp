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

} // namespace

KeyFormat::KeyFormat(TileBuilder &builder, mlir::Value tile, unsigned tagBits)
    : builder(builder), element(dtypeOf(tile.getType())), tagMask((int64_t{1} << tagBits) - 1) {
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
  const unsigned width = bitWidth(bare);
  const mlir::Value signs = builder.binary(BinaryKind::Shr, bits, width - 1);
  return builder.binary(BinaryKind::Xor, bits, builder.bitAnd(signs, llvm::maxIntN(width)));
}

Keys KeyFormat::pack(mlir::Value elements, mlir::Value tags) const {
  // A bitcast sees every NaN as the largest integer.
  mlir::Value keys = isFloat(element) ? flipNegatives(builder.bitcast(elements, bare))
                                      : builder.cast(elements, bare);
  if (!tags)
    return {keys};
  if (isTagApart)
    return {keys, tags};
  keys = shift ? builder.binary(BinaryKind::Shl, builder.cast(keys, packed), shift)
               : builder.bitAnd(keys, ~tagMask);
  return {builder.bitOr(keys, builder.cast(tags, packed))};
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

#include "codegen/math/PackedCasts.h"

#include <bit>

using namespace llvm;
using kiln::support::DType;

namespace kiln::codegen {
namespace {

Value *narrowInPairs(ScalarBuilder &b, ArrayRef<Value *> values, DType to) {
  Values pairs;
  for (size_t i = 0; i < values.size(); i += 2)
    pairs.push_back(b.narrowPair(values[i], values[i + 1], to));
  return b.join(pairs);
}

Value *narrowToBytes(ScalarBuilder &b, ArrayRef<Value *> values, bool isSigned) {
  Value *word = b.getInt32(0);
  for (size_t end = values.size(); end > 0; end -= 2)
    word = b.shiftInBytes(word, values[end - 2], values[end - 1], isSigned);
  return b.CreateTrunc(word, b.getIntNTy(8 * values.size()));
}

/// `encodeF4` of Encodings.cpp for a whole word, with few of the instructions that a GPU runs at
/// half rate.
Value *narrowToNibbles(ScalarBuilder &b, ArrayRef<Value *> values) {
  constexpr float kShift = 0x1p23F;
  const auto lower = [&](Value *x, Value *y) {
    return b.CreateBinaryIntrinsic(Intrinsic::umin, x, y);
  };
  Value *word = b.getInt32(0);
  uint32_t shifts = 0;
  for (Value *value : reverse(values)) {
    // The last line and the limit are one here. Saturating makes 0 of a NaN, which so gets a 7.
    Value *magnitude = b.abs(value);
    Value *below = b.saturatingFma(magnitude, b.f32(-0.5F), b.f32(3));
    Value *code = b.bitsOf(b.CreateFSub(b.f32(kShift + 7), below));
    code = lower(code, b.bitsOf(b.CreateFAdd(magnitude, b.f32(kShift + 2))));
    code = lower(code, b.bitsOf(b.fma(magnitude, b.f32(2), b.f32(kShift))));
    word = b.multiplyAdd(word, 16, code);
    shifts = shifts * 16 + std::bit_cast<uint32_t>(kShift);
  }
  const auto signsFrom = [&](size_t first) {
    return b.join({b.signsOfPair(values[first], values[first + 2]),
                   b.signsOfPair(values[first + 4], values[first + 6])});
  };
  Value *ofEven = b.CreateAnd(b.CreateLShr(signsFrom(0), 4), 0x08080808);
  Value *signs = b.CreateOr(ofEven, b.CreateAnd(signsFrom(1), 0x80808080));
  return b.CreateOr(b.CreateSub(word, b.getInt32(shifts)), signs);
}

} // namespace

Value *emitPackedCast(ScalarBuilder &b, ArrayRef<Value *> values, DType to) {
  if (support::isInteger(to))
    return narrowToBytes(b, values, support::isSigned(to));
  return to == DType::F4E2M1 ? narrowToNibbles(b, values) : narrowInPairs(b, values, to);
}

} // namespace kiln::codegen

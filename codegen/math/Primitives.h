// The table of scalar instructions that a GPU has and LLVM's portable operations do not reach.
#pragma once

#include "support/DType.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/InstrTypes.h"

namespace kiln::codegen {

using llvm::ArrayRef;
using llvm::Value;
using Values = llvm::SmallVector<Value *, 4>;

/// Which of two floats to take. Each puts -0 below +0.
struct Extreme {
  bool isMax;
  bool skipsNan = false; ///< Whether a number beats a NaN. Otherwise a NaN wins.
};

enum class Approximation : uint8_t { Exp2, Log2, Reciprocal, Tanh };

/// All of Kiln's arithmetic is written once, over LLVM's IEEE operations and these. Each is the PTX
/// instruction that its comment names, and has a twin on the host that gives all that the comment
/// promises. None looks at how its operands were made: that is the work of a pass.
class Primitives {
public:
  virtual ~Primitives() = default;

  // Of `f32` values. A NaN that these give may have any NaN's pattern.

  /// `abs`.
  virtual Value *absOfSingle(Value *x) = 0;
  /// `min` and `max`. To skip a NaN, `y` must be a constant that is neither 0 nor NaN.
  virtual Value *extremeOfSingles(Extreme which, Value *x, Value *y) = 0;
  /// `fma.rn.sat`: `x * y + z` clamped to between +0 and 1, and +0 for a NaN.
  virtual Value *saturatingFma(Value *x, Value *y, Value *z) = 0;
  /// `rcp.approx` and one step of Newton's method: `1 / x`, correctly rounded, for a NaN or a
  /// magnitude from 2^-126 to 2^125.
  virtual Value *reciprocalOfSingle(Value *x) = 0;
  /// `mul.ftz`: `x * y`, where subnormal operands and results are 0.
  virtual Value *flushingProduct(Value *x, Value *y) = 0;
  /// `ex2`, `lg2` and `rcp` with `.approx.ftz`, which the host copies to the bit. `tanh.approx`
  /// alone differs: the host gives `tanh`.
  virtual Value *approximate(Approximation which, Value *x) = 0;

  // Conversions. Those of 8-bit floats need `Features::convertsFp8`.

  /// `cvt.rzi`: truncates a float, and saturates at 32 or 64 bits. A NaN gives 0, unless either
  /// side has 64 bits, when it gives some integer.
  virtual Value *convertToInteger(Value *x, support::DType to) = 0;
  /// `cvt.f32.f16`.
  virtual Value *widenF16(Value *code) = 0;
  /// `cvt.f16x2.e4m3x2` of a word's lower half, of which byte 0 or 1 is then widened to `f32`.
  virtual Value *widenE4M3(Value *word, unsigned byte) = 0;
  /// `cvt.bf16x2.f32` and the like: two casts to a float of 8 or 16 bits, side by side. A NaN
  /// becomes the positive one with all other bits set.
  virtual Value *narrowPair(Value *low, Value *high, support::DType to) = 0;
  /// `cvt.e4m3x2.f32` for its signs alone: two bytes, each with the sign of its `f32` on top, and 0
  /// there for a NaN. Their other bits may be anything.
  virtual Value *signsOfPair(Value *low, Value *high) = 0;
  /// `cvt.pack.sat` of two `cvt.rzi`, which ptxas makes one: casts two `f32` to 8-bit integers, and
  /// shifts them into a word from below.
  virtual Value *shiftInBytes(Value *word, Value *low, Value *high, bool isSigned) = 0;

  // Of 32-bit words.

  /// `mad.lo`: `x * factor + y`, which no optimiser turns into a shift.
  virtual Value *multiplyAdd(Value *x, uint32_t factor, Value *y) = 0;
  /// `lop3`: `(x & mask) ^ flips`, which with two constants would else be two instructions.
  virtual Value *maskAndFlip(Value *x, uint32_t mask, uint32_t flips) = 0;
  /// `prmt`: each of the selector's four nibbles numbers one of the eight bytes of two words.
  virtual Value *permute(Value *low, Value *high, unsigned selector) = 0;
  /// `mov.b32` of two `i16`.
  virtual Value *joinHalves(Value *low, Value *high) = 0;

  // Of words that hold two `f16` or two `bf16`, as dialect/ScalarOps.td specifies them.

  /// `abs.bf16x2` and the like.
  virtual Value *absOfPair(support::DType half, Value *pair) = 0;
  /// `max.bf16x2` and the like.
  virtual Value *extremeOfPairs(Extreme which, support::DType half, Value *x, Value *y) = 0;
  /// `max.bf16` and the like, of one word's halves.
  virtual Value *extremeWithinPair(Extreme which, support::DType half, Value *pair) = 0;
  /// `set`. For `bf16` it needs `Features::comparesBf16`.
  virtual Value *comparePairs(llvm::CmpInst::Predicate predicate, support::DType half, Value *x,
                              Value *y) = 0;
};

} // namespace kiln::codegen

// Compares widened `f16` and `bf16` values two at a time, in their own words.
#pragma once

#include "codegen/math/ScalarBuilder.h"
#include "support/Machine.h"

namespace kiln::codegen {

/// Comparing and selecting round nothing, so they give the same in 16 bits as in 32. A reduction
/// first combines the two halves of each word, and then those results. This keeps, beside each such
/// result, a word whose halves would give it. To combine two results is then to combine two words,
/// and only the last word's halves are ever used: the rest is left dead.
class HalfPairs {
public:
  HalfPairs(ScalarBuilder &b, support::Features features) : b(b), features(features) {}

  /// Records that `widened` is one half of `word`.
  void noteHalf(Value *widened, Value *word, unsigned half, support::DType dtype);

  /// `llvm.minimum` or `llvm.maximum` of two `f32` values, or null if they come from no words.
  Value *combine(llvm::Intrinsic::ID id, Value *x, Value *y);
  /// As in `ScalarBuilder`, or null if the values are not the halves of words, in order.
  Value *areZeroOrAtLeast(ArrayRef<Value *> values, float least);

private:
  struct Half {
    Value *word;
    unsigned index;
    support::DType dtype;
  };
  struct Partial {
    Value *pair;
    llvm::Intrinsic::ID id;
  };

  Value *pairOf(Value *low, Value *high, support::DType dtype, unsigned depth = 3);
  Value *selectPair(llvm::SelectInst &low, llvm::SelectInst &high, support::DType dtype,
                    unsigned depth);
  llvm::Type *pairType(support::DType dtype);

  ScalarBuilder &b;
  support::Features features;
  llvm::DenseMap<Value *, Half> halves;
  llvm::DenseMap<Value *, Partial> partials;
};

} // namespace kiln::codegen

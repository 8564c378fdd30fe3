// The primitives' twins, in LLVM's portable operations.
#pragma once

#include "codegen/math/ScalarBuilder.h"

namespace kiln::codegen {

/// Where a primitive promises only some value, its twin gives one that is of no use, as a GPU does.
/// So code that leans on more than the promise goes wrong on the CPU too.
class HostBuilder final : public ScalarBuilder {
public:
  using ScalarBuilder::ScalarBuilder;

  Value *routine(const llvm::Twine &name, llvm::Type *result, Value *argument, Body body) override {
    return outOfLine(name, result, argument, body);
  }

  Value *absOfSingle(Value *x) override;
  Value *extremeOfSingles(Extreme which, Value *x, Value *y) override;
  Value *saturatingFma(Value *x, Value *y, Value *z) override;
  Value *reciprocalOfSingle(Value *x) override;
  Value *flushingProduct(Value *x, Value *y) override;
  Value *approximate(Approximation which, Value *x) override;

  Value *convertToInteger(Value *x, support::DType to) override;
  Value *widenF16(Value *code) override;
  Value *widenE4M3(Value *word, unsigned byte) override;
  Value *narrowPair(Value *low, Value *high, support::DType to) override;
  Value *signsOfPair(Value *low, Value *high) override;
  Value *shiftInBytes(Value *word, Value *low, Value *high, bool isSigned) override;

  Value *multiplyAdd(Value *x, uint32_t factor, Value *y) override;
  Value *maskAndFlip(Value *x, uint32_t mask, uint32_t flips) override;
  Value *permute(Value *low, Value *high, unsigned selector) override;
  Value *joinHalves(Value *low, Value *high) override;

  Value *absOfPair(support::DType half, Value *pair) override;
  Value *extremeOfPairs(Extreme which, support::DType half, Value *x, Value *y) override;
  Value *extremeWithinPair(Extreme which, support::DType half, Value *pair) override;
  Value *comparePairs(llvm::CmpInst::Predicate predicate, support::DType half, Value *x,
                      Value *y) override;

private:
  /// Calls the function of this name, which `ofHalves` defines on two pairs as vectors of `i16`.
  Value *halfByHalf(const llvm::Twine &name, Value *x, Value *y,
                    llvm::function_ref<Value *(Value *, Value *)> ofHalves);
};

} // namespace kiln::codegen

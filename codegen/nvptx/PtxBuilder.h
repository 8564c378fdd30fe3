// The primitives, as a GPU's instructions.
#pragma once

#include "codegen/math/ScalarBuilder.h"

#include <string>

namespace kiln::codegen {

class PtxBuilder final : public ScalarBuilder {
public:
  using ScalarBuilder::ScalarBuilder;

  Value *routine(const llvm::Twine &, llvm::Type *, Value *argument, Body body) override {
    return body(argument);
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
  Value *single(llvm::Intrinsic::ID id, ArrayRef<Value *> operands) {
    return CreateIntrinsic(getFloatTy(), id, operands);
  }
  /// A pure instruction that LLVM has no name for, or would change.
  Value *instruction(const llvm::Twine &text, llvm::Type *result, ArrayRef<Value *> operands);
  Value *asVector(support::DType half, Value *pair);
};

/// The constraint of inline PTX for a predicate, or a value of 16 bits or more.
std::string registerClassOf(llvm::Type *type);

/// Whether the module uses the conversions of 8-bit floats, which need a later PTX on sm_89.
bool usesFp8Instructions(const llvm::Module &module);

} // namespace kiln::codegen

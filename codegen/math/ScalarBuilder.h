// An IRBuilder with the few scalar primitives that a processor may have an instruction for.
#pragma once

#include "support/DType.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

namespace kiln::codegen {

using llvm::ArrayRef;
using llvm::Value;
using Values = llvm::SmallVector<Value *, 4>;

/// All of Kiln's arithmetic is written once, over LLVM's IEEE operations and the virtual methods
/// here. Each has a portable definition. An override must give the same bits, NaNs' patterns aside,
/// so the CPU's results are the GPU's. `approximate` is the one exception.
class ScalarBuilder : public llvm::IRBuilder<> {
public:
  explicit ScalarBuilder(llvm::Module &module) : IRBuilder(module.getContext()), module(module) {}
  virtual ~ScalarBuilder() = default;

  /// Storage floats are integers, so that LLVM folds no conversion. `f4e2m1` is a byte below 16.
  llvm::Type *typeOf(support::DType dtype);

  Value *f32(float value) { return llvm::ConstantFP::get(getFloatTy(), value); }
  /// These two reinterpret a value at its own width.
  Value *bitsOf(Value *value);
  Value *floatOf(Value *bits);

  Value *fma(Value *x, Value *y, Value *z) { return CreateFMA(x, y, z); }
  Value *isNan(Value *x) { return CreateFCmpUNO(x, x); }

  llvm::BasicBlock *createBlock(const llvm::Twine &name);
  /// Goes on just after the last of some values, if they are all computed in one earlier block.
  void moveAfter(ArrayRef<Value *> values);
  /// Branches, and merges what the two sides give.
  Values ifElse(Value *condition, llvm::function_ref<Values()> ifTrue,
                llvm::function_ref<Values()> ifFalse);

  using Body = llvm::function_ref<Value *(Value *)>;
  /// Calls the pure function of this name, which `body` defines on first use.
  Value *outOfLine(const llvm::Twine &name, llvm::Type *result, Value *argument, Body body);
  /// A computation of a dozen instructions or more. A call is much quicker to compile.
  virtual Value *routine(const llvm::Twine &name, llvm::Type *result, Value *argument, Body body) {
    return outOfLine(name, result, argument, body);
  }

  /// A pure computation of `count` `f32` values that branches. Its name tells it from any other.
  virtual Values branching(const llvm::Twine &, ArrayRef<Value *> arguments, unsigned /*count*/,
                           llvm::function_ref<Values(ArrayRef<Value *>)> body) {
    return body(arguments);
  }

  virtual Value *abs(Value *x) { return CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x); }
  /// These two propagate NaN, and put -0 below +0.
  virtual Value *minimum(Value *x, Value *y);
  virtual Value *maximum(Value *x, Value *y);
  /// These two give the limit, which is not 0, for a NaN.
  virtual Value *atMost(Value *x, float limit);
  virtual Value *atLeast(Value *x, float limit);
  /// False if some `f32` here has a magnitude between 0 and `least`, which is below any `f16`'s.
  /// It may be false for `least` itself too.
  virtual Value *areZeroOrAtLeast(ArrayRef<Value *> values, float least);

  /// `floor(x * factor) + shift` with the product exact, where that is between 2^23 and 2^24.
  virtual Value *floorPlus(Value *x, float factor, float shift);
  /// `1 / x`, correctly rounded, for a NaN or a magnitude from 2^-125 to 2^125.
  virtual Value *reciprocal(Value *x);
  /// The logarithm of `x`, which is not subnormal, if that is infinite or NaN. Else `ordinary`.
  virtual Value *logOrEdge(Value *x, Value *ordinary);
  /// Truncates a float and saturates, with NaN to 0.
  virtual Value *toInteger(Value *x, support::DType to);
  /// Puts integers of one type side by side, the first lowest.
  virtual Value *join(ArrayRef<Value *> parts);

  // These give null where the processor has no such instruction.

  enum class Approximation { Exp2, Log2, Tanh, Divide };
  virtual Value *approximate(Approximation, ArrayRef<Value *>) { return nullptr; }
  /// Casts a storage float to `f32`.
  virtual Value *widen(Value *code, support::DType from);
  /// Casts some `f32` values and joins the results.
  virtual Value *narrow(ArrayRef<Value *>, support::DType) { return nullptr; }

  llvm::Module &module;

protected:
  llvm::Function *definePure(const llvm::Twine &name, llvm::Type *result,
                             ArrayRef<Value *> examples,
                             llvm::function_ref<Value *(ArrayRef<Value *>)> body);
};

} // namespace kiln::codegen

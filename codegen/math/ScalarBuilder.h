// The IRBuilder that all of Kiln's arithmetic is written with. Each back end gives it primitives.
#pragma once

#include "codegen/math/Primitives.h"
#include "support/Machine.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

namespace kiln::codegen {

/// Some instructions depend on how their operands were made, such as the words that narrow values
/// lie in. Until a pass has looked, a call of one of these functions stands for the instruction.
namespace placeholder {
/// Two `i8` side by side, in a word whose upper half may be anything.
inline constexpr llvm::StringLiteral kJoinBytes = "kiln$join_bytes";
/// Two `i16` side by side.
inline constexpr llvm::StringLiteral kJoinHalves = "kiln$join_halves";
/// The `f32` that an `f8e4m3` stands for.
inline constexpr llvm::StringLiteral kWidenE4M3 = "kiln$widen_e4m3";
/// An `f32` itself, in a form that no optimiser can prove constant.
inline constexpr llvm::StringLiteral kHide = "kiln$hide";
} // namespace placeholder

class ScalarBuilder : public llvm::IRBuilder<>, public Primitives {
public:
  ScalarBuilder(llvm::Module &module, support::Features features)
      : IRBuilder(module.getContext()), module(module), features(features) {}

  /// Storage floats are integers, so that LLVM folds no conversion. `f4e2m1` is a byte below 16.
  llvm::Type *typeOf(support::DType dtype);

  Value *f32(float value) { return llvm::ConstantFP::get(getFloatTy(), value); }
  /// These two reinterpret a value at its own width.
  Value *bitsOf(Value *value);
  Value *floatOf(Value *bits);

  // Of `f32` or `f64`.

  Value *fma(Value *x, Value *y, Value *z) { return CreateFMA(x, y, z); }
  Value *isNan(Value *x) { return CreateFCmpUNO(x, x); }
  Value *abs(Value *x);
  /// These two propagate NaN, and put -0 below +0.
  Value *minimum(Value *x, Value *y) { return extreme({.isMax = false}, x, y); }
  Value *maximum(Value *x, Value *y) { return extreme({.isMax = true}, x, y); }
  /// These two give the limit, which is not 0, for a NaN.
  Value *atMost(Value *x, float limit);
  Value *atLeast(Value *x, float limit);

  /// `1 / x`, for an `f32` that `reciprocalOfSingle` takes.
  Value *reciprocal(Value *x);

  /// Puts integers of one type side by side, the first lowest.
  Value *join(ArrayRef<Value *> parts);
  /// The same, with neither a primitive nor a placeholder.
  Value *joinByShifts(ArrayRef<Value *> parts);

  // Branches and functions.

  llvm::BasicBlock *createBlock(const llvm::Twine &name);
  /// Branches, and merges what the two sides give.
  Values ifElse(Value *condition, llvm::function_ref<Values()> ifTrue,
                llvm::function_ref<Values()> ifFalse);

  /// Calls a pure function that the module does not define: a placeholder, or an import.
  Value *callPure(llvm::StringRef name, llvm::Type *result, ArrayRef<Value *> arguments);

  using Body = llvm::function_ref<Value *(Value *)>;
  /// Calls the pure function of this name, which `body` defines on first use.
  Value *outOfLine(const llvm::Twine &name, llvm::Type *result, Value *argument, Body body);
  /// A computation of a dozen instructions or more. In place it runs faster, and as a call it is
  /// much quicker to compile: the back end chooses.
  virtual Value *routine(const llvm::Twine &name, llvm::Type *result, Value *argument,
                         Body body) = 0;
  /// A pure computation that branches, and gives `count` values of its first argument's type. Its
  /// name tells it from any other. It is one call, which leaves its block whole for
  /// `orderForRegisters`, until `inlineBranching`.
  Values branching(const llvm::Twine &name, ArrayRef<Value *> arguments, unsigned count,
                   llvm::function_ref<Values(ArrayRef<Value *>)> body);

  llvm::Module &module;
  const support::Features features;

protected:
  llvm::Function *definePure(const llvm::Twine &name, llvm::Type *result,
                             ArrayRef<Value *> examples,
                             llvm::function_ref<Value *(ArrayRef<Value *>)> body);
  /// `extremeOfSingles` for a float of any width, with no primitive.
  Value *extremeBySelects(Extreme which, Value *x, Value *y);

private:
  Value *extreme(Extreme which, Value *x, Value *y);
};

} // namespace kiln::codegen

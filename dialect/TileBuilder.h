// Builds the dialect's pure operations in few words, folding as it goes.
#pragma once

#include "dialect/Ops.h"

namespace kiln::ir {

/// Where a method takes a type or a value, a scalar and a tile are both welcome.
class TileBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  /// Builds just before `op`, at its location.
  explicit TileBuilder(mlir::Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}

  mlir::Type type(DType dtype) { return typeOf(dtype, getContext()); }

  /// `value` wrapped to an integer type, or rounded to a float type.
  mlir::Value constant(mlir::Type type, int64_t value);
  mlir::Value constant(DType dtype, int64_t value) { return constant(type(dtype), value); }
  mlir::Value constant(mlir::Type type, const llvm::APFloat &value);

  /// A scalar in the shape and layout of `like`.
  mlir::Value splatLike(mlir::Value scalar, mlir::Type like);
  mlir::Value iota(llvm::ArrayRef<int64_t> shape, DType dtype = DType::I64);
  /// Stretches a tile, or splats a scalar. An empty shape leaves a scalar as it is.
  mlir::Value broadcast(mlir::Value value, llvm::ArrayRef<int64_t> shape);
  /// An empty shape stands for a scalar.
  mlir::Value reshape(mlir::Value value, llvm::ArrayRef<int64_t> shape);

  mlir::Value unary(UnaryKind kind, mlir::Value input);
  mlir::Value binary(BinaryKind kind, mlir::Value lhs, mlir::Value rhs);
  mlir::Value binary(BinaryKind kind, mlir::Value lhs, int64_t rhs) {
    return binary(kind, lhs, constant(lhs.getType(), rhs));
  }
  mlir::Value compare(Predicate predicate, mlir::Value lhs, mlir::Value rhs);
  mlir::Value compare(Predicate predicate, mlir::Value lhs, int64_t rhs) {
    return compare(predicate, lhs, constant(lhs.getType(), rhs));
  }
  mlir::Value select(mlir::Value condition, mlir::Value ifTrue, mlir::Value ifFalse);
  mlir::Value cast(mlir::Value input, DType dtype);
  mlir::Value bitcast(mlir::Value input, DType dtype);

  /// An elementwise operation like `op` on other operands, whose shape the result takes.
  mlir::Value like(mlir::Operation *op, mlir::ValueRange operands);

  mlir::Value add(mlir::Value lhs, auto rhs) { return binary(BinaryKind::Add, lhs, rhs); }
  mlir::Value sub(mlir::Value lhs, auto rhs) { return binary(BinaryKind::Sub, lhs, rhs); }
  mlir::Value mul(mlir::Value lhs, auto rhs) { return binary(BinaryKind::Mul, lhs, rhs); }
  mlir::Value bitAnd(mlir::Value lhs, auto rhs) { return binary(BinaryKind::And, lhs, rhs); }
  mlir::Value bitOr(mlir::Value lhs, auto rhs) { return binary(BinaryKind::Or, lhs, rhs); }
  /// The conjunction of two conditions, of which a null one is true.
  mlir::Value both(mlir::Value lhs, mlir::Value rhs) {
    return !lhs ? rhs : !rhs ? lhs : bitAnd(lhs, rhs);
  }

  /// Reduces with one binary operation. The result keeps the input's rank.
  mlir::Value reduce(BinaryKind kind, mlir::Value input, llvm::ArrayRef<int64_t> axes);
};

} // namespace kiln::ir

// Builds the replacements of a scalar pass, and clears up after them.
#pragma once

#include "dialect/TileBuilder.h"

#include "llvm/ADT/SetVector.h"

namespace kiln::lowering {

/// Nothing is erased until the rewriter goes, so a pass may walk the program and keep values in
/// maps as it works. Then all goes that was replaced or built in vain, with all that only fed it.
class Rewriter : private mlir::OpBuilder::Listener, public ir::TileBuilder {
public:
  explicit Rewriter(ir::KernelOp kernel) : TileBuilder(kernel) { setListener(this); }
  Rewriter(const Rewriter &) = delete;
  Rewriter &operator=(const Rewriter &) = delete;
  ~Rewriter() override;

  /// Goes on just before `op`, at its location.
  void moveTo(mlir::Operation *op);
  /// Gives the uses of an operation's result to another value.
  void replace(mlir::Value result, mlir::Value replacement);

  mlir::Value single(float value) {
    return constant(type(support::DType::F32), llvm::APFloat(value));
  }

private:
  void notifyOperationInserted(mlir::Operation *op, InsertPoint) override { suspects.insert(op); }

  llvm::SetVector<mlir::Operation *> suspects; ///< Those that may have no use in the end.
};

/// The operation that makes `value`, if it is a unary one of this kind. Null otherwise.
ir::UnaryOp definedAs(ir::UnaryKind kind, mlir::Value value);

/// What `value` is a cast of, or null.
mlir::Value sourceOfCast(mlir::Value value);

/// The number that an `f32` constant holds.
std::optional<llvm::APFloat> singleConstantOf(mlir::Value value);

} // namespace kiln::lowering

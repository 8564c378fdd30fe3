// Takes an operand as what its use needs, or says why it is not that.
#pragma once

#include "kernels_dsl/frontend/check/Context.h"

namespace kiln::frontend {

/// The element types that an operation takes.
enum class Domain : uint8_t {
  Any,
  Arithmetic, ///< All but the storage types.
  Numbers,    ///< Nor `bool`.
  Bits,       ///< Integers and `bool`.
  Integers,
  Floats, ///< `f32` and `f64`.
  Single, ///< `f32`.
  Bool,
};

/// Refuses the result of a function that returns nothing, and a tuple that holds one.
llvm::Error checkHasResult(Context &context, const Operand &operand);
/// The error for an operand that is not `wanted`, such as "a tile".
llvm::Error wrongKind(Context &context, const Operand &operand, llvm::StringRef wanted);

// What must be known at compile time.

llvm::Expected<int64_t> toInteger(Context &context, const Operand &operand);
llvm::Expected<int64_t> toExtent(Context &context, const Operand &operand);
llvm::Expected<bool> toTruth(Context &context, const Operand &operand);
llvm::Expected<support::DType> toDType(Context &context, const Operand &operand);
llvm::Expected<llvm::StringRef> toText(Context &context, const Operand &operand);
/// A tuple of integers, or one alone.
llvm::Expected<Shape> toIntegers(Context &context, const Operand &operand);
llvm::Expected<Shape> toShape(Context &context, const Operand &operand);
/// Distinct axes of `tile`, in the order given. A negative one counts from the end.
llvm::Expected<Shape> toAxes(Context &context, const Operand &operand, mlir::Value tile);
/// One axis, which may be left out where `tile` has no other.
llvm::Expected<int64_t> toAxis(Context &context, const Operand &operand, mlir::Value tile);

// What exists at run time. A constant is emitted.

llvm::Error checkAdopts(Context &context, const Operand &number, support::DType dtype);
/// `dtype(number)`.
mlir::Value emitConstant(Context &context, const Value &number, support::DType dtype);
/// A scalar or a tile of any type.
llvm::Expected<mlir::Value> toTyped(Context &context, const Operand &operand);
/// A scalar or a tile of `dtype`, which `user` needs.
llvm::Expected<mlir::Value> toTyped(Context &context, const Operand &operand, support::DType dtype,
                                    llvm::StringRef user);
llvm::Expected<mlir::Value> toTile(Context &context, const Operand &operand);
/// A scalar or a tile of any integer type, as `i64`.
llvm::Expected<mlir::Value> toIndex(Context &context, const Operand &operand);
llvm::Expected<mlir::Value> toScalarIndex(Context &context, const Operand &operand);
/// A scalar `bool`, or a constant one, which stays so.
llvm::Expected<Value> toCondition(Context &context, const Operand &operand);

/// `user` is the operator or the function, in the source.
llvm::Error checkDomain(Context &context, llvm::StringRef user, const Operand &operand,
                        support::DType dtype, Domain domain);
/// The type that these numbers take when no typed operand is beside them.
support::DType commonTypeOf(llvm::ArrayRef<Operand> numbers, Domain domain);
/// Operands of one type and one shape.
llvm::Expected<llvm::SmallVector<mlir::Value, 3>>
toAlike(Context &context, llvm::StringRef user, llvm::ArrayRef<Operand> operands, Domain domain);
/// Gives them all one shape, and returns it. Null ones are passed over.
llvm::Expected<Shape> broadcastTogether(Context &context, llvm::StringRef place,
                                        llvm::MutableArrayRef<mlir::Value> values);

} // namespace kiln::frontend

// Arithmetic on untyped constants, which is Python's, and their casts, which are the language's.
#pragma once

#include "kernels_dsl/frontend/check/Context.h"

namespace kiln::frontend {

/// These take numbers. `place` is the operator.
llvm::Expected<Value> foldUnary(Context &context, ast::Operator op, const Operand &operand,
                                llvm::StringRef place);
llvm::Expected<Value> foldBinary(Context &context, ast::Operator op, const Operand &lhs,
                                 const Operand &rhs, llvm::StringRef place);
bool foldComparison(ast::Operator op, const Value &lhs, const Value &rhs);
/// `minimum` or `maximum`.
Value foldExtreme(bool isMaximum, const Value &lhs, const Value &rhs);

/// An integer or a `bool` as an integer.
llvm::APInt exactInteger(const Value &number);

/// The type that a number has alone.
support::DType defaultTypeOf(const Value &number);
/// Whether a number may take this type with no cast.
bool adopts(const Value &number, support::DType dtype);
/// The bits of `dtype(number)`.
llvm::APInt castConstant(const Value &number, support::DType dtype);

} // namespace kiln::frontend

// The dialect's unary, binary and comparing operations, as ElementwiseOps.td specifies them.
#pragma once

#include "codegen/math/ScalarBuilder.h"

namespace kiln::ir {
enum class UnaryKind : uint32_t;
enum class BinaryKind : uint32_t;
enum class Predicate : uint32_t;
} // namespace kiln::ir

namespace kiln::codegen {

Value *emitUnary(ScalarBuilder &b, ir::UnaryKind kind, support::DType dtype, Value *x);
Value *emitBinary(ScalarBuilder &b, ir::BinaryKind kind, support::DType dtype, Value *x, Value *y);
Value *emitCompare(ScalarBuilder &b, ir::Predicate predicate, support::DType dtype, Value *x,
                   Value *y);

/// Divides several `f32` values by one, to IEEE's bits, for the price of about one division.
Values emitSharedDivision(ScalarBuilder &b, ArrayRef<Value *> numerators, Value *divisor);

} // namespace kiln::codegen

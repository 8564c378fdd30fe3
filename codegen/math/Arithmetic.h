// The dialect's unary, binary and comparing operations, as its .td files specify them.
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

Value *emitPairCompare(ScalarBuilder &b, ir::Predicate predicate, support::DType half, Value *x,
                       Value *y);
Value *emitNudge(ScalarBuilder &b, Value *x);

} // namespace kiln::codegen

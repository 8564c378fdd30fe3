// Kiln's own `f32` functions: the hardware's approximations and minimax polynomials, joined by IEEE
// operations. Each has the same bits on every target.
#pragma once

#include "codegen/math/ScalarBuilder.h"

namespace kiln::codegen {

Value *emitRsqrt(ScalarBuilder &b, Value *x);
Value *emitExp(ScalarBuilder &b, Value *x);
Value *emitExpm1(ScalarBuilder &b, Value *x);
Value *emitLog(ScalarBuilder &b, Value *x);
Value *emitLog2(ScalarBuilder &b, Value *x);
Value *emitLog1p(ScalarBuilder &b, Value *x);
Value *emitTanh(ScalarBuilder &b, Value *x);
Value *emitSigmoid(ScalarBuilder &b, Value *x);
Value *emitErf(ScalarBuilder &b, Value *x);
Value *emitSin(ScalarBuilder &b, Value *x);
Value *emitCos(ScalarBuilder &b, Value *x);

} // namespace kiln::codegen

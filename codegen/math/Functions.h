// Kiln's own `f32` functions: minimax polynomials over IEEE operations, the same on every target.
#pragma once

#include "codegen/math/ScalarBuilder.h"

namespace kiln::codegen {

Value *emitExp(ScalarBuilder &b, Value *x);
Value *emitExp2(ScalarBuilder &b, Value *x);
Value *emitLog(ScalarBuilder &b, Value *x);
Value *emitLog2(ScalarBuilder &b, Value *x);
Value *emitLog1p(ScalarBuilder &b, Value *x);
Value *emitTanh(ScalarBuilder &b, Value *x);
Value *emitSigmoid(ScalarBuilder &b, Value *x);
Value *emitErf(ScalarBuilder &b, Value *x);
Value *emitSin(ScalarBuilder &b, Value *x);
Value *emitCos(ScalarBuilder &b, Value *x);

// For the arguments that `kiln.unguarded` takes.

Value *emitUnguardedExp(ScalarBuilder &b, Value *x);
Value *emitUnguardedExp2(ScalarBuilder &b, Value *x);
Value *emitUnguardedLog(ScalarBuilder &b, Value *x);
Value *emitUnguardedLog2(ScalarBuilder &b, Value *x);

} // namespace kiln::codegen

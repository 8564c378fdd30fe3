// The language's cast and bitcast, as ElementwiseOps.td specifies them.
#pragma once

#include "codegen/math/ScalarBuilder.h"

namespace kiln::codegen {

Value *emitCast(ScalarBuilder &b, Value *value, support::DType from, support::DType to);

/// Casts some `f32` values, and joins the results. Null if that is no quicker than one by one.
Value *emitPackedCast(ScalarBuilder &b, ArrayRef<Value *> values, support::DType to);

/// Casts an `f32` to a storage type and back.
Value *emitRoundTrip(ScalarBuilder &b, Value *value, support::DType through);

Value *emitBitcast(ScalarBuilder &b, Value *value, support::DType from, support::DType to);

} // namespace kiln::codegen

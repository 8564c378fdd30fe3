// The language's cast and bitcast, as ElementwiseOps.td specifies them.
#pragma once

#include "codegen/math/ScalarBuilder.h"

namespace kiln::codegen {

Value *emitCast(ScalarBuilder &b, Value *value, support::DType from, support::DType to);
Value *emitBitcast(ScalarBuilder &b, Value *value, support::DType from, support::DType to);

} // namespace kiln::codegen

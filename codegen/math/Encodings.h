// The storage floats' codes, read and written with no conversion instruction.
#pragma once

#include "codegen/math/ScalarBuilder.h"

namespace kiln::codegen {

/// Casts a storage float to `f32`.
Value *decodeStorage(ScalarBuilder &b, Value *code, support::DType from);
/// Casts an `f32` to a storage float, in a dozen instructions or more.
Value *encodeStorage(ScalarBuilder &b, Value *x, support::DType to);

Value *isNanCode(ScalarBuilder &b, Value *code, support::DType dtype);

/// `kiln.round_to_f4`. A magnitude has no sign to put back.
Value *emitRoundToF4(ScalarBuilder &b, Value *value, bool isMagnitude);

} // namespace kiln::codegen

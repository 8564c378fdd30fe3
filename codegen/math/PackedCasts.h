// `kiln.cast_pack`, as ScalarOps.td specifies it.
#pragma once

#include "codegen/math/ScalarBuilder.h"

namespace kiln::codegen {

/// Casts some `f32` values, and joins the results. `CastPackOp::existsFor` says which it takes.
Value *emitPackedCast(ScalarBuilder &b, ArrayRef<Value *> values, support::DType to);

} // namespace kiln::codegen

// Divisions of `f32`, several at a time, to IEEE's bits. Each group takes a short way through
// reciprocals, and one branch leads to a plain division of each where an operand is extreme.
#pragma once

#include "codegen/math/ScalarBuilder.h"

namespace kiln::codegen {

/// `kiln.divide_all`, as ScalarOps.td specifies it. `noneTiny` may be null.
Values emitSharedDivision(ScalarBuilder &b, ArrayRef<Value *> numerators, Value *divisor,
                          Value *noneTiny);

/// Each numerator over a divisor of its own.
Values emitDivisions(ScalarBuilder &b, ArrayRef<Value *> numerators, ArrayRef<Value *> divisors);

/// Whether no magnitude lies between 0 and `least`.
Value *areNoneBelow(ScalarBuilder &b, ArrayRef<Value *> values, float least);

/// Whether all are finite. It may be false for values beyond 2^60.
Value *areFinite(ScalarBuilder &b, ArrayRef<Value *> values);

} // namespace kiln::codegen

// `kiln.divide_all`, as ScalarOps.td specifies it.
#pragma once

#include "codegen/math/ScalarBuilder.h"

namespace kiln::codegen {

/// `noneTiny` may be null.
Values emitSharedDivision(ScalarBuilder &b, ArrayRef<Value *> numerators, Value *divisor,
                          Value *noneTiny);

} // namespace kiln::codegen

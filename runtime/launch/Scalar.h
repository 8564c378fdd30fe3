// Turns the numbers that callers give into scalars and constants. It allocates only on failure.
#pragma once

#include "support/Specialization.h"

#include "llvm/Support/Error.h"

#include <kiln/kiln_c.h>

namespace kiln::runtime {

/// The bits of a number as a `dtype`. A float is rounded once. A number out of range is refused,
/// and so is a float for an integer.
llvm::Expected<uint64_t> toScalar(const kiln_argument &number, support::DType dtype,
                                  llvm::StringRef name);

llvm::Expected<support::Constant> toConstant(const kiln_argument &number, llvm::StringRef name);
kiln_argument toArgument(const support::Constant &constant);

/// As source would spell it. Different constants give different text.
std::string formatConstant(const support::Constant &constant);

} // namespace kiln::runtime

// Compiles for people and for other programs to read, without launching.
#pragma once

#include "runtime/jit/JitSource.h"
#include "runtime/launch/Call.h"

namespace kiln::runtime {

/// Does the work of `kiln_compile`, for a call of that source.
llvm::Expected<std::string> emit(const JitSource &source, const Call &call,
                                 const kiln_compile_options &options);

} // namespace kiln::runtime

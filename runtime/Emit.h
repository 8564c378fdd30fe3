// Compiles for people and for other programs to read, without launching.
#pragma once

#include "runtime/Call.h"

namespace kiln::runtime {

/// Does the work of `kiln_compile`.
llvm::Expected<std::string> emit(const Call &call, const kiln_compile_options &options);

/// Does the work of `kiln_module_check`.
llvm::Error checkModule(const std::shared_ptr<const frontend::Module> &module,
                        llvm::ArrayRef<kiln_argument> definitions, Schedule schedule);

} // namespace kiln::runtime

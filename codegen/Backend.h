// LLVM's share of the work: a short list of passes, then instruction selection.
#pragma once

#include "codegen/Codegen.h"

namespace llvm {
class Module;
} // namespace llvm

namespace kiln::codegen {

/// Optimises a module, and gives it as text, or as PTX or an object.
llvm::Expected<std::string> runBackend(llvm::Module &module, const support::Target &target,
                                       Output output);

/// The host's triple, processor and features.
const std::string &describeHost();

} // namespace kiln::codegen

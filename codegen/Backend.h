// LLVM's share of the work: a short list of passes, then instruction selection.
#pragma once

#include "llvm/Support/Error.h"

#include <optional>
#include <string>

namespace llvm {
class Module;
} // namespace llvm

namespace kiln::codegen {

enum class Output { Llvm, Machine };

/// Optimises a module for a GPU, or else for the host. Gives it as text, or as PTX or an object.
llvm::Expected<std::string> runBackend(llvm::Module &module, std::optional<unsigned> architecture,
                                       Output output);

/// The host's triple, processor and features.
const std::string &describeHost();

} // namespace kiln::codegen

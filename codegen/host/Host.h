// The back end for this machine's processor.
#pragma once

#include "codegen/common/Emitter.h"
#include "codegen/common/Output.h"
#include "support/Machine.h"

#include "llvm/Support/Error.h"

#include <memory>
#include <string>

namespace kiln::codegen {

/// `machine` is the GPU that the host stands in for.
std::unique_ptr<Emitter> createHostEmitter(llvm::Module &module, const support::Machine &machine);

/// Tidies what that emitter built, and gives it as text or as an object.
llvm::Expected<std::string> compileForHost(llvm::Module &module, Output output);

/// The host's triple, processor and features.
const std::string &describeHost();

} // namespace kiln::codegen

// The back end for a GPU.
#pragma once

#include "codegen/common/Emitter.h"
#include "codegen/common/Output.h"
#include "support/Machine.h"

#include "llvm/Support/Error.h"

#include <memory>
#include <string>

namespace kiln::codegen {

std::unique_ptr<Emitter> createPtxEmitter(llvm::Module &module, const support::Machine &machine);

/// What takes a later version of PTX, and cannot be told from the module.
struct PtxNeeds {
  bool hasLongParameters = false;
  bool usesUnits = false;
};

/// Optimises what that emitter built, and gives it as text or as PTX.
llvm::Expected<std::string> compileToPtx(ScalarBuilder &builder, support::InstructionSet isa,
                                         PtxNeeds needs, Output output);

} // namespace kiln::codegen

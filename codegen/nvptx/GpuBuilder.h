// The GPU's instructions for the scalar primitives.
#pragma once

#include "codegen/math/ScalarBuilder.h"
#include "support/Machine.h"

namespace kiln::codegen {

std::unique_ptr<ScalarBuilder> createGpuBuilder(llvm::Module &module, support::Features features);

/// The constraint of inline PTX for a predicate, or a value of 16 bits or more.
std::string registerClassOf(llvm::Type *type);

/// A pure instruction that LLVM has no name for.
Value *emitInstruction(ScalarBuilder &b, llvm::StringRef text, llvm::Type *result,
                       ArrayRef<Value *> operands);

/// Whether the module uses the conversions of 8-bit floats, which need a later PTX on sm_89.
bool usesFp8Instructions(const llvm::Module &module);

} // namespace kiln::codegen

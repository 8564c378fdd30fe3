// Checks a kernel's declaration, and describes it as a `Signature`.
#pragma once

#include "kernels_dsl/frontend/Signature.h"
#include "kernels_dsl/frontend/SourceFile.h"

namespace kiln::frontend {

llvm::Expected<Signature> readSignature(const SourceFile &file, const ast::KernelDecl &kernel);

} // namespace kiln::frontend

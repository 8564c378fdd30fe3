// Checks a kernel's declaration, and describes it as a `Signature`.
#pragma once

#include "kernels_dsl/frontend/syntax/SourceFile.h"
#include "support/Signature.h"

namespace kiln::frontend {

llvm::Expected<support::Signature> readSignature(const SourceFile &file,
                                                 const ast::KernelDecl &kernel);

} // namespace kiln::frontend

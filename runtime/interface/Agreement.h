// What the compiler ensures of a kernel's interface, and a launch relies on: that each name and
// number in one part refers to something in another. These check it for parts that were stored.
#pragma once

#include "runtime/interface/KernelInterface.h"

namespace kiln::runtime {

llvm::Error checkSignature(const support::Signature &signature);

// These take a signature that has passed.

llvm::Error checkSpecialization(const support::Signature &signature,
                                const support::Specialization &specialization);
llvm::Error checkFormulas(const support::Signature &signature, const support::Formulas &formulas);
/// Its specialisation has passed too.
llvm::Error checkVariant(const support::Signature &signature, const VariantInterface &variant);

} // namespace kiln::runtime

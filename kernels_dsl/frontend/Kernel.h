// One kernel of a module, and all that can be known of it without compiling. Needs no MLIR.
#pragma once

#include "kernels_dsl/frontend/Specialization.h"
#include "support/Arguments.h"

#include "llvm/Support/Error.h"

namespace kiln::frontend {

class Module;
namespace ast {
struct KernelDecl;
} // namespace ast

/// Immutable, and so safe from any thread. It lives as long as its module.
class Kernel {
public:
  Kernel(const Module &module, const ast::KernelDecl &syntax, Signature signature)
      : owner(&module), declaration(&syntax), declared(std::move(signature)) {}

  const Module &module() const { return *owner; }
  const ast::KernelDecl &syntax() const { return *declaration; }
  const Signature &signature() const { return declared; }

  /// Gives every type parameter and `const` parameter a value: the one in `given`, else its
  /// default, which may read `extents`. Refuses an unknown name, a value of the wrong type, a bad
  /// warp count and a `const` left without a value. All that follows takes the result.
  llvm::Expected<Specialization> complete(Specialization given, const Extents &extents) const;

  /// `complete`, where there are no tensors to take values from. A missing extent counts as 256,
  /// and a `const` with no default as 256, 1.0 or `False`.
  llvm::Expected<Specialization> completeForTrial(Specialization given, Extents extents = {}) const;

  /// The value of a `const` parameter, or else of a number that the kernel's file declares `const`.
  llvm::Expected<Constant> constant(llvm::StringRef name,
                                    const Specialization &specialization) const;

  /// The type of a tensor's elements or of a scalar.
  support::DType dtypeOf(const Parameter &parameter, const Specialization &specialization) const;

  /// The size of an axis. It is computed exactly, and must lie in [0, `support::kExtentLimit`).
  llvm::Expected<int64_t> sizeOf(const Axis &axis, const Specialization &specialization,
                                 const Extents &extents) const;

  /// The default of a scalar that has one, as the bits of its dtype.
  llvm::Expected<uint64_t> defaultOf(const Parameter &scalar, const Specialization &specialization,
                                     const Extents &extents) const;

  /// What the compiled code takes, which is also what its `Header` reads.
  std::vector<support::Argument> arguments(const Specialization &specialization) const;

private:
  const Module *owner;
  const ast::KernelDecl *declaration;
  Signature declared;
};

} // namespace kiln::frontend

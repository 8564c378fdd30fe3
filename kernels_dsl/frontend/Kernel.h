// One kernel of a module, and all that can be known of it without compiling.
#pragma once

#include "support/Specialization.h"

#include "llvm/Support/Error.h"

namespace kiln::frontend {

class Module;
namespace ast {
struct KernelDecl;
struct KernelParameter;
} // namespace ast

using support::Axis;
using support::Constant;
using support::Extents;
using support::Parameter;
using support::Signature;
using support::Specialization;
using support::TypeParameter;

/// Immutable, and so safe from any thread. It lives as long as its module. It evaluates formulas
/// with the checker, and so defines what they mean and words their faults; see also
/// LowerFormulas.h.
class Kernel {
public:
  Kernel(const Module &module, const ast::KernelDecl &syntax, Signature signature)
      : owner(&module), declaration(&syntax), declared(std::move(signature)) {}

  const Module &module() const { return *owner; }
  const ast::KernelDecl &syntax() const { return *declaration; }
  const Signature &signature() const { return declared; }
  const ast::KernelParameter &syntaxOf(const Parameter &parameter) const;

  /// Gives every type parameter a value, and each given constant its type. Refuses an unknown name,
  /// a value of the wrong type, and a `const` that has neither a value nor a default.
  llvm::Expected<Specialization> accept(Specialization given) const;

  /// `accept`, and then gives each remaining `const` parameter its default, which may read
  /// `extents`. All that follows takes the result.
  llvm::Expected<Specialization> complete(Specialization given, const Extents &extents) const;

  /// `complete`, where there are no tensors to take values from. A missing extent counts as 256,
  /// and a `const` with no default as 256, 1.0 or `False`.
  llvm::Expected<Specialization> completeForTrial(Specialization given, Extents extents = {}) const;

  /// The value of a `const` parameter, or else of a number that the kernel's file declares `const`.
  llvm::Expected<Constant> constant(llvm::StringRef name, const Specialization &specialization,
                                    const Extents &extents = {}) const;

  /// The value of each `const` of the kernel's file that is a number or a dtype.
  Specialization fileConstants(const Specialization &specialization) const;

  /// The size of an axis. It is computed exactly, and must lie in [0, `support::kExtentLimit`).
  llvm::Expected<int64_t> sizeOf(const Parameter &tensor, size_t axis,
                                 const Specialization &specialization,
                                 const Extents &extents) const;

  /// The default of a scalar that has one, as the bits of its dtype.
  llvm::Expected<uint64_t> defaultOf(const Parameter &scalar, const Specialization &specialization,
                                     const Extents &extents) const;

private:
  const Module *owner;
  const ast::KernelDecl *declaration;
  Signature declared;
};

} // namespace kiln::frontend

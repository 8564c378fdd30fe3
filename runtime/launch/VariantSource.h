// Where a launch gets what it knows of a kernel, and its code. Nothing in this folder knows whether
// the answers are compiled on request or were stored.
#pragma once

#include "runtime/interface/KernelInterface.h"
#include "runtime/launch/Variant.h"
#include "support/Target.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include <memory>

namespace kiln::runtime {

/// The code that a call would like.
struct VariantRequest {
  const support::Specialization &specialization;
  /// The call's shape class. The guards of the code that is found must follow from these.
  llvm::ArrayRef<Guard> guards;
  const support::Schedule &schedule;
  const support::Target &target;
};

/// Refuses a call that the header refuses, which spares a source the work of making its code.
using AcceptHeader = llvm::function_ref<llvm::Error(const support::Header &)>;

/// Of one kernel. Every call is safe from any thread.
class VariantSource {
public:
  explicit VariantSource(KernelInterface kernel) : kernel(std::move(kernel)) {}
  VariantSource(const VariantSource &) = delete;
  VariantSource &operator=(const VariantSource &) = delete;
  virtual ~VariantSource() = default;

  const KernelInterface &interface() const { return kernel; }

  /// For the types, constants and optionals that a call gives. Refuses a wrong one.
  virtual llvm::Expected<std::shared_ptr<const support::Formulas>>
  formulas(const support::Specialization &given) const = 0;

  /// For a GPU, its context must be current.
  virtual llvm::Expected<std::shared_ptr<const Variant>> find(const VariantRequest &request,
                                                              AcceptHeader accept) const = 0;

  // A launch turns to these three only where a formula's steps give no value. Here they refuse. A
  // source that has the kernel's text can give the value, or the fault at its place in that text.

  virtual llvm::Expected<int64_t> sizeOf(const support::Parameter &tensor, size_t axis,
                                         const support::Specialization &specialization,
                                         const support::Extents &extents) const;
  /// The bits of a scalar's default.
  virtual llvm::Expected<uint64_t> defaultOf(const support::Parameter &scalar,
                                             const support::Specialization &specialization,
                                             const support::Extents &extents) const;
  /// The default of a `const` parameter, or the value of a constant of the kernel's file.
  virtual llvm::Expected<support::Constant> constant(llvm::StringRef name,
                                                     const support::Specialization &specialization,
                                                     const support::Extents &extents) const;

private:
  KernelInterface kernel;
};

} // namespace kiln::runtime

// The source of variants that has a kernel's text, and compiles what the caches lack.
#pragma once

#include "runtime/launch/KernelHandle.h"

#include <deque>
#include <mutex>

namespace kiln::frontend {
class Kernel;
class Module;
} // namespace kiln::frontend

namespace kiln::runtime {

class JitSource final : public VariantSource {
public:
  /// `kernel` is one of `module`'s.
  JitSource(std::shared_ptr<const frontend::Module> module, const frontend::Kernel &kernel);

  /// Of a handle that a `SourceModule` gave.
  static const JitSource &of(const KernelHandle &handle) {
    return static_cast<const JitSource &>(handle.source());
  }

  const frontend::Kernel &kernel() const { return parsed; }

  llvm::Expected<std::shared_ptr<const support::Formulas>>
  formulas(const support::Specialization &given) const override;
  llvm::Expected<std::shared_ptr<const Variant>> find(const VariantRequest &request,
                                                      AcceptHeader accept) const override;

  llvm::Expected<int64_t> sizeOf(const support::Parameter &tensor, size_t axis,
                                 const support::Specialization &specialization,
                                 const support::Extents &extents) const override;
  llvm::Expected<uint64_t> defaultOf(const support::Parameter &scalar,
                                     const support::Specialization &specialization,
                                     const support::Extents &extents) const override;
  llvm::Expected<support::Constant> constant(llvm::StringRef name,
                                             const support::Specialization &specialization,
                                             const support::Extents &extents) const override;

private:
  struct Lowered {
    support::Specialization given;
    std::shared_ptr<const support::Formulas> formulas;
  };

  /// The front end's own copy of one of the interface's parameters.
  const support::Parameter &declared(const support::Parameter &parameter) const;

  std::shared_ptr<const frontend::Module> owner;
  const frontend::Kernel &parsed;
  mutable std::mutex mutex;
  mutable std::deque<Lowered> lowered; ///< The newest first.
};

} // namespace kiln::runtime

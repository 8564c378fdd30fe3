// The source of variants that has only what a bundle stored.
#pragma once

#include "runtime/bundle/Matching.h"
#include "runtime/launch/VariantSource.h"

#include <map>
#include <mutex>

namespace kiln::runtime {

class BundleSource final : public VariantSource {
public:
  BundleSource(std::shared_ptr<const BundleFile> file, BundledKernel kernel);

  const BundledKernel &contents() const { return kernel; }

  llvm::Expected<std::shared_ptr<const support::Formulas>>
  formulas(const support::Specialization &given) const override;
  llvm::Expected<std::shared_ptr<const Variant>> find(const VariantRequest &request,
                                                      AcceptHeader accept) const override;
  llvm::Expected<support::Constant> constant(llvm::StringRef name,
                                             const support::Specialization &specialization,
                                             const support::Extents &extents) const override;

private:
  using Shared = std::shared_ptr<const Variant>;
  /// A variant, and the capability, SMs and shared memory that its launches were fitted to.
  using Key = std::tuple<const BundledVariant *, unsigned, unsigned, unsigned>;

  llvm::Expected<Shared> load(const BundledProgram &program, const BundledVariant &variant,
                              const support::Machine &machine, GpuTraits gpu) const;
  llvm::Error refuseGpu(const BundledProgram &program, const cuda::Gpu &gpu) const;

  std::shared_ptr<const BundleFile> file;
  BundledKernel kernel;
  mutable std::mutex mutex;
  mutable std::map<Key, Shared> loaded;
};

} // namespace kiln::runtime

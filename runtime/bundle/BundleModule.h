// An open bundle, as the rest of the runtime sees it.
#pragma once

#include "runtime/bundle/BundleSource.h"
#include "runtime/launch/KernelModule.h"

namespace kiln::runtime {

class BundleModule final : public KernelModule {
public:
  static llvm::Expected<std::unique_ptr<BundleModule>> fromFile(const std::string &path);
  /// They need not outlive the call.
  static llvm::Expected<std::unique_ptr<BundleModule>> fromBytes(llvm::StringRef bytes);

  const char *filePath(size_t position) const override;
  const char *kernelName(size_t position) const override;
  llvm::Expected<std::shared_ptr<const VariantSource>>
  variantsOf(llvm::StringRef name, const support::Schedule &schedule) const override;

  /// Does the work of `kiln_bundle_contents`.
  llvm::Expected<std::string> describe() const;

private:
  BundleModule(BundleFile opened, BundleIndex contents, bool hasPath);

  static llvm::Expected<std::unique_ptr<BundleModule>> open(llvm::Expected<BundleFile> file,
                                                            bool hasPath);
  llvm::Expected<size_t> findKernel(llvm::StringRef name) const;
  /// Handles share it, and so its loaded code.
  llvm::Expected<std::shared_ptr<const BundleSource>> sourceAt(size_t position) const;

  std::shared_ptr<const BundleFile> file;
  BundleIndex index;
  bool hasPath;
  mutable std::mutex mutex;
  mutable std::vector<std::shared_ptr<const BundleSource>> sources; ///< Null until it is wanted.
};

} // namespace kiln::runtime

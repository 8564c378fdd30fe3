// Loads a kernel that was compiled for the host, and runs it.
#pragma once

#include "runtime/device/cpu/CpuCode.h"

#include <memory>

namespace kiln::runtime {

class CpuKernel final : public CpuCode {
public:
  /// Takes what `codegen::generate` wrote for the CPU, which need not outlive the call.
  static llvm::Expected<std::unique_ptr<CpuKernel>> load(llvm::StringRef object);
  ~CpuKernel() override;

  /// In the shape that the code was compiled for.
  llvm::Error run(const Grid &grid, const uint64_t *arguments, uint64_t seed = 0) const;
  llvm::Error run(const Grid &grid, const support::LaunchShape &shape, const uint64_t *arguments,
                  uint64_t seed = 0) const override;

  llvm::Expected<std::vector<std::string>>
  runChecked(const Grid &grid, const uint64_t *arguments, llvm::ArrayRef<CheckedTensor> tensors,
             std::optional<uint64_t> seed = std::nullopt) const override;

private:
  struct Loaded;
  explicit CpuKernel(std::unique_ptr<Loaded> loaded);

  std::unique_ptr<Loaded> loaded;
};

} // namespace kiln::runtime

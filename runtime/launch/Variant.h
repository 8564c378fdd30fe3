// A kernel's loaded code for one shape class on one kind of device.
#pragma once

#include "runtime/device/cpu/CpuCode.h"
#include "runtime/device/cuda/LoadedKernel.h"
#include "runtime/interface/KernelInterface.h"
#include "support/Target.h"

#include <atomic>
#include <memory>

namespace kiln::runtime {

class VariantSource;

struct Variant {
  /// The GPU's context must be current.
  static llvm::Expected<std::shared_ptr<const Variant>> onGpu(VariantInterface interface,
                                                              std::string cubin);
  /// `loaded` is of `object`.
  static std::shared_ptr<const Variant> onCpu(VariantInterface interface, std::string object,
                                              std::unique_ptr<CpuCode> loaded);

  ~Variant();

  /// Marks this as the most recently used, for a cache. Repeated launches of one only read.
  void touch() const {
    if (lastUse.load(std::memory_order_relaxed) != clock.load(std::memory_order_relaxed))
      lastUse.store(++clock, std::memory_order_relaxed);
  }

  /// Sources with the same text share code, wherever their files are. These make a message from
  /// this code, or from its header, name the files of `source`.
  std::string inFilesOf(const VariantSource &source, llvm::StringRef message) const;
  llvm::Error inFilesOf(const VariantSource &source, llvm::Error error) const {
    return error ? reword(source, std::move(error)) : llvm::Error::success();
  }

  VariantInterface interface;
  std::string code;

  /// One of these two is set.
  std::unique_ptr<CpuCode> cpu;
  std::unique_ptr<cuda::LoadedKernel> gpu;

  mutable std::atomic<uint64_t> lastUse = ++clock;

private:
  llvm::Error reword(const VariantSource &source, llvm::Error error) const;

  static inline std::atomic<uint64_t> clock = 0;
};

} // namespace kiln::runtime

// A kernel's loaded code for one shape class on one kind of device.
#pragma once

#include "runtime/device/cpu/CpuKernel.h"
#include "runtime/device/cuda/LoadedKernel.h"
#include "runtime/interface/KernelInterface.h"
#include "support/Target.h"

#include <atomic>
#include <memory>

namespace kiln::runtime {

struct Variant {
  /// `code` is an object file or a cubin. For a GPU, its context must be current.
  static llvm::Expected<std::shared_ptr<const Variant>>
  load(VariantInterface interface, std::string code, support::Backend backend);

  ~Variant();

  /// Marks this as the most recently used, for a cache. Repeated launches of one only read.
  void touch() const {
    if (lastUse.load(std::memory_order_relaxed) != clock.load(std::memory_order_relaxed))
      lastUse.store(++clock, std::memory_order_relaxed);
  }

  VariantInterface interface;
  std::string code;

  /// One of these two is set.
  std::unique_ptr<CpuKernel> cpu;
  std::unique_ptr<cuda::LoadedKernel> gpu;

  mutable std::atomic<uint64_t> lastUse = ++clock;

private:
  static inline std::atomic<uint64_t> clock = 0;
};

} // namespace kiln::runtime

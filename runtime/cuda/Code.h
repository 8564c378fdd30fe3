// A cubin that is loaded for every context, and its launch.
#pragma once

#include "runtime/cuda/Driver.h"

#include "llvm/ADT/ArrayRef.h"

#include <array>
#include <memory>

namespace kiln::runtime::cuda {

/// The limit on a CUDA grid's second and third axes. A grid that passes it is launched flat.
inline constexpr int64_t kMaxGridYZ = 65535;

class Code {
public:
  static llvm::Expected<std::unique_ptr<Code>> load(const Driver &driver, const std::string &cubin,
                                                    const std::string &entry, unsigned warps);
  /// Unloading waits for the GPU, so this only retires the code, unless a graph may still hold it.
  ~Code();

  /// Unloads retired code. The caller picks a moment at which it may wait.
  static void unloadRetired();

  /// Does, in the current context, the loading that the driver would leave to the first launch.
  llvm::Error loadIntoContext() const;

  /// In the current context. `parameters` point at the values.
  llvm::Error launch(const std::array<int64_t, 3> &grid, void **parameters, Handle stream) const;

  bool wasCaptured() const { return captured.load(std::memory_order_relaxed); }

private:
  Code(const Driver &driver, Handle library, unsigned threads)
      : driver(driver), library(library), threads(threads) {}

  const Driver &driver;
  Handle library;
  Handle kernel = nullptr;
  unsigned threads;
  mutable std::atomic<bool> captured = false;
};

/// Whether work put on `stream` now would go into a graph.
bool isCapturing(const Driver &driver, Handle stream);

} // namespace kiln::runtime::cuda

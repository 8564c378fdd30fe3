// A cubin that is loaded for every context, and its launch.
#pragma once

#include "runtime/device/cuda/Driver.h"
#include "support/LaunchShape.h"

#include "support/TensorMap.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include <atomic>
#include <memory>

namespace kiln::runtime::cuda {

class LoadedKernel {
public:
  /// No launch may ask for more shared memory than `shape` does.
  static llvm::Expected<std::unique_ptr<LoadedKernel>> load(const Driver &driver,
                                                            const std::string &cubin,
                                                            const std::string &entry,
                                                            const support::LaunchShape &shape);
  /// Unloading waits for the GPU, so this only retires the code, unless a graph may still hold it.
  ~LoadedKernel();

  /// Unloads retired code. The caller picks a moment at which it may wait.
  static void unloadRetired();

  /// Does, in the current context, the loading that the driver would leave to the first launch,
  /// and allows the kernel its dynamic shared memory on that GPU. A launch there must follow it.
  llvm::Error loadIntoContext() const;

  /// In the current context. `parameters` point at the values.
  llvm::Error launch(const support::Grid &grid, const support::LaunchShape &shape,
                     void **parameters, Handle stream) const;
  /// The same, for code that takes `maps` after those.
  llvm::Error launch(const support::Grid &grid, const support::LaunchShape &shape,
                     llvm::SmallVectorImpl<void *> &parameters,
                     llvm::ArrayRef<support::BoundMap> maps, Handle stream) const;

  bool wasCaptured() const { return captured.load(std::memory_order_relaxed); }

private:
  LoadedKernel(const Driver &driver, Handle library, const support::LaunchShape &shape)
      : driver(driver), library(library), mostDynamicBytes(shape.dynamicSharedBytes()) {}

  llvm::Error launchClusters(const support::Grid &blocks, const support::LaunchShape &shape,
                             void **parameters, Handle stream) const;

  const Driver &driver;
  Handle library;
  Handle kernel = nullptr;
  unsigned mostDynamicBytes;
  mutable std::atomic<bool> captured = false;
};

/// Whether work put on `stream` now would go into a graph.
bool isCapturing(const Driver &driver, Handle stream);

} // namespace kiln::runtime::cuda

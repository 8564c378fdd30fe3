// A cubin that is loaded for every context, and its launch.
#pragma once

#include "runtime/device/cuda/Driver.h"
#include "support/LaunchShape.h"

#include "llvm/ADT/ArrayRef.h"

#include <array>
#include <memory>

namespace kiln::runtime::cuda {

class Code {
public:
  static llvm::Expected<std::unique_ptr<Code>> load(const Driver &driver, const std::string &cubin,
                                                    const std::string &entry,
                                                    const support::LaunchShape &shape);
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
  Code(const Driver &driver, Handle library, const support::LaunchShape &shape)
      : driver(driver), library(library), shape(shape) {}

  const Driver &driver;
  Handle library;
  Handle kernel = nullptr;
  support::LaunchShape shape;
  mutable std::atomic<bool> captured = false;
};

/// Whether work put on `stream` now would go into a graph.
bool isCapturing(const Driver &driver, Handle stream);

} // namespace kiln::runtime::cuda

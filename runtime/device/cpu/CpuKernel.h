// Loads a kernel that was compiled for the host, and runs it.
#pragma once

#include "support/DType.h"
#include "support/LaunchShape.h"
#include "support/Signature.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace kiln::runtime {

/// A tensor argument, as a checked run must know it.
struct CheckedTensor {
  using Access = support::Access;

  std::string name;
  Access access = Access::In;
  support::DType dtype = support::DType::F32;
  const void *data = nullptr;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides; ///< In elements.
};

/// Every call is safe from any thread, and after a fork. Destroying it unloads the code.
class CpuKernel {
public:
  /// The language's grid: the product of the sizes is below 2^31, and may be 0.
  using Grid = support::Grid;

  /// Takes what `codegen::generate` wrote for the CPU, which need not outlive the call.
  static llvm::Expected<std::unique_ptr<CpuKernel>> load(llvm::StringRef object);
  ~CpuKernel();

  /// Runs every program, over this machine's cores, and returns when all have ended. `arguments`
  /// has a slot for each of `Artifact::arguments`, with the value's bytes first and the rest
  /// ignored. `seed` orders the threads of each program. It fails only on a deadlock, a
  /// `CompilerBug`, or when this thread's stop check says so.
  llvm::Error run(const Grid &grid, const uint64_t *arguments, uint64_t seed = 0) const;
  /// The same, in a shape that a `ShapeChooser` picked.
  llvm::Error run(const Grid &grid, const support::LaunchShape &shape, const uint64_t *arguments,
                  uint64_t seed = 0) const;

  /// Runs a kernel that was compiled as `checked`, given every tensor that is present. Returns the
  /// warnings, or the first failure; both read `file:line:column: warning|error: ...`. An access
  /// that the compiler should not have emitted is a `CompilerBug`, as is a race between a program's
  /// own threads.
  ///
  /// Faults are found in any order of threads. With no `seed` they go in rising order, so that the
  /// fault that is named is among the first in its tile.
  llvm::Expected<std::vector<std::string>>
  runChecked(const Grid &grid, const uint64_t *arguments, llvm::ArrayRef<CheckedTensor> tensors,
             std::optional<uint64_t> seed = std::nullopt) const;

private:
  struct Loaded;
  explicit CpuKernel(std::unique_ptr<Loaded> loaded);

  std::unique_ptr<Loaded> loaded;
};

} // namespace kiln::runtime

// What a launch knows of code for the host. It is abstract so that a library which has no such code
// links neither the CPU's device nor LLVM's linker.
#pragma once

#include "support/DType.h"
#include "support/LaunchShape.h"
#include "support/Signature.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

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
class CpuCode {
public:
  /// The language's grid: the product of the sizes is below 2^31, and may be 0.
  using Grid = support::Grid;

  virtual ~CpuCode() = default;

  /// Runs every program, over this machine's cores, and returns when all have ended. `arguments`
  /// has a slot for each of `Artifact::arguments`, with the value's bytes first and the rest
  /// ignored. `seed` orders the threads of each program. It fails only on a deadlock, a
  /// `CompilerBug`, or when this thread's stop check says so.
  virtual llvm::Error run(const Grid &grid, const support::LaunchShape &shape,
                          const uint64_t *arguments, uint64_t seed = 0) const = 0;

  /// Runs a kernel that was compiled as `checked`, given every tensor that is present. Returns the
  /// warnings, or the first failure; both read `file:line:column: warning|error: ...`. An access
  /// that the compiler should not have emitted is a `CompilerBug`, as is a race between a program's
  /// own threads.
  ///
  /// Faults are found in any order of threads. With no `seed` they go in rising order, so that the
  /// fault that is named is among the first in its tile.
  virtual llvm::Expected<std::vector<std::string>>
  runChecked(const Grid &grid, const uint64_t *arguments, llvm::ArrayRef<CheckedTensor> tensors,
             std::optional<uint64_t> seed = std::nullopt) const = 0;
};

} // namespace kiln::runtime

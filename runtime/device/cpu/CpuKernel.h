// Loads a kernel that was compiled for the host, and runs it. Needs no MLIR.
#pragma once

#include "support/DType.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <array>
#include <memory>
#include <string>
#include <vector>

namespace kiln::runtime {

/// A tensor argument, as a checked run must know it.
struct CheckedTensor {
  enum class Access : uint8_t { In, Out, InOut };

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
  using Grid = std::array<int64_t, 3>;

  /// Takes what `codegen::emitHostObject` wrote, which need not outlive the call.
  static llvm::Expected<std::unique_ptr<CpuKernel>> load(llvm::StringRef object);
  ~CpuKernel();

  /// Runs every program, over this machine's cores, and returns when all have ended. `arguments`
  /// has a slot for each of `Code::arguments`, with the value's bytes first and the rest ignored.
  void run(const Grid &grid, const uint64_t *arguments) const;

  /// Runs a kernel that was compiled as `checked`, given every tensor that is present. Returns the
  /// warnings, or the first failure; both read `file:line:column: warning|error: ...`. An access
  /// that the compiler should not have emitted is an `support::CompilerBug`.
  llvm::Expected<std::vector<std::string>> runChecked(const Grid &grid, const uint64_t *arguments,
                                                      llvm::ArrayRef<CheckedTensor> tensors) const;

private:
  struct Loaded;
  explicit CpuKernel(std::unique_ptr<Loaded> loaded);

  std::unique_ptr<Loaded> loaded;
};

} // namespace kiln::runtime

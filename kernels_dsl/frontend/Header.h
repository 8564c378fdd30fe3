// A kernel's header, as a small program that the host runs at each launch. Needs no MLIR.
#pragma once

#include "support/DType.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <array>
#include <string>
#include <vector>

namespace llvm::json {
class Path;
class Value;
} // namespace llvm::json

namespace kiln::frontend {

/// No axis is negative, and their product is below 2^31. It may be 0.
using Grid = std::array<int64_t, 3>;

struct Header {
  enum class Opcode : uint8_t;

  /// Step `i` writes register `i`, and reads the registers of earlier steps.
  struct Step {
    Opcode opcode{};
    support::DType dtype = support::DType::I64; ///< Of the operands.
    std::array<uint16_t, 3> operands{};
    uint64_t immediate = 0;
  };

  /// A named value that a failure shows.
  struct Witness {
    std::string name;
    support::DType dtype = support::DType::I64;
    uint16_t step = 0;
  };

  /// What to say when a step fails.
  struct Failure {
    uint16_t step = 0;
    std::string place; ///< `file:line:column`
    std::string message;
    std::vector<Witness> witnesses;
  };

  static constexpr size_t kMaxSteps = 1024;

  std::vector<Step> steps;
  std::vector<Failure> failures;
  std::string gridText; ///< As written, such as "grid(M, cdiv(V, BLOCK))".

  /// `arguments` has one value for each of `Kernel::arguments`, a scalar's bits being the low
  /// ones. Addresses and strides are not read. Fails on a false `require`, an overflow or a bad
  /// grid, and allocates only then.
  llvm::Expected<Grid> evaluate(llvm::ArrayRef<uint64_t> arguments) const;
};

llvm::json::Value toJSON(const Header &header);
bool fromJSON(const llvm::json::Value &value, Header &header, llvm::json::Path path);

} // namespace kiln::frontend

// A kernel's header, as the steps that the host runs at each launch.
#pragma once

#include "support/LaunchShape.h"
#include "support/Steps.h"

#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace kiln::support {

struct Header {
  /// A named value that a failure shows.
  struct Witness {
    std::string name;
    DType dtype = DType::I64;
    uint16_t step = 0;
  };

  /// What to say when a step fails.
  struct Failure {
    uint16_t step = 0;
    std::string place; ///< `file:line:column`
    std::string message;
    std::vector<Witness> witnesses;
  };

  std::vector<Step> steps; ///< The last is the grid.
  std::vector<Failure> failures;
  std::string gridText; ///< As written, such as "grid(M, cdiv(V, BLOCK))".

  /// `arguments` has one value for each of `argumentsOf`; addresses and strides are not read. No
  /// axis of the grid is negative, and their product, which may be 0, is below 2^31. Fails on a
  /// false `require`, an overflow or a bad grid, and allocates only then.
  llvm::Expected<Grid> evaluate(llvm::ArrayRef<uint64_t> arguments) const;
};

} // namespace kiln::support

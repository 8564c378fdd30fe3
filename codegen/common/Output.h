// What a back end is asked for.
#pragma once

#include <cstdint>

namespace kiln::codegen {

enum class Output : uint8_t {
  Llvm, ///< The optimised LLVM IR, as text.
  /// For a GPU, PTX of the lowest version that will do, with the source's line numbers. For the
  /// CPU, an object file that is good on any machine with the same `hostKey`.
  Native,
};

} // namespace kiln::codegen

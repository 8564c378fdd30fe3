// A variant that is not loaded: what a compile makes, and what the disk cache keeps.
#pragma once

#include "runtime/jit/Request.h"

namespace kiln::runtime {

struct Compiled;

/// What a launch must know of compiled code.
llvm::Expected<VariantInterface> interfaceOf(const Request &request, const Compiled &compiled);

struct Image {
  /// For a GPU, its context must be current.
  static llvm::Expected<Image> build(const Request &request, AcceptHeader accept);
  /// The inverse of `bytes`. It runs no part of the compiler.
  static llvm::Expected<Image> parse(llvm::StringRef bytes);

  /// One line of JSON, and then the code.
  std::string bytes() const;

  VariantInterface interface;
  std::string code; ///< An object file or a cubin.
};

} // namespace kiln::runtime

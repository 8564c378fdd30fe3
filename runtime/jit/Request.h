// Everything that decides a kernel's code, and the text that names it in the caches.
#pragma once

#include "runtime/jit/JitSource.h"

#include <string>
#include <vector>

namespace kiln::runtime {

struct Request : VariantRequest {
  const JitSource &source;

  const support::Signature &signature() const { return source.interface().signature; }
  /// The result borrows `other`.
  Request with(const support::Schedule &other) const {
    return {{specialization, guards, other, target}, source};
  }
};

/// The lines that say what is chosen, such as "T = bf16" and "bias is absent".
std::vector<std::string> describeSpecialization(const Request &request);

/// Text that is equal only where the code is. Its first line names the kernel, and each other line
/// is one choice, in words that can explain a miss.
std::string keyOf(const Request &request);

/// Text that is equal where the code has the same speed, though its places in the source may
/// differ.
std::string tuningKeyOf(const Request &request);

} // namespace kiln::runtime

// Chooses what compiled code may assume of its arguments. The choice names a class of shapes, so
// it must be coarse enough that launches share code, and fine enough that the code is fast.
#pragma once

#include "runtime/launch/Binding.h"

namespace kiln::runtime {

/// What a class asks of an extent that it tests.
inline constexpr int64_t kExtentMultiple = 16;

/// What to assume of the tensors and extents that a call leaves out.
enum class Unseen : uint8_t {
  Friendly,
  /// Friendly too of an extent that leads one tensor and follows in another, as a product's K does.
  FriendlyToProducts,
  Anything,
};

/// One for each of `arguments`. They depend on the call alone, never on what is already compiled:
/// an odd shape that comes first cannot slow the aligned ones that follow.
std::vector<Guard> classify(const Call &call, const Binding &binding,
                            llvm::ArrayRef<support::Argument> arguments,
                            Unseen unseen = Unseen::Anything);

} // namespace kiln::runtime

// Chooses what compiled code may assume of its arguments. The choice names a class of shapes, so
// it must be coarse enough that launches share code, and fine enough that the code is fast.
#pragma once

#include "runtime/Binding.h"

namespace kiln::runtime {

/// The widest access, in bytes.
inline constexpr int64_t kVectorBytes = 16;

/// What to assume of the tensors and extents that a call leaves out.
enum class Unseen : uint8_t { Friendly, Anything };

/// One for each of `arguments`. They depend on the call alone, never on what is already compiled:
/// an odd shape that comes first cannot slow the aligned ones that follow.
std::vector<support::Assumption> classify(const Call &call, const Binding &binding,
                                          llvm::ArrayRef<support::Argument> arguments,
                                          Unseen unseen = Unseen::Anything);

/// How the description of an assumption that says nothing ends.
inline constexpr const char *kNoAssumption = " is any number";

/// Such as "x.stride(0)".
std::string describe(const support::Argument &argument);
/// Such as "V is a multiple of 16".
std::string describe(const support::Argument &argument, const support::Assumption &assumption);

} // namespace kiln::runtime

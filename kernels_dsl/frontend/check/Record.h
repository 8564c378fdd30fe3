// Records: tuples whose items also have names. All that takes a tuple takes a record, so only the
// names need rules of their own.
#pragma once

#include "kernels_dsl/frontend/check/Context.h"

namespace kiln::frontend {

/// `record.name`.
llvm::Expected<Value> fieldOf(Context &context, const Operand &record, llvm::StringRef name);

/// Whether run-time control flow may choose between the two, if it may between their items. A
/// record may meet a plain tuple, which takes its names, but no other record.
bool canMeet(const Group &a, const Group &b);
/// `value`, in which each plain tuple has taken the names of the record that it meets in `other`.
Value takeNames(const Value &value, const Value &other);

/// Two values of a variable that have different types.
struct Clash {
  std::string name;
  Value first;
  Value second;
};
/// Where they are records of one kind, the first field in which they differ, such as `m.top`.
Clash narrowToField(Clash clash);

} // namespace kiln::frontend

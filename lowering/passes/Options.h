// Everything but the kernel that decides its per-thread program.
#pragma once

#include "support/Arguments.h"
#include "support/Machine.h"
#include "support/Schedule.h"

#include "llvm/ADT/ArrayRef.h"

namespace kiln::lowering {

struct Options {
  support::Machine machine = support::Machine::standard();
  support::Schedule schedule = {};
  /// One for each of the kernel's first arguments. Nothing is assumed of the rest.
  llvm::ArrayRef<support::Assumption> assumptions = {};
  /// Whether to describe each access in the report. It changes no code.
  bool explains = false;
  /// Whether someone else launches the code, by the plain recipe: one block for each program, and
  /// no cluster or dynamic shared memory. Only what `schedule` names may depart from it.
  bool keepsRecipe = false;
};

} // namespace kiln::lowering

// How a caller ends a long call early.
#pragma once

#include "llvm/Support/Error.h"

#include <kiln/kiln_c.h>

namespace kiln::runtime {

/// Sets this thread's check, and gives the one before.
kiln_stop_check exchangeStopCheck(kiln_stop_check check);

/// Asks this thread's check, if it has one. That may do anything, such as launch or fork, so the
/// caller holds no lock and no `ForkGuard`.
bool isAskedToStop();

/// The failure of a call that was stopped.
llvm::Error stopped();

} // namespace kiln::runtime

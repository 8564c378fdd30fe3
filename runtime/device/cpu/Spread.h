// Spreads a launch's programs over the host's cores.
#pragma once

#include "runtime/device/cpu/Job.h"

#include "llvm/Support/Error.h"

#include <atomic>

namespace kiln::runtime::cpu {

/// The caller works, and starts helpers if the work will outlast their start. They end with the
/// launch: there is no pool to share between launches, or to lose in a fork.
///
/// `programNanoseconds` carries the time of one program to the kernel's next launch. Of the
/// programs that deadlock, the error names the first.
llvm::Error spread(const Job &job, std::atomic<int64_t> &programNanoseconds);

} // namespace kiln::runtime::cpu

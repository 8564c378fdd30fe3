// A launch whose tensors are in use on different streams, as those of two libraries are.
#pragma once

#include "runtime/launch/Call.h"

namespace kiln::runtime {

/// `streams` has an entry for each argument. See `kiln_launch_on_streams`.
llvm::Error launchOnStreams(const RawCall &call, llvm::ArrayRef<void *> streams);

} // namespace kiln::runtime

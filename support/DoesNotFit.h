// The error for a kernel that is right, but too large for its machine or its schedule.
#pragma once

#include "support/SourceFault.h"

namespace kiln::support {

class DoesNotFit : public llvm::ErrorInfo<DoesNotFit, SourceFault> {
public:
  static inline char ID = 0;

  using ErrorInfo::ErrorInfo;
};

} // namespace kiln::support

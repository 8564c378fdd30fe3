// Words why an access is narrow, and what would widen it.
#pragma once

#include "lowering/passes/Report.h"
#include "runtime/jit/Request.h"
#include "runtime/launch/Widths.h"

namespace kiln::runtime {

struct Advice {
  std::string cause;       ///< Empty for a plain access of 16 bytes.
  std::string remedy = {}; ///< Empty where nothing would help.
};

/// `access` is one of `report`'s.
Advice adviseOn(const lowering::AccessReport &access, const lowering::Report &report,
                const Request &request, const Widths &widths);

} // namespace kiln::runtime

// What an operation costs in a given layout, in instructions of one thread.
#pragma once

#include "lowering/analysis/AccessPattern.h"
#include "support/Machine.h"

namespace kiln::lowering {

double conversionCost(const support::Costs &costs, const Layout &held, const Layout &wanted);
double accessCost(const support::Costs &costs, const AccessPattern &pattern, const Layout &layout);
double combiningCost(const support::Costs &costs, mlir::Operation *reduceOrScan,
                     const Layout &layout);

} // namespace kiln::lowering

// Compares accesses before repeated code is merged, for the passes that join them.
#pragma once

#include "lowering/analysis/IndexAnalysis.h"

namespace kiln::lowering {

/// Whether two values, which may be null, are computed alike.
bool areSame(mlir::Value a, mlir::Value b);

/// Null for a store, or for a load with no `other`.
mlir::Value otherOf(mlir::Operation *loadOrStore);
bool isStreamed(mlir::Operation *loadOrStore);

/// How far `access` is from `twin` along `axis`, if they differ in nothing else but their masks.
std::optional<int64_t> shiftAlong(unsigned axis, ir::AccessOpInterface access,
                                  ir::AccessOpInterface twin, const IndexAnalysis &analysis);

} // namespace kiln::lowering

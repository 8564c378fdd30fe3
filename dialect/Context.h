// Makes the MLIR context that one compile runs in.
#pragma once

#include <memory>

namespace mlir {
class MLIRContext;
} // namespace mlir

namespace kiln::ir {

/// A context with Kiln's dialects loaded. It starts no threads, so a process may fork after it.
std::unique_ptr<mlir::MLIRContext> createContext();

} // namespace kiln::ir

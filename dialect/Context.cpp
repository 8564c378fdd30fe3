#include "dialect/Context.h"

#include "dialect/Types.h"

#include "mlir/IR/MLIRContext.h"

namespace kiln::ir {

std::unique_ptr<mlir::MLIRContext> createContext() {
  auto context = std::make_unique<mlir::MLIRContext>(mlir::MLIRContext::Threading::DISABLED);
  context->loadDialect<KilnDialect>();
  return context;
}

} // namespace kiln::ir

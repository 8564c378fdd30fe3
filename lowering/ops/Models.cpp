#include "lowering/ops/Models.h"

#include "lowering/ops/Families.h"

namespace kiln::lowering {

void registerModels(mlir::DialectRegistry &registry) {
  registry.addExtension(+[](mlir::MLIRContext *context, ir::KilnDialect *) {
    attachAccessModels(*context);
    attachCombiningModels(*context);
    attachControlModels(*context);
    attachElementwiseModels(*context);
    attachProductModels(*context);
    attachShapeModels(*context);
    attachSharedModels(*context);
    attachTakeModels(*context);
    attachTeamModels(*context);
  });
}

} // namespace kiln::lowering

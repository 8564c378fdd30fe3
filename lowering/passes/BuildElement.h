// Scalar code for one element of a recomputable tile.
#pragma once

#include "dialect/TileBuilder.h"
#include "lowering/layout/Bits.h"

namespace kiln::lowering {

mlir::Value buildElement(ir::TileBuilder &builder, mlir::Value tile, IndexBits index);

} // namespace kiln::lowering

// The choices for a kernel with matrix products. Such a kernel is fast when few warps hold large
// results, and shared memory is full of operands on their way in. None changes a result's bits.
#pragma once

#include "dialect/Ops.h"
#include "lowering/analysis/Copies.h"
#include "lowering/layout/ProductLayouts.h"

namespace kiln::lowering {

/// A thread's registers beside a product's sums: addresses, counters and the operands in hand.
inline constexpr int64_t kRegistersBesideSums = 32;

/// Of a `kiln.dot` or a `kiln.multiply`.
ProductShape shapeOfProduct(mlir::Operation *product);

/// For a kernel that still has its `kiln.dot`s.
unsigned warpsForProducts(ir::KernelOp kernel, const support::Machine &machine);

/// How one product is computed.
struct ProductPlan {
  ir::Multiplier by;
  Layout layout;
  Obstacle obstacle; ///< To a faster instruction.

  /// With `keepsRows`, each row of the result stays in one warp as far as it can. That suits one
  /// which is reduced along its rows and multiplied again, as attention's scores are.
  static ProductPlan of(ir::DotOp dot, unsigned warpBits, bool keepsRows,
                        const support::Machine &machine);
};

// The rest are for a kernel whose products are planned.

/// The shared memory that lets results leave at full speed while the next operands arrive.
unsigned bytesForResults(ir::KernelOp kernel);

/// A loop whose operands are to come through rings.
struct RingedLoop {
  unsigned stageBytes;
  unsigned heldBytes; ///< All the shared memory in use, with one stage.
  bool runsOn;        ///< Whether its products run on into the next iteration.
};

/// It is below 2 if they do not fit.
unsigned stagesOfRings(ir::KernelOp kernel, const RingedLoop &loop, unsigned asked,
                       const support::Machine &machine);

/// Whether a thread has registers for its share of this many bytes, beside its sums.
bool hasRegistersFor(ir::KernelOp kernel, int64_t bytes, const support::Machine &machine);

/// All that a thread can have, where shared memory already keeps so few blocks on an SM. Otherwise
/// ptxas may spill to make room for more.
std::optional<unsigned> registersOfProducts(ir::KernelOp kernel, const support::Machine &machine);

/// How many rows of programs a band has, so that those in flight together share the most operands.
int64_t bandHeight(const ProductShape &shape, const support::Machine &machine);

} // namespace kiln::lowering

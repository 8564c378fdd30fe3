// What the files of models have in common.
#pragma once

#include "lowering/analysis/LayoutOpInterface.h"
#include "lowering/passes/ExchangeBuilder.h"
#include "lowering/thread/Distributor.h"

namespace kiln::lowering {

void attachAccessModels(mlir::MLIRContext &context);
void attachCombiningModels(mlir::MLIRContext &context);
void attachControlModels(mlir::MLIRContext &context);
void attachElementwiseModels(mlir::MLIRContext &context);
void attachProductModels(mlir::MLIRContext &context);
void attachShapeModels(mlir::MLIRContext &context);
void attachSharedModels(mlir::MLIRContext &context);
void attachTakeModels(mlir::MLIRContext &context);
void attachTeamModels(mlir::MLIRContext &context);

template <typename Model, typename... Ops>
void attach(mlir::MLIRContext &context) {
  (Ops::template attachInterface<Model>(context), ...);
}

/// Each tile may have any layout, at no cost that is worth weighing.
struct AnyLayouts : GroupedLayouts<AnyLayouts> {
  static void tie(mlir::Operation *, LayoutTies &) {}
  static void weigh(mlir::Operation *, LayoutGraph &, double) {}
};

/// All the tiles have one layout, whichever it is.
struct OneLayout : GroupedLayouts<OneLayout> {
  static void tie(mlir::Operation *op, LayoutTies &ties) {
    ties.tie(op->getOpOperands(), op->getResults());
  }
  static void weigh(mlir::Operation *, LayoutGraph &, double) {}
};

/// Calls `lower`, whose second parameter has the operation's own type or interface.
template <auto lower>
struct DistributeBy : DistributeOpInterface::FallbackModel<DistributeBy<lower>> {
  static void distribute(mlir::Operation *op, Distributor &thread) {
    using Op = typename llvm::function_traits<decltype(lower)>::template arg_t<1>;
    if constexpr (std::is_pointer_v<Op>)
      lower(thread, op);
    else
      lower(thread, llvm::cast<Op>(op));
  }
};

/// For an operation that becomes no code of its own.
inline void lowerToNothing(Distributor &, mlir::Operation *) {}

/// Always rewrites the operation, by calling `rewrite` with it in its own type.
template <typename Op, ExchangeBuilder::Tiles (*rewrite)(ExchangeBuilder &, Op)>
struct ExpandBy : ExpandOpInterface::FallbackModel<ExpandBy<Op, rewrite>> {
  static bool needsExpanding(mlir::Operation *, unsigned) { return true; }
  static ExchangeBuilder::Tiles expand(mlir::Operation *op, ExchangeBuilder &builder) {
    return rewrite(builder, llvm::cast<Op>(op));
  }
};

} // namespace kiln::lowering

#include "lowering/passes/Passes.h"

#include "dialect/TileBuilder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Work on splats is done once, on their scalars.
LogicalResult computeOnScalars(Operation *op, PatternRewriter &rewriter) {
  if (!op->hasTrait<PerElement>() && !rearranges(op))
    return failure();
  SmallVector<Value> scalars;
  for (Value operand : op->getOperands()) {
    auto splat = operand.getDefiningOp<SplatOp>();
    if (!splat)
      return failure();
    scalars.push_back(splat.getInput());
  }
  TileBuilder builder(op->getLoc(), rewriter);
  const Value scalar = rearranges(op) ? scalars[0] : builder.like(op, scalars);
  rewriter.replaceOp(op, builder.splatLike(scalar, op->getResult(0).getType()));
  return success();
}

LogicalResult dropTrueMask(Operation *op, PatternRewriter &rewriter) {
  auto access = dyn_cast<AccessOpInterface>(op);
  if (!access || !access.getMask() || constantOf(access.getMask()) != 1)
    return failure();
  rewriter.modifyOpInPlace(op, [&] {
    access.getMaskMutable().clear();
    if (auto load = dyn_cast<LoadOp>(op); load && load.getInBounds())
      load.getOtherMutable().clear();
  });
  return success();
}

/// Where every row is a copy of one table, all look up in that one, so it need not be broadcast.
LogicalResult takeFromOneRow(Operation *op, PatternRewriter &rewriter) {
  auto take = dyn_cast<TakeOp>(op);
  auto rows = take ? take.getInput().getDefiningOp<BroadcastOp>() : BroadcastOp();
  if (!rows)
    return failure();
  const TypedValue<TileType> table = rows.getInput();
  const int64_t length = rows.getType().getShape()[take.getAxis()];
  if (elementCount(table.getType()) != length ||
      table.getType().getShape()[take.getAxis()] != length)
    return failure();
  TileBuilder builder(op->getLoc(), rewriter);
  const Value index = builder.reshape(take.getIndex(), elementCount(take.getType()));
  const Value found =
      TakeOp::create(builder, withElement(index.getType(), elementOf(take.getType())),
                     builder.reshape(table, length), index, /*axis=*/0);
  rewriter.replaceOp(op, builder.reshape(found, take.getType().getShape()));
  return success();
}

LogicalResult takeKnownBranch(Operation *op, PatternRewriter &rewriter) {
  auto branch = dyn_cast<scf::IfOp>(op);
  const std::optional<int64_t> isTaken = branch ? constantOf(branch.getCondition()) : std::nullopt;
  if (!isTaken)
    return failure();
  Block *taken = *isTaken ? branch.thenBlock() : branch.elseBlock();
  if (!taken) {
    rewriter.eraseOp(op);
    return success();
  }
  Operation *yield = taken->getTerminator();
  rewriter.inlineBlockBefore(taken, op);
  rewriter.replaceOp(op, yield->getOperands());
  rewriter.eraseOp(yield);
  return success();
}

/// The rules beside the dialect's folders. Those of `scf` are left out, as they bring in `arith`.
struct Rules : RewritePattern {
  explicit Rules(MLIRContext *context) : RewritePattern(MatchAnyOpTypeTag(), 1, context) {}

  LogicalResult matchAndRewrite(Operation *op, PatternRewriter &rewriter) const override {
    return success(
        succeeded(computeOnScalars(op, rewriter)) || succeeded(dropTrueMask(op, rewriter)) ||
        succeeded(takeFromOneRow(op, rewriter)) || succeeded(takeKnownBranch(op, rewriter)));
  }
};

} // namespace

void simplify(KernelOp kernel) {
  RewritePatternSet patterns(kernel.getContext());
  patterns.add<Rules>(kernel.getContext());
  const auto config = GreedyRewriteConfig().setUseTopDownTraversal().setRegionSimplificationLevel(
      GreedySimplifyRegionLevel::Disabled);
  // Stopping short of a fixed point would cost speed, never correctness.
  (void)applyPatternsGreedily(kernel, std::move(patterns), config);

  kernel.walk([](LoopLikeOpInterface loop) { moveLoopInvariantCode(loop); });
  IRRewriter rewriter(kernel.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, kernel);
}

} // namespace kiln::lowering

#include "kernels_dsl/frontend/check/Simplify.h"

#include "dialect/TileBuilder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/PatternMatch.h"

namespace kiln::frontend {
namespace {

namespace scf = mlir::scf;
using mlir::Operation;
using mlir::Value;

/// Up to this many scalar operations on each side cost less than a branch around them.
constexpr unsigned kMaxSpeculated = 16;

bool isControlFlow(Operation *op) { return llvm::isa<scf::IfOp, scf::ForOp, scf::WhileOp>(op); }

bool isCheap(mlir::Block &block) {
  return llvm::hasNItemsOrLess(block, kMaxSpeculated) && llvm::all_of(block, [](Operation &op) {
           return op.getNumRegions() == 0 && mlir::isPure(&op) &&
                  llvm::all_of(op.getResultTypes(), ir::isElementType) &&
                  llvm::all_of(op.getOperandTypes(), ir::isElementType);
         });
}

/// Analyses read `and` and `or` more readily than the selects that mean the same.
Value choose(ir::TileBuilder &builder, Value condition, Value ifTrue, Value ifFalse) {
  if (ifTrue.getType().isInteger(1)) {
    if (ir::constantOf(ifFalse) == 0 || ifFalse == condition)
      return builder.bitAnd(condition, ifTrue);
    if (ir::constantOf(ifTrue) == 1 || ifTrue == condition)
      return builder.bitOr(condition, ifFalse);
  }
  return builder.select(condition, ifTrue, ifFalse);
}

void speculate(scf::IfOp op) {
  if (!isCheap(*op.thenBlock()) || !isCheap(*op.elseBlock()))
    return;
  for (mlir::Block *side : {op.thenBlock(), op.elseBlock()})
    while (&side->front() != side->getTerminator())
      side->front().moveBefore(op);
  ir::TileBuilder builder(op);
  for (auto [result, ifTrue, ifFalse] :
       llvm::zip(op.getResults(), op.thenYield().getOperands(), op.elseYield().getOperands()))
    result.replaceAllUsesWith(choose(builder, op.getCondition(), ifTrue, ifFalse));
  op.erase();
}

/// A branch or a loop, as columns: result `i` goes with item `i` of each list here.
struct Columns {
  explicit Columns(Operation *op) : op(op), width(op->getNumResults()) {}

  /// The operation and its terminators each have their columns last, after any other operands.
  llvm::SmallVector<Operation *, 3> feeders() const {
    llvm::SmallVector<Operation *, 3> feeders;
    if (!llvm::isa<scf::IfOp>(op))
      feeders.push_back(op);
    for (mlir::Region &region : op->getRegions())
      feeders.push_back(region.front().getTerminator());
    return feeders;
  }

  /// The column of a result or a block argument. A `for`'s index has none.
  std::optional<unsigned> find(Value value) const {
    auto argument = llvm::dyn_cast<mlir::BlockArgument>(value);
    if (!argument)
      return llvm::cast<mlir::OpResult>(value).getResultNumber();
    unsigned first = argument.getOwner()->getNumArguments() - width;
    if (argument.getArgNumber() < first)
      return std::nullopt;
    return argument.getArgNumber() - first;
  }

  Operation *op;
  unsigned width;
};

class DeadCodeEraser {
public:
  explicit DeadCodeEraser(Operation *kernel) : kernel(kernel) {}

  void run() {
    live.insert(kernel);
    kernel->walk([&](Operation *op) {
      if (llvm::isa<ir::ViewOp, ir::GridOp>(op) ||
          (op->getNumRegions() == 0 && !mlir::isMemoryEffectFree(op)))
        keep(op);
    });
    while (!pending.empty())
      keep(pending.pop_back_val());
    sweep();
  }

private:
  void keep(Operation *op) {
    for (; live.insert(op).second; op = op->getParentOp()) {
      if (!isControlFlow(op)) {
        llvm::append_range(pending, op->getOperands());
        for (mlir::Region &combiner : op->getRegions())
          llvm::append_range(pending, combiner.front().getTerminator()->getOperands());
        continue;
      }
      if (auto choice = llvm::dyn_cast<scf::IfOp>(op))
        pending.push_back(choice.getCondition());
      for (Operation *feeder : Columns(op).feeders())
        llvm::append_range(pending, feeder->getOperands().drop_back(op->getNumResults()));
    }
  }

  void keep(Value value) {
    Operation *owner = value.getDefiningOp();
    if (!owner)
      owner = value.getParentBlock()->getParentOp();
    keep(owner);
    if (!isControlFlow(owner))
      return;
    Columns columns(owner);
    std::optional<unsigned> column = columns.find(value);
    if (column && liveResults.insert(owner->getResult(*column)).second)
      for (Operation *feeder : columns.feeders())
        pending.push_back(feeder->getOperands().take_back(columns.width)[*column]);
  }

  /// The dead columns, as positions in a list of `size` items that ends with all the columns.
  llvm::BitVector deadColumns(Operation *op, unsigned size) const {
    llvm::BitVector dead(size);
    for (mlir::OpResult result : op->getResults())
      dead[size - op->getNumResults() + result.getResultNumber()] = !liveResults.contains(result);
    return dead;
  }

  void sweep() {
    llvm::SmallVector<Operation *> dead, narrowed;
    kernel->walk<mlir::WalkOrder::PreOrder>([&](Operation *op) {
      if (!live.contains(op) && !op->hasTrait<mlir::OpTrait::IsTerminator>()) {
        dead.push_back(op);
        return mlir::WalkResult::skip();
      }
      if (isControlFlow(op) && deadColumns(op, op->getNumResults()).any())
        narrowed.push_back(op);
      return mlir::WalkResult::advance();
    });

    // Dead values may use one another in a cycle, so all uses go before any value does.
    for (Operation *op : dead)
      op->dropAllReferences();
    for (Operation *op : narrowed)
      for (Operation *feeder : Columns(op).feeders())
        feeder->eraseOperands(deadColumns(op, feeder->getNumOperands()));
    for (Operation *op : dead)
      op->erase();

    mlir::IRRewriter rewriter(kernel->getContext());
    for (Operation *op : narrowed) {
      if (!llvm::isa<scf::IfOp>(op))
        for (mlir::Region &region : op->getRegions())
          region.front().eraseArguments(deadColumns(op, region.getNumArguments()));
      rewriter.eraseOpResults(op, deadColumns(op, op->getNumResults()));
    }
  }

  Operation *kernel;
  llvm::DenseSet<Operation *> live;
  llvm::DenseSet<Value> liveResults;
  llvm::SmallVector<Value> pending;
};

} // namespace

void simplify(Operation *kernel) {
  // Before, so that dead results do not stand in the way; after, for what the selects replace.
  DeadCodeEraser(kernel).run();
  kernel->walk(speculate);
  DeadCodeEraser(kernel).run();
}

} // namespace kiln::frontend

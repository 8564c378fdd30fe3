#include "dialect/ControlFlow.h"

#include "dialect/Ops.h"

using namespace mlir;

namespace kiln::ir {
namespace {

constexpr llvm::StringLiteral kTailMark = "kiln.tail";
constexpr llvm::StringLiteral kProgramsMark = "kiln.programs";

} // namespace

SmallVector<Value, 2> forwardedTo(OpOperand &use) {
  Operation *user = use.getOwner();
  const unsigned position = use.getOperandNumber();
  if (auto loop = dyn_cast<scf::ForOp>(user); loop && position >= loop.getNumControlOperands())
    return {loop.getTiedLoopRegionIterArg(&use), loop.getTiedLoopResult(&use)};
  if (auto loop = dyn_cast<scf::WhileOp>(user))
    return {loop.getBeforeArguments()[position]};
  if (auto condition = dyn_cast<scf::ConditionOp>(user); condition && position > 0) {
    scf::WhileOp loop = condition.getParentOp();
    return {loop.getAfterArguments()[position - 1], loop.getResult(position - 1)};
  }
  if (auto loop = dyn_cast<SpreadOp>(user); loop && position > 0)
    return {loop.getBody()->getArgument(position), loop.getResult(position - 1)};
  if (auto loop = dyn_cast<SpreadOp>(user->getParentOp()); loop && isa<ir::YieldOp>(user))
    return {loop.getBody()->getArgument(position + 1), loop.getResult(position)};
  if (!isa<scf::YieldOp>(user))
    return {};
  if (auto loop = dyn_cast<scf::ForOp>(user->getParentOp()))
    return {loop.getRegionIterArg(position), loop.getResult(position)};
  if (auto loop = dyn_cast<scf::WhileOp>(user->getParentOp()))
    return {loop.getBeforeArguments()[position]};
  if (auto branch = dyn_cast<scf::IfOp>(user->getParentOp()))
    return {branch.getResult(position)};
  return {};
}

unsigned loopDepth(Operation *op) {
  unsigned depth = 0;
  while ((op = op->getParentOp()))
    depth += isLoop(op) ? 1 : 0;
  return depth;
}

void markTail(scf::IfOp branch, Tail tail) {
  branch->setAttr(kTailMark, StringAttr::get(branch.getContext(), stringifyTail(tail)));
}

std::optional<Tail> tailOf(Operation *branch) {
  const auto mark = branch->getAttrOfType<StringAttr>(kTailMark);
  return mark ? symbolizeTail(mark) : std::nullopt;
}

bool isInTail(Operation *op) {
  return tailOf(op->getParentOp()) && op->getParentRegion()->getRegionNumber() == 1;
}

void markProgramLoop(scf::ForOp loop) {
  loop->setAttr(kProgramsMark, UnitAttr::get(loop.getContext()));
}

bool isProgramLoop(Operation *op) { return op->hasAttr(kProgramsMark); }

LogicalResult KilnDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  if (attribute.getName() == kProgramsMark)
    return isa<scf::ForOp>(op)
               ? success()
               : op->emitOpError("has '") << kProgramsMark << "', but is no scf.for";
  if (attribute.getName() != kTailMark)
    return op->emitOpError("has the unknown attribute ") << attribute.getName();
  if (!isa<scf::IfOp>(op) || !tailOf(op))
    return op->emitOpError("has '") << kTailMark << "', which is 'rare' or 'common' on an scf.if";
  return success();
}

} // namespace kiln::ir

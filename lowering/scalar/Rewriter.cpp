#include "lowering/scalar/Rewriter.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {

Rewriter::~Rewriter() {
  while (!suspects.empty()) {
    Operation *op = suspects.pop_back_val();
    if (op->getNumRegions() || !isOpTriviallyDead(op))
      continue;
    for (Value operand : op->getOperands())
      if (Operation *source = operand.getDefiningOp())
        suspects.insert(source);
    op->erase();
  }
}

void Rewriter::moveTo(Operation *op) {
  setInsertionPoint(op);
  setLoc(op->getLoc());
}

void Rewriter::replace(Value result, Value replacement) {
  result.replaceAllUsesWith(replacement);
  suspects.insert(result.getDefiningOp());
}

UnaryOp definedAs(UnaryKind kind, Value value) {
  auto op = value.getDefiningOp<UnaryOp>();
  return op && op.getKind() == kind ? op : UnaryOp();
}

Value sourceOfCast(Value value) {
  auto cast = value.getDefiningOp<CastOp>();
  return cast ? cast.getInput() : Value();
}

std::optional<APFloat> singleConstantOf(Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  if (!constant || !value.getType().isF32())
    return std::nullopt;
  return cast<FloatAttr>(constant.getValue()).getValue();
}

} // namespace kiln::lowering

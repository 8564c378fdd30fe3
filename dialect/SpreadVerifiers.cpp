// The rules of SpreadOps.td.

#include "dialect/Ops.h"

using namespace mlir;

namespace kiln::ir {
namespace {

LogicalResult verifySpace(Operation *op, Value buffer, Space space) {
  auto alloc = buffer.getDefiningOp<SharedAllocOp>();
  if (!alloc || alloc.getSpace() != space)
    return op->emitOpError("needs a buffer of the ") << stringifySpace(space) << " space";
  return success();
}

LogicalResult verifyKept(Operation *op, TypedValue<SharedType> buffer, TileType tile) {
  const SharedType type = buffer.getType();
  if (type.getShape() != tile.getShape() || type.getElementType() != tile.getElementType() ||
      !type.getLayout() || type.getLayout().getUnstoredBits())
    return op->emitOpError("cannot hold all of ") << tile << " in " << type;
  return verifySpace(op, buffer, Space::Kept);
}

} // namespace

LogicalResult SpreadOp::verifyRegions() {
  if ((*this)->getParentOfType<SpreadOp>())
    return emitOpError("cannot be within another");
  Block &body = *getBody();
  if (body.getArgumentTypes() != getOperandTypes())
    return emitOpError("needs a block that takes a number, and a scalar for each initial value");
  auto yield = dyn_cast_if_present<YieldOp>(body.empty() ? nullptr : &body.back());
  if (!yield || yield.getOperandTypes() != getInits().getTypes())
    return emitOpError("must yield a scalar like each initial value");
  const auto holdsWaysOf = [](Type result, Type init) {
    return shapeOf(result) == ArrayRef(kWays) && elementOf(result) == init;
  };
  if (!llvm::all_of_zip(getResultTypes(), getInits().getTypes(), holdsWaysOf))
    return emitOpError("must give a tile of ") << kWays << " for each initial value";
  return success();
}

LogicalResult PostOp::verify() {
  if (getBuffer().getType().getElementType() != getValue().getType())
    return emitOpError("cannot write ") << getValue().getType() << " to " << getBuffer().getType();
  return verifySpace(*this, getBuffer(), Space::Program);
}

LogicalResult KeepOp::verify() { return verifyKept(*this, getBuffer(), getValue().getType()); }

LogicalResult RecallOp::verify() { return verifyKept(*this, getBuffer(), getType()); }

} // namespace kiln::ir

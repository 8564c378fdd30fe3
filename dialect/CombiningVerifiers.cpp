// The rules of CombiningOps.td.

#include "dialect/Rules.h"

using namespace mlir;

namespace kiln::ir {
namespace {

LogicalResult verifyCombiner(Operation *op) {
  auto elements = llvm::map_to_vector(op->getResultTypes(), elementOf);
  Block &combiner = op->getRegion(0).front();
  if (!llvm::equal(combiner.getArgumentTypes(), llvm::concat<Type>(elements, elements)) ||
      !isa<YieldOp>(combiner.back()) || !llvm::equal(combiner.back().getOperandTypes(), elements))
    return op->emitOpError("needs a combiner that takes two of (")
           << elements << ") and yields one";
  const auto isScalarCode = [](Operation *inner) {
    return llvm::all_of(inner->getResultTypes(), isElementType) && isMemoryEffectFree(inner)
               ? WalkResult::advance()
               : inner->emitOpError("cannot be in a combiner, which is pure scalar code");
  };
  return failure(combiner.walk(isScalarCode).wasInterrupted());
}

/// Checks a reduction or a scan whose results have `shape`.
LogicalResult verifyCombining(Operation *op, ArrayRef<int64_t> shape) {
  if (op->getNumResults() != op->getNumOperands())
    return op->emitOpError("must give one result for each input");
  for (auto [input, result] : llvm::zip(op->getOperandTypes(), op->getResultTypes())) {
    if (shapeOf(input) != shapeOf(op->getOperand(0).getType()))
      return op->emitOpError("takes inputs of one shape, but found ") << op->getOperandTypes();
    if (failed(verifyShape(op, result, shape, elementOf(input))))
      return failure();
  }
  return verifyCombiner(op);
}

LayoutAttr layoutOf(TypeRange tuple) { return cast<TileType>(tuple.front()).getLayout(); }

LogicalResult verifyTuple(Operation *op, TypeRange tuple) {
  const auto isLikeFirst = [&](Type type) {
    return withElement(tuple.front(), elementOf(type)) == type;
  };
  if (tuple.empty() || !layoutOf(tuple) || !llvm::all_of(tuple, isLikeFirst))
    return op->emitOpError("needs tiles of one shape and one layout, but found (") << tuple << ")";
  return success();
}

/// Whether `half` has the places of `whole`, without the index bit `bit`. Where `mayScatter`, the
/// lane bit that held it may have taken over one of the register bits.
bool isHalfOf(LayoutAttr whole, LayoutAttr half, unsigned bit, bool mayScatter) {
  const auto closeGap = [&](unsigned mask) {
    return mask == bit ? 0 : mask > bit ? mask / 2 : mask;
  };
  auto registers = llvm::map_to_vector(whole.getRegisters(), closeGap);
  auto lanes = llvm::map_to_vector(whole.getLanes(), closeGap);
  llvm::erase(registers, 0U);
  for (auto [lane, before, after] : llvm::zip(lanes, whole.getLanes(), half.getLanes()))
    if (mayScatter && before == bit && llvm::is_contained(registers, after)) {
      lane = after;
      llvm::erase(registers, after);
    }
  return llvm::equal(registers, half.getRegisters()) && llvm::equal(lanes, half.getLanes()) &&
         llvm::equal(llvm::map_range(whole.getWarps(), closeGap), half.getWarps());
}

LogicalResult verifyHalves(Operation *op, TypeRange whole, TypeRange lower, TypeRange higher,
                           unsigned position) {
  if (failed(verifyTuple(op, whole)) || failed(verifyTuple(op, lower)))
    return failure();
  if (position >= indexBits(whole.front()) ||
      llvm::is_contained(layoutOf(whole).getWarps(), 1U << position))
    return op->emitOpError("needs a bit in registers or lanes, but bit ")
           << position << " of " << whole.front() << " is not";
  if (lower != higher ||
      !llvm::equal(llvm::map_range(whole, elementOf), llvm::map_range(lower, elementOf)) ||
      !isHalfOf(layoutOf(whole), layoutOf(lower), 1U << position, isa<SplitOp>(op)))
    return op->emitOpError("needs two halves of (")
           << whole << ") that stay in their places, but found (" << lower << ") and (" << higher
           << ")";
  return success();
}

} // namespace

LogicalResult ReduceOp::verifyRegions() {
  if (getInputs().empty())
    return emitOpError("needs an input");
  const Type input = getInputs()[0].getType();
  SmallVector<int64_t> shape(shapeOf(input));
  for (int64_t axis : getAxes()) {
    if (failed(verifyAxis(*this, input, axis)))
      return failure();
    shape[axis] = 1;
  }
  return verifyCombining(*this, shape);
}

LogicalResult ScanOp::verifyRegions() {
  if (getInputs().empty())
    return emitOpError("needs an input");
  const Type input = getInputs()[0].getType();
  return failure(failed(verifyAxis(*this, input, getAxis())) ||
                 failed(verifyCombining(*this, shapeOf(input))));
}

LogicalResult SplitOp::verify() {
  return verifyHalves(*this, getInputs().getTypes(), getLower().getTypes(), getHigher().getTypes(),
                      getBit());
}

LogicalResult JoinOp::verify() {
  return verifyHalves(*this, getResultTypes(), getLower().getTypes(), getHigher().getTypes(),
                      getBit());
}

LogicalResult CombineOp::verifyRegions() {
  if (failed(verifyTuple(*this, getResultTypes())))
    return failure();
  if (getLower().getTypes() != getResultTypes() || getHigher().getTypes() != getResultTypes())
    return emitOpError("must give the types that it takes");
  return verifyCombiner(*this);
}

} // namespace kiln::ir

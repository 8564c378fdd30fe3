// The rules of the dialect's operations that their .td constraints cannot state.

#include "dialect/Kinds.h"
#include "dialect/Rules.h"

using namespace mlir;

namespace kiln::ir {
namespace {

constexpr size_t kMaxPrintedValues = 32;

LogicalResult verifyDomain(Operation *op, Type type, Domain domain) {
  if (domain.contains(dtypeOf(type)))
    return success();
  return op->emitOpError("takes ") << domain.description << ", but found " << elementOf(type);
}

/// Checks that a rearranging op keeps the element type, and that `rule` holds.
LogicalResult verifyRearranges(Operation *op, bool holds, StringRef rule) {
  const Type input = op->getOperand(0).getType(), result = op->getResult(0).getType();
  if (holds && elementOf(input) == elementOf(result))
    return success();
  return op->emitOpError("must ") << (holds ? "keep the element type" : rule) << ", but makes "
                                  << result << " of " << input;
}

LogicalResult verifyPacking(Operation *op, TypeRange elements, Type word) {
  if (elements.empty() || !llvm::all_equal(elements) || bitWidth(dtypeOf(elements[0])) < 8 ||
      !isUnsigned(dtypeOf(word)) ||
      elements.size() * bitWidth(dtypeOf(elements[0])) != bitWidth(dtypeOf(word)))
    return op->emitOpError("needs whole bytes of one type that fill an unsigned word, but found (")
           << elements << ") and " << word;
  return success();
}

LogicalResult verifyInstruction(Operation *op, bool isGlobal, Type address, TypeRange values) {
  if (isGlobal != address.isSignlessInteger(64))
    return op->emitOpError("takes an i64 address with a tensor and a ui32 offset without one");
  if (!llvm::is_contained({1U, 2U, 4U}, values.size()) || !llvm::all_equal(values) ||
      bitWidth(dtypeOf(values[0])) < 8 ||
      values.size() * byteSize(dtypeOf(values[0])) > kMaxAccessBytes)
    return op->emitOpError("moves 1, 2 or 4 values of one type in 1 to 16 bytes, but found (")
           << values << ")";
  return success();
}

} // namespace

LogicalResult verifyShape(Operation *op, Type result, ArrayRef<int64_t> shape, Type element) {
  if (shapeOf(result) == shape && elementOf(result) == element)
    return success();
  return op->emitOpError("must give shape [")
         << shape << "] of " << element << ", but gives " << result;
}

LogicalResult verifyAxis(Operation *op, Type tile, int64_t axis) {
  if (axis >= 0 && axis < std::ssize(shapeOf(tile)))
    return success();
  return op->emitOpError("names axis ") << axis << ", which " << tile << " lacks";
}

bool isAlignedBox(ArrayRef<int64_t> whole, ArrayRef<int64_t> box, ArrayRef<int64_t> offsets) {
  bool fits = box.size() == whole.size() && offsets.size() == whole.size();
  for (auto [offset, size, limit] : llvm::zip(offsets, box, whole))
    fits &= offset >= 0 && offset % size == 0 && offset <= limit - size;
  return fits;
}

LogicalResult verifyTake(Operation *op, ArrayRef<int64_t> shape, Type element, unsigned axis) {
  const Type result = op->getResult(0).getType();
  if (failed(verifyAxis(op, result, axis)))
    return failure();
  SmallVector<int64_t> taken(shape);
  if (axis < taken.size())
    taken[axis] = shapeOf(result)[axis];
  return verifyShape(op, result, taken, element);
}

LogicalResult verifyPlaces(Operation *op, TypeRange values, ArrayAttr places, Type element,
                           int64_t capacity) {
  if (places.size() != values.size())
    return op->emitOpError("needs one place for each value");
  int64_t total = 0;
  for (auto [type, place] : llvm::zip(values, places)) {
    if (elementOf(type) != element || cast<DenseI64ArrayAttr>(place).size() != 1 + indexBits(type))
      return op->emitOpError("needs ")
             << element << ", a start and a step for each index bit, but has " << type << " at "
             << place;
    total += elementCount(type);
  }
  if (total != capacity)
    return op->emitOpError("must fill ") << capacity << " elements, but has " << total;
  return success();
}

LogicalResult verifySameShapes(Operation *op) {
  const Type result = op->getResult(0).getType();
  for (Type operand : op->getOperandTypes())
    if (withElement(operand, elementOf(result)) != result)
      return op->emitOpError("must keep the shape and layout, but makes ")
             << result << " of " << operand;
  return success();
}

ViewOp AccessOpInterface::getView() { return getTensor().getDefiningOp<ViewOp>(); }

OpOperand *AccessOpInterface::getWrittenData() {
  if (auto store = dyn_cast<StoreOp>(getOperation()))
    return &store.getValueMutable();
  auto atomic = dyn_cast<AtomicOp>(getOperation());
  return atomic ? &atomic.getValueMutable() : nullptr;
}

LogicalResult verifyAccess(Operation *op) {
  auto access = cast<AccessOpInterface>(op);
  const ViewType tensor = access.getTensor().getType();
  const Type data = access.getData().getType();
  if (access.getIndices().size() != tensor.getRank())
    return op->emitOpError("needs one index for each of ")
           << tensor.getRank() << " axes, but has " << access.getIndices().size();
  const Type expected = withElement(data, IntegerType::get(op->getContext(), 64));
  for (Type index : access.getIndices().getTypes())
    if (index != expected)
      return op->emitOpError("needs indices of type ") << expected << ", but found " << index;
  if (elementOf(data) != tensor.getElementType())
    return op->emitOpError("moves ")
           << elementOf(data) << ", but the tensor holds " << tensor.getElementType();
  ViewOp view = access.getView();
  if (!view)
    return op->emitOpError("needs a tensor that comes straight from a view");
  if ((access.getWrittenData() && view.getAccess() == Access::In) ||
      (!isa<StoreOp>(op) && view.getAccess() == Access::Out))
    return op->emitOpError("is not allowed on '")
           << view.getName() << "', which is '" << stringifyAccess(view.getAccess()) << "'";
  if (isa<AtomicOp>(op) && bitWidth(dtypeOf(data)) < 32)
    return op->emitOpError("takes elements of 32 or 64 bits, but found ") << elementOf(data);
  return success();
}

LogicalResult ViewOp::verify() {
  const unsigned rank = getType().getRank();
  if (getNumOperands() != 1 + 2 * rank)
    return emitOpError("needs an extent and a stride for each of ") << rank << " axes";
  return success();
}

LogicalResult AssertOp::verify() {
  const Type condition = getCondition().getType();
  const Type like = getValue() ? getValue().getType() : condition;
  if (condition != withElement(like, IntegerType::get(getContext(), 1)))
    return emitOpError("needs an i1 condition shaped like its value, but found ") << condition;
  return success();
}

LogicalResult PrintOp::verify() {
  if (getValues().size() > kMaxPrintedValues || getTexts().size() != getValues().size() + 1)
    return emitOpError("takes up to 32 values and one more text, but found ")
           << getValues().size() << " and " << getTexts().size();
  return success();
}

LogicalResult UnaryOp::verify() {
  return verifyDomain(*this, getType(), traitsOf(getKind()).domain);
}

LogicalResult BinaryOp::verify() {
  return verifyDomain(*this, getType(), traitsOf(getKind()).domain);
}

LogicalResult FmaOp::verify() { return verifyDomain(*this, getType(), kFloats); }

LogicalResult CompareOp::verify() { return verifyDomain(*this, getLhs().getType(), kArithmetic); }

LogicalResult BitcastOp::verify() {
  const DType from = dtypeOf(getInput().getType()), to = dtypeOf(getType());
  const bool isNibble =
      (from == DType::U8 && to == DType::F4E2M1) || (from == DType::F4E2M1 && to == DType::U8);
  if (bitWidth(from) != bitWidth(to) && !isNibble)
    return emitOpError("must keep the width, but makes ") << nameOf(to) << " of " << nameOf(from);
  return success();
}

LogicalResult TableOp::verify() {
  const auto isElement = [&](Attribute value) {
    auto typed = dyn_cast<TypedAttr>(value);
    return typed && typed.getType() == getType().getElementType();
  };
  if (std::ssize(getValues()) != elementCount(getType()) || !llvm::all_of(getValues(), isElement))
    return emitOpError("needs one constant for each element of ") << getType();
  return success();
}

LogicalResult IotaOp::verify() { return verifyDomain(*this, getType(), kIntegers); }

LogicalResult ToScalarOp::verify() {
  if (indexBits(getInput().getType()) != 0)
    return emitOpError("takes a tile of one element, but found ") << getInput().getType();
  return success();
}

LogicalResult ReshapeOp::verify() {
  return verifyRearranges(*this, indexBits(getInput().getType()) == indexBits(getType()),
                          "keep the number of elements");
}

LogicalResult BroadcastOp::verify() {
  const auto stretches = [](int64_t from, int64_t to) { return from == to || from == 1; };
  return verifyRearranges(
      *this, std::ranges::equal(getInput().getType().getShape(), getType().getShape(), stretches),
      "keep the rank and stretch only axes of size 1");
}

LogicalResult TransposeOp::verify() {
  const TileType input = getInput().getType();
  const auto axes = llvm::to_vector(llvm::seq<int64_t>(input.getShape().size()));
  if (!std::ranges::is_permutation(getOrder(), axes))
    return emitOpError("needs each axis once in its order, but found [") << getOrder() << "]";
  SmallVector<int64_t> shape;
  for (int64_t axis : getOrder())
    shape.push_back(input.getShape()[axis]);
  return verifyShape(*this, getType(), shape, input.getElementType());
}

LogicalResult SliceOp::verify() {
  const bool fits =
      isAlignedBox(getInput().getType().getShape(), getType().getShape(), getOffsets());
  return verifyRearranges(*this, fits, "take a box inside the input, aligned to its size");
}

LogicalResult ConvertLayoutOp::verify() {
  return verifyRearranges(*this, getInput().getType().getShape() == getType().getShape(),
                          "keep the shape");
}

LogicalResult TakeOp::verify() {
  const TileType input = getInput().getType(), index = getIndex().getType();
  if (index != withElement(getType(), IntegerType::get(getContext(), 64)))
    return emitOpError("needs an i64 index shaped like its result, but found ") << index;
  return verifyTake(*this, input.getShape(), input.getElementType(), getAxis());
}

LogicalResult MergedStoreOp::verify() {
  const int64_t capacity = static_cast<int64_t>(getLength()) << getRangeSteps().size();
  return verifyPlaces(*this, getValues().getTypes(), getPlaces(),
                      getTensor().getType().getElementType(), capacity);
}

LogicalResult ShuffleOp::verify() {
  if (getValues().getTypes() != getResults().getTypes())
    return emitOpError("must give the types that it takes");
  return success();
}

LogicalResult PackOp::verify() { return verifyPacking(*this, getOperandTypes(), getType()); }

LogicalResult UnpackOp::verify() {
  return verifyPacking(*this, getResultTypes(), getWord().getType());
}

LogicalResult ReadOp::verify() {
  if (getPredicate() ? getFallbacks().getTypes() != getResultTypes() : !getFallbacks().empty())
    return emitOpError("needs a fallback for each result just when it has a predicate");
  return verifyInstruction(*this, getTensor().has_value(), getAddress().getType(),
                           getResultTypes());
}

LogicalResult WriteOp::verify() {
  return verifyInstruction(*this, getTensor().has_value(), getAddress().getType(),
                           getValues().getTypes());
}

} // namespace kiln::ir

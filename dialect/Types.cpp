#include "dialect/Types.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include <bit>

using namespace mlir;

#include "dialect/Enums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialect/Attributes.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialect/Types.cpp.inc"

namespace kiln::ir {
namespace {

using ErrorEmitter = function_ref<InFlightDiagnostic()>;

std::optional<DType> findDType(Type type) {
  if (auto integer = dyn_cast<IntegerType>(type)) {
    const unsigned width = integer.getWidth();
    if (integer.isSignless() && width == 1)
      return DType::Bool;
    // MLIR's signless integers are the language's signed ones.
    return integer.isSigned() ? std::nullopt : integerOf(width, integer.isSignless());
  }
  return TypeSwitch<Type, std::optional<DType>>(type)
      .Case([](Float32Type) { return DType::F32; })
      .Case([](BFloat16Type) { return DType::BF16; })
      .Case([](Float16Type) { return DType::F16; })
      .Case([](Float64Type) { return DType::F64; })
      .Case([](Float8E4M3FNType) { return DType::F8E4M3; })
      .Case([](Float8E5M2Type) { return DType::F8E5M2; })
      .Case([](Float4E2M1FNType) { return DType::F4E2M1; })
      .Default([](Type) { return std::nullopt; });
}

unsigned indexBitsOfShape(ArrayRef<int64_t> shape) {
  unsigned bits = 0;
  for (int64_t size : shape)
    bits += llvm::Log2_64(size);
  return bits;
}

ParseResult parseMasks(AsmParser &parser, StringRef name, SmallVectorImpl<unsigned> &masks) {
  return failure(parser.parseKeyword(name) || parser.parseEqual() ||
                 parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
                   return parser.parseInteger(masks.emplace_back());
                 }));
}

/// Such as `<4x8xf32, #layout>`.
template <typename Array, typename Layout>
Type parseArray(AsmParser &parser) {
  const SMLoc location = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  Type element;
  Layout layout;
  if (parser.parseLess() || parser.parseDimensionList(shape, /*allowDynamic=*/false) ||
      parser.parseType(element) ||
      (succeeded(parser.parseOptionalComma()) && parser.parseAttribute(layout)) ||
      parser.parseGreater())
    return {};
  return parser.getChecked<Array>(location, parser.getContext(), shape, element, layout);
}

void printArray(AsmPrinter &printer, auto array) {
  printer << '<';
  for (int64_t size : array.getShape())
    printer << size << 'x';
  printer << array.getElementType();
  if (array.getLayout())
    printer << ", " << Attribute(array.getLayout());
  printer << '>';
}

} // namespace

void KilnDialect::registerTypesAndAttributes() {
  addAttributes<LayoutAttr, PanelsAttr, SharedLayoutAttr, TensorMapAttr>();
  addTypes<SharedType, TileType, ViewType>();
}

Type typeOf(DType dtype, MLIRContext *context) {
  switch (dtype) {
  case DType::F16:
    return Float16Type::get(context);
  case DType::BF16:
    return BFloat16Type::get(context);
  case DType::F32:
    return Float32Type::get(context);
  case DType::F64:
    return Float64Type::get(context);
  case DType::F8E4M3:
    return Float8E4M3FNType::get(context);
  case DType::F8E5M2:
    return Float8E5M2Type::get(context);
  case DType::F4E2M1:
    return Float4E2M1FNType::get(context);
  default:
    return IntegerType::get(context, bitWidth(dtype),
                            isUnsigned(dtype) ? IntegerType::Unsigned : IntegerType::Signless);
  }
}

bool isElementType(Type type) { return findDType(type).has_value(); }

Type elementOf(Type type) {
  auto tile = dyn_cast<TileType>(type);
  return tile ? tile.getElementType() : type;
}

DType dtypeOf(Type type) { return *findDType(elementOf(type)); }

ArrayRef<int64_t> shapeOf(Type type) {
  auto tile = dyn_cast<TileType>(type);
  return tile ? tile.getShape() : ArrayRef<int64_t>();
}

Type withElement(Type type, Type element) {
  auto tile = dyn_cast<TileType>(type);
  if (!tile)
    return element;
  return tile.getElementType() == element
             ? tile
             : TileType::get(tile.getShape(), element, tile.getLayout());
}

unsigned indexBits(Type type) { return indexBitsOfShape(shapeOf(type)); }

unsigned axisMask(Type type, unsigned axis) {
  const ArrayRef<int64_t> shape = shapeOf(type);
  return (shape[axis] - 1) << indexBitsOfShape(shape.drop_front(axis + 1));
}

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  const SMLoc location = parser.getCurrentLocation();
  SmallVector<unsigned> registers, lanes, warps;
  if (parser.parseLess() || parseMasks(parser, "registers", registers) || parser.parseComma() ||
      parseMasks(parser, "lanes", lanes) || parser.parseComma() ||
      parseMasks(parser, "warps", warps) || parser.parseGreater())
    return {};
  return parser.getChecked<LayoutAttr>(location, parser.getContext(), registers, lanes, warps);
}

void LayoutAttr::print(AsmPrinter &printer) const {
  printer << "<registers = [" << getRegisters() << "], lanes = [" << getLanes() << "], warps = ["
          << getWarps() << "]>";
}

LogicalResult LayoutAttr::verify(ErrorEmitter error, ArrayRef<unsigned> registers,
                                 ArrayRef<unsigned> lanes, ArrayRef<unsigned> warps) {
  if (lanes.size() != kLaneBits)
    return error() << "a layout has 5 lane bits, but found " << lanes.size();
  if (llvm::is_contained(registers, 0U))
    return error() << "a layout keeps no copies in registers, but a register bit maps to 0";
  unsigned seen = 0;
  for (unsigned mask : llvm::concat<const unsigned>(registers, lanes, warps)) {
    if (std::popcount(mask) > 1 || (seen & mask))
      return error() << "each mask of a layout is 0 or a bit of its own, but found " << mask;
    seen |= mask;
  }
  return success();
}

Attribute SharedLayoutAttr::parse(AsmParser &parser, Type) {
  const SMLoc location = parser.getCurrentLocation();
  SmallVector<unsigned> offsets;
  const auto parseOffset = [&] { return parser.parseInteger(offsets.emplace_back()); };
  if (parser.parseLess() ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseOffset) ||
      parser.parseGreater())
    return {};
  return parser.getChecked<SharedLayoutAttr>(location, parser.getContext(), offsets);
}

void SharedLayoutAttr::print(AsmPrinter &printer) const { printer << "<[" << getOffsets() << "]>"; }

Type TileType::parse(AsmParser &parser) { return parseArray<TileType, LayoutAttr>(parser); }
void TileType::print(AsmPrinter &printer) const { printArray(printer, *this); }

Type SharedType::parse(AsmParser &parser) {
  return parseArray<SharedType, SharedLayoutAttr>(parser);
}
void SharedType::print(AsmPrinter &printer) const { printArray(printer, *this); }

LogicalResult TileType::verify(ErrorEmitter error, ArrayRef<int64_t> shape, Type element,
                               LayoutAttr layout) {
  if (!isElementType(element))
    return error() << element << " is not an element type";
  if (shape.empty())
    return error() << "a tile has at least one axis";
  for (int64_t size : shape)
    if (size <= 0 || !llvm::isPowerOf2_64(size))
      return error() << "each axis of a tile is a power of two, but found " << size;
  const unsigned bits = indexBitsOfShape(shape);
  if (bits > kMaxIndexBits)
    return error() << "a tile has at most " << kMaxTileElements << " elements, but found 2^"
                   << bits;
  if (!layout)
    return success();
  unsigned covered = 0;
  for (ArrayRef<unsigned> masks : {layout.getRegisters(), layout.getLanes(), layout.getWarps()})
    for (unsigned mask : masks)
      covered |= mask;
  if (covered != (1U << bits) - 1)
    return error() << "a layout covers just the tile's " << bits
                   << " index bits, but its masks add up to " << covered;
  return success();
}

LogicalResult ViewType::verify(ErrorEmitter error, Type element, unsigned) {
  if (!isElementType(element) || dtypeOf(element) == DType::F4E2M1)
    return error() << "a tensor cannot hold " << element;
  return success();
}

} // namespace kiln::ir

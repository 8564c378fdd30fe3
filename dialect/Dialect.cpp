// Registers the dialect, and holds the code that TableGen writes for its operations.

#include "dialect/Ops.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace kiln::ir {
namespace {

/// Prints each layout and tensor map once, at the top, under a short name.
struct LayoutAliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &os) const override {
    if (!isa<LayoutAttr, SharedLayoutAttr, TensorMapAttr>(attribute))
      return AliasResult::NoAlias;
    os << (isa<LayoutAttr>(attribute)      ? "layout"
           : isa<TensorMapAttr>(attribute) ? "map"
                                           : "shared");
    return AliasResult::FinalAlias;
  }
};

// The types of an access's indices follow from its data's, so they are not written.
ParseResult parseIndexTypes(OpAsmParser &parser, ArrayRef<OpAsmParser::UnresolvedOperand> indices,
                            Type data, SmallVectorImpl<Type> &types) {
  types.assign(indices.size(), withElement(data, parser.getBuilder().getI64Type()));
  return success();
}

void printIndexTypes(OpAsmPrinter &, Operation *, OperandRange, Type, TypeRange) {}

// Nor are those of a second tuple, which are the first's.
ParseResult parseSameTypes(OpAsmParser &, ArrayRef<Type> first, SmallVectorImpl<Type> &second) {
  llvm::append_range(second, first);
  return success();
}

void printSameTypes(OpAsmPrinter &, Operation *, TypeRange, TypeRange) {}

} // namespace

void KilnDialect::initialize() {
  registerTypesAndAttributes();
  addOperations<
#define GET_OP_LIST
#include "dialect/Ops.cpp.inc"
      >();
  addInterfaces<LayoutAliases>();
}

Operation *KilnDialect::materializeConstant(OpBuilder &builder, Attribute value, Type type,
                                            Location location) {
  return ConstantOp::create(builder, location, type, cast<TypedAttr>(value));
}

} // namespace kiln::ir

#include "dialect/Dialect.cpp.inc"
#include "dialect/Interfaces.cpp.inc"
#define GET_OP_CLASSES
#include "dialect/Ops.cpp.inc"

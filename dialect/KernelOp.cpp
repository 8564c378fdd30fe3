// `kiln.kernel`: its arguments, its textual form and its rules.

#include "dialect/Ops.h"
#include "dialect/Teams.h"

using namespace mlir;

namespace kiln::ir {
namespace {

struct RoleKeyword {
  Argument::Role role;
  StringRef keyword;
};

constexpr std::array<RoleKeyword, 4> kRoleKeywords = {{{Argument::Role::Address, "address"},
                                                       {Argument::Role::Stride, "stride"},
                                                       {Argument::Role::Extent, "extent"},
                                                       {Argument::Role::Scalar, "scalar"}}};

/// A kernel's argument attributes, in a form that can be edited.
struct ArgumentTable {
  SmallVector<int32_t> roles;
  SmallVector<Attribute> names;
  SmallVector<int32_t> axes;
  SmallVector<int64_t> multiples;

  static ArgumentTable of(KernelOp kernel) {
    return {llvm::to_vector(kernel.getArgumentRoles()), llvm::to_vector(kernel.getArgumentNames()),
            llvm::to_vector(kernel.getArgumentAxes()),
            llvm::to_vector(kernel.getArgumentMultiples())};
  }

  void append(Argument::Role role, StringAttr name, int32_t axis, int64_t multiple) {
    roles.push_back(static_cast<int32_t>(role));
    names.push_back(name);
    axes.push_back(axis);
    multiples.push_back(multiple);
  }

  void storeIn(KernelOp::Properties &properties, MLIRContext *context) const {
    properties.argument_roles = DenseI32ArrayAttr::get(context, roles);
    properties.argument_names = ArrayAttr::get(context, names);
    properties.argument_axes = DenseI32ArrayAttr::get(context, axes);
    properties.argument_multiples = DenseI64ArrayAttr::get(context, multiples);
  }
};

ParseResult parseDescription(OpAsmParser &parser, ArgumentTable &table) {
  const SMLoc location = parser.getCurrentLocation();
  StringRef keyword;
  std::string name;
  if (parser.parseKeyword(&keyword) || parser.parseString(&name))
    return failure();
  const auto *found = std::ranges::find(kRoleKeywords, keyword, &RoleKeyword::keyword);
  if (found == kRoleKeywords.end())
    return parser.emitError(location) << "'" << keyword << "' is not a role of an argument";
  const Argument::Role role = found->role;
  int32_t axis = 0;
  int64_t multiple = 1;
  if ((role == Argument::Role::Stride && parser.parseInteger(axis)) ||
      (succeeded(parser.parseOptionalKeyword("multiple_of")) && parser.parseInteger(multiple)))
    return failure();
  table.append(role, parser.getBuilder().getStringAttr(name), axis, multiple);
  return success();
}

} // namespace

void KernelOp::build(OpBuilder &builder, OperationState &state, StringRef name,
                     ArrayRef<Argument> arguments) {
  Block &body = state.addRegion()->emplaceBlock();
  ArgumentTable table;
  for (const Argument &argument : arguments) {
    body.addArgument(typeOf(argument.dtype, builder.getContext()), state.location);
    table.append(argument.role, builder.getStringAttr(argument.name), argument.axis, 1);
  }
  auto &properties = state.getOrAddProperties<Properties>();
  properties.name = builder.getStringAttr(name);
  table.storeIn(properties, builder.getContext());
}

Argument KernelOp::describeArgument(unsigned index) {
  return {static_cast<Argument::Role>(getArgumentRoles()[index]),
          cast<StringAttr>(getArgumentNames()[index]).str(),
          static_cast<unsigned>(getArgumentAxes()[index]),
          dtypeOf(getBody()->getArgument(index).getType())};
}

std::vector<Argument> KernelOp::describeArguments() {
  std::vector<Argument> arguments;
  arguments.reserve(getBody()->getNumArguments());
  for (BlockArgument argument : getBody()->getArguments())
    arguments.push_back(describeArgument(argument.getArgNumber()));
  return arguments;
}

void KernelOp::assumeMultiple(unsigned index, int64_t multiple) {
  SmallVector<int64_t> multiples(getArgumentMultiples());
  multiples[index] = std::max(multiples[index], multiple);
  setArgumentMultiples(multiples);
}

void KernelOp::eraseArgument(unsigned index) {
  ArgumentTable table = ArgumentTable::of(*this);
  const auto eraseFrom = [&](auto &...columns) { (columns.erase(columns.begin() + index), ...); };
  eraseFrom(table.roles, table.names, table.axes, table.multiples);
  table.storeIn(getProperties(), getContext());
  getBody()->eraseArgument(index);
}

LaunchShape KernelOp::getLaunchShape() {
  LaunchShape shape = teamsOf(*this).shapeWith(1, 1, 1, /*keptRounds=*/0);
  shape.pack *= getPack().value_or(1);
  shape.persistentBlocks = getPersistentBlocks().value_or(0);
  return shape;
}

SmallVector<TensorMapAttr> KernelOp::getTensorMaps() {
  llvm::SmallSetVector<TensorMapAttr, 4> maps;
  walk([&](Operation *op) {
    if (auto read = dyn_cast<ReadBoxOp>(op))
      maps.insert(read.getMap());
    if (auto write = dyn_cast<WriteBoxOp>(op))
      maps.insert(write.getMap());
  });
  return maps.takeVector();
}

void KernelOp::getAsmBlockArgumentNames(Region &region, OpAsmSetValueNameFn setName) {
  for (auto [value, argument] : llvm::zip(region.getArguments(), describeArguments()))
    setName(value, argument.role == Argument::Role::Stride
                       ? argument.name + ".stride" + std::to_string(argument.axis)
                       : argument.name);
}

ParseResult KernelOp::parse(OpAsmParser &parser, OperationState &state) {
  auto &properties = state.getOrAddProperties<Properties>();
  SmallVector<OpAsmParser::Argument> arguments;
  ArgumentTable table;
  const auto parseArgument = [&]() -> ParseResult {
    return failure(parser.parseArgument(arguments.emplace_back(), /*allowType=*/true) ||
                   parseDescription(parser, table));
  };
  Region *body = state.addRegion();
  if (parser.parseSymbolName(properties.name) ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, parseArgument) ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
      parser.parseRegion(*body, arguments))
    return failure();
  if (body->empty())
    body->emplaceBlock();
  table.storeIn(properties, parser.getContext());
  return success();
}

void KernelOp::print(OpAsmPrinter &printer) {
  printer << ' ';
  printer.printSymbolName(getName());
  printer << '(';
  printer.increaseIndent();
  printer.increaseIndent();
  for (auto [index, argument] : llvm::enumerate(describeArguments())) {
    printer << (index ? "," : "");
    printer.printNewline();
    printer.printRegionArgument(getBody()->getArgument(index));
    printer << ' ' << std::ranges::find(kRoleKeywords, argument.role, &RoleKeyword::role)->keyword
            << ' ';
    printer.printString(argument.name);
    if (argument.role == Argument::Role::Stride)
      printer << ' ' << argument.axis;
    if (const int64_t multiple = getArgumentMultiples()[index]; multiple != 1)
      printer << " multiple_of " << multiple;
  }
  printer.decreaseIndent();
  printer.decreaseIndent();
  printer << ')';
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs(),
                                           {getNameAttrName(), getArgumentRolesAttrName(),
                                            getArgumentNamesAttrName(), getArgumentAxesAttrName(),
                                            getArgumentMultiplesAttrName()});
  printer << ' ';
  printer.printRegion(getRegion(), /*printEntryBlockArgs=*/false);
}

LogicalResult KernelOp::verifyRegions() {
  const size_t count = getBody()->getNumArguments();
  if (!llvm::all_equal({count, getArgumentRoles().size(), getArgumentNames().size(),
                        getArgumentAxes().size(), getArgumentMultiples().size()}))
    return emitOpError("must describe each of its ") << count << " arguments once";
  for (auto [value, role, multiple] :
       llvm::zip(getBody()->getArguments(), getArgumentRoles(), getArgumentMultiples())) {
    const bool isScalar = static_cast<Argument::Role>(role) == Argument::Role::Scalar;
    if (isScalar ? !isElementType(value.getType()) : !value.getType().isSignlessInteger(64))
      return emitOpError("argument ")
             << value.getArgNumber() << " must be " << (isScalar ? "a scalar" : "i64")
             << ", but is " << value.getType();
    if (!llvm::isPowerOf2_64(multiple))
      return emitOpError("can assume only multiples of powers of two, but found ") << multiple;
  }
  if (const auto warps = getWarps(); warps && !isWarpCount(*warps))
    return emitOpError("needs a power of two up to 32 for its warps, but found ") << *warps;
  if (llvm::range_size(getBody()->getOps<GridOp>()) > 1)
    return emitOpError("has more than one grid");
  return success();
}

} // namespace kiln::ir

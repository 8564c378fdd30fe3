// Reductions and scans, with a built-in operation or the user's own.

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Branch.h"
#include "kernels_dsl/frontend/check/Builtin.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Expression.h"
#include "kernels_dsl/frontend/check/Record.h"

#include "llvm/Support/SaveAndRestore.h"

namespace kiln::frontend {
namespace {

using ir::BinaryKind;
using ir::TileBuilder;
using support::DType;

/// What a reduction leaves of a tile.
struct Reduction {
  Shape axes;
  Shape kept;   ///< The tile's shape with 1 on those axes.
  Shape result; ///< The same, or without those axes.
};

llvm::Expected<Reduction> toReduction(Context &context, mlir::Value tile, const Operand &axis,
                                      const Operand &keepdims) {
  Reduction reduction;
  reduction.axes = llvm::to_vector(llvm::seq<int64_t>(shapeOf(tile).size()));
  if (!axis.value.isNone())
    reduction.axes = KILN_TRY(toAxes(context, axis, tile));
  llvm::sort(reduction.axes);
  bool keeps = !keepdims.value.isNone() && KILN_TRY(toTruth(context, keepdims));
  for (auto [index, size] : llvm::enumerate(shapeOf(tile))) {
    bool isReduced = llvm::is_contained(reduction.axes, static_cast<int64_t>(index));
    reduction.kept.push_back(isReduced ? 1 : size);
    if (keeps || !isReduced)
      reduction.result.push_back(reduction.kept.back());
  }
  return reduction;
}

llvm::Expected<mlir::Value> toInput(const BuiltinCall &call, BinaryKind kind) {
  // Python's `max(a, b)` is a likely slip.
  bool isExtreme = kind == BinaryKind::Min || kind == BinaryKind::Max;
  if (isExtreme && (call[1].value.typed() || call[1].value.as<double>() ||
                    (call[1].value.isNumber() &&
                     (!call[0].value.typed() || shapeOf(call[0].value.typed()).empty()))))
    return call.context.error(call.text, Diag::ExtremeOfTwo,
                              {call.name, kind == BinaryKind::Max ? "maximum" : "minimum",
                               excerpt(call[0].text), excerpt(call[1].text)});
  mlir::Value tile = KILN_TRY(toTile(call.context, call[0]));
  DType dtype = dtypeOf(tile);
  if (kind == BinaryKind::Add && support::bitWidth(dtype) < 32)
    return call.context.error(
        call[0].text, Diag::NarrowSum,
        {excerpt(call[0].text), dtype, support::isFloat(dtype) ? DType::F32 : DType::I32});
  bool isLogical = kind == BinaryKind::And || kind == BinaryKind::Or;
  KILN_TRY(checkDomain(call.context, call.name, call[0], dtype,
                       isLogical ? Domain::Bool : Domain::Arithmetic));
  return tile;
}

llvm::Expected<Value> reduceWith(const BuiltinCall &call, BinaryKind kind) {
  mlir::Value tile = KILN_TRY(toInput(call, kind));
  Reduction reduction = KILN_TRY(toReduction(call.context, tile, call[1], call[2]));
  if (shapeOf(tile) != llvm::ArrayRef(reduction.kept))
    tile = call.builder().reduce(kind, tile, reduction.axes);
  return call.builder().reshape(tile, reduction.result);
}

/// Finds the extreme, then the least position that holds its bits. All NaNs have the same bits.
llvm::Expected<Value> findPosition(const BuiltinCall &call, BinaryKind kind) {
  mlir::Value tile = KILN_TRY(toInput(call, kind));
  Reduction reduction = KILN_TRY(toReduction(call.context, tile, call[1], call[2]));
  TileBuilder &builder = call.builder();
  llvm::ArrayRef<int64_t> shape = shapeOf(tile);
  auto bitsOf = [&](mlir::Value value) {
    return support::isFloat(dtypeOf(value)) ? builder.bitcast(value, carrierOf(dtypeOf(value)))
                                            : value;
  };
  mlir::Value extreme =
      builder.broadcast(bitsOf(builder.reduce(kind, tile, reduction.axes)), shape);
  mlir::Value holdsIt = builder.compare(ir::Predicate::Eq, bitsOf(tile), extreme);

  Shape reduced(shape.size(), 1);
  for (int64_t axis : reduction.axes)
    reduced[axis] = shape[axis];
  mlir::Value positions = builder.broadcast(builder.iota(reduced, DType::I32), shape);
  positions = builder.select(holdsIt, positions,
                             builder.constant(positions.getType(), support::kMaxTileElements));
  mlir::Value first = builder.reduce(BinaryKind::Min, positions, reduction.axes);
  return builder.cast(builder.reshape(first, reduction.result), DType::I64);
}

template <BinaryKind kKind, auto kEmit = reduceWith>
llvm::Expected<Value> builtinReduction(const BuiltinCall &call) {
  return kEmit(call, kKind);
}

llvm::Expected<Value> cumulativeSum(const BuiltinCall &call) {
  mlir::Value tile = KILN_TRY(toInput(call, BinaryKind::Add));
  int64_t axis = KILN_TRY(toAxis(call.context, call[1], tile));
  TileBuilder &builder = call.builder();
  auto op =
      ir::ScanOp::create(builder, mlir::TypeRange(tile.getType()), mlir::ValueRange(tile), axis);
  mlir::Type element = ir::elementOf(tile.getType());
  mlir::OpBuilder::InsertionGuard guard(builder);
  mlir::Block *combiner =
      builder.createBlock(&op.getCombiner(), {}, {element, element}, {op.getLoc(), op.getLoc()});
  ir::YieldOp::create(builder,
                      builder.add(combiner->getArgument(0), mlir::Value(combiner->getArgument(1))));
  return mlir::Value(op.getResult(0));
}

/// The tiles of `reduce(fn, values)` or `scan(fn, values)`, in one shape.
llvm::Expected<llvm::SmallVector<mlir::Value>> toInputs(const BuiltinCall &call) {
  const Values *tuple = call[1].value.asTuple();
  llvm::SmallVector<mlir::Value> tiles;
  for (const Value &item : tuple ? llvm::ArrayRef(*tuple) : llvm::ArrayRef(call[1].value))
    tiles.push_back(item.typed());
  if (llvm::is_contained(tiles, nullptr) ||
      KILN_TRY(broadcastTogether(call.context, call[1].text, tiles)).empty())
    return wrongKind(call.context, call[1], "a tile or a tuple of tiles");
  return tiles;
}

/// `values` in the form of the call's own: one alone, a tuple or a record.
Value likeInputs(const BuiltinCall &call, llvm::ArrayRef<mlir::Value> values) {
  return replaceTyped(call[1].value, values);
}

/// Inlines the user's function on scalars, as the combiner of `op`.
llvm::Error inlineCombiner(const BuiltinCall &call, mlir::Operation *op) {
  Context &context = call.context;
  mlir::Block &block = op->getRegion(0).emplaceBlock();
  std::array<llvm::SmallVector<mlir::Value>, 2> sides;
  for (auto &side : sides)
    for (mlir::Type type : op->getOperandTypes())
      side.push_back(block.addArgument(ir::elementOf(type), op->getLoc()));
  Value lower = likeInputs(call, sides[0]), higher = likeInputs(call, sides[1]);

  llvm::SaveAndRestore phase(context.phase, Phase::Combiner);
  auto combine = [&]() -> llvm::Error {
    Value result = KILN_TRY(frontend::call(
        context, call[0], {{"", {lower, call[1].text}}, {"", {higher, call[1].text}}}, call.text));
    auto refuse = [&] {
      return context.error(call[0].text, Diag::CombinerResult,
                           {excerpt(call[0].text), describe(result), describe(lower)});
    };
    llvm::ArrayRef<Value> items =
        result.asTuple() ? llvm::ArrayRef(*result.asTuple()) : llvm::ArrayRef(result);
    if (!result.asTuple() != !lower.asTuple() ||
        (lower.asTuple() && !canMeet(*result.asGroup(), *lower.asGroup())))
      return refuse();
    llvm::SmallVector<mlir::Value> yields;
    for (auto [item, model] : llvm::zip(items, sides[0])) {
      if (item.typed() ? item.typed().getType() != model.getType() : !item.isNumber())
        return refuse();
      yields.push_back(KILN_TRY(toTyped(context, {item, call[0].text}, dtypeOf(model), call.name)));
    }
    ir::YieldOp::create(call.builder(), yields);
    return llvm::Error::success();
  };
  return checkInBlock(context, call.text, block, combine).takeError();
}

llvm::Expected<Value> userReduce(const BuiltinCall &call) {
  llvm::SmallVector<mlir::Value> tiles = KILN_TRY(toInputs(call));
  Reduction reduction = KILN_TRY(toReduction(call.context, tiles[0], call[2], call[3]));
  llvm::SmallVector<mlir::Type> types;
  for (mlir::Value tile : tiles)
    types.push_back(ir::TileType::get(reduction.kept, ir::elementOf(tile.getType())));
  auto op = ir::ReduceOp::create(call.builder(), types, tiles, reduction.axes, /*any_order=*/false);
  KILN_TRY(inlineCombiner(call, op));
  for (auto [tile, result] : llvm::zip(tiles, op.getResults()))
    tile = call.builder().reshape(result, reduction.result);
  return likeInputs(call, tiles);
}

llvm::Expected<Value> userScan(const BuiltinCall &call) {
  llvm::SmallVector<mlir::Value> tiles = KILN_TRY(toInputs(call));
  int64_t axis = KILN_TRY(toAxis(call.context, call[2], tiles[0]));
  auto op = ir::ScanOp::create(call.builder(), mlir::ValueRange(tiles).getTypes(), tiles, axis);
  KILN_TRY(inlineCombiner(call, op));
  return likeInputs(call, llvm::to_vector_of<mlir::Value>(op.getResults()));
}

constexpr llvm::StringLiteral kParameters = "t axis? keepdims?";

constexpr Builtin kBuiltins[] = {
    {"sum", kParameters, builtinReduction<BinaryKind::Add>},
    {"max", kParameters, builtinReduction<BinaryKind::Max>},
    {"min", kParameters, builtinReduction<BinaryKind::Min>},
    {"any", kParameters, builtinReduction<BinaryKind::Or>},
    {"all", kParameters, builtinReduction<BinaryKind::And>},
    {"argmax", kParameters, builtinReduction<BinaryKind::Max, findPosition>},
    {"argmin", kParameters, builtinReduction<BinaryKind::Min, findPosition>},
    {"cumsum", "t axis?", cumulativeSum},
    {"reduce", "fn values axis? keepdims?", userReduce},
    {"scan", "fn values axis?", userScan},
};

} // namespace

llvm::ArrayRef<Builtin> reductionBuiltins() { return kBuiltins; }

} // namespace kiln::frontend

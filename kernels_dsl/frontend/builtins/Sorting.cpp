// `sort` and `topk`.

#include "kernels_dsl/frontend/builtins/SortingNetwork.h"
#include "kernels_dsl/frontend/check/Builtin.h"
#include "kernels_dsl/frontend/check/Convert.h"

namespace kiln::frontend {
namespace {

using ir::BinaryKind;
using ir::TileBuilder;
using support::DType;

constexpr int64_t kAxis = SortingNetwork::kAxis;

int64_t lengthOf(mlir::Value tile) { return shapeOf(tile)[kAxis]; }

/// Finds the `count` largest elements by a knockout. Each round keeps the maximum of every few
/// neighbours, which costs one instruction an element. The best `count` of a round all come from
/// the groups behind the best `count` of the next, ties included, since groups keep their order. So
/// only those groups are ever given keys and sorted, on the way back from the last round.
///
/// A tag is the distance from the end of its round, so the lower position wins a tie.
class Tournament {
public:
  Tournament(TileBuilder &builder, mlir::Value tile, int64_t count)
      : builder(builder), network(builder), format(builder, tile, llvm::Log2_64(lengthOf(tile))),
        count(count), groupSize(groupSizeFor(lengthOf(tile), count)),
        maySpanWarps(lengthOf(tile) * shapeOf(tile).back() >
                     kElementsPerThread * support::kWarpSize) {}

  /// The values, and their positions as `i32`.
  std::pair<mlir::Value, mlir::Value> run(mlir::Value tile) {
    const Keys best = bestOf(tile);
    return {format.elementsOf(best), mirror(format.tagsOf(best), tile)};
  }

private:
  /// About what a thread will hold. It steers speed alone.
  static constexpr int64_t kElementsPerThread = 16;

  /// Pairs take the least work, and larger groups the fewest steps. A long row has lanes to spare,
  /// so its candidates may fill a warp.
  static int64_t groupSizeFor(int64_t length, int64_t count) {
    return std::max<int64_t>(
        std::min<int64_t>(length / kElementsPerThread, support::kWarpSize) / count, 2);
  }

  Keys bestOf(mlir::Value round) {
    if (groupSize == 2 && lengthOf(round) > count)
      return bestOfPairs(round);
    if (lengthOf(round) > count * groupSize)
      return bestOfGroups(round);
    // The `take` moves nothing, but lets the few that are left gather in one warp.
    const mlir::Value positions = network.positionsIn(round);
    return network.largest(
        keysAt(maySpanWarps ? network.take(round, positions) : round, positions, round), count);
  }

  /// The winners come back sorted, so only their opponents need to be, and the two are merged.
  Keys bestOfPairs(mlir::Value round) {
    const mlir::Value pairs = inGroups(round);
    const std::array sides = {memberOf(pairs, 0), memberOf(pairs, 1)};
    const mlir::Value maxima = builder.binary(BinaryKind::Max, sides[0], sides[1]);
    const mlir::Value pairTags = format.tagsOf(bestOf(maxima)), chosen = mirror(pairTags, maxima);
    const mlir::Value first = format.bareKeysOf(network.take(sides[0], chosen));
    const mlir::Value second = format.bareKeysOf(network.take(sides[1], chosen));
    const mlir::Value firstWins = builder.compare(ir::Predicate::Ge, first, second);
    const mlir::Value winnerTags =
        builder.bitOr(builder.mul(pairTags, 2), builder.cast(firstWins, DType::I32));
    const Keys winners = format.tagged(builder.binary(BinaryKind::Max, first, second), winnerTags);
    Keys losers = format.tagged(builder.binary(BinaryKind::Min, first, second),
                                builder.binary(BinaryKind::Xor, winnerTags, 1));
    losers = network.sortRuns(losers, count, /*descends=*/false);
    return network.mergeRuns(network.larger(winners, losers), count, /*descends=*/true);
  }

  Keys bestOfGroups(mlir::Value round) {
    const mlir::Value maxima = builder.reduce(BinaryKind::Max, inGroups(round), kAxis + 1);
    const mlir::Value next =
        builder.reshape(maxima, shapeWith(round, {lengthOf(round) / groupSize}));
    const mlir::Value chosen = mirror(format.tagsOf(bestOf(next)), next);
    const Shape members = shapeWith(round, {count, groupSize});
    const mlir::Value firsts = builder.broadcast(
        builder.reshape(builder.mul(chosen, groupSize), shapeWith(round, {count, 1})), members);
    const mlir::Value offsets =
        builder.broadcast(builder.iota({1, 1, groupSize, 1}, DType::I32), members);
    const mlir::Value positions =
        builder.reshape(builder.bitOr(firsts, offsets), shapeWith(round, {count * groupSize}));
    return network.largest(keysAt(network.take(round, positions), positions, round), count);
  }

  Keys keysAt(mlir::Value elements, mlir::Value positions, mlir::Value round) {
    return format.tagged(format.bareKeysOf(elements), mirror(positions, round));
  }

  /// From positions in `round` to tags, or back.
  mlir::Value mirror(mlir::Value numbers, mlir::Value round) {
    return builder.bitAnd(builder.unary(ir::UnaryKind::Not, numbers), lengthOf(round) - 1);
  }

  mlir::Value inGroups(mlir::Value round) {
    return builder.reshape(round, shapeWith(round, {lengthOf(round) / groupSize, groupSize}));
  }

  mlir::Value memberOf(mlir::Value groups, int64_t member) {
    const auto type = ir::TileType::get(shapeWith(groups, {lengthOf(groups), 1}),
                                        ir::elementOf(groups.getType()));
    return builder.reshape(ir::SliceOp::create(builder, type, groups, Shape{0, 0, member, 0}),
                           shapeWith(groups, {lengthOf(groups)}));
  }

  /// The first and last axes of `tile`, with others between them.
  static Shape shapeWith(mlir::Value tile, llvm::ArrayRef<int64_t> between) {
    Shape shape{shapeOf(tile).front()};
    llvm::append_range(shape, between);
    shape.push_back(shapeOf(tile).back());
    return shape;
  }

  TileBuilder &builder;
  SortingNetwork network;
  const KeyFormat format;
  const int64_t count, groupSize;
  const bool maySpanWarps;
};

/// A tile to order, seen as [all before the axis, the axis, all after it].
struct Rows {
  mlir::Value tile;
  Shape shape; ///< As it was given.
  int64_t axis;
};

llvm::Expected<Rows> toRows(const BuiltinCall &call, const Operand &axisOperand) {
  mlir::Value tile = KILN_TRY(toTile(call.context, call[0]));
  KILN_TRY(checkDomain(call.context, call.name, call[0], dtypeOf(tile), Domain::Arithmetic));
  int64_t axis = KILN_TRY(toAxis(call.context, axisOperand, tile));
  llvm::ArrayRef<int64_t> shape = shapeOf(tile);
  Shape rows{llvm::product_of(shape.take_front(axis)), shape[axis],
             llvm::product_of(shape.drop_front(axis + 1))};
  return Rows{call.builder().reshape(tile, rows), Shape(shape), axis};
}

llvm::Expected<Value> sort(const BuiltinCall &call) {
  Rows rows = KILN_TRY(toRows(call, call[1]));
  bool descends = !call[2].value.isNone() && KILN_TRY(toTruth(call.context, call[2]));
  TileBuilder &builder = call.builder();
  const KeyFormat format(builder, rows.tile);
  Keys keys = SortingNetwork(builder).sortRuns({format.bareKeysOf(rows.tile)}, lengthOf(rows.tile),
                                               descends);
  return builder.reshape(format.elementsOf(keys), rows.shape);
}

llvm::Expected<Value> topk(const BuiltinCall &call) {
  Rows rows = KILN_TRY(toRows(call, call[2]));
  int64_t count = KILN_TRY(toInteger(call.context, call[1]));
  if (count <= 0 || !llvm::isPowerOf2_64(count))
    return call.context.error(call[1].text, Diag::TopCount, {count});
  if (count > lengthOf(rows.tile))
    return call.context.error(call[1].text, Diag::TopTooMany,
                              {count, rows.axis, describe(call[0].value)});
  TileBuilder &builder = call.builder();
  auto [values, positions] = Tournament(builder, rows.tile, count).run(rows.tile);
  rows.shape[rows.axis] = count;
  return Value::group({builder.reshape(values, rows.shape),
                       builder.reshape(builder.cast(positions, DType::I64), rows.shape)});
}

constexpr Builtin kBuiltins[] = {
    {"sort", "t axis? descending?", sort},
    {"topk", "t k axis?", topk},
};

} // namespace

llvm::ArrayRef<Builtin> sortingBuiltins() { return kBuiltins; }

} // namespace kiln::frontend

#include "kernels_dsl/frontend/builtins/SortingNetwork.h"

using namespace kiln::ir;

namespace kiln::frontend {

Keys SortingNetwork::sortRuns(Keys keys, int64_t run, bool descends) {
  // Pairing each sorted half with the other's mirror image leaves two bitonic halves, in order.
  for (int64_t half = 1; half < run; half *= 2)
    keys = mergeRuns(exchange(keys, 2 * half - 1, descends), half, descends);
  return keys;
}

Keys SortingNetwork::mergeRuns(Keys keys, int64_t run, bool descends) {
  for (int64_t distance = run / 2; distance > 0; distance /= 2)
    keys = exchange(keys, distance, descends);
  return keys;
}

Keys SortingNetwork::largest(Keys keys, int64_t count) {
  llvm::SmallVector<int64_t> shape(shapeOf(keys[0].getType()));
  keys = sortRuns(keys, count, /*descends=*/true);
  // Two sorted runs both become the better half of their union.
  for (int64_t distance = count; distance < shape[kAxis]; distance *= 2)
    keys =
        mergeRuns(larger(keys, partners(keys, distance | (count - 1))), count, /*descends=*/true);
  shape[kAxis] = count;
  for (mlir::Value &tile : keys)
    tile = builder.createOrFold<SliceOp>(TileType::get(shape, elementOf(tile.getType())), tile,
                                         llvm::SmallVector<int64_t>(shape.size(), 0));
  return keys;
}

mlir::Value SortingNetwork::positionsIn(mlir::Value like) {
  const llvm::ArrayRef<int64_t> shape = shapeOf(like.getType());
  return builder.broadcast(builder.iota({1, shape[kAxis], 1}, DType::I32), shape);
}

mlir::Value SortingNetwork::take(mlir::Value tile, mlir::Value index) {
  return TakeOp::create(builder, withElement(index.getType(), elementOf(tile.getType())), tile,
                        builder.cast(index, DType::I64), kAxis);
}

Keys SortingNetwork::partners(const Keys &keys, int64_t flipped) {
  const mlir::Value index = builder.binary(BinaryKind::Xor, positionsIn(keys[0]), flipped);
  return llvm::map_to_vector<2>(keys, [&](mlir::Value tile) { return take(tile, index); });
}

Keys SortingNetwork::exchange(const Keys &keys, int64_t flipped, bool descends) {
  const Keys others = partners(keys, flipped);
  const mlir::Value side = builder.bitAnd(positionsIn(keys[0]), llvm::bit_floor<uint64_t>(flipped));
  const mlir::Value wantsLarger =
      builder.compare(descends ? Predicate::Eq : Predicate::Ne, side, 0);
  return select(builder.binary(BinaryKind::Xor, isLess(keys, others), wantsLarger), keys, others);
}

mlir::Value SortingNetwork::isLess(const Keys &a, const Keys &b) {
  const mlir::Value byFirst = builder.compare(Predicate::Lt, a[0], b[0]);
  if (a.size() == 1)
    return byFirst;
  const mlir::Value isTie = builder.compare(Predicate::Eq, a[0], b[0]);
  return builder.bitOr(byFirst, builder.bitAnd(isTie, builder.compare(Predicate::Lt, a[1], b[1])));
}

Keys SortingNetwork::select(mlir::Value condition, const Keys &ifTrue, const Keys &ifFalse) {
  Keys chosen;
  for (auto [a, b] : llvm::zip(ifTrue, ifFalse))
    chosen.push_back(builder.select(condition, a, b));
  return chosen;
}

} // namespace kiln::frontend

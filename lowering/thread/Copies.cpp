// The copies between tensors and shared memory that go on after their instructions.

#include "lowering/layout/Panels.h"
#include "lowering/thread/Accesses.h"
#include "lowering/thread/Rings.h"
#include "lowering/thread/SharedTiles.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

class ChunkFetch : ThreadAccess {
public:
  ChunkFetch(Distributor &thread, FetchOp op) : ThreadAccess(thread, op), buffer(op.getBuffer()) {}

  void emit() {
    builder.spaceStart = startOfStage(thread, buffer, RingStage::Filling);
    const BufferPart whole{0, SharedLayout::of(buffer.getType()), {}};
    const Value end = access.getMask() ? endOfSpan() : Value();
    const auto copy = [&](ArrayRef<RegisterBits> run, Value offset, Value predicate) {
      const Value source = addressOf(run[0]), address = builder.addressInShared(offset);
      const RunMask mask = maskOf(RunRegisters(run));
      const Value count = builder.cast(mask.prefixLength(), DType::U32);
      const Value bytes = builder.mul(count, pattern.elementBytes);
      ReadChunkOp::create(builder, view.getName(), source, address, bytes, predicate,
                          mask.canSplit() ? end : Value());
    };
    forEachRun(builder, layout, whole, builder.isOwner(layout), copy);
  }

private:
  Value endOfSpan() {
    Value elements = builder.constant(DType::I64, 1);
    for (auto [extent, stride] : llvm::zip(view.getShape(), view.getStrides())) {
      const Value last = builder.sub(thread.scalarOf(extent), 1);
      const Value step = builder.binary(BinaryKind::Max, thread.scalarOf(stride), 0);
      elements = builder.add(elements, builder.mul(last, step));
    }
    const Value bytes = builder.mul(elements, pattern.elementBytes);
    return builder.add(thread.scalarOf(view.getAddress()), bytes);
  }

  TypedValue<SharedType> buffer;
};

/// As `i32`, in the order of the map's axes.
Values originOf(Distributor &thread, ValueRange indices, TensorMapAttr map) {
  ThreadBuilder &builder = thread.builder;
  return llvm::map_to_vector<4>(map.getAxes(), [&](unsigned axis) {
    const Interval range = thread.analysis[indices[axis]].range;
    Value index = thread.scalarOf(indices[axis]);
    if (range.min < -kMaxMapExtent)
      index = builder.binary(BinaryKind::Max, index, -kMaxMapExtent);
    if (range.max > kMaxMapExtent)
      index = builder.binary(BinaryKind::Min, index, kMaxMapExtent);
    return builder.cast(index, DType::I32);
  });
}

Values moved(ThreadBuilder &builder, Values origin, auto columns, auto rows) {
  origin[0] = builder.add(origin[0], columns);
  origin[1] = builder.add(origin[1], rows);
  return origin;
}

void reportCopy(Distributor &thread, Operation *op, StringRef operation, Value tensor,
                AccessReport::Method method, bool isMasked = false) {
  thread.report(op, {.operation = operation.str(),
                     .tensor = tensor.getDefiningOp<ViewOp>().getName().str(),
                     .bytes = kMaxAccessBytes,
                     .masked = isMasked,
                     .method = method});
}

/// Where a warp keeps a box's elements: in the panels of one piece, and `slotBits` pick the piece.
SharedLayout layoutOfSlots(StoreBoxOp op, const Panels &piece, IndexBits slotBits) {
  const TileType tile = op.getValue().getType();
  const SharedLayout within = piece.layout();
  SharedLayout slots{BitMap<IndexBits, OffsetBits>(indexBits(tile)), piece.elementBytes};
  for (auto [axis, bits] : llvm::enumerate(std::array{piece.rowBits(), piece.columnBits()}))
    for (auto [from, to] : llvm::zip(bits.each(), bitsOfAxis(tile, axis).each()))
      slots.offsets[to.position()] = within.offsets(from);
  for (auto [place, bit] : llvm::enumerate(slotBits.each()))
    slots.offsets[bit.position()] = OffsetBits(piece.panelBytes() << place);
  return slots;
}

} // namespace

void lowerFetch(Distributor &thread, FetchOp op) {
  ChunkFetch(thread, op).emit();
  reportCopy(thread, op, "load", op.getTensor(), AccessReport::Method::Chunks,
             op.getMask() != nullptr);
}

void lowerFetchBox(Distributor &thread, FetchBoxOp op) {
  ThreadBuilder &builder = thread.builder;
  const Panels panels = Panels::of(op.getBuffer().getType());
  const TensorMapAttr map = op.getMap();
  inFirstWarp(thread, [&] {
    const Value start = startOfStage(thread, op.getBuffer(), RingStage::Filling);
    const Value gate =
        gateOfFilling(thread, op.getBuffer().getDefiningOp<SharedAllocOp>().getRing());
    const Values origin = originOf(thread, op.getOrigin(), map);
    int64_t offset = 0;
    for (int64_t column = 0; column < panels.columns(); column += map.getColumns())
      for (int64_t row = 0; row < panels.rows(); row += map.getRows()) {
        const Values corner = moved(builder, origin, column, row);
        ReadBoxOp::create(builder, map, corner, builder.add(start, offset), gate);
        offset += int64_t{map.getRows()} * panels.lineBytes();
      }
  });
  reportCopy(thread, op, "load", op.getTensor(), AccessReport::Method::Boxes);
}

/// Each warp stores its own pieces, in rounds of as many as it has slots for. It waits for no
/// other.
void lowerStoreBox(Distributor &thread, StoreBoxOp op) {
  ThreadBuilder &builder = thread.builder;
  const TensorMapAttr map = op.getMap();
  const Layout layout = builder.layoutOf(op.getValue());
  const Panels piece{{map.getRows(), map.getColumns()}, 1, map.getElementBytes()};
  const int64_t slots = op.getBuffer().getType().getShape()[1];
  const IndexBits pieceBits = layout.inRegisters() & layoutOfSlots(op, piece, {}).unstored();
  IndexBits slotBits;
  while (int64_t{1} << slotBits.count() < slots)
    slotBits |= (pieceBits & ~slotBits).lowest();
  const SharedLayout shared = layoutOfSlots(op, piece, slotBits);

  const int64_t width = op.getValue().getType().getShape()[1];
  const Value first = builder.cast(builder.apply(layout.threads, thread.firstOfWarp), DType::I32);
  const Values origin =
      moved(builder, originOf(thread, op.getOrigin(), map), builder.bitAnd(first, width - 1),
            builder.binary(BinaryKind::Shr, first, llvm::Log2_64(width)));
  const Value own = builder.mul(thread.firstOfWarp, slots * piece.panelBytes() / kWarpSize);
  builder.spaceStart = builder.add(own, startOfStage(thread, op.getBuffer(), RingStage::Filling));

  const auto storeRound = [&](IndexBits round) {
    DrainOp::create(builder);
    BarrierOp::create(builder, Scope::Warp);
    forEachRun(builder, layout.without(layout.inWarps()), {0, shared, round}, /*predicate=*/{},
               [&](ArrayRef<RegisterBits> run, Value offset, Value predicate) {
                 builder.writeShared(offset, valuesOf(thread.registersOf(op.getValue()), run),
                                     predicate);
               });
    AsyncFenceOp::create(builder);
    BarrierOp::create(builder, Scope::Warp);
    for (IndexBits slot : slotBits.subsets()) {
      const int64_t index = (round | slot).value();
      const Values corner = moved(builder, origin, index % width, index / width);
      WriteBoxOp::create(builder, map, corner,
                         builder.add(builder.spaceStart, shared.offsets(slot).value()));
    }
  };
  const Value copy = builder.bitAnd(thread.firstOfWarp, layout.copies().value());
  builder.when(layout.copies() ? builder.compare(Predicate::Eq, copy, 0) : Value(),
               [&] { llvm::for_each((pieceBits & ~slotBits).subsets(), storeRound); });
  reportCopy(thread, op, "store", op.getTensor(), AccessReport::Method::Boxes);
}

} // namespace kiln::lowering

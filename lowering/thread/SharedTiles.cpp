#include "lowering/thread/SharedTiles.h"

#include "lowering/analysis/KnownBits.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Aligned neighbours in a result that a `take` finds side by side in its buffer, as in a reversal
/// or a gather of rows. One instruction reads them.
struct TakenRun {
  Run run;
  /// The first of them in the buffer, by its place in the result's run.
  IndexBits first = {};
};

/// `step` is the distance between neighbours on the axis.
TakenRun findTakenRun(Distributor &thread, SharedTakeOp op, int64_t step) {
  const SharedType buffer = op.getBuffer().getType();
  const IndexBits within((step > 1 ? step : buffer.getShape()[op.getAxis()]) - 1);
  // Those bits have the same names in the result as in the buffer.
  const Layout reader = thread.builder.layoutOf(op).without(~within);
  const std::optional<KnownBits> index =
      step > 1 ? std::nullopt : evaluateConstantTile(op.getIndex());
  const IndexBits axis = bitsOfAxis(op.getType(), op.getAxis());
  const auto staysTogether = [&](IndexBits bit) {
    if (step > 1)
      return static_cast<bool>(bit & thread.analysis[op.getIndex()].uniformBits());
    return index && bit & axis &&
           llvm::all_of(IndexBits::values(indexBits(op.getType())), [&](IndexBits at) {
             return ((*index)[at] ^ (*index)[at ^ bit]) == bit.value() &&
                    !(((*index)[at] ^ (*index)[IndexBits()] ^ at.value()) & bit.value());
           });
  };
  TakenRun taken{SharedLayout::of(buffer).runIn(reader)};
  taken.run.erase(llvm::find_if_not(taken.run, staysTogether), taken.run.end());
  if (index)
    taken.first = IndexBits((*index)[IndexBits()]) & taken.run.reach();
  return taken;
}

void writePart(Distributor &thread, const BufferPart &part, Value tile, Value condition = {}) {
  ThreadBuilder &builder = thread.builder;
  const Layout layout = builder.layoutOf(tile);
  const Registers &held = thread.registersOf(tile);
  forEachRun(builder, layout, part, builder.both(condition, builder.isOwner(layout)),
             [&](ArrayRef<RegisterBits> run, Value offset, Value predicate) {
               builder.writeShared(offset, valuesOf(held, run), predicate);
             });
}

void readPart(Distributor &thread, const BufferPart &part, Value result, Value other) {
  ThreadBuilder &builder = thread.builder;
  Registers results = thread.fallbacksOf(result, other);
  forEachRun(builder, builder.layoutOf(result), part, {},
             [&](ArrayRef<RegisterBits> run, Value offset, Value predicate) {
               const Values read =
                   builder.readShared(offset, elementOf(result.getType()), run.size(), predicate,
                                      valuesOf(results, run));
               for (auto [number, element] : llvm::zip(run, read))
                 results[number] = element;
             });
  thread.define(result, std::move(results));
}

BufferPart partOf(TypedValue<SharedType> buffer, unsigned unstoredValue = 0) {
  return {startOf(buffer), SharedLayout::of(buffer.getType()), IndexBits(unstoredValue)};
}

} // namespace

void forEachRun(ThreadBuilder &builder, const Layout &layout, const BufferPart &part,
                Value predicate, MoveRun move) {
  const IndexBits unstored = part.layout.unstored();
  predicate =
      builder.both(predicate, builder.threadHas(layout.threads.preimage(unstored),
                                                layout.threads.preimage(part.unstoredValue)));
  const BitMap<ThreadBits, OffsetBits> ofThread = layout.threads.then(part.layout.offsets);
  const Value base = builder.fromThread(ofThread);
  const Run run = part.layout.runIn(layout);
  for (RegisterBits number : layout.eachRegister()) {
    const IndexBits index = layout.registers(number);
    const bool isInPart = !((index ^ part.unstoredValue) & unstored & layout.inRegisters());
    if (!isInPart || index & run.reach())
      continue;
    // On bits that no thread's base has, the XOR is an addition, which is free.
    const OffsetBits offset = part.layout.offsets(index);
    const OffsetBits flipped = offset & ofThread.reach(), added = offset ^ flipped;
    move(registersOfRun(layout, run, number),
         builder.add(builder.binary(BinaryKind::Xor, base, flipped.value()),
                     part.start + added.value()),
         predicate);
  }
}

void writeWholeTile(Distributor &thread, TypedValue<SharedType> buffer, Value tile,
                    Value predicate) {
  writePart(thread, partOf(buffer), tile, predicate);
}

void readWholeTile(Distributor &thread, TypedValue<SharedType> buffer, Value result) {
  readPart(thread, partOf(buffer), result, /*other=*/nullptr);
}

void lowerSharedStore(Distributor &thread, SharedStoreOp op) {
  // Seen from the value, the bits that pick its box are unstored too.
  const Rearrangement box = Rearrangement::ofBox(op);
  SharedLayout shared = SharedLayout::of(op.getBuffer().getType());
  shared.offsets = box.map.inverse(indexBits(op.getValue().getType())).then(shared.offsets);
  const BufferPart part{startOf(op.getBuffer()), shared,
                        box.map(IndexBits(op.getPart())) | box.offset};
  writePart(thread, part, op.getValue());
  // A barrier alone does not order a thread's writes with the reads of `wgmma`.
  if (llvm::any_of(op.getBuffer().getUsers(), llvm::IsaPred<SettleOp>))
    AsyncFenceOp::create(thread.builder);
}

void lowerSharedLoad(Distributor &thread, SharedLoadOp op) {
  readPart(thread, partOf(op.getBuffer(), op.getPart()), op, op.getOther());
}

void lowerSharedTake(Distributor &thread, SharedTakeOp op) {
  ThreadBuilder &builder = thread.builder;
  const SharedType buffer = op.getBuffer().getType();
  const Type element = buffer.getElementType(), whole = TileType::get(buffer.getShape(), element);
  const unsigned axis = op.getAxis(), wholeBits = indexBits(whole);
  const int64_t length = buffer.getShape()[axis];
  const int64_t step = llvm::product_of(buffer.getShape().drop_front(axis + 1));
  // An element's coordinates on the other axes are the same in the buffer as in the result.
  const IndexMap otherAxes =
      IndexMap::dropping(indexBits(op.getType()), bitsOfAxis(op.getType(), axis))
          .then(IndexMap::dropping(wholeBits, bitsOfAxis(whole, axis)).inverse(wholeBits));

  const Layout layout = builder.layoutOf(op);
  const Value base = builder.fromThread(layout.threads.then(otherAxes));
  Registers results = thread.fallbacksOf(op, op.getOther());
  const SharedLayout shared = SharedLayout::of(buffer);
  const auto [run, first] = findTakenRun(thread, op, step);
  for (RegisterBits number : layout.eachRegister()) {
    if ((layout.registers(number) & run.reach()) != first)
      continue;
    const Value index = thread.registersOf(op.getIndex())[number];
    const Value inRange = builder.compare(Predicate::Lt, builder.cast(index, DType::U64), length);
    const Value flat = builder.add(builder.add(base, otherAxes(layout.registers(number)).value()),
                                   builder.mul(builder.cast(index, DType::U32), step));
    const Value offset = builder.add(builder.apply(shared.offsets, flat), startOf(op.getBuffer()));
    const Value isInPart = builder.bitAnd(
        inRange, builder.compare(Predicate::Eq, builder.bitAnd(flat, shared.unstored().value()),
                                 op.getPart()));
    auto numbers = registersOfRun(layout, run, RegisterBits());
    for (RegisterBits &member : numbers)
      member ^= number;
    const Values read =
        builder.readShared(offset, element, numbers.size(), isInPart, valuesOf(results, numbers));
    for (auto [member, value] : llvm::zip(numbers, read))
      results[member] = value;
  }
  thread.define(op, std::move(results));
}

} // namespace kiln::lowering

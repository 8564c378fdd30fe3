// Each stage has two gates. The *full* one turns when its copies have landed, and the *empty* one
// when every thread has read them. No barrier holds the warps together, so one may run ahead of
// another.

#include "lowering/thread/Rings.h"

#include "lowering/thread/SharedTiles.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

constexpr unsigned kGateBytes = 8;

/// A thread's places in one ring. Each but `Current` counts two laps, since a gate's waiters tell
/// one turn from the next by its parity.
enum class Cursor : uint8_t { Filling, Taking, Freeing, Current };

class RingPlace {
public:
  RingPlace(Distributor &thread, Value ring)
      : builder(thread.builder), open(RingOpenOp::of(ring)), stages(open.getStages()),
        offset(startOf(ring)), start(builder.add(thread.place.startOf(Space::Team), offset)) {}

  Value read(Cursor cursor) { return CursorOp::create(builder, numberOf(cursor)); }
  void write(Cursor cursor, Value value) { MoveCursorOp::create(builder, numberOf(cursor), value); }

  /// Gives the place that it had.
  Value advance(Cursor cursor) {
    const Value place = read(cursor);
    write(cursor, wrapped(builder.add(place, 1), 2 * stages));
    return place;
  }

  Value stageOf(Value place) { return wrapped(place, stages); }
  Value lapOf(Value place) {
    return builder.cast(builder.compare(Predicate::Ge, place, stages), DType::U32);
  }
  Value fullGate(Value stage) { return builder.add(start, builder.mul(stage, 2 * kGateBytes)); }
  Value emptyGate(Value stage) { return builder.add(fullGate(stage), kGateBytes); }

  ThreadBuilder &builder;
  RingOpenOp open;
  const unsigned stages;

private:
  /// No two rings' gates are closer than a ring has cursors.
  unsigned numberOf(Cursor cursor) const { return offset + static_cast<unsigned>(cursor); }
  /// For a number below twice the limit. Where the subtraction wraps, it is the larger.
  Value wrapped(Value number, unsigned limit) {
    return builder.binary(BinaryKind::Min, number, builder.sub(number, limit));
  }

  const unsigned offset;
  const Value start;
};

/// Whether some buffer of a ring is read by `wgmma`, or else by a thread's own instructions.
bool isReadBy(Value ring, bool wgmma) {
  const auto reads = [&](Operation *user) {
    auto product = dyn_cast<MultiplyOp>(user);
    return product && (product.getBy() == Multiplier::Wgmma) == wgmma;
  };
  return llvm::any_of(ring.getUsers(), [&](Operation *user) {
    return isa<SharedAllocOp>(user) && llvm::any_of(user->getUsers(), reads);
  });
}

} // namespace

Value startOfStage(Distributor &thread, Value buffer, RingStage stage) {
  ThreadBuilder &builder = thread.builder;
  auto alloc = buffer.getDefiningOp<SharedAllocOp>();
  const Value first = builder.add(thread.place.startOf(Space::Team), startOf(buffer));
  if (!alloc.getRing())
    return first;
  RingPlace ring(thread, alloc.getRing());
  const Value number = stage == RingStage::Taken ? ring.read(Cursor::Current)
                                                 : ring.stageOf(ring.read(Cursor::Filling));
  return builder.add(builder.mul(number, alloc.getType().getBytes()), first);
}

Value gateOfFilling(Distributor &thread, Value gates) {
  RingPlace ring(thread, gates);
  return ring.fullGate(ring.stageOf(ring.read(Cursor::Filling)));
}

void inFirstWarp(Distributor &thread, function_ref<void()> issue) {
  thread.builder.when(thread.builder.compare(Predicate::Eq, thread.firstOfWarp, 0), issue);
}

void lowerRingOpen(Distributor &thread, RingOpenOp op) {
  ThreadBuilder &builder = thread.builder;
  RingPlace ring(thread, op.getRing());
  const unsigned threads = kWarpSize << builder.warpBits;
  const unsigned fillers = (op.getBoxBytes() ? 1 : 0) + (op.getGathers() ? threads : 0);
  const Value stage = builder.threadId();
  const Value hasStage = builder.compare(Predicate::Lt, stage, ring.stages);
  GateInitOp::create(builder, ring.fullGate(stage), fillers, hasStage);
  GateInitOp::create(builder, ring.emptyGate(stage), threads, hasStage);
  if (op.getBoxBytes())
    AsyncFenceOp::create(builder);
}

/// A stage's first filling waits for the turn before a new gate's first, which counts as past.
void lowerRingClaim(Distributor &thread, RingClaimOp op) {
  RingPlace ring(thread, op.getRing());
  const Value place = ring.read(Cursor::Filling), stage = ring.stageOf(place);
  const auto awaitEmpty = [&] {
    GateWaitOp::create(ring.builder, ring.emptyGate(stage),
                       ring.builder.binary(BinaryKind::Xor, ring.lapOf(place), 1));
  };
  if (ring.open.getGathers())
    awaitEmpty();
  if (!ring.open.getBoxBytes())
    return;
  inFirstWarp(thread, [&] {
    if (!ring.open.getGathers())
      awaitEmpty();
    GateArriveOp::create(ring.builder, ring.fullGate(stage), ring.open.getBoxBytes());
  });
}

void lowerRingSend(Distributor &thread, RingSendOp op) {
  RingPlace ring(thread, op.getRing());
  const Value place = ring.advance(Cursor::Filling);
  if (ring.open.getGathers())
    GateFollowOp::create(ring.builder, ring.fullGate(ring.stageOf(place)));
}

void lowerRingTake(Distributor &thread, RingTakeOp op) {
  RingPlace ring(thread, op.getRing());
  const Value place = ring.advance(Cursor::Taking), stage = ring.stageOf(place);
  ring.write(Cursor::Current, stage);
  GateWaitOp::create(ring.builder, ring.fullGate(stage), ring.lapOf(place));
  // `cp.async` writes as a thread does, and `wgmma` reads as the TMA does.
  if (ring.open.getGathers() && isReadBy(op.getRing(), /*wgmma=*/true))
    AsyncFenceOp::create(ring.builder);
}

void lowerRingFree(Distributor &thread, RingFreeOp op) {
  RingPlace ring(thread, op.getRing());
  if (ring.open.getBoxBytes() && isReadBy(op.getRing(), /*wgmma=*/false))
    AsyncFenceOp::create(ring.builder);
  GateArriveOp::create(ring.builder, ring.emptyGate(ring.stageOf(ring.advance(Cursor::Freeing))));
}

} // namespace kiln::lowering

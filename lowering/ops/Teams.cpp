// The operations that spread loops become.

#include "lowering/ops/Families.h"
#include "lowering/thread/SharedTiles.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

void lowerTeam(Distributor &thread, TeamOp op) {
  const TeamPlace &place = thread.place;
  for (auto [result, value] :
       llvm::zip(op.getResults(), std::array{place.index, place.indexBits, place.keptRounds}))
    thread.define(result, {thread.builder.cast(value, DType::I64)});
}

/// The team's first thread writes its own block's copy, and thread `r` that of block `r`.
void lowerPost(Distributor &thread, PostOp op) {
  ThreadBuilder &builder = thread.builder;
  const TeamPlace &place = thread.place;
  const Value value = thread.scalarOf(op.getValue()), own = builder.threadId();
  const Value position = builder.cast(thread.scalarOf(op.getPosition()), DType::U32);
  const Value offset = builder.add(builder.mul(position, byteSize(dtypeOf(value.getType()))),
                                   startOf(op.getBuffer()));
  builder.writeShared(offset, value, builder.compare(Predicate::Eq, own, 0));
  if (place.teams.cluster == 1)
    return;
  const Value isPeer = builder.bitAnd(builder.compare(Predicate::Lt, own, place.ranks),
                                      builder.compare(Predicate::Ne, own, place.rank));
  SendOp::create(builder, own, builder.addressInShared(offset), isPeer, builder.toWords(value)[0]);
}

/// Gives the round as a `ui32`, or the first that is not kept.
Value moveToRound(Distributor &thread, Value round) {
  ThreadBuilder &builder = thread.builder;
  const Value limit = builder.cast(thread.place.keptRounds, DType::I64);
  const Value number =
      builder.cast(builder.binary(BinaryKind::Min, thread.scalarOf(round), limit), DType::U32);
  builder.spaceStart =
      builder.add(builder.spaceStart, builder.mul(number, thread.place.roundBytes));
  return number;
}

void lowerKeep(Distributor &thread, KeepOp op) {
  const Value round = moveToRound(thread, op.getRound());
  writeWholeTile(thread, op.getBuffer(), op.getValue(),
                 thread.builder.compare(Predicate::Lt, round, thread.place.keptRounds));
}

void lowerRecall(Distributor &thread, RecallOp op) {
  moveToRound(thread, op.getRound());
  readWholeTile(thread, op.getBuffer(), op);
}

} // namespace

void attachTeamModels(MLIRContext &context) {
  attach<OneLayout, KeepOp, RecallOp>(context);

  attach<DistributeBy<lowerTeam>, TeamOp>(context);
  attach<DistributeBy<lowerPost>, PostOp>(context);
  attach<DistributeBy<lowerKeep>, KeepOp>(context);
  attach<DistributeBy<lowerRecall>, RecallOp>(context);
}

} // namespace kiln::lowering

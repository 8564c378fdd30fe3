#include "lowering/thread/TeamPlace.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {

TeamPlace::TeamPlace(ThreadBuilder &builder, const Teams &teams) : teams(teams), builder(builder) {
  const auto read = [&](Coordinate kind) -> Value { return CoordinateOp::create(builder, kind); };
  const auto inWarps = [&](Value threads) {
    return builder.binary(BinaryKind::Shr, threads, kLaneBits);
  };
  const auto log2 = [&](Value power) {
    return builder.unary(UnaryKind::Popcount, builder.sub(power, 1));
  };

  // Where a block has several teams, each is a warp.
  const Value zero = builder.word(0);
  const Value perBlock =
      teams.perBlock ? builder.word(teams.perBlock) : inWarps(read(Coordinate::Threads));
  const Value inBlock =
      teams.perBlock == 1 ? zero : builder.fromFirstLane(inWarps(read(Coordinate::Thread)));
  slots = teams.slots ? builder.word(teams.slots) : read(Coordinate::Slots);
  slot = teams.slots == 1 ? zero : read(Coordinate::Slot);
  ranks = teams.cluster ? builder.word(teams.cluster) : read(Coordinate::Ranks);
  rank = teams.cluster == 1 ? zero : read(Coordinate::Rank);

  // Neighbouring teams are in different blocks, which then share a last, short round evenly.
  index = builder.add(builder.mul(inBlock, ranks), rank);
  indexBits = log2(builder.mul(perBlock, ranks));
  if (teams.areSeveral())
    isFirst = builder.compare(Predicate::Eq, index, 0);

  const Value all = builder.mul(perBlock, slots), own = builder.add(inBlock, slot);
  const Value teamsStart = builder.mul(slots, teams.programBytes);
  const Value keptsStart = builder.add(teamsStart, builder.mul(all, teams.teamBytes));
  programStart = builder.mul(slot, teams.programBytes);
  teamStart = builder.add(teamsStart, builder.mul(own, teams.teamBytes));
  keptStart = builder.add(keptsStart, builder.mul(own, teams.keptBytes));
  roundBytes = builder.mul(all, teams.keptBytes);
  keptRounds = zero;
  if (teams.keptBytes) {
    const Value room = builder.sub(read(Coordinate::SharedBytes), keptsStart);
    keptRounds = builder.binary(BinaryKind::FloorDiv,
                                builder.binary(BinaryKind::Shr, room, log2(all)), teams.keptBytes);
  }
}

Value TeamPlace::startOf(Space space) const {
  if (space == Space::Team)
    return teamStart;
  return space == Space::Program ? programStart : keptStart;
}

void TeamPlace::await(Scope scope) const { BarrierOp::create(builder, scope); }

void TeamPlace::ifSeveral(Value count, function_ref<void()> several,
                          function_ref<void()> one) const {
  if (const std::optional<int64_t> known = constantOf(count))
    return *known > 1 ? several() : one();
  builder.when(builder.compare(Predicate::Gt, count, 1), several, one);
}

void TeamPlace::awaitTeam() const {
  await(teams.perBlock == 1 && teams.slots == 1 ? Scope::Block : Scope::Warp);
}

void TeamPlace::awaitProgram() const {
  const auto withinBlock = [&] {
    if (teams.perBlock == 1)
      return awaitTeam();
    ifSeveral(slots, [&] { await(Scope::Warp); }, [&] { await(Scope::Block); });
  };
  ifSeveral(ranks, [&] { await(Scope::Cluster); }, withinBlock);
}

void TeamPlace::awaitBlocks() const {
  ifSeveral(ranks, [&] { await(Scope::Launch); }, [] {});
}

} // namespace kiln::lowering

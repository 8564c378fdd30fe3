#include "lowering/passes/TeamPasses.h"

#include "dialect/ControlFlow.h"
#include "dialect/TileBuilder.h"
#include "lowering/analysis/Hazards.h"
#include "lowering/layout/SharedLayout.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

// These bound the search, which keeps the pass linear.
constexpr unsigned kMaxDepth = 32;
constexpr size_t kMaxLoops = 16, kMaxLoads = 8;
/// Of one round. More would leave room for too few.
constexpr int64_t kMaxKeptBytes = 32 << 10;

/// Tells whether a value of one loop is sure to equal one of another, in iterations of one number.
class Twins {
public:
  Twins(SpreadOp first, SpreadOp second) {
    known[{first.getBody()->getArgument(0), second.getBody()->getArgument(0)}] = true;
  }

  bool areEqual(ValueRange first, ValueRange second, unsigned depth = 0) {
    return llvm::all_of_zip(first, second, [&](Value a, Value b) { return isEqual(a, b, depth); });
  }

  bool loadAlike(LoadOp first, LoadOp second) {
    return !first.getMask() == !second.getMask() && first.getType() == second.getType() &&
           areEqual(first->getOperands(), second->getOperands());
  }

private:
  bool isEqual(Value first, Value second, unsigned depth) {
    if (first == second)
      return true;
    if (const auto found = known.find({first, second}); found != known.end())
      return found->second;
    Operation *a = first.getDefiningOp(), *b = second.getDefiningOp();
    const bool result = a && b && depth < kMaxDepth && isPure(a) && !a->getNumRegions() &&
                        a->getNumResults() == 1 && a->getName() == b->getName() &&
                        first.getType() == second.getType() &&
                        a->getAttrDictionary() == b->getAttrDictionary() &&
                        areEqual(a->getOperands(), b->getOperands(), depth + 1);
    return known[{first, second}] = result;
  }

  DenseMap<std::pair<Value, Value>, bool> known;
};

bool mayWrite(Operation *outer, ViewOp view) {
  const auto search = [&](AccessOpInterface access) {
    return access.getWrittenData() && mayAlias(access.getView(), view) ? WalkResult::interrupt()
                                                                       : WalkResult::advance();
  };
  return outer->walk(search).wasInterrupted();
}

/// Whether `second` is in the block of `first`, an earlier loop, or in branches of that block.
bool follows(SpreadOp first, SpreadOp second) {
  Operation *outer = second;
  while (outer->getBlock() != first->getBlock() && isa<scf::IfOp>(outer->getParentOp()))
    outer = outer->getParentOp();
  return outer->getBlock() == first->getBlock();
}

/// Whether what `again` loads stays as it was from the start of `first`, which its loop follows.
/// Other iterations of its own loop may not write it, so only its own iteration counts.
bool isUnchanged(SpreadOp first, LoadOp again) {
  ViewOp view = cast<AccessOpInterface>(*again).getView();
  const auto writes = [&](Block::iterator begin, Operation *end) {
    return std::any_of(begin, end->getIterator(),
                       [&](Operation &op) { return mayWrite(&op, view); });
  };
  Operation *second = again->getParentOp();
  return view.isInvariant() ||
         (second->getBlock() == first->getBlock() && !writes(first->getIterator(), second) &&
          !writes(again->getBlock()->begin(), again));
}

/// The loads of tiles that every iteration makes.
SmallVector<LoadOp> tileLoadsOf(SpreadOp loop) {
  auto loads = llvm::filter_to_vector(loop.getBody()->getOps<LoadOp>(), isTile);
  loads.truncate(std::min(loads.size(), kMaxLoads));
  return loads;
}

/// Moves the pure code that makes `value` above `limit`, if it is below.
void hoist(Value value, Operation *limit) {
  Operation *op = value.getDefiningOp();
  if (!op || op->getBlock() != limit->getBlock() || op->isBeforeInBlock(limit))
    return;
  for (Value operand : op->getOperands())
    hoist(operand, limit);
  op->moveBefore(limit);
}

/// The team's round in the loop that the builder is in.
Value buildRound(TileBuilder &builder, TeamOp team) {
  return builder.binary(BinaryKind::Shr, builder.getBlock()->getArgument(0), team.getBits());
}

/// One branch serves all of a loop's loads, so that they are in flight together on either side.
void recall(ArrayRef<LoadOp> loads, ValueRange buffers) {
  TileBuilder builder(loads.front());
  auto team = TeamOp::create(builder);
  const Value round = buildRound(builder, team);
  const auto loaded = llvm::map_to_vector(loads, [](LoadOp load) -> Value { return load; });
  auto branch = scf::IfOp::create(builder, ValueRange(loaded).getTypes(),
                                  builder.compare(Predicate::Lt, round, team.getKeptRounds()),
                                  /*withElseRegion=*/true);
  SmallVector<Value> recalled;
  builder.setInsertionPointToEnd(branch.thenBlock());
  for (auto [tile, buffer, result] : llvm::zip(loaded, buffers, branch.getResults())) {
    Operation *load = tile.getDefiningOp();
    Value(tile).replaceAllUsesWith(result);
    recalled.push_back(RecallOp::create(builder, tile.getType(), buffer, round));
    for (Value operand : load->getOperands())
      hoist(operand, branch);
    load->moveBefore(branch.elseBlock(), branch.elseBlock()->end());
  }
  scf::YieldOp::create(builder, recalled);
  builder.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(builder, loaded);
}

class Keeper {
public:
  void pair(SpreadOp first, SpreadOp second) {
    Twins twins(first, second);
    if (!twins.areEqual(first.getCount(), second.getCount()))
      return;
    const SmallVector<LoadOp> earlier = tileLoadsOf(first);
    SmallVector<LoadOp> repeats;
    SmallVector<Value> sources;
    for (LoadOp again : tileLoadsOf(second)) {
      const auto *twin =
          llvm::find_if(earlier, [&](LoadOp load) { return twins.loadAlike(load, again); });
      if (twin == earlier.end() || !isUnchanged(first, again))
        continue;
      if (const Value buffer = keep(*twin, earlier.back())) {
        repeats.push_back(again);
        sources.push_back(buffer);
      }
    }
    if (!repeats.empty())
      recall(repeats, sources);
  }

private:
  /// Gives the buffer, or null if there is no room. Keeping waits for the tile, so it comes after
  /// the loop's `last` load.
  Value keep(LoadOp load, LoadOp last) {
    if (const Value buffer = buffers.lookup(load))
      return buffer;
    const auto tile = cast<TileType>(load.getType());
    const unsigned elementBytes = byteSize(dtypeOf(tile));
    if (keptBytes + elementCount(tile) * elementBytes > kMaxKeptBytes)
      return nullptr;
    keptBytes += elementCount(tile) * elementBytes;

    TileBuilder builder(load->getParentOp());
    const auto layout = SharedLayout::rowMajor(indexBits(tile), {}, elementBytes);
    const auto type = SharedType::get(builder.getContext(), tile.getShape(), tile.getElementType(),
                                      layout.toAttribute(builder.getContext()));
    const Value buffer = SharedAllocOp::create(builder, type, Space::Kept);
    builder.setInsertionPointAfter(last);
    KeepOp::create(builder, buffer, buildRound(builder, TeamOp::create(builder)), load);
    return buffers[load] = buffer;
  }

  DenseMap<Operation *, Value> buffers;
  int64_t keptBytes = 0;
};

} // namespace

void keepTiles(KernelOp kernel, const Options &options) {
  if (options.keepsRecipe || kernel.getChecked())
    return;
  SmallVector<SpreadOp> loops;
  kernel.walk([&](SpreadOp loop) { loops.push_back(loop); });
  loops.truncate(std::min(loops.size(), kMaxLoops));
  Keeper keeper;
  for (auto [index, second] : llvm::enumerate(loops))
    for (SpreadOp first : ArrayRef(loops).take_front(index))
      if (follows(first, second))
        keeper.pair(first, second);
}

} // namespace kiln::lowering

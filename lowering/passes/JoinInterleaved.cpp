#include "lowering/passes/Passes.h"

#include "dialect/TileBuilder.h"
#include "lowering/analysis/AccessPattern.h"
#include "lowering/analysis/Hazards.h"
#include "lowering/analysis/Likeness.h"

#include <map>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Each access of a set takes every `phases`th element along one axis, which has a stride of 1.
struct Interleaving {
  unsigned axis;
  int64_t phases;
};

struct Join {
  unsigned axis;
  SmallVector<AccessOpInterface, 4> byPhase;
  /// The first load, or the last store. The joined access stands in its place.
  AccessOpInterface anchor;
};

/// How an access would interleave with others to fill the gaps between its elements.
std::optional<Interleaving> interleavingOf(AccessOpInterface access,
                                           const IndexAnalysis &analysis) {
  const AccessPattern pattern(access, analysis);
  if (pattern.address.bits == 0)
    return std::nullopt;
  const int64_t gap = pattern.address.stepOf(pattern.bitsByStep().front());
  const int64_t phases = gap / pattern.elementBytes;
  if (phases < 2 || gap > kMaxAccessBytes || !llvm::isPowerOf2_64(phases) ||
      pattern.address.bits + llvm::Log2_64(phases) > kMaxIndexBits)
    return std::nullopt;
  // Steps of whole periods keep the phases apart, so the order of their stores cannot matter.
  const auto keepsPhase = [&](int64_t step) { return step % phases == 0; };
  for (auto [axis, index, stride] :
       llvm::enumerate(access.getIndices(), access.getView().getStrides()))
    if (constantOf(stride) == 1 && llvm::all_of(analysis[index].steps, keepsPhase))
      return Interleaving{static_cast<unsigned>(axis), phases};
  return std::nullopt;
}

/// Joins the last few of some successive accesses to one tensor, if they are one of each phase.
std::optional<Join> joinLast(ArrayRef<AccessOpInterface> accesses, const IndexAnalysis &analysis) {
  const std::optional<Interleaving> interleaving = interleavingOf(accesses.back(), analysis);
  if (!interleaving || std::ssize(accesses) < interleaving->phases)
    return std::nullopt;
  accesses = accesses.take_back(interleaving->phases);
  std::map<int64_t, AccessOpInterface> byShift;
  for (AccessOpInterface access : accesses)
    if (const auto shift = shiftAlong(interleaving->axis, access, accesses.back(), analysis);
        shift && areSame(access.getMask(), AccessOpInterface(accesses.back()).getMask()))
      byShift[*shift] = access;
  if (byShift.size() != accesses.size() ||
      byShift.rbegin()->first - byShift.begin()->first >= interleaving->phases)
    return std::nullopt;
  return Join{interleaving->axis, llvm::to_vector<4>(llvm::make_second_range(byShift)),
              isa<LoadOp>(accesses.back()) ? accesses.front() : accesses.back()};
}

/// The joined tile is [element, phase].
void build(Join &join) {
  TileBuilder builder(join.anchor);
  const auto part = cast<TileType>(join.anchor.getData().getType());
  const int64_t count = elementCount(part), phases = std::ssize(join.byPhase);
  const auto repeated = [&](Value tile) {
    return tile ? builder.broadcast(builder.reshape(tile, {count, 1}), {count, phases}) : tile;
  };
  const Value phase = builder.broadcast(builder.iota({1, phases}), {count, phases});
  // The first phase's indices show the alignment, but a load may come before they exist.
  AccessOpInterface model = isa<LoadOp>(join.anchor) ? join.anchor : join.byPhase[0];
  const int64_t modelPhase = llvm::find(join.byPhase, model) - join.byPhase.begin();
  auto indices = llvm::map_to_vector(model.getIndices(), repeated);
  indices[join.axis] = builder.add(indices[join.axis], builder.sub(phase, modelPhase));
  const Value mask = repeated(model.getMask());
  const bool stream = llvm::all_of(join.byPhase, isStreamed);

  if (isa<LoadOp>(join.anchor)) {
    const Value joined =
        LoadOp::create(builder, TileType::get({count, phases}, part.getElementType()),
                       model.getTensor(), indices, mask, repeated(otherOf(model)), stream);
    for (auto [at, load] : llvm::enumerate(join.byPhase)) {
      const Value column =
          SliceOp::create(builder, TileType::get({count, 1}, part.getElementType()), joined,
                          {0, static_cast<int64_t>(at)});
      load.getData().replaceAllUsesWith(builder.reshape(column, part.getShape()));
    }
  } else {
    Value joined = repeated(join.byPhase[0].getData());
    for (int64_t at = 1; at < phases; ++at)
      joined = builder.select(builder.compare(Predicate::Eq, phase, at),
                              repeated(join.byPhase[at].getData()), joined);
    StoreOp::create(builder, model.getTensor(), indices, joined, mask, stream);
  }
  for (Operation *access : join.byPhase)
    access->erase();
}

} // namespace

void joinInterleaved(KernelOp kernel) {
  if (kernel.getChecked()) // Each fault must name its own line.
    return;
  std::optional<IndexAnalysis> analysis; // Most kernels never need it.
  SmallVector<Join, 1> found;
  kernel.walk([&](Block *block) {
    // Loads of a tensor that nobody writes may pass anything. Other accesses pass only those.
    DenseMap<Value, SmallVector<AccessOpInterface>> readOnly;
    SmallVector<AccessOpInterface> ordered;
    for (Operation &op : *block) {
      if (isMemoryEffectFree(&op))
        continue;
      auto access = dyn_cast<AccessOpInterface>(op);
      auto &successive = isInvariantLoad(&op) ? readOnly[access.getTensor()] : ordered;
      const bool joins = isa<LoadOp, StoreOp>(op);
      if (!joins || (!successive.empty() && successive[0].getTensor() != access.getTensor()))
        successive.clear();
      if (!joins)
        continue;
      successive.push_back(access);
      if (successive.size() == 1 || !isa<TileType>(access.getData().getType()))
        continue;
      if (auto join = joinLast(successive, analysis ? *analysis : analysis.emplace(kernel))) {
        found.push_back(std::move(*join));
        successive.clear();
      }
    }
  });
  for (Join &join : found)
    build(join);
}

} // namespace kiln::lowering

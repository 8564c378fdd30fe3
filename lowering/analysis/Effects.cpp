#include "lowering/analysis/Effects.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

LogicalResult record(Operation *op, const MemoryEffects::EffectInstance &effect, Effects &effects) {
  const bool writes = isa<MemoryEffects::Write>(effect.getEffect());
  if (isa<MemoryEffects::Allocate>(effect.getEffect()) || isa<Console, Queue>(effect.getResource()))
    return success();
  Operation *source = effect.getValue() ? effect.getValue().getDefiningOp() : nullptr;
  if (auto view = dyn_cast_if_present<ViewOp>(source)) {
    // An atomic both reads and writes, and is one effect.
    if (!effects.onTensors.empty() && effects.onTensors.back().view == view)
      effects.onTensors.back().writes |= writes;
    else if (!view.isInvariant())
      effects.onTensors.push_back({op, view, writes});
    return success();
  }
  auto alloc = dyn_cast_if_present<SharedAllocOp>(source);
  if (!alloc || !alloc.getOffset())
    return op->emitOpError("touches memory that is neither a view nor an allocated buffer");
  const unsigned start = *alloc.getOffset();
  const bool isOrdered = alloc.getRing() || isa<StoreBoxOp>(op);
  effects.onShared.push_back(
      {alloc.getSpace(), start, start + alloc.getBytes(), writes, isOrdered ? alloc : nullptr});
  return success();
}

} // namespace

std::optional<Effects> Effects::of(Operation *op) {
  auto declaring = dyn_cast<MemoryEffectOpInterface>(op);
  if (!declaring) {
    op->emitOpError("does not declare its effects");
    return std::nullopt;
  }
  SmallVector<MemoryEffects::EffectInstance, 2> declared;
  declaring.getEffects(declared);
  Effects effects;
  for (const MemoryEffects::EffectInstance &effect : declared)
    if (failed(record(op, effect, effects)))
      return std::nullopt;
  return effects;
}

} // namespace kiln::lowering

#include "lowering/analysis/Likeness.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

constexpr unsigned kMaxComparedDepth = 6;

bool areSameWithin(Value a, Value b, unsigned depth) {
  if (a == b || !a || !b)
    return a == b;
  Operation *first = a.getDefiningOp(), *second = b.getDefiningOp();
  if (depth == 0 || !first || !second || !isPure(first) || first->getNumResults() != 1 ||
      first->getNumRegions() != 0)
    return false;
  return OperationEquivalence::isEquivalentTo(
      first, second, [&](Value x, Value y) { return success(areSameWithin(x, y, depth - 1)); },
      nullptr, OperationEquivalence::IgnoreLocations);
}

} // namespace

bool areSame(Value a, Value b) { return areSameWithin(a, b, kMaxComparedDepth); }

Value otherOf(Operation *loadOrStore) {
  auto load = dyn_cast<LoadOp>(loadOrStore);
  return load ? load.getOther() : Value();
}

bool isStreamed(Operation *loadOrStore) {
  auto load = dyn_cast<LoadOp>(loadOrStore);
  return load ? load.getStream() : cast<StoreOp>(loadOrStore).getStream();
}

std::optional<int64_t> shiftAlong(unsigned axis, AccessOpInterface access, AccessOpInterface twin,
                                  const IndexAnalysis &analysis) {
  if (access->getName() != twin->getName() ||
      access.getData().getType() != twin.getData().getType() ||
      !areSame(otherOf(access), otherOf(twin)))
    return std::nullopt;
  std::optional<int64_t> shift;
  for (auto [at, index, twinIndex] : llvm::enumerate(access.getIndices(), twin.getIndices())) {
    if (at != axis && areSame(index, twinIndex))
      continue;
    const IndexFacts &a = analysis[index], &b = analysis[twinIndex];
    if (!a.origin || !b.origin || a.steps != b.steps)
      return std::nullopt;
    const std::optional<int64_t> distance = a.origin->distanceFrom(*b.origin);
    if (at == axis)
      shift = distance;
    else if (distance != 0)
      return std::nullopt;
  }
  return shift && llvm::isInt<32>(*shift) ? shift : std::nullopt;
}

} // namespace kiln::lowering

#include "lowering/scalar/Passes.h"

#include "lowering/scalar/Rewriter.h"

#include <algorithm>
#include <cmath>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// What an `f32` lies within, unless it is NaN. Each operation that is followed keeps a NaN a NaN.
struct Range {
  float low = -INFINITY, high = INFINITY;
};

/// Guards are written just before their function. Looking no further keeps the pass linear.
constexpr unsigned kGuardDepth = 4;

Range rangeOf(Value value, unsigned depth = kGuardDepth) {
  if (const std::optional<APFloat> constant = singleConstantOf(value);
      constant && !constant->isNaN())
    return {constant->convertToFloat(), constant->convertToFloat()};
  if (depth == 0)
    return {};
  if (UnaryOp negation = definedAs(UnaryKind::Neg, value)) {
    const Range input = rangeOf(negation.getInput(), depth - 1);
    return {-input.high, -input.low};
  }
  if (UnaryOp magnitude = definedAs(UnaryKind::Abs, value)) {
    const Range input = rangeOf(magnitude.getInput(), depth - 1);
    return {0, std::max(-input.low, input.high)};
  }
  auto binary = value.getDefiningOp<BinaryOp>();
  if (!binary || (binary.getKind() != BinaryKind::Min && binary.getKind() != BinaryKind::Max))
    return {};
  const Range lhs = rangeOf(binary.getLhs(), depth - 1), rhs = rangeOf(binary.getRhs(), depth - 1);
  if (binary.getKind() == BinaryKind::Min)
    return {std::min(lhs.low, rhs.low), std::min(lhs.high, rhs.high)};
  return {std::max(lhs.low, rhs.low), std::max(lhs.high, rhs.high)};
}

} // namespace

void dropGuards(KernelOp kernel) {
  Rewriter rewriter(kernel);
  kernel.walk([&](UnaryOp call) {
    const std::optional<UnguardedOp::Domain> domain = UnguardedOp::domainOf(call.getKind());
    if (!domain)
      return;
    Value input = call.getInput();
    const Range range = rangeOf(input);
    const bool mayBeBelow = range.low < domain->low;
    const bool mayBeAbove = range.high > domain->high;
    // Where the guards are two clamps, one can go and the other stay.
    if (domain->saturates ? mayBeBelow && mayBeAbove : mayBeBelow || mayBeAbove)
      return;
    rewriter.moveTo(call);
    if (mayBeBelow)
      input = rewriter.binary(BinaryKind::Max, input, rewriter.single(domain->low));
    if (mayBeAbove)
      input = rewriter.binary(BinaryKind::Min, input, rewriter.single(domain->high));
    rewriter.replace(call, UnguardedOp::create(rewriter, call.getKind(), input));
  });
}

} // namespace kiln::lowering

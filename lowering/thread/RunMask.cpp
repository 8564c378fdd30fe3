#include "lowering/thread/RunMask.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Conjunctions may share their parts, so a search with no limit could take exponential time.
constexpr unsigned kMaxDepth = 6;

} // namespace

RunMask::RunMask(ThreadBuilder &builder, const Values &conditions)
    : builder(builder), length(conditions.size()) {
  add(conditions, kMaxDepth);
}

void RunMask::add(const Values &conditions, unsigned depth) {
  const auto asConjunction = [](Value condition) { return definedAs(BinaryKind::And, condition); };
  const auto isAsFirst = [&](Value condition) {
    return condition == conditions[0] ||
           (constantOf(condition) && constantOf(condition) == constantOf(conditions[0]));
  };
  if (llvm::all_of(conditions, isAsFirst)) {
    shared = builder.both(shared, conditions[0]);
  } else if (const std::optional<Bound> bound = asBound(conditions)) {
    bounds.push_back(*bound);
  } else if (depth > 0 && llvm::all_of(conditions, asConjunction)) {
    for (const unsigned side : {0, 1})
      add(llvm::map_to_vector<4>(conditions,
                                 [&](Value both) { return asConjunction(both).getOperand(side); }),
          depth - 1);
  } else {
    others.push_back(conditions);
  }
}

/// Knows the form that `NarrowCompare` makes: successive constants against one `i32`.
std::optional<RunMask::Bound> RunMask::asBound(const Values &conditions) {
  auto model = conditions[0].getDefiningOp<CompareOp>();
  if (!model || dtypeOf(model.getLhs().getType()) != DType::I32)
    return std::nullopt;
  const Predicate predicate = model.getPredicate();
  const std::optional<int64_t> first = constantOf(model.getLhs());
  if (!first || !llvm::isInt<31>(*first) || predicate == Predicate::Eq ||
      predicate == Predicate::Ne)
    return std::nullopt;
  for (auto [place, condition] : llvm::enumerate(conditions)) {
    auto compare = condition.getDefiningOp<CompareOp>();
    if (!compare || compare.getPredicate() != predicate || compare.getRhs() != model.getRhs() ||
        constantOf(compare.getLhs()) != *first + static_cast<int64_t>(place))
      return std::nullopt;
  }
  const bool holdsBelow = predicate == Predicate::Lt || predicate == Predicate::Le;
  const bool limitIsBelow = predicate == Predicate::Le || predicate == Predicate::Gt;
  return Bound{.first = *first - (limitIsBelow ? 1 : 0),
               .limit = model.getRhs(),
               .holdsBelow = holdsBelow,
               .hardest = holdsBelow ? conditions.back() : conditions.front(),
               .easiest = holdsBelow ? conditions.front() : conditions.back()};
}

Value RunMask::all() const {
  Value holds = shared;
  for (const Bound &bound : bounds)
    holds = builder.both(holds, bound.hardest);
  for (const Values &conditions : others)
    for (Value condition : conditions)
      holds = builder.both(holds, condition);
  return holds;
}

Value RunMask::some() const {
  Value holds = shared;
  for (const Bound &bound : bounds)
    holds = builder.both(holds, bound.easiest);
  for (const Values &conditions : others) {
    Value any = conditions[0];
    for (Value condition : conditions)
      any = builder.bitOr(any, condition);
    holds = builder.both(holds, any);
  }
  return holds;
}

RunMask::Part RunMask::whole() const {
  return {builder.constant(DType::I32, 0), builder.constant(DType::I32, length)};
}

RunMask::Part RunMask::narrowed(Part part) const {
  for (const Bound &bound : bounds) {
    const Value capped = builder.binary(BinaryKind::Min, bound.limit, bound.first + length);
    const Value edge =
        builder.sub(builder.binary(BinaryKind::Max, capped, bound.first), bound.first);
    if (bound.holdsBelow)
      part.end = builder.binary(BinaryKind::Min, part.end, edge);
    else
      part.begin = builder.binary(BinaryKind::Max, part.begin, edge);
  }
  if (shared)
    part.end = builder.select(shared, part.end, whole().begin);
  return part;
}

Value RunMask::prefixLength() const {
  Value count = narrowed(whole()).end;
  for (const Values &conditions : others)
    for (auto [place, condition] : llvm::enumerate(conditions))
      count = builder.select(condition, count,
                             builder.binary(BinaryKind::Min, count, static_cast<int64_t>(place)));
  return count;
}

Values RunMask::each(Part part, Value start, unsigned count) const {
  part = narrowed(part);
  const Value begin = builder.add(part.begin, start), end = builder.add(part.end, start);

  // Conditions of no known form become bits, which can be shifted to their places.
  Value unwanted = builder.word(0);
  for (const Values &conditions : others)
    for (auto [place, condition] : llvm::enumerate(conditions))
      unwanted = builder.select(condition, unwanted, builder.bitOr(unwanted, int64_t{1} << place));
  if (!others.empty())
    unwanted = builder.binary(BinaryKind::Shl, unwanted, builder.cast(start, DType::U32));

  Values wanted;
  for (int64_t place = 0; place < count; ++place) {
    const Value isInPart = builder.bitAnd(builder.compare(Predicate::Le, begin, place),
                                          builder.compare(Predicate::Gt, end, place));
    wanted.push_back(builder.bitAnd(
        isInPart,
        builder.compare(Predicate::Eq, builder.bitAnd(unwanted, int64_t{1} << place), 0)));
  }
  return wanted;
}

} // namespace kiln::lowering

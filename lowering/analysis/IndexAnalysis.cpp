#include "lowering/analysis/IndexAnalysis.h"

#include "dialect/ControlFlow.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Loop-carried facts nearly always settle in two or three sweeps.
constexpr unsigned kMaxSweeps = 8;

IndexFacts unknownFacts(Value value) {
  return IndexFacts::unknown(dtypeOf(value.getType()), indexBits(value.getType()));
}

template <typename... Ops>
bool isOneOf(OperationName name) {
  return ((name.getTypeID() == TypeID::get<Ops>()) || ...);
}

/// The scalar that a program id or a loop counter always stays below.
Value limitOf(Value symbol) {
  if (auto grid = symbol.getDefiningOp<GridOp>())
    return grid->getOperand(cast<OpResult>(symbol).getResultNumber());
  scf::ForOp loop = scf::getForInductionVarOwner(symbol);
  return loop && symbol == loop.getInductionVar() ? loop.getUpperBound() : Value();
}

/// One of the stores whose tile `load` has wholly read back, part by part. Null if it has not, or
/// if anything else writes the buffer.
SharedStoreOp storeBehind(SharedLoadOp load) {
  const TypedValue<SharedType> buffer = load.getBuffer();
  SharedStoreOp store;
  // The buffer's uses must be a store and a load for each part, in order, in the buffer's block.
  const auto parts = IndexBits(buffer.getType().getLayout().getUnstoredBits()).subsets();
  if (load.getPart() != parts.back().value() || !buffer.hasNUses(2 * parts.size()))
    return {};
  auto users = llvm::to_vector(buffer.getUsers());
  if (llvm::any_of(users, [&](Operation *user) { return user->getBlock() != load->getBlock(); }))
    return {};
  llvm::sort(users, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  SharedLoadOp read;
  for (auto [round, part] : llvm::enumerate(parts)) {
    auto nextStore = dyn_cast<SharedStoreOp>(users[2 * round]);
    auto nextRead = dyn_cast<SharedLoadOp>(users[2 * round + 1]);
    if (!nextStore || !nextRead || nextStore.getPart() != part.value() ||
        nextRead.getPart() != part.value())
      return {};
    if (store && (nextStore.getValue() != store.getValue() ||
                  nextStore.getBox() != store.getBox() || nextRead.getOther() != read))
      return {};
    std::tie(store, read) = std::pair(nextStore, nextRead);
  }
  return read == load ? store : SharedStoreOp();
}

} // namespace

IndexAnalysis::IndexAnalysis(KernelOp kernel) {
  for (auto [argument, role, multiple] :
       llvm::zip(kernel.getBody()->getArguments(), kernel.getArgumentRoles(),
                 kernel.getArgumentMultiples())) {
    IndexFacts known = unknownFacts(argument);
    known.baseZeros = llvm::Log2_64(multiple);
    if (static_cast<Argument::Role>(role) == Argument::Role::Extent)
      known.range = {0, kExtentLimit - 1};
    set(argument, known);
  }
  // Each loop's arguments start with the facts of its first iteration, and only ever lose facts.
  unsigned sweeps = 0;
  do {
    changed = false;
    givenUpOnLoops = ++sweeps > kMaxSweeps;
    visit(*kernel.getBody());
  } while (changed && !givenUpOnLoops);
}

void IndexAnalysis::set(Value value, IndexFacts known) {
  if (!known.origin && value.getType().isSignlessInteger(64))
    known.origin = LinearForm{{{value, 1}}};
  facts.insert_or_assign(value, std::move(known));
}

void IndexAnalysis::admit(ValueRange arguments, ValueRange incoming, bool isBackEdge) {
  for (auto [argument, source] : llvm::zip(arguments, incoming)) {
    const IndexFacts before = (*this)[facts.contains(argument) ? argument : source];
    IndexFacts after =
        givenUpOnLoops ? unknownFacts(argument) : eitherFacts(before, (*this)[source]);
    if (after.range != before.range)
      after.range = Interval::of(after.dtype);
    changed |= isBackEdge && (after.regular != before.regular || after.range != before.range ||
                              after.baseZeros != before.baseZeros);
    set(argument, after);
  }
}

void IndexAnalysis::visit(Block &block) {
  for (Operation &op : block) {
    if (isControlFlow(&op)) {
      visitControlFlow(&op);
      continue;
    }
    for (OpResult result : op.getResults())
      if (isValueType(result.getType()))
        set(result, infer(result));
  }
}

void IndexAnalysis::visitControlFlow(Operation *op) {
  // The copy has no origin, whose symbols would be those of one iteration or one branch.
  const auto forward = [&](ValueRange targets, ValueRange first, ValueRange second) {
    for (auto [target, a, b] : llvm::zip(targets, first, second))
      set(target, eitherFacts((*this)[a], (*this)[b]));
  };
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    for (Region &region : op->getRegions())
      for (Block &block : region)
        visit(block);
    if (op->getNumResults())
      forward(op->getResults(), branch.thenYield().getOperands(), branch.elseYield().getOperands());
  } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
    const IndexFacts &start = (*this)[loop.getLowerBound()];
    const int64_t stop = (*this)[loop.getUpperBound()].range.max;
    IndexFacts counter = unknownFacts(loop.getInductionVar());
    counter.baseZeros = std::min(start.baseZeros, (*this)[loop.getStep()].baseZeros);
    counter.range = {start.range.min, stop > start.range.min ? stop - 1 : start.range.min};
    set(loop.getInductionVar(), counter);
    admit(loop.getRegionIterArgs(), loop.getInitArgs(), /*isBackEdge=*/false);
    visit(*loop.getBody());
    admit(loop.getRegionIterArgs(), loop.getYieldedValues(), /*isBackEdge=*/true);
    forward(op->getResults(), loop.getInitArgs(), loop.getYieldedValues());
  } else {
    auto whileLoop = cast<scf::WhileOp>(op);
    const ValueRange passed = whileLoop.getConditionOp().getArgs();
    admit(whileLoop.getBeforeArguments(), whileLoop.getInits(), /*isBackEdge=*/false);
    visit(*whileLoop.getBeforeBody());
    forward(whileLoop.getAfterArguments(), passed, passed);
    visit(*whileLoop.getAfterBody());
    admit(whileLoop.getBeforeArguments(), whileLoop.getYieldOp().getOperands(),
          /*isBackEdge=*/true);
    forward(op->getResults(), passed, passed);
  }
}

bool IndexAnalysis::hasRuleFor(OperationName name) {
  return name.hasTrait<PerElement>() || name.hasTrait<Rearranges>() ||
         isOneOf<ConstantOp, IotaOp, SplatOp, ToScalarOp, GridOp, LoadOp, SharedLoadOp>(name);
}

IndexFacts IndexAnalysis::infer(OpResult result) const {
  Operation *op = result.getOwner();
  IndexFacts known = unknownFacts(result);
  if (!hasRuleFor(op->getName()))
    return known;
  const auto operand = [&](unsigned index) -> const IndexFacts & {
    return (*this)[op->getOperand(index)];
  };
  if (isa<ConstantOp>(op) && isInteger(known.dtype))
    return IndexFacts::constant(known.dtype, *constantOf(result));
  if (isa<IotaOp>(op))
    return IndexFacts::iota(known.dtype, known.bits);
  if (isa<SplatOp, ToScalarOp>(op))
    return operand(0).splat(known.bits);
  if (rearranges(op))
    return operand(0).rearranged(Rearrangement::of(op));
  if (auto load = dyn_cast<SharedLoadOp>(op))
    if (SharedStoreOp store = storeBehind(load))
      return (*this)[store.getValue()].rearranged(Rearrangement::ofBox(store));
  if (isa<CastOp>(op))
    return operand(0).castTo(known.dtype);
  if (isa<SelectOp>(op))
    return eitherFacts(operand(1), operand(2), operand(0).uniformBits());
  if (auto compare = dyn_cast<CompareOp>(op))
    return compareFacts(compare.getPredicate(), operand(0), operand(1));
  if (auto binary = dyn_cast<BinaryOp>(op)) {
    known = binaryFacts(binary.getKind(), operand(0), operand(1));
    // `n - n % size` is how people round down.
    if (auto rest = definedAs(BinaryKind::Mod, binary.getRhs());
        rest && binary.getKind() == BinaryKind::Sub && rest.getLhs() == binary.getLhs() &&
        known.bits == 0 && (*this)[rest.getRhs()].range.min > 0) {
      known.baseZeros = std::max(known.baseZeros, (*this)[rest.getRhs()].baseZeros);
      known.range = operand(0).range.min >= 0 ? Interval{0, operand(0).range.max} : known.range;
    }
    return known;
  }
  if (auto unary = dyn_cast<UnaryOp>(op);
      unary && unary.getKind() == UnaryKind::Neg && isInteger(known.dtype))
    return binaryFacts(BinaryKind::Sub, IndexFacts::constant(known.dtype, 0).splat(known.bits),
                       operand(0));
  if (isa<GridOp>(op)) {
    const int64_t size = operand(result.getResultNumber()).range.max;
    known.range = {0, std::clamp<int64_t>(size, 1, INT32_MAX) - 1};
  } else if (op->hasTrait<PerElement>() || isa<LoadOp>(op)) {
    known.regular = known.allBits();
    for (Value input : op->getOperands().drop_front(isa<LoadOp>(op) ? 1 : 0))
      known.regular &= (*this)[input].uniformBits();
  }
  return known;
}

/// How far one scalar is known to stay below another, by the ways in which people end a loop early.
std::optional<int64_t> IndexAnalysis::marginBetween(Value lower, Value upper) const {
  const IndexFacts &low = (*this)[lower], &high = (*this)[upper];
  if (lower == upper)
    return 0;
  if (const auto distance = high.origin->distanceFrom(*low.origin);
      distance && high.range.minus({*distance, *distance}))
    return distance;
  if (const auto difference = high.range.minus(low.range); difference && difference->min >= 0)
    return difference->min;

  auto minimum = definedAs(BinaryKind::Min, lower);
  auto difference = definedAs(BinaryKind::Sub, lower);
  auto product = definedAs(BinaryKind::Mul, lower);
  auto quotient = product ? definedAs(BinaryKind::FloorDiv, product.getLhs()) : BinaryOp();
  const auto isNatural = [&](Value value) { return (*this)[value].range.min >= 0; };
  if ((minimum && llvm::is_contained(minimum.getOperands(), upper)) ||
      (difference && difference.getLhs() == upper && isNatural(upper) &&
       isNatural(difference.getRhs())) ||
      (quotient && quotient.getLhs() == upper && quotient.getRhs() == product.getRhs() &&
       isNatural(upper) && isNatural(quotient.getRhs())))
    return 0;
  return std::nullopt;
}

/// Whether every element of `lower` is less than its counterpart in `upper`.
bool IndexAnalysis::isBelow(Value lower, Value upper) const {
  const IndexFacts &low = (*this)[lower];
  if (low.range.max < (*this)[upper].range.min)
    return true;

  // Otherwise `lower` must be a counter plus offsets that fit in the room left above the counter.
  const Value bound = uniformScalarOf(upper);
  const std::optional<Interval> offsets = low.offsets();
  if (!bound || !offsets || !low.origin || low.origin->terms.size() != 1)
    return false;
  const auto [counter, coefficient] = low.origin->terms.front();
  const Value limit = limitOf(counter);
  if (coefficient != 1 || !limit)
    return false;
  const std::optional<int64_t> margin = marginBetween(limit, bound);
  const std::optional<Interval> reach = offsets->plus({low.origin->constant, low.origin->constant});
  if (!margin || !reach || (reach->min < 0 && (*this)[counter].range.min < 0))
    return false;
  const unsigned gapBits = std::min({(*this)[counter].baseZeros, (*this)[limit].baseZeros, 62U});
  const std::optional<Interval> excess = reach->minus({*margin, *margin});
  return excess && excess->max < int64_t{1} << gapBits;
}

std::optional<bool> IndexAnalysis::decide(CompareOp compare) const {
  if (!facts.contains(compare)) // Combiners are not analysed.
    return std::nullopt;
  Value lhs = compare.getLhs(), rhs = compare.getRhs();
  if (!isInteger((*this)[lhs].dtype) || !(*this)[lhs].isOrdered() || !(*this)[rhs].isOrdered())
    return std::nullopt;
  const Predicate predicate = compare.getPredicate();
  if (predicate == Predicate::Eq || predicate == Predicate::Ne) {
    const bool differs = isBelow(lhs, rhs) || isBelow(rhs, lhs);
    return differs ? std::optional(predicate == Predicate::Ne) : std::nullopt;
  }
  if (predicate == Predicate::Gt || predicate == Predicate::Le)
    std::swap(lhs, rhs);
  const bool isStrict = predicate == Predicate::Lt || predicate == Predicate::Gt;
  if (isBelow(lhs, rhs))
    return isStrict;
  if ((*this)[lhs].range.min >= (*this)[rhs].range.max)
    return !isStrict;
  return std::nullopt;
}

} // namespace kiln::lowering

// An index is a sum of counters, each times a coefficient: program ids, loops' trips and the bits
// of a place in a tile. If the terms of each index leave no gaps, and no two indices share a
// counter, then an access covers a box of its tensor. A mask or a branch on those counters cuts the
// box down. A tensor is whole once boxes leave nothing of it.

#include "lowering/analysis/Coverage.h"

#include "dialect/ControlFlow.h"
#include "dialect/Teams.h"
#include "lowering/analysis/Provenance.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/DynamicAPInt.h"

#include <map>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

using Integer = llvm::DynamicAPInt;

/// Past this many pieces of a tensor that are still uncovered, the proof gives up.
constexpr size_t kMaxPieces = 4096;

/// A constant, plus counters times coefficients, none of which is 0.
struct Sum {
  Integer constant = Integer(0);
  std::map<unsigned, Integer> terms = {};

  Sum plus(const Sum &other, int64_t scale = 1) const {
    Sum sum = *this;
    sum.constant += other.constant * scale;
    for (const auto &[counter, coefficient] : other.terms)
      sum.terms[counter] += coefficient * scale;
    std::erase_if(sum.terms, [](const auto &term) { return term.second == 0; });
    return sum;
  }
  Sum plus(int64_t number) const { return plus(Sum{Integer(number)}); }
  bool operator==(const Sum &) const = default;
};

/// Each sum is at least 0.
using Conditions = SmallVector<Sum>;

/// From `begin` up to, and without, `end`.
struct Side {
  Integer begin, end;
};
using Box = SmallVector<Side, 3>;

bool isEmpty(const Box &box) {
  return llvm::any_of(box, [](const Side &side) { return side.begin >= side.end; });
}

Box intersection(Box a, const Box &b) {
  for (auto [side, other] : llvm::zip_equal(a, b))
    side = {std::max(side.begin, other.begin), std::min(side.end, other.end)};
  return a;
}

std::vector<Box> without(ArrayRef<Box> boxes, const Box &removed) {
  std::vector<Box> rest;
  for (Box box : boxes) {
    const Box common = intersection(box, removed);
    if (isEmpty(common)) {
      rest.push_back(std::move(box));
      continue;
    }
    for (auto [axis, cut] : llvm::enumerate(common)) {
      for (const Side &side : {Side{box[axis].begin, cut.begin}, Side{cut.end, box[axis].end}})
        if (side.begin < side.end)
          rest.emplace_back(box)[axis] = side;
      box[axis] = cut;
    }
  }
  return rest;
}

/// A box that an access is sure to cover.
struct Footprint {
  ViewOp view;
  bool reads, writes;
  SmallVector<Sum, 3> indices;
  Box box;
};
using Footprints = std::vector<Footprint>;

/// Whether a value may differ from one program or iteration to the next.
bool varies(Value value) {
  return isComputedFrom(value, [](Value source) {
    if (isa<BlockArgument>(source))
      return !isa<KernelOp>(source.getParentBlock()->getParentOp());
    return isa<GridOp, LoadOp>(source.getDefiningOp());
  });
}

/// What is covered whichever of two sides `condition` picks. If programs may pick differently, only
/// what both sides reach by the same indices is sure.
Footprints coveredByBoth(const Footprints &first, const Footprints &second, Value condition) {
  const bool picksDiffer = varies(condition);
  Footprints both;
  for (const Footprint &a : first)
    for (const Footprint &b : second)
      if (a.view == b.view && a.reads == b.reads && a.writes == b.writes &&
          (!picksDiffer || a.indices == b.indices))
        if (Box box = intersection(a.box, b.box); !isEmpty(box) && both.size() < kMaxPieces)
          both.push_back({a.view, a.reads, a.writes, a.indices, std::move(box)});
  return both;
}

Value negatedBy(Value condition) {
  auto unary = condition.getDefiningOp<UnaryOp>();
  return unary && unary.getKind() == UnaryKind::Not ? unary->getOperand(0) : Value();
}

class Prover {
public:
  explicit Prover(KernelOp kernel) : analysis(kernel) {
    for (unsigned bit = 0; bit < kMaxIndexBits; ++bit)
      counts.emplace_back(2);
  }

  /// What a block covers, if it runs wherever `conditions` hold.
  Footprints visit(Block &block, const Conditions &conditions);

private:
  Sum addCounter(Integer count);
  bool addProgramIds(GridOp grid);
  Footprints visitLoop(scf::ForOp loop, Conditions conditions);
  std::optional<Sum> sumOf(const IndexFacts &facts) const;
  bool addConditions(Value mask, bool holds, Conditions &conditions) const;
  Integer lowest(const Sum &sum) const;
  std::optional<Footprint> footprintOf(AccessOpInterface access, Conditions conditions) const;

  const IndexAnalysis analysis;
  /// Each counter runs from 0 to below its count. The first ones are the bits of a tile.
  std::vector<Integer> counts;
  DenseMap<Value, Sum> symbols;
};

Sum Prover::addCounter(Integer count) {
  counts.push_back(std::move(count));
  return {.terms = {{counts.size() - 1, Integer(1)}}};
}

/// Fails unless the grid is known, and has a program.
bool Prover::addProgramIds(GridOp grid) {
  for (auto [id, size] : llvm::zip_equal(grid->getResults(), grid->getOperands())) {
    const int64_t count = analysis[size].asConstant().value_or(0);
    if (count <= 0)
      return false;
    // An id that is taken apart by `//` and `%` is two counters.
    const auto divisorOf = [&, id = id](Operation *user, BinaryKind kind) {
      auto binary = dyn_cast<BinaryOp>(user);
      return binary && binary.getKind() == kind && binary.getLhs() == id
                 ? analysis[binary.getRhs()].asConstant().value_or(0)
                 : 0;
    };
    int64_t divisor = 1;
    for (Operation *user : id.getUsers())
      if (const int64_t by = divisorOf(user, BinaryKind::FloorDiv); by > 0 && count % by == 0)
        divisor = by;
    const Sum quotient = addCounter(Integer(count / divisor));
    const Sum remainder = divisor > 1 ? addCounter(Integer(divisor)) : Sum();
    symbols[id] = remainder.plus(quotient, divisor);
    for (Operation *user : id.getUsers()) {
      if (divisorOf(user, BinaryKind::FloorDiv) == divisor)
        symbols[user->getResult(0)] = quotient;
      if (divisorOf(user, BinaryKind::Mod) == divisor)
        symbols[user->getResult(0)] = remainder;
    }
  }
  return true;
}

std::optional<Sum> Prover::sumOf(const IndexFacts &facts) const {
  if (const std::optional<int64_t> constant = facts.asConstant())
    return Sum{Integer(*constant)};
  if (!facts.origin || !facts.isAffine())
    return std::nullopt;
  Sum sum{Integer(facts.origin->constant)};
  for (auto [symbol, coefficient] : facts.origin->terms) {
    const auto known = symbols.find(symbol);
    if (known == symbols.end())
      return std::nullopt;
    sum = sum.plus(known->second, coefficient);
  }
  for (IndexBits bit : (facts.allBits() & ~facts.uniformBits()).each())
    sum.terms[bit.position()] = Integer(facts.stepOf(bit));
  return sum;
}

Integer Prover::lowest(const Sum &sum) const {
  Integer least = sum.constant;
  for (const auto &[counter, coefficient] : sum.terms)
    if (coefficient < 0)
      least += coefficient * (counts[counter] - 1);
  return least;
}

/// Adds conditions under which `mask` is `holds`. Fails if it is not a test of the counters.
bool Prover::addConditions(Value mask, bool holds, Conditions &conditions) const {
  if (const Value negated = mask ? negatedBy(mask) : Value())
    return addConditions(negated, !holds, conditions);
  const SmallVector<Conjunct> conjuncts = conjunctsOf(mask);
  if (!holds && conjuncts.size() != 1)
    return false;
  for (const Conjunct &conjunct : conjuncts) {
    if (constantOf(conjunct.condition) == int64_t{holds})
      continue;
    auto compare = conjunct.condition.getDefiningOp<CompareOp>();
    if (!compare || dtypeOf(compare.getLhs().getType()) != DType::I64)
      return false;
    const std::optional<Sum> lhs = sumOf(conjunct.stretched(analysis[compare.getLhs()]));
    const std::optional<Sum> rhs = sumOf(conjunct.stretched(analysis[compare.getRhs()]));
    if (!lhs || !rhs)
      return false;
    const Sum above = lhs->plus(*rhs, -1), below = rhs->plus(*lhs, -1);
    switch (compare.getPredicate()) {
    case Predicate::Lt:
      conditions.push_back(holds ? below.plus(-1) : above);
      break;
    case Predicate::Le:
      conditions.push_back(holds ? below : above.plus(-1));
      break;
    case Predicate::Gt:
      conditions.push_back(holds ? above.plus(-1) : below);
      break;
    case Predicate::Ge:
      conditions.push_back(holds ? above : below.plus(-1));
      break;
    case Predicate::Eq:
    case Predicate::Ne:
      // Of the two ways to differ, people mean "after the first".
      if (holds == (compare.getPredicate() == Predicate::Eq))
        conditions.append({above, below});
      else
        conditions.push_back(above.plus(-1));
      break;
    }
  }
  return true;
}

std::optional<Footprint> Prover::footprintOf(AccessOpInterface access,
                                             Conditions conditions) const {
  if (!addConditions(access.getMask(), true, conditions))
    return std::nullopt;
  Box box;
  SmallVector<Sum, 3> indices;
  DenseSet<unsigned> used;
  for (Value index : access.getIndices()) {
    std::optional<Sum> sum = sumOf(analysis[index]);
    if (!sum)
      return std::nullopt;
    std::multimap<Integer, Integer> countsByStep;
    for (const auto &[counter, coefficient] : sum->terms) {
      if (counts[counter] == 1)
        continue;
      if (!used.insert(counter).second)
        return std::nullopt;
      countsByStep.emplace(abs(coefficient), counts[counter]);
    }
    Integer length(1);
    for (const auto &[step, count] : countsByStep) {
      if (step > length)
        return std::nullopt;
      length += step * (count - 1);
    }
    box.push_back({lowest(*sum), lowest(*sum) + length});
    indices.push_back(std::move(*sum));
  }

  // A counter that no index uses may as well be 0.
  const auto dropUnused = [&](Sum sum) {
    std::erase_if(sum.terms, [&](const auto &term) { return !used.contains(term.first); });
    return sum;
  };
  // Whether the condition holds wherever an index is within a bound, to which the box is then cut.
  const auto cutTo = [&](const Sum &condition) {
    for (auto [index, side] : llvm::zip_equal(indices, box)) {
      for (const int64_t sign : {1, -1}) {
        const Sum rest = dropUnused(condition.plus(index, -sign));
        if (lowest(rest) != rest.constant)
          continue;
        if (sign > 0)
          side.begin = std::max(side.begin, -rest.constant);
        else
          side.end = std::min(side.end, rest.constant + 1);
        return true;
      }
    }
    return false;
  };
  for (const Sum &condition : conditions)
    if (lowest(dropUnused(condition)) < 0 && !cutTo(condition))
      return std::nullopt;
  return Footprint{access.getView(), !isa<StoreOp>(access), !isa<LoadOp>(access),
                   std::move(indices), std::move(box)};
}

Footprints Prover::visitLoop(scf::ForOp loop, Conditions conditions) {
  const bool isSpread = isSpreadLoop(loop); // Between them, its teams make every trip from 0.
  const std::optional<Sum> start = isSpread ? Sum() : sumOf(analysis[loop.getLowerBound()]);
  const int64_t step = isSpread ? 1 : analysis[loop.getStep()].asConstant().value_or(0);
  if (!start || step <= 0)
    return {};
  SmallVector<Value> bounds{loop.getUpperBound()};
  if (BinaryOp minimum = definedAs(BinaryKind::Min, bounds.front()))
    bounds = {minimum.getLhs(), minimum.getRhs()};

  SmallVector<Sum> stops;
  std::optional<Integer> mostTrips;
  for (Value bound : bounds) {
    const std::optional<Sum> stop = sumOf(analysis[bound]);
    if (!stop)
      return {};
    stops.push_back(*stop);
    const Integer trips = ceilDiv(-lowest(start->plus(*stop, -1)), Integer(step));
    mostTrips = std::min(mostTrips.value_or(trips), trips);
  }
  if (*mostTrips <= 0)
    return {};
  const Sum counter = start->plus(addCounter(*mostTrips), step);
  symbols[loop.getInductionVar()] = counter;
  for (const Sum &stop : stops)
    conditions.push_back(stop.plus(counter, -1).plus(-1));
  return visit(*loop.getBody(), conditions);
}

Footprints Prover::visit(Block &block, const Conditions &conditions) {
  Footprints covered;
  // An early `return` leaves `if c` followed by `if not c`.
  DenseMap<Value, Footprints> coveredIf;
  for (Operation &op : block) {
    if (auto grid = dyn_cast<GridOp>(op); grid && !addProgramIds(grid))
      return {};
    if (auto access = dyn_cast<AccessOpInterface>(op))
      if (std::optional<Footprint> footprint = footprintOf(access, conditions))
        covered.push_back(std::move(*footprint));
    if (auto loop = dyn_cast<scf::ForOp>(op))
      llvm::append_range(covered, visitLoop(loop, conditions));
    auto branch = dyn_cast<scf::IfOp>(op);
    if (!branch)
      continue;

    if (tailOf(branch)) { // Its sides touch the same elements, and the first says so plainly.
      llvm::append_range(covered, visit(*branch.thenBlock(), conditions));
      continue;
    }
    const Value condition = branch.getCondition();
    if (Conditions taken = conditions; addConditions(condition, true, taken)) {
      llvm::append_range(covered, visit(*branch.thenBlock(), taken));
      if (Conditions passed = conditions;
          branch.elseBlock() && addConditions(condition, false, passed))
        llvm::append_range(covered, visit(*branch.elseBlock(), passed));
      continue;
    }
    Footprints other = branch.elseBlock() ? visit(*branch.elseBlock(), conditions) : Footprints();
    llvm::append_range(other, coveredIf.lookup(negatedBy(condition)));
    const Footprints &own = coveredIf[condition] = visit(*branch.thenBlock(), conditions);
    llvm::append_range(covered, coveredByBoth(own, other, condition));
  }
  return covered;
}

bool isCovered(ViewOp view, const Footprints &footprints, bool Footprint::*counts) {
  Box whole;
  for (Value extent : view.getShape()) {
    const std::optional<int64_t> size = constantOf(extent);
    if (!size)
      return false;
    whole.push_back({Integer(0), Integer(*size)});
  }
  std::vector<Box> rest{whole};
  for (const Footprint &footprint : footprints)
    if (footprint.view == view && footprint.*counts && rest.size() <= kMaxPieces)
      rest = without(rest, footprint.box);
  return llvm::all_of(rest, isEmpty);
}

} // namespace

WholeTensors findWholeTensors(KernelOp kernel) {
  const Footprints footprints = Prover(kernel).visit(*kernel.getBody(), {});
  WholeTensors whole;
  for (ViewOp view : kernel.getBody()->getOps<ViewOp>()) {
    // A tensor's flat view has its name too.
    const auto note = [&](std::vector<std::string> &names, bool Footprint::*counts) {
      if (!llvm::is_contained(names, view.getName()) && isCovered(view, footprints, counts))
        names.push_back(view.getName().str());
    };
    note(whole.read, &Footprint::reads);
    note(whole.written, &Footprint::writes);
  }
  return whole;
}

} // namespace kiln::lowering

#include "lowering/passes/Passes.h"

#include "dialect/ControlFlow.h"
#include "dialect/Teams.h"
#include "dialect/Work.h"
#include "lowering/analysis/IndexAnalysis.h"
#include "lowering/analysis/Recomputable.h"
#include "lowering/passes/BuildElement.h"

#include "lowering/analysis/Copies.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Two users of masks share a branch if no more than this many instructions an element part them.
constexpr int64_t kMaxWorkBetween = 6;

/// A part of a mask that a scalar can vouch for: `index < bound`, say, holds everywhere if it holds
/// at the two ends of an affine index, and the index does not wrap between them.
struct EdgeTest {
  Value index; ///< Null if the mask is a splat, and so its own witness.
  IndexBits lowest = {};
  IndexBits highest = {};
  /// Whether the index is the same in every program and iteration, as `arange(BLOCK)` is.
  bool isFixed = false;
};

/// Consecutive operations of a block that will be doubled, and the tests that will choose a copy.
struct Stretch {
  Operation *first = nullptr;
  Operation *last = nullptr;
  llvm::SmallSetVector<Value, 4> tests;
  int64_t elements = 0; ///< Of its largest masked tile.
  int64_t workSinceLast = 0;
  bool onlyLoads = true;
};

class TailSplitter {
public:
  explicit TailSplitter(KernelOp kernel) : analysis(kernel), recomputable(kernel) {}

  void run(KernelOp kernel) {
    kernel.walk([&](AccessOpInterface access) {
      if (access.getMask() && isa<TileType>(access.getMask().getType()))
        findEdgeTests(access.getMask());
    });
    kernel.walk([&](Operation *op) { traceTests(op); });
    kernel.walk([&](Block *block) { findStretches(*block); });
    // The analyses know the original values alone, so all that needs them comes first.
    SmallVector<scf::IfOp> branches;
    for (const Stretch &stretch : stretches) {
      branches.push_back(split(stretch));
      splitAgainForChunks(branches.back(), stretch);
    }
    for (scf::IfOp branch : branches)
      redirectUses(branch);
  }

private:
  void findEdgeTests(Value mask);
  std::optional<EdgeTest> asEdgeTest(Value mask) const;
  void traceTests(Operation *op);
  void findStretches(Block &block);
  bool canRise(Operation *op) const;
  Value buildWitness(TileBuilder &builder, Value test) const;
  Value assumingTestsPass(TileBuilder &builder, const Stretch &stretch, Value value,
                          IRMapping &copies) const;
  scf::IfOp split(const Stretch &stretch);
  void splitAgainForChunks(scf::IfOp branch, const Stretch &stretch);
  static void redirectUses(scf::IfOp branch);

  const IndexAnalysis analysis;
  const RecomputableTiles recomputable;
  DenseSet<Value> searched;
  DenseMap<Value, EdgeTest> edgeTests;
  /// For a recomputable tile, the edge tests that it is made from.
  DenseMap<Value, llvm::SmallSetVector<Value, 4>> testsBehind;
  SmallVector<Stretch> stretches;
};

void TailSplitter::findEdgeTests(Value mask) {
  SmallVector<Value> conjuncts{mask};
  while (!conjuncts.empty()) {
    const Value conjunct = conjuncts.pop_back_val();
    if (!searched.insert(conjunct).second)
      continue;
    Operation *op = conjunct.getDefiningOp();
    auto binary = dyn_cast_if_present<BinaryOp>(op);
    if (rearranges(op) || (binary && binary.getKind() == BinaryKind::And))
      llvm::append_range(conjuncts, op->getOperands());
    else if (const std::optional<EdgeTest> test = asEdgeTest(conjunct))
      edgeTests[conjunct] = *test;
  }
}

std::optional<EdgeTest> TailSplitter::asEdgeTest(Value mask) const {
  if (uniformScalarOf(mask))
    return constantOf(mask) ? std::nullopt : std::optional(EdgeTest());
  auto compare = mask.getDefiningOp<CompareOp>();
  if (!compare || !recomputable.contains(mask) || compare.getPredicate() == Predicate::Eq ||
      compare.getPredicate() == Predicate::Ne)
    return std::nullopt;
  Value index = compare.getLhs(), bound = compare.getRhs();
  if (!uniformScalarOf(bound))
    std::swap(index, bound);
  const IndexFacts &facts = analysis[index];
  const std::optional<Interval> offsets = facts.offsets();
  if (!uniformScalarOf(bound) || !isInteger(facts.dtype) || !facts.isAffine() || !offsets ||
      offsets->max - offsets->min > llvm::maxIntN(bitWidth(facts.dtype)))
    return std::nullopt;
  // A pattern that is fixed when compiling, such as `arange(64) < 34`, has no full case.
  EdgeTest test{.index = index, .isFixed = facts.origin && facts.origin->terms.empty()};
  if (test.isFixed && constantOf(bound))
    return std::nullopt;
  for (IndexBits bit : facts.allBits().each())
    (facts.stepOf(bit) < 0 ? test.lowest : test.highest) |= bit;
  return test;
}

void TailSplitter::traceTests(Operation *op) {
  if (!recomputable.contains(op))
    return;
  const Value result = op->getResult(0);
  llvm::SmallSetVector<Value, 4> tests;
  if (edgeTests.contains(result))
    tests.insert(result);
  else
    for (Value operand : op->getOperands())
      tests.insert_range(testsBehind.lookup(operand));
  if (!tests.empty())
    testsBehind[result] = std::move(tests);
}

/// Whether `op` can leave a stretch through its top. Scalars and recomputable tiles must, since the
/// results of a branch are opaque to later passes.
bool TailSplitter::canRise(Operation *op) const {
  return recomputable.contains(op) || isa<ConstantOp>(op) ||
         (op->hasTrait<PerElement>() && !isa<TileType>(op->getResult(0).getType()));
}

void TailSplitter::findStretches(Block &block) {
  // The tail of a box is never full.
  if (tailOf(block.getParentOp()) && holdsAny<StoreBoxOp>(block.getParentOp()))
    return;
  Stretch open;
  const auto close = [&] {
    if (open.first)
      stretches.push_back(open);
    open = {};
  };
  // A branch is prefetched whole, and arithmetic in it would wait for the loads.
  const bool setsLoadsApart =
      isa<scf::ForOp>(block.getParentOp()) && !isSpreadLoop(block.getParentOp());
  for (Operation &op : block) {
    if (canRise(&op))
      continue;
    if (setsLoadsApart && open.first && open.onlyLoads && !isa<LoadOp>(op))
      close();
    if (op.getNumRegions() || op.hasTrait<OpTrait::IsTerminator>() ||
        isa<MultiplyOp, SettleOp>(op) ||
        !llvm::all_of(op.getResultTypes(), llvm::IsaPred<TileType>)) {
      close();
      continue;
    }
    // A copy stays with its mask, which tells the length of each chunk only in the form of its
    // tests.
    bool usesTests =
        isa<FetchOp>(op) && open.last && llvm::is_contained(open.last->getUsers(), &op);
    for (Value operand : op.getOperands())
      if (const auto found = testsBehind.find(operand); found != testsBehind.end()) {
        open.tests.insert_range(found->second);
        open.elements = std::max(open.elements, elementCount(operand.getType()));
        usesTests = true;
      }
    if (usesTests) {
      open.first = open.first ? open.first : &op;
      open.last = &op;
      open.onlyLoads &= isa<LoadOp>(op);
      open.workSinceLast = 0;
    } else if (op.hasTrait<PerElement>()) {
      open.workSinceLast += instructionsPerElement(&op) * elementCount(op.getResult(0).getType());
      if (open.workSinceLast > kMaxWorkBetween * open.elements)
        close();
    }
  }
  close();
}

Value TailSplitter::buildWitness(TileBuilder &builder, Value test) const {
  const auto [index, lowest, highest, isFixed] = edgeTests.at(test);
  if (!index)
    return uniformScalarOf(test);
  auto compare = test.getDefiningOp<CompareOp>();
  const bool isLess =
      compare.getPredicate() == Predicate::Lt || compare.getPredicate() == Predicate::Le;
  const Value hardest =
      buildElement(builder, test, isLess == (index == compare.getLhs()) ? highest : lowest);
  if (analysis[index].isExact())
    return hardest;
  const Value low = buildElement(builder, index, lowest);
  const Value high = buildElement(builder, index, highest);
  return builder.bitAnd(hardest, builder.compare(Predicate::Le, low, high));
}

Value TailSplitter::assumingTestsPass(TileBuilder &builder, const Stretch &stretch, Value value,
                                      IRMapping &copies) const {
  if (copies.contains(value) || !testsBehind.contains(value))
    return copies.lookupOrDefault(value);
  if (stretch.tests.contains(value)) {
    copies.map(value, builder.constant(value.getType(), 1));
  } else {
    for (Value operand : value.getDefiningOp()->getOperands())
      assumingTestsPass(builder, stretch, operand, copies);
    builder.clone(*value.getDefiningOp(), copies);
  }
  return copies.lookup(value);
}

/// A tile leaves a branch in registers, all at once, so it had better leave before it is widened.
void sinkWidenings(llvm::SetVector<Operation *> &members, Operation *last) {
  const auto isMember = [&](Operation *user) { return members.contains(user); };
  const auto widthOf = [](Value tile) { return bitWidth(dtypeOf(tile.getType())); };
  for (Operation *op : llvm::reverse(members))
    if (auto cast = dyn_cast<CastOp>(op); cast && op != last &&
                                          widthOf(cast) > widthOf(cast.getInput()) &&
                                          llvm::none_of(op->getUsers(), isMember))
      op->moveAfter(last);
  members.remove_if([&](Operation *op) { return last->isBeforeInBlock(op); });
}

/// Moves the stretch into the second branch of a new `if`, with its mask-free twin in the first.
scf::IfOp TailSplitter::split(const Stretch &stretch) {
  const auto span = llvm::make_range(stretch.first->getIterator(), ++stretch.last->getIterator());
  llvm::SetVector<Operation *> members;
  for (Operation &op : llvm::make_early_inc_range(span)) {
    if (canRise(&op))
      op.moveBefore(stretch.first);
    else
      members.insert(&op);
  }
  sinkWidenings(members, stretch.last);
  SmallVector<Value> escaping;
  for (Operation *op : members)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUsers(), [&](Operation *user) { return !members.contains(user); }))
        escaping.push_back(result);

  TileBuilder builder(stretch.first);
  Value isFull;
  for (Value test : stretch.tests)
    isFull = builder.both(isFull, buildWitness(builder, test));
  auto branch = scf::IfOp::create(builder, ValueRange(escaping).getTypes(), isFull,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  const bool isCommon =
      llvm::any_of(stretch.tests, [&](Value test) { return edgeTests.at(test).isFixed; });
  markTail(branch, isCommon ? Tail::Common : Tail::Rare);

  builder.setInsertionPointToEnd(branch.thenBlock());
  IRMapping copies;
  for (Operation *op : members) {
    for (Value operand : op->getOperands())
      assumingTestsPass(builder, stretch, operand, copies);
    builder.clone(*op, copies);
    op->moveBefore(branch.elseBlock(), branch.elseBlock()->end());
  }
  scf::YieldOp::create(builder,
                       llvm::map_to_vector(escaping, [&](Value v) { return copies.lookup(v); }));
  builder.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(builder, escaping);
  return branch;
}

/// Copies of whole chunks are far cheaper than those that may end anywhere. So a tile that only
/// lacks rows, as every tile of a small batch does, gets a twin of its own.
void TailSplitter::splitAgainForChunks(scf::IfOp branch, const Stretch &stretch) {
  Block &tail = *branch.elseBlock();
  Stretch inner{&tail.front(), tail.back().getPrevNode(), {}};
  for (FetchOp fetch : tail.getOps<FetchOp>())
    for (Value test : testsWithinChunks(fetch, analysis))
      if (stretch.tests.contains(test))
        inner.tests.insert(test);
  if (branch.getNumResults() == 0 && !inner.tests.empty() &&
      inner.tests.size() < stretch.tests.size())
    split(inner);
}

void TailSplitter::redirectUses(scf::IfOp branch) {
  for (auto [inner, result] : llvm::zip(branch.elseYield().getOperands(), branch.getResults()))
    Value(inner).replaceUsesWithIf(
        result, [&](OpOperand &use) { return use.getOwner()->getBlock() != branch.elseBlock(); });
}

} // namespace

void splitTails(KernelOp kernel) { TailSplitter(kernel).run(kernel); }

} // namespace kiln::lowering

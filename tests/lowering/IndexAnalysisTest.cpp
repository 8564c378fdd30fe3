// The index analysis, and what is concluded from it, against runs of random kernels. A failure
// prints its kernel and launch.

#include "dialect/Context.h"
#include "dialect/TileBuilder.h"
#include "lowering/PassTable.h"
#include "lowering/analysis/AccessPattern.h"
#include "lowering/analysis/Hazards.h"
#include "tests/lowering/RandomKernel.h"

#include "mlir/IR/Verifier.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringSet.h"

#include <algorithm>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering::test {
namespace {

constexpr unsigned kLaunches = 3;

std::string textOf(auto printable) {
  std::string text;
  llvm::raw_string_ostream(text) << printable;
  return text;
}

/// How much was checked, to show that the kernels reach what they should.
struct Coverage {
  DenseSet<OperationName> operations;
  unsigned decidedByCounters = 0;
  unsigned wideAccesses = 0;
  unsigned apartAcrossTrips = 0;
};

/// Watches one launch, and holds each claim against the values that it computes.
class Audit {
public:
  Audit(const IndexAnalysis &analysis, const HazardAnalysis &hazards, Coverage &coverage)
      : analysis(analysis), hazards(hazards), coverage(coverage) {}

  void launch(KernelOp kernel, const Launch &launch) {
    run.onValue = [&](Value value) {
      checkFacts(value);
      if (auto compare = value.getDefiningOp<CompareOp>())
        checkDecision(compare);
      forgetVisitsAtFirstTrip(value);
    };
    run.onAccess = [&](AccessOpInterface access) {
      checkPattern(access);
      if (auto loop = dyn_cast<scf::ForOp>(access->getParentOp()))
        checkDisjointness(access.getIndices()[0], loop);
    };
    run.run(kernel, launch);
  }

  /// The first claim that was false, if any. Later ones may only follow from it.
  std::string fault;

private:
  struct Visit {
    Value index;
    int64_t counter;
    std::vector<uint64_t> elements;
  };

  void expect(bool isTrue, const Twine &otherwise, Value value) {
    if (!isTrue && fault.empty())
      fault = otherwise.str() + ": " + textOf(value);
  }

  void expectHolds(const IndexFacts &facts, const Tile &tile, Value value) {
    const auto result = holds(facts, tile, [&](Value symbol) { return run.scalar(symbol); });
    expect(static_cast<bool>(result), result.message(), value);
  }

  void checkFacts(Value value) {
    expectHolds(analysis[value], run[value], value);
    if (Operation *op = value.getDefiningOp())
      coverage.operations.insert(op->getName());
  }

  void checkDecision(CompareOp compare) {
    const std::optional<bool> outcome = analysis.decide(compare);
    if (!outcome)
      return;
    expect(!llvm::is_contained(run[compare].elements, uint64_t{!*outcome}), "wrongly decided",
           compare);
    const Interval a = analysis[compare.getLhs()].range, b = analysis[compare.getRhs()].range;
    coverage.decidedByCounters += a.max > b.min && b.max > a.min;
  }

  /// Each run is adjacent in memory, and as aligned as its plan says. A direct one has one mask.
  void checkPattern(AccessOpInterface access) {
    const AccessPattern pattern(access, analysis);
    const Value index = access.getIndices()[0];
    ViewOp view = access.getView();
    Tile tile = run[index];
    std::vector<uint64_t> &addresses = tile.elements;
    for (uint64_t &address : addresses)
      address = run.scalar(view.getAddress()) +
                address * run.scalar(view.getStrides()[0]) * pattern.elementBytes;
    expectHolds(pattern.address, tile, index);

    const unsigned bits = pattern.address.bits;
    const AccessPlan plan = pattern.plan(Layout::blocked(IndexBits::first(bits).each(), bits, 0));
    const bool isDirect = plan.method == AccessPlan::Method::Direct;
    const Tile *mask = isDirect && access.getMask() ? &run[access.getMask()] : nullptr;
    for (IndexBits first : (IndexBits::first(bits) & ~plan.run.reach()).subsets()) {
      const uint64_t start = addresses[first.value()];
      expect(start % (isDirect ? plan.runBytes : plan.alignment) == 0, "misaligned", index);
      for (RunBits place : RunBits::values(plan.run.size())) {
        const unsigned at = (first | plan.run(place)).value();
        expect(addresses[at] == start + place.value() * pattern.elementBytes, "not adjacent",
               index);
        expect(!mask || mask->elements[at] == mask->elements[first.value()], "uneven mask", index);
      }
    }
    coverage.wideAccesses += !plan.run.empty();
  }

  void forgetVisitsAtFirstTrip(Value value) {
    scf::ForOp loop = scf::getForInductionVarOwner(value);
    if (loop && value == loop.getInductionVar() &&
        run.scalar(value) == run.scalar(loop.getLowerBound()))
      visits.erase(loop);
  }

  void checkDisjointness(Value index, scf::ForOp loop) {
    const Visit now{index, run.scalar(loop.getInductionVar()), run[index].elements};
    for (const Visit &earlier : visits[loop]) {
      const bool isSameTrip = earlier.counter == now.counter;
      if (std::ranges::find_first_of(earlier.elements, now.elements) != earlier.elements.end())
        expect(!hazards.areDisjoint(earlier.index, index, isSameTrip ? nullptr : &*loop),
               "meets an index that is said to be apart", index);
    }
    if (visits[loop].size() == 1 && visits[loop][0].counter != now.counter)
      coverage.apartAcrossTrips += hazards.areDisjoint(index, index, loop);
    visits[loop].push_back(now);
  }

  const IndexAnalysis &analysis;
  const HazardAnalysis &hazards;
  Coverage &coverage;
  Interpreter run;
  /// The accesses that each `for` has made since it began.
  DenseMap<Operation *, std::vector<Visit>> visits;
};

TEST(IndexAnalysis, EveryFactAndConclusionHolds) {
  const std::unique_ptr<MLIRContext> context = createContext();
  Random random(1);
  Coverage coverage;
  for (unsigned made = 0; made < 1500; ++made) {
    const OwningOpRef<KernelOp> kernel = randomKernel(*context, random, /*exchanges=*/true);
    const IndexAnalysis analysis(*kernel);
    const HazardAnalysis hazards(*kernel);
    for (unsigned count = 0; count < kLaunches; ++count) {
      const Launch launch = randomLaunch(*kernel, random);
      Audit audit(analysis, hazards, coverage);
      audit.launch(*kernel, launch);
      ASSERT_EQ(audit.fault, "") << "in kernel " << made << ", with "
                                 << testing::PrintToString(launch.arguments) << textOf(*kernel);
    }
  }
  for (OperationName name : context->getRegisteredOperations())
    EXPECT_TRUE(coverage.operations.contains(name) || !IndexAnalysis::hasRuleFor(name))
        << "RandomKernel.cpp must make " << textOf(name);
  EXPECT_GT(coverage.decidedByCounters, 100U);
  EXPECT_GT(coverage.wideAccesses, 100U);
  EXPECT_GT(coverage.apartAcrossTrips, 20U);
}

/// Random kernels seldom have two indices that take turns, so this makes pairs that nearly do.
TEST(Hazards, IndicesThatAreSaidToTakeTurnsNeverMeet) {
  const std::unique_ptr<MLIRContext> context = createContext();
  Random random(3);
  unsigned apartThoughInterleaved = 0;
  for (unsigned made = 0; made < 400; ++made) {
    const OwningOpRef<KernelOp> owned = randomKernel(*context, random, /*exchanges=*/false);
    KernelOp kernel = *owned;
    auto b = TileBuilder(kernel.getLoc(), context.get());
    b.setInsertionPointToEnd(kernel.getBody());
    const Value symbol = kernel.getBody()->getArguments().back();
    const auto number = [&](int64_t value) { return b.constant(DType::I64, value); };
    auto loop = scf::ForOp::create(b, number(0), number(4), number(random.oneOf({1, 2})));
    b.setInsertionPointToStart(loop.getBody());
    const int64_t period = random.oneOf({4, 6, 8, 12, -8}),
                  jump = random.oneOf<int64_t>({0, 4, 24, 36, 3, INT64_MIN / 2 + 6});
    const auto someIndex = [&] {
      Value start = b.add(b.mul(loop.getInductionVar(), jump), random.between(-9, 9));
      start = b.add(start, b.mul(symbol, random.oneOf({1, 1, 1, 1, 5, 9})));
      const Value rows = b.mul(b.iota({4, 1}), period * random.oneOf({1, 1, 2}));
      const Value columns = b.mul(b.iota({1, 2}), random.oneOf({1, 1, 2, -1}));
      return b.add(b.broadcast(start, {4, 2}),
                   b.add(b.broadcast(rows, {4, 2}), b.broadcast(columns, {4, 2})));
    };
    const Value first = someIndex(), second = someIndex();
    const HazardAnalysis hazards(kernel);
    const bool isApartInTrip = hazards.areDisjoint(first, second, nullptr);
    const bool isApartAcross = hazards.areDisjoint(first, second, loop);

    std::vector<std::vector<uint64_t>> firsts, seconds;
    Interpreter run;
    run.onValue = [&](Value value) {
      if (value == first || value == second)
        (value == first ? firsts : seconds).push_back(run[value].elements);
    };
    run.run(kernel, randomLaunch(kernel, random));
    for (auto [i, some] : llvm::enumerate(firsts))
      for (auto [j, others] : llvm::enumerate(seconds))
        if (i == j ? isApartInTrip : isApartAcross) {
          ASSERT_EQ(std::ranges::find_first_of(some, others), some.end()) << textOf(loop);
          apartThoughInterleaved += std::ranges::min(some) < std::ranges::max(others) &&
                                    std::ranges::min(others) < std::ranges::max(some);
        }
  }
  EXPECT_GT(apartThoughInterleaved, 100U);
}

TEST(IndexAnalysis, PassesOnMasksAndLoopsKeepResultsAndStayInBounds) {
  const llvm::StringSet<> passes = {"mask-accesses", "simplify",     "prove-masks",
                                    "split-tails",   "unroll-loops", "prefetch-loads"};
  size_t stored = 0;
  const std::unique_ptr<MLIRContext> context = createContext();
  Random random(2);
  for (unsigned made = 0; made < 600; ++made) {
    const OwningOpRef<KernelOp> owned = randomKernel(*context, random, /*exchanges=*/false);
    KernelOp kernel = *owned;
    const OwningOpRef<KernelOp> lowered = kernel.clone();
    Options options;
    options.schedule.unroll = random.oneOf({1, 2, 4});
    options.schedule.stages = random.oneOf({1, 2});
    Report report;
    for (const Pass &pass : passTable())
      ASSERT_TRUE(!passes.contains(pass.name) || succeeded(pass.run(*lowered, options, report)));
    ASSERT_TRUE(succeeded(verify(*lowered)));

    for (unsigned count = 0; count < kLaunches; ++count) {
      const Launch launch = randomLaunch(kernel, random);
      Interpreter before, after;
      if (!before.run(kernel, launch))
        continue;
      ASSERT_TRUE(after.run(*lowered, launch) && !after.leftItsTensor &&
                  after.stored == before.stored)
          << "in kernel " << made << ", with " << testing::PrintToString(launch.arguments)
          << textOf(kernel) << textOf(*lowered);
      stored += before.stored.size();
    }
  }
  EXPECT_GT(stored, 5000U);
}

} // namespace
} // namespace kiln::lowering::test

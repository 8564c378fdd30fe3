// Each transfer function against brute force. Its inputs are random tiles, each with any facts that
// are true of it: so one may be known to be constant by its range, say, and not by its steps.

#include "dialect/Context.h"
#include "dialect/Kinds.h"
#include "tests/lowering/BruteForce.h"

#include <algorithm>
#include <bit>

namespace kiln::lowering::test {
namespace {

/// For each function, kind and type.
constexpr int kTrials = 2000;

struct Sample {
  Tile tile;
  IndexFacts facts;
};

std::ostream &operator<<(std::ostream &stream, const Sample &sample) {
  return stream << "\n  " << describe(sample.tile) << ", known as " << describe(sample.facts);
}

class IndexFactsTest : public testing::Test {
protected:
  IndexFactsTest() {
    for (int64_t value : {int64_t{3}, int64_t{-40}, INT64_MAX - 2}) {
      symbols.addArgument(mlir::IntegerType::get(context.get(), 64),
                          mlir::UnknownLoc::get(context.get()));
      symbolValues.push_back(value);
    }
  }

  unsigned someBits() { return random.between(0, 4); }

  Sample sample(DType dtype, unsigned bits) {
    Tile tile = someTile(isInteger(dtype) ? dtype : DType::I8, bits);
    tile = converted(std::move(tile), dtype);
    return {tile, someFactsOf(tile, dtype)};
  }

  testing::AssertionResult holdsOf(const IndexFacts &facts, const Tile &tile) const {
    return holds(facts, tile, [&](mlir::Value symbol) {
      return symbolValues[llvm::cast<mlir::BlockArgument>(symbol).getArgNumber()];
    });
  }

  /// Tries `trial` with each type that `domain` has, until one fails.
  void forEachType(const ir::Domain &domain, llvm::function_ref<void(DType)> trial) {
    for (DType dtype : support::kAllDTypes) {
      const int trials = isInteger(dtype) ? kTrials : kTrials / 20;
      for (int count = 0; count < trials && domain.contains(dtype) && !HasFailure(); ++count)
        trial(dtype);
    }
  }

  static constexpr ir::Domain kAnyType{"any type", [](DType) { return true; }};
  Random random{1};

private:
  /// Constant, affine, or affine along some bits from bases that are multiples of a power of two.
  Tile someTile(DType dtype, unsigned bits) {
    Tile tile{{elementFor(dtype), {int64_t{1} << bits}}, std::vector<uint64_t>(1U << bits)};
    const bool isConstant = random.percent(30);
    const unsigned wild = isConstant || random.percent(60) ? 0 : random.below(1U << bits);
    const unsigned zeros = isConstant || random.percent(40) ? 0 : random.between(1, 6);
    // A few steps of the last of these pass the sign bit.
    const int64_t large = int64_t{3} << (bitWidth(dtype) - 4);
    const uint64_t stride =
        isConstant ? 0 : random.oneOf<int64_t>({1, 1, 1, 1, 2, 8, -1, 3, large});
    const uint64_t baseBits = random.percent(15) ? 0 : ~uint64_t{0} << zeros;
    std::vector<uint64_t> steps(bits);
    for (auto [position, step] : llvm::enumerate(steps))
      step = isConstant || random.percent(75) ? stride << position
             : random.percent(40)             ? 0
                                              : someNumber(random, dtype);
    for (auto [index, element] : llvm::enumerate(tile.elements)) {
      const size_t regular = index & ~wild;
      element = regular
                    ? tile.elements[index ^ (regular & -regular)] + steps[std::countr_zero(regular)]
                    : someNumber(random, dtype) & baseBits;
      element = fuzz::wrap(tile.type.element, element);
    }
    return tile;
  }

  /// What an element gains when `bit` is set, if that is the same for all.
  static std::optional<int64_t> stepAlong(IndexBits bit, const Tile &tile, DType dtype) {
    const auto gainAt = [&](size_t index) {
      return llvm::SignExtend64(tile.elements[index | bit.value()] - tile.elements[index],
                                bitWidth(dtype));
    };
    for (size_t index = 0; index < tile.elements.size(); ++index)
      if (!(index & bit.value()) && gainAt(index) != gainAt(0))
        return std::nullopt;
    return isInteger(dtype) || gainAt(0) == 0 ? std::optional(gainAt(0)) : std::nullopt;
  }

  Interval someRangeOf(const Tile &tile, DType dtype) {
    const Interval limits = Interval::of(dtype);
    Interval range{INT64_MAX, INT64_MIN};
    for (size_t index = 0; index < tile.elements.size(); ++index)
      range = {std::min(range.min, numberAt(tile, index)),
               std::max(range.max, numberAt(tile, index))};
    if (random.percent(15))
      range.min = std::min(range.min, someNumber(random, dtype));
    if (random.percent(15))
      range.max = std::max(range.max, someNumber(random, dtype));
    return random.percent(15) || (dtype == DType::U64 && range.min < 0) ? limits : range;
  }

  /// The most that is true, with parts of it forgotten.
  IndexFacts someFactsOf(const Tile &tile, DType dtype) {
    IndexFacts facts = IndexFacts::unknown(dtype, llvm::Log2_64(tile.elements.size()));
    const int forgetfulness = random.oneOf({0, 0, 0, 30, 100});
    for (IndexBits bit : facts.allBits().each())
      if (const auto step = stepAlong(bit, tile, dtype); step && !random.percent(forgetfulness)) {
        facts.regular |= bit;
        facts.stepOf(bit) = *step;
      }
    if (!isInteger(dtype))
      return facts;

    uint64_t bases = 0;
    for (auto [index, element] : llvm::enumerate(tile.elements))
      bases |= index & facts.regular.value() ? 0 : element;
    facts.baseZeros = std::countr_zero(bases);
    if (random.percent(20))
      facts.baseZeros = random.between(0, facts.baseZeros);
    facts.range = someRangeOf(tile, dtype);
    if (dtype == DType::I64 && facts.isAffine() && random.percent(80)) {
      uint64_t rest = tile.elements[0];
      facts.origin.emplace();
      for (auto [symbol, value] : llvm::zip(symbols.getArguments(), symbolValues))
        if (const int64_t coefficient = random.oneOf({0, 0, 0, 1, -1, 8})) {
          facts.origin->terms.emplace_back(symbol, coefficient);
          rest -= static_cast<uint64_t>(value) * coefficient;
        }
      facts.origin->constant = static_cast<int64_t>(rest);
    }
    return facts;
  }

  std::unique_ptr<mlir::MLIRContext> context = ir::createContext();
  mlir::Block symbols;
  std::vector<int64_t> symbolValues;
};

TEST_F(IndexFactsTest, TheCheckSeesEachKindOfFalseClaim) {
  const Tile tile{{fuzz::Element::I64, {4}}, {0, 1, 2, 3}};
  const IndexFacts truth = IndexFacts::iota(DType::I64, 2);
  EXPECT_TRUE(holdsOf(truth, tile));
  const auto isRefused = [&](auto falsify) {
    IndexFacts facts = truth;
    falsify(facts);
    return !holdsOf(facts, tile);
  };
  EXPECT_TRUE(isRefused([](IndexFacts &facts) { facts.steps[1] = 0; }));
  EXPECT_TRUE(isRefused([](IndexFacts &facts) { facts.range.min = 1; }));
  EXPECT_TRUE(isRefused([](IndexFacts &facts) { facts.range.max = 2; }));
  EXPECT_TRUE(isRefused([](IndexFacts &facts) { facts.origin->constant = 4; }));
  EXPECT_TRUE(isRefused([](IndexFacts &facts) {
    facts = facts.keeping(IndexBits::at(0));
    ++facts.baseZeros;
  }));
}

TEST_F(IndexFactsTest, ConstantsIotasAndSplats) {
  forEachType(ir::kIntegers, [&](DType dtype) {
    const int64_t number = someNumber(random, dtype);
    const Tile scalar = converted({{fuzz::Element::I64}, {static_cast<uint64_t>(number)}}, dtype);
    EXPECT_TRUE(holdsOf(IndexFacts::constant(dtype, number), scalar));

    const unsigned bits = someBits();
    const Sample one = sample(dtype, 0);
    EXPECT_TRUE(holdsOf(one.facts.splat(bits), fuzz::broadcastTile(one.tile, {1 << bits}))) << one;
  });
  for (DType dtype : kIntegerTypes)
    for (unsigned bits : {0, 1, 7, 8, 9})
      EXPECT_TRUE(holdsOf(IndexFacts::iota(dtype, bits),
                          converted(fuzz::positionsAlong({1 << bits}, {0}), dtype)));
}

TEST_F(IndexFactsTest, Keeping) {
  forEachType(kAnyType, [&](DType dtype) {
    const Sample a = sample(dtype, someBits());
    ASSERT_TRUE(holdsOf(a.facts, a.tile)) << "the test's own facts are false";
    EXPECT_TRUE(holdsOf(a.facts.keeping(IndexBits(random.below(16))), a.tile)) << a;
  });
}

TEST_F(IndexFactsTest, Rearranging) {
  forEachType(kAnyType, [&](DType dtype) {
    const Sample a = sample(dtype, someBits());
    // Each bit of the input is moved or fixed, and new bits repeat elements.
    std::vector<IndexBits> sources(random.below(2));
    Rearrangement rearrangement;
    for (IndexBits bit : a.facts.allBits().each())
      if (random.percent(65))
        sources.push_back(bit);
      else if (random.percent(60))
        rearrangement.offset |= bit;
    random.shuffle(sources);
    rearrangement.map.assign(sources.begin(), sources.end());

    Tile result{a.tile.type, {}};
    for (IndexBits index : IndexBits::values(sources.size()))
      result.elements.push_back(
          a.tile.elements[(rearrangement.map(index) ^ rearrangement.offset).value()]);
    EXPECT_TRUE(holdsOf(a.facts.rearranged(rearrangement), result)) << a;
  });
}

TEST_F(IndexFactsTest, Casts) {
  forEachType(kAnyType, [&](DType dtype) {
    const Sample a = sample(dtype, someBits());
    for (DType target : support::kAllDTypes)
      ASSERT_TRUE(holdsOf(a.facts.castTo(target), converted(a.tile, target))) << a;
  });
}

TEST_F(IndexFactsTest, EveryBinaryOperation) {
  for (ir::BinaryKind kind : kBinaryKinds) {
    const llvm::StringRef keyword = stringifyEnum(kind);
    if (kind != ir::BinaryKind::ApproxDiv) // The evaluator has no arithmetic for it.
      forEachType(traitsOf(kind).domain, [&](DType dtype) {
        const Sample a = sample(dtype, someBits()), b = sample(dtype, a.facts.bits);
        EXPECT_TRUE(
            holdsOf(binaryFacts(kind, a.facts, b.facts), apply(keyword, {a.tile, b.tile}, dtype)))
            << "from " << keyword.str() << " of" << a << b;
      });
  }
}

TEST_F(IndexFactsTest, EveryComparison) {
  for (ir::Predicate predicate : kPredicates)
    forEachType(ir::kArithmetic, [&](DType dtype) {
      const llvm::StringRef keyword = stringifyEnum(predicate);
      const Sample a = sample(dtype, someBits()), b = sample(dtype, a.facts.bits);
      EXPECT_TRUE(holdsOf(compareFacts(predicate, a.facts, b.facts),
                          apply(keyword, {a.tile, b.tile}, DType::Bool)))
          << "from " << keyword.str() << " of" << a << b;
    });
}

TEST_F(IndexFactsTest, Choices) {
  forEachType(kAnyType, [&](DType dtype) {
    const Sample a = sample(dtype, someBits()), b = sample(dtype, a.facts.bits);
    const Sample choice = sample(DType::Bool, a.facts.bits);
    EXPECT_TRUE(holdsOf(eitherFacts(a.facts, b.facts, choice.facts.uniformBits()),
                        apply("select", {choice.tile, a.tile, b.tile}, dtype)))
        << choice << a << b;
    for (const Sample *either : {&a, &b})
      EXPECT_TRUE(holdsOf(eitherFacts(a.facts, b.facts), either->tile)) << a << b;
  });
}

TEST_F(IndexFactsTest, DistancesBetweenOrigins) {
  int found = 0;
  for (int count = 0; count < 4 * kTrials; ++count) {
    const Sample a = sample(DType::I64, 0), b = sample(DType::I64, 0);
    if (!a.facts.origin || !b.facts.origin)
      continue;
    if (const std::optional<int64_t> distance = a.facts.origin->distanceFrom(*b.facts.origin)) {
      ASSERT_EQ(static_cast<uint64_t>(*distance), a.tile.elements[0] - b.tile.elements[0]);
      ++found;
    }
  }
  EXPECT_GT(found, 0);
}

} // namespace
} // namespace kiln::lowering::test

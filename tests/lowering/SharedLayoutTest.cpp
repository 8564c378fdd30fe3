// Properties of shared layouts, each against a count over every element or every lane.

#include "lowering/layout/SharedLayout.h"
#include "dialect/Context.h"
#include "dialect/Types.h"
#include "tests/lowering/RandomLayouts.h"

#include <gtest/gtest.h>

#include <map>

namespace kiln::lowering::test {
namespace {

struct Exchange {
  unsigned bits;
  Layout writer, reader;
  IndexBits unstored;
  SharedLayout shared;
};

void forRandomExchanges(llvm::function_ref<void(const Exchange &)> check) {
  for (unsigned seed = 0; seed < 400 && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Draw draw(seed);
    const unsigned bits = draw.below(12), warpBits = draw.below(3), bytes = 1U << draw.below(4);
    const Layout writer = draw.layout(bits, warpBits), reader = draw.layout(bits, warpBits);
    const IndexBits unstored = chooseUnstored(writer, reader, bytes, 24U << draw.below(12));
    check({bits, writer, reader, unstored, SharedLayout::between(writer, reader, unstored, bytes)});
  }
}

/// How many turns the slowest bank takes in one instruction. The hardware serves 128 bytes at a
/// time, so a warp's wide access goes in two or four phases of adjacent lanes.
unsigned bankTurns(const SharedLayout &shared, const Layout &layout) {
  const unsigned bytes = shared.elementBytes << shared.runIn(layout).size();
  const unsigned lanesPerPhase = std::min(kWarpSize, 128 / bytes);
  std::map<unsigned, std::set<unsigned>> wordsByBank;
  for (unsigned lane = 0; lane < lanesPerPhase; ++lane)
    for (unsigned byte = 0; byte < bytes; ++byte) {
      const unsigned word = (applied(shared.offsets, elementAt(layout, lane, 0)) + byte) / 4;
      wordsByBank[word % 32].insert(word);
    }
  size_t turns = 0;
  for (const auto &[bank, words] : wordsByBank)
    turns = std::max(turns, words.size());
  return turns;
}

TEST(SharedLayout, EachPartFillsTheBufferOnce) {
  forRandomExchanges([](const Exchange &exchange) {
    const SharedLayout &shared = exchange.shared;
    EXPECT_EQ(shared.unstored().value(), exchange.unstored.value());
    std::map<unsigned, std::multiset<unsigned>> offsetsByPart;
    for (unsigned index = 0; index < 1U << exchange.bits; ++index)
      offsetsByPart[index & exchange.unstored.value()].insert(applied(shared.offsets, index));
    std::multiset<unsigned> dense;
    for (unsigned at = 0; at < (1U << exchange.bits) / offsetsByPart.size(); ++at)
      dense.insert(at * shared.elementBytes);
    for (const auto &[part, offsets] : offsetsByPart)
      EXPECT_EQ(offsets, dense) << part;
  });
}

TEST(SharedLayout, RunsAreAdjacentAndAligned) {
  forRandomExchanges([](const Exchange &exchange) {
    const SharedLayout &shared = exchange.shared;
    for (const Layout &layout : {exchange.writer, exchange.reader}) {
      const lowering::Run run = shared.runIn(layout);
      const unsigned length = 1U << run.size();
      EXPECT_FALSE(run.reach() & ~layout.inRegisters());
      EXPECT_LE(length * shared.elementBytes, support::kMaxAccessBytes);
      for (IndexBits first : (layout.anywhere() & ~run.reach()).subsets()) {
        const unsigned start = applied(shared.offsets, first.value());
        ASSERT_EQ(start % (length * shared.elementBytes), 0U);
        for (unsigned at = 0; at < length; ++at)
          ASSERT_EQ(applied(shared.offsets, first.value() ^ applied(run, at)),
                    start + at * shared.elementBytes);
      }
    }
  });
}

TEST(SharedLayout, TheSideWithMoreRegistersMovesTheWidestRuns) {
  forRandomExchanges([](const Exchange &exchange) {
    unsigned registerBits = 0, runBits = 0;
    for (const Layout &layout : {exchange.writer, exchange.reader}) {
      registerBits = std::max(registerBits, (layout.inRegisters() & ~exchange.unstored).count());
      runBits = std::max<unsigned>(runBits, exchange.shared.runIn(layout).size());
    }
    const unsigned bytes = exchange.shared.elementBytes;
    EXPECT_EQ(bytes << runBits, std::min(bytes << registerBits, support::kMaxAccessBytes));
  });
}

TEST(SharedLayout, AnExchangeFitsItsBudgetWithTheFewestRounds) {
  for (unsigned seed = 0; seed < 400; ++seed) {
    Draw draw(seed);
    const unsigned bits = draw.below(17), bytes = 1 + draw.below(20);
    const unsigned budget = 20 + draw.below(50000);
    const Layout writer = draw.layout(bits, 2), reader = draw.layout(bits, 2);
    const IndexBits unstored = chooseUnstored(writer, reader, bytes, budget);
    const unsigned size = bytes << (bits - unstored.count());
    EXPECT_LE(size, budget) << seed;
    EXPECT_TRUE(!unstored || 2 * size > budget) << seed;
  }
}

TEST(SharedLayout, TheExampleInItsCommentHolds) {
  const BitOrder alongRows = IndexBits::first(10).each();
  BitOrder downColumns = alongRows;
  std::rotate(downColumns.begin(), downColumns.begin() + 5, downColumns.end());
  const Layout writer = Layout::blocked(alongRows, 0, 5),
               reader = Layout::blocked(downColumns, 0, 5);
  const SharedLayout shared = SharedLayout::between(writer, reader, {}, 4);
  const std::array offsets = {4, 8, 16, 32, 64, 128 ^ 4, 256 ^ 8, 512 ^ 16, 1024 ^ 32, 2048 ^ 64};
  for (auto [found, expected] : llvm::zip_equal(shared.offsets, offsets))
    EXPECT_EQ(found.value(), static_cast<unsigned>(expected));
  EXPECT_EQ(bankTurns(shared, writer), 1U);
  EXPECT_EQ(bankTurns(shared, reader), 1U);
  EXPECT_EQ(bankTurns(SharedLayout::rowMajor(10, {}, 4), reader), 32U);
}

TEST(SharedLayout, SingleWordsNeverMeetInABank) {
  for (unsigned seed = 0; seed < 400; ++seed) {
    Draw draw(seed);
    const unsigned warpBits = draw.below(6), bits = kLaneBits + warpBits;
    const Layout writer = Layout::blocked(draw.order(bits), 0, warpBits);
    const Layout reader = Layout::blocked(draw.order(bits), 0, warpBits);
    const SharedLayout shared = SharedLayout::between(writer, reader, {}, 4);
    EXPECT_EQ(bankTurns(shared, writer), 1U) << seed;
    EXPECT_EQ(bankTurns(shared, reader), 1U) << seed;
  }
}

TEST(SharedLayout, VectorsWrittenForATakeNeverMeetInABank) {
  for (unsigned runBits = 2; runBits <= 6; ++runBits) {
    const Layout writer = Layout::blocked(IndexBits::first(12).each(), runBits, 1);
    const SharedLayout shared = SharedLayout::forTakes(writer, {}, 4);
    EXPECT_EQ(shared.runIn(writer).size(), 2U);
    // Eight lanes write their 16 bytes at a time.
    std::set<unsigned> banks;
    for (unsigned lane = 0; lane < 8; ++lane)
      banks.insert(applied(shared.offsets, lane << runBits) % 128);
    EXPECT_EQ(banks.size(), 8U) << runBits;
  }
}

TEST(SharedLayout, SurvivesItsTypeAndItsVerifier) {
  const auto context = ir::createContext();
  forRandomExchanges([&](const Exchange &exchange) {
    const auto error = [&] { return mlir::emitError(mlir::UnknownLoc::get(context.get())); };
    const ir::SharedLayoutAttr attribute = exchange.shared.toAttribute(context.get());
    EXPECT_TRUE(succeeded(ir::SharedLayoutAttr::verify(error, attribute.getOffsets())));
    const auto element = mlir::IntegerType::get(context.get(), 8 * exchange.shared.elementBytes);
    const auto type = ir::SharedType::get(context.get(), {1 << exchange.bits}, element, attribute);
    EXPECT_TRUE(SharedLayout::of(type).offsets == exchange.shared.offsets);
  });
}

} // namespace
} // namespace kiln::lowering::test

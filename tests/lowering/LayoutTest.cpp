// Properties of the layout algebra, each against a count over every thread and register.

#include "dialect/Context.h"
#include "dialect/Types.h"
#include "lowering/layout/Route.h"
#include "tests/lowering/RandomLayouts.h"

#include <gtest/gtest.h>

#include <map>

namespace kiln::lowering::test {
namespace {

constexpr unsigned kMostBits = 9, kMostWarpBits = 2;

void forRandomLayouts(llvm::function_ref<void(Draw &, const Layout &, unsigned bits)> check) {
  for (unsigned seed = 0; seed < 300 && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Draw draw(seed);
    const unsigned bits = draw.below(kMostBits + 1), warpBits = draw.below(kMostWarpBits + 1);
    check(draw, draw.layout(bits, warpBits), bits);
  }
}

TEST(Layout, TheExampleInItsCommentHolds) {
  const Layout layout = Layout::blocked(IndexBits::first(13).each(), 3, 3);
  EXPECT_EQ(elementAt(layout, 2, 9), 2065U);
}

TEST(Bits, SubsetsAreEveryValueWithinTheMask) {
  for (unsigned mask = 0; mask < 64; ++mask) {
    llvm::SmallVector<IndexBits, 4> expected;
    for (unsigned value = 0; value <= mask; ++value)
      if ((value & ~mask) == 0)
        expected.emplace_back(value);
    EXPECT_TRUE(IndexBits(mask).subsets() == expected) << mask;
  }
}

TEST(BitMap, ComposesAndInverts) {
  forRandomLayouts([](Draw &draw, const Layout &layout, unsigned bits) {
    IndexMap swizzle;
    for (unsigned position = 0; position < bits; ++position)
      swizzle.push_back(draw.subsetOf(IndexBits::first(bits)));
    const auto both = layout.threads.then(swizzle);
    const auto back = layout.threads.inverse(bits);
    for (ThreadBits thread : ThreadBits::values(layout.threads.size())) {
      const unsigned index = applied(layout.threads, thread.value());
      EXPECT_EQ(both(thread).value(), applied(swizzle, index));
      EXPECT_EQ(back(IndexBits(index)).value(), (thread & ~layout.copies()).value());
    }
  });
}

TEST(BitMap, DroppingBitsNumbersTheRestInOrder) {
  forRandomLayouts([](Draw &draw, const Layout &, unsigned bits) {
    const IndexBits dropped = draw.subsetOf(IndexBits::first(bits));
    const IndexMap map = IndexMap::dropping(bits, dropped);
    unsigned rank = 0;
    for (IndexBits index : IndexBits::values(bits)) {
      EXPECT_EQ(map(index).value(), map(index & ~dropped).value());
      if (!(index & dropped)) {
        EXPECT_EQ(map(index).value(), rank++);
      }
    }
  });
}

TEST(Layout, EachElementHasJustOneOwner) {
  const auto expectOneOwner = [](const Layout &layout, unsigned bits) {
    std::map<unsigned, unsigned> owners;
    for (unsigned thread = 0; thread < threadCount(layout); ++thread)
      for (unsigned number = 0; number < layout.registerCount(); ++number)
        owners[elementAt(layout, thread, number)] += thread & layout.copies().value() ? 0 : 1;
    ASSERT_EQ(owners.size(), 1U << bits);
    EXPECT_EQ(owners.rbegin()->first, (1U << bits) - 1);
    for (auto [element, count] : owners)
      EXPECT_EQ(count, 1U) << element;
  };
  forRandomLayouts([&](Draw &draw, const Layout &layout, unsigned bits) {
    const unsigned warpBits = layout.threads.size() - kLaneBits;
    const BitOrder order = draw.order(bits);
    for (const bool warpsLast : {false, true})
      expectOneOwner(Layout::blocked(order, draw.below(5), warpBits, warpsLast), bits);
    expectOneOwner(layout.gathering(draw.subsetOf(layout.anywhere())), bits);
  });
}

TEST(Layout, ABlockedRunIsFollowedByTheNextLanes) {
  for (unsigned runBits = 0; runBits <= 4; ++runBits) {
    const Layout layout = Layout::blocked(IndexBits::first(12).each(), runBits, 2);
    for (unsigned element = 0; element < 128U << runBits; ++element)
      EXPECT_EQ(elementAt(layout, element >> runBits, element % (1U << runBits)), element);
  }
}

TEST(Layout, PlacesSayWhereEachBitVaries) {
  forRandomLayouts([](Draw &, const Layout &layout, unsigned bits) {
    const auto varying = [&](unsigned threads) { return *heldBy(layout, 0, threads).rbegin(); };
    EXPECT_EQ(layout.inRegisters().value(), varying(1));
    EXPECT_EQ(layout.inLanes().value(), varying(kWarpSize) ^ varying(1));
    EXPECT_EQ(layout.inWarps().value(), ((1U << bits) - 1) ^ varying(kWarpSize));
  });
}

TEST(Layout, DroppingAndGatheringChangeWhatEachThreadHolds) {
  forRandomLayouts([](Draw &draw, const Layout &layout, unsigned bits) {
    const IndexBits some = draw.subsetOf(layout.anywhere());
    const IndexMap map = IndexMap::dropping(bits, some);
    const unsigned thread = draw.below(threadCount(layout));
    std::set<unsigned> without, renamed, gathered;
    for (unsigned element : heldBy(layout, thread)) {
      without.insert(element & ~some.value());
      renamed.insert(applied(map, element));
      for (IndexBits variation : some.subsets())
        gathered.insert(element ^ variation.value());
    }
    EXPECT_EQ(heldBy(layout.without(some), thread), without);
    EXPECT_EQ(heldBy(layout.renamed(map), thread), renamed);
    EXPECT_EQ(heldBy(layout.gathering(some), thread), gathered);
  });
}

TEST(Layout, ScatteringSharesTwoLanesElementsBetweenThem) {
  forRandomLayouts([](Draw &draw, const Layout &layout, unsigned) {
    const IndexBits spare = layout.inRegisters().highest(), replaced = layout.inLanes().lowest();
    if (!spare || !replaced)
      return;
    const Layout scattered = layout.scattering(spare, replaced);
    const unsigned thread = draw.below(threadCount(layout));
    std::set<unsigned> pair = heldBy(scattered, thread);
    pair.merge(heldBy(scattered, thread ^ layout.threads.preimage(replaced).value()));
    EXPECT_EQ(pair, heldBy(layout.without(replaced), thread));
    EXPECT_EQ(2 * scattered.registerCount(), layout.registerCount());
  });
}

TEST(Layout, SurvivesItsAttribute) {
  const auto context = ir::createContext();
  forRandomLayouts([&](Draw &, const Layout &layout, unsigned bits) {
    const auto tile = ir::TileType::get({int64_t{1} << bits}, mlir::Float32Type::get(context.get()),
                                        layout.toAttribute(context.get()));
    EXPECT_TRUE(Layout::of(tile, layout.threads.size() - kLaneBits) == layout);
  });
}

TEST(Route, GoesNoFurtherThanTheDataLies) {
  std::set<Route> seen;
  forRandomLayouts([&](Draw &draw, const Layout &held, unsigned) {
    // A few swaps of places, since two unrelated layouts nearly always differ in their warps.
    Layout wanted = held;
    for (unsigned swaps = draw.below(3); swaps > 0; --swaps) {
      IndexBits &first = wanted.threads[draw.below(wanted.threads.size())];
      if (first && !wanted.registers.empty() && draw.below(2))
        std::swap(first, wanted.registers[draw.below(wanted.registers.size())]);
      else
        std::swap(first, wanted.threads[draw.below(wanted.threads.size())]);
    }
    const auto staysWithin = [&](unsigned threads) {
      for (unsigned first = 0; first < threadCount(held); first += threads)
        if (!std::ranges::includes(heldBy(held, first, threads), heldBy(wanted, first, threads)))
          return false;
      return true;
    };
    const Route route = routeBetween(held, wanted);
    seen.insert(route);
    EXPECT_EQ(route == Route::Registers, staysWithin(1));
    EXPECT_TRUE(route == Route::SharedMemory || staysWithin(kWarpSize));
  });
  EXPECT_EQ(seen.size(), 3U);
}

} // namespace
} // namespace kiln::lowering::test

// Runs operations between random layouts, from `expand-exchanges` on. The search for layouts
// proposes only a few kinds, and no kernel in the language is short of shared memory.

#include "dialect/Context.h"
#include "dialect/Types.h"
#include "runtime/device/Target.h"
#include "tests/lowering/RandomLayouts.h"
#include "tests/lowering/RunLaidOut.h"

#include <gtest/gtest.h>

namespace kiln::lowering::test {
namespace {

/// A combiner that is neither commutative nor associative, so that any other order shows.
uint64_t mix(uint64_t lower, uint64_t higher) { return lower * 31 + (higher ^ 5); }
constexpr const char *kMix = R"({
  ^bb0(%lower: i64, %higher: i64):
    %31 = kiln.constant 31 : i64
    %5 = kiln.constant 5 : i64
    %scaled = kiln.binary mul %lower, %31 : i64
    %flipped = kiln.binary xor %higher, %5 : i64
    %mixed = kiln.binary add %scaled, %flipped : i64
    kiln.yield %mixed : i64
  })";

/// One kernel, which loads `%input` as a matrix of `i64` and stores `%result`.
class Trial {
public:
  Trial(kiln_device device, unsigned seed)
      : device(device), draw(seed), warpBits(draw.below(3)), rows(1U << draw.below(4)),
        columns(1U << draw.below(7)) {
    costs.exchangeBytes = 256U << draw.below(5);
  }

  /// A tile type with a layout of its own.
  std::string type(unsigned height, unsigned width) {
    const Layout layout = draw.layout(llvm::Log2_32(height * width), warpBits);
    std::string text;
    llvm::raw_string_ostream(text)
        << ir::TileType::get({height, width}, mlir::IntegerType::get(context.get(), 64),
                             layout.toAttribute(context.get()));
    return text;
  }

  uint64_t x(unsigned row, unsigned column) const {
    return (row * columns + column + 1) * 0x9E3779B97F4A7C15;
  }

  /// `body` sees the types `!in` and `!out`.
  void expect(const std::string &body, unsigned height, unsigned width,
              llvm::function_ref<uint64_t(unsigned row, unsigned column)> expected) {
    const std::string source = "!in = " + type(rows, columns) + "\n!out = " + type(height, width) +
                               R"(
      !t = !kiln.tensor<i64, 1>
      kiln.kernel @trial(%x: i64 address "x", %y: i64 address "y") {
        %one = kiln.constant 1 : i64
        %from = kiln.view in "x" %x shape[%one] strides[%one] : !t
        %to = kiln.view out "y" %y shape[%one] strides[%one] : !t
        %i = kiln.iota : !in
        %o = kiln.iota : !out
        %input = kiln.load %from[%i] {in_bounds} : !t, !in
        )" + body + "\nkiln.store %to[%o], %result {in_bounds} : !t, !out\n}";
    SCOPED_TRACE(source);
    LaidOutRun run{source, 1U << warpBits, costs, {}, Numbers(size_t{height} * width), cluster};
    for (unsigned at = 0; at < rows * columns; ++at)
      run.x.push_back(x(at / columns, at % columns));
    ASSERT_EQ(toString(run.on(device).moveInto(launch)), "");
    Numbers wanted;
    for (unsigned at = 0; at < height * width; ++at)
      wanted.push_back(expected(at / width, at % width));
    EXPECT_EQ(run.y, wanted);
  }

  kiln_device device;
  Draw draw;
  unsigned warpBits, rows, columns, cluster = 1;
  support::Costs costs;
  support::LaunchShape launch;

private:
  std::unique_ptr<mlir::MLIRContext> context = ir::createContext();
};

class AnyLayouts : public testing::TestWithParam<std::string> {
protected:
  static kiln_device device() { return {GetParam() == "cpu" ? KILN_CPU : KILN_CUDA, 0}; }

  void SetUp() override {
    if (llvm::Error absent = runtime::targetOf(device()).takeError())
      GTEST_SKIP() << toString(std::move(absent));
  }

  static void forTrials(llvm::function_ref<void(Trial &)> check) {
    for (unsigned seed = 0; seed < 20 && !HasFailure(); ++seed) {
      Trial trial(device(), seed);
      check(trial);
    }
  }
};

INSTANTIATE_TEST_SUITE_P(On, AnyLayouts, testing::Values("cpu", "cuda"),
                         [](const auto &info) { return info.param; });

/// Index facts follow the second tile through its buffer, and most of its sum is built from them.
TEST_P(AnyLayouts, Converts) {
  forTrials([](Trial &t) {
    t.expect(R"(%moved = kiln.convert_layout %input : !in to !out
                %index = kiln.convert_layout %i : !in to !out
                %twice = kiln.binary add %index, %index : !out
                %result = kiln.binary add %moved, %twice : !out)",
             t.rows, t.columns, [&](unsigned row, unsigned column) {
               return t.x(row, column) + 2 * (row * t.columns + column);
             });
  });
}

TEST_P(AnyLayouts, Transposes) {
  forTrials([](Trial &t) {
    t.expect("%result = kiln.transpose %input [1, 0] : !in to !out", t.columns, t.rows,
             [&](unsigned row, unsigned column) { return t.x(column, row); });
  });
}

TEST_P(AnyLayouts, Slices) {
  forTrials([](Trial &t) {
    const unsigned height = std::max(t.rows / 2, 1U), width = std::max(t.columns / 2, 1U);
    const unsigned top = t.rows - height, left = t.draw.below(2) * (t.columns - width);
    const std::string box = " [" + std::to_string(top) + ", " + std::to_string(left) + "]";
    t.expect("%values = kiln.slice %input" + box + " : !in to !out\n%index = kiln.slice %i" + box +
                 " : !in to !out\n%result = kiln.binary add %values, %index : !out",
             height, width, [&](unsigned row, unsigned column) {
               return t.x(top + row, left + column) + (top + row) * t.columns + left + column;
             });
  });
}

TEST_P(AnyLayouts, Takes) {
  forTrials([](Trial &t) {
    t.expect(R"(%3 = kiln.constant 3 : i64
                %threes = kiln.splat %3 : !out
                %index = kiln.binary sub %o, %threes : !out
                %result = kiln.take %input[%index] axis 1 : (!in, !out) -> !out)",
             t.rows, 16, [&](unsigned row, unsigned column) {
               const unsigned index = row * 16 + column - 3;
               return index < t.columns ? t.x(row, index) : 0;
             });
  });
}

/// With little of the index left to run time, most of these stay within a warp.
TEST_P(AnyLayouts, TakesNeighbours) {
  forTrials([](Trial &t) {
    const unsigned flipped = t.draw.below(t.columns), open = (1U << t.draw.below(3)) - 1;
    const auto constant = [](const std::string &name, unsigned value) {
      return "%" + name + "0 = kiln.constant " + std::to_string(value) + " : i64\n%" + name +
             " = kiln.splat %" + name + "0 : !in\n";
    };
    t.expect(constant("flipped", flipped) + constant("open", open) +
                 constant("last", t.columns - 1) +
                 R"(%column = kiln.binary and %i, %last : !in
                    %known = kiln.binary xor %column, %flipped : !in
                    %unknown = kiln.binary and %input, %open : !in
                    %index = kiln.binary xor %known, %unknown : !in
                    %taken = kiln.take %input[%index] axis 1 : (!in, !in) -> !in
                    %result = kiln.convert_layout %taken : !in to !out)",
             t.rows, t.columns, [&](unsigned row, unsigned column) {
               const unsigned index = column ^ flipped ^ (t.x(row, column) & open);
               return index < t.columns ? t.x(row, index) : 0;
             });
  });
}

TEST_P(AnyLayouts, MakesTables) {
  forTrials([](Trial &t) {
    std::string values;
    for (unsigned at = 0; at < t.rows * t.columns; ++at)
      values += (at ? ", " : "") + std::to_string(at * at % 61);
    t.expect("%result = kiln.table [" + values + "] : !out", t.rows, t.columns,
             [&](unsigned row, unsigned column) {
               const unsigned at = row * t.columns + column;
               return at * at % 61;
             });
  });
}

TEST_P(AnyLayouts, ReducesInTheSpecifiedOrder) {
  forTrials([](Trial &t) {
    t.expect(std::string("%result = kiln.reduce %input axes [1] : (!in) -> !out") + kMix, t.rows, 1,
             [&](unsigned row, unsigned) {
               Numbers left;
               for (unsigned column = 0; column < t.columns; ++column)
                 left.push_back(t.x(row, column));
               // Three times neighbours pair up, and then each half with the other.
               for (unsigned step = 0; left.size() > 1; ++step) {
                 Numbers next(left.size() / 2);
                 for (size_t at = 0; at < next.size(); ++at)
                   next[at] = step < 3 ? mix(left[2 * at], left[2 * at + 1])
                                       : mix(left[at], left[at + next.size()]);
                 left = next;
               }
               return left[0];
             });
  });
}

uint64_t balancedTree(const Trial &t, unsigned row, unsigned first, unsigned length) {
  if (length == 1)
    return t.x(row, first);
  return mix(balancedTree(t, row, first, length / 2),
             balancedTree(t, row, first + length / 2, length / 2));
}

TEST_P(AnyLayouts, ScansInTheSpecifiedOrder) {
  forTrials([](Trial &t) {
    t.expect(std::string("%result = kiln.scan %input axis 1 : (!in) -> !out") + kMix, t.rows,
             t.columns, [&](unsigned row, unsigned column) {
               std::optional<uint64_t> total;
               for (unsigned first = 0; first <= column;) {
                 const unsigned length = std::max(llvm::bit_floor(column - first), 1U);
                 const uint64_t block = balancedTree(t, row, first, length);
                 total = total ? mix(*total, block) : block;
                 first += length;
               }
               return *total;
             });
  });
}

TEST_P(AnyLayouts, BuffersThatLiveTogetherMayPassTheStaticLimit) {
  Trial t(device(), 0);
  t.cluster = 2;
  t.warpBits = 4;
  t.rows = t.columns = 64;
  const std::string buffer = "!kiln.shared<64x64xi64, #kiln.shared_layout<[1, 2, 4, 8, 16, 32, 65, "
                             "130, 260, 520, 1024, 2048]>>";
  t.expect("%a = kiln.shared_alloc : " + buffer + "\n%b = kiln.shared_alloc : " + buffer +
               "\nkiln.shared_store %a, %input : " + buffer + ", !in" +
               "\nkiln.shared_store %b, %i : " + buffer + ", !in" +
               "\n%first = kiln.shared_load %a : " + buffer + ", !out" +
               "\n%second = kiln.shared_load %b : " + buffer + ", !out" +
               "\n%result = kiln.binary xor %first, %second : !out",
           64, 64,
           [&](unsigned row, unsigned column) { return t.x(row, column) ^ (row * 64 + column); });
  EXPECT_EQ(t.launch.dynamicSharedBytes(), 65536U);
}

} // namespace
} // namespace kiln::lowering::test

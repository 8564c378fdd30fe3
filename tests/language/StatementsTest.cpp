// Assignments, branches, loops, jumps and calls.

#include "tests/language/Snippet.h"

#include <gmock/gmock.h>

#include <array>

namespace kiln::test {
namespace {

TEST(Assignment, UnpacksChainsAndUpdates) {
  EXPECT_TRUE(computes(R"(
a = b = zero + 6
a, b = b + 1, a
(c, [d, e]), f = (1, (2, 3)), 4
b += 4; b -= 1; b *= 3; b //= 2; b %= 8; b <<= 3; b >>= 1; b |= 3; b &= 22; b ^= 1
f **= 2; f /= 32
a = f32(a) / 2
return a, b, c, d, e, f)",
                       {3.5, 23, 1, 2, 3, 0.5}));
}

TEST(If, MergesWhatItsBranchesAssign) {
  EXPECT_TRUE(gives(R"(
def sign(v):
    scratch = arange(4)
    kept = 7
    if v < 0:
        result, scratch = (-1, 0.5), f32(v)
    elif v == 0:
        pass
        result = 0, 1.5
    else:
        result = 1, 2.5
        kept = v
    return result + (kept,)
def main(zero):
    return sign(zero - 3) + sign(zero) + sign(zero + 3)
)",
                    {-1, 0.5, 7, 0, 1.5, 7, 1, 2.5, 3}));
  EXPECT_TRUE(computes("t = arange(2)\nif zero == 0: t = t * 5\nreturn t, t if zero != 0 else 9",
                       {0, 5, 9, 9}));
}

TEST(Conditions, ShortCircuit) {
  Outputs outputs = runSource(R"(
def mark(y, at, truth):
    store(y[at], 1)
    return truth
kernel k(inout y: i32[7], n: i64):
    grid(1)
    a = n > 0 or mark(y, 0, True)
    a = n > 0 and mark(y, 1, n < 0) and mark(y, 2, True)
    a = mark(y, 3, True) if not n > 0 else mark(y, 4, True)
    a = 0 < n < 2 < i64(mark(y, 5, True))
    store(y[6], i32(0 < n <= 5 != n + 1))
)",
                              {{"y", Array(DType::I32, {7})}, {"n", 5}});
  EXPECT_EQ(outputs.at("y").values(), Values({0, 1, 0, 0, 1, 0, 1}));
}

TEST(Range, TakesAnyStep) {
  EXPECT_TRUE(gives(R"(
def digits(start, stop, step):
    number = 0
    for i in range(start, stop, step):
        number = number * 10 + i % 10
    return number
def main(zero):
    most = zero + (2 ** 63 - 1)
    return (digits(1, zero + 8, 3), digits(zero + 9, 2, -3), digits(1, 8, zero + 3),
            digits(i8(zero + 9), u32(3), zero - 3), digits(1, 8, zero), digits(8, 1, zero),
            digits(5, zero, 1), digits(most - 5, most, 4), digits(-most, most, most),
            digits(most, -most, -most - 1))
)",
                    {147, 963, 147, 96, 0, 0, 0, 26, 30, 79}));
}

TEST(Range, CrossesTheSignBitOfAnUnsignedBound) {
  EXPECT_TRUE(gives(R"(
def trips(start, stop, step):
    count, last = 0, 0
    for i in range(start, stop, step):
        count, last = count + 1, i
    return count, u64(last) % 10
def main(zero):
    half = u64(zero) + 2 ** 63
    return (trips(half - 2, half + 2, 1) + trips(u64(2 ** 63 - 2), u64(2 ** 63 + 2), 1) +
            trips(half - 2, 2 ** 63 + 2, 1) + trips(half + 2, half - 2, -1) + trips(half, 5, 1))
)",
                    {4, 9, 4, 9, 4, 9, 4, 7, 0, 0}));
}

/// Holds every value of every integer type.
using Wide = __int128;

std::vector<Wide> edgesOf(DType dtype) {
  const Wide span = Wide{1} << 8 * sizeOf(dtype), lowest = *nameOf(dtype) == 'i' ? -span / 2 : 0;
  std::vector<Wide> edges;
  for (Wide offset : {Wide{0}, Wide{1}, Wide{3}, span / 3, span / 2 - 2, span / 2 - 1, span / 2,
                      span / 2 + 2, span - 4, span - 1})
    edges.push_back(lowest + offset);
  return edges;
}

/// Each program runs one range, for at most eight trips, and keeps the values of its variable.
void expectEveryRangeOf(const std::array<DType, 3> &types, const std::string &constantStep = "") {
  std::array<Array, 3> columns;
  std::vector<uint64_t> expected;
  const std::vector<Wide> steps =
      constantStep.empty() ? edgesOf(types[2]) : std::vector<Wide>{std::stoll(constantStep)};
  for (Wide start : edgesOf(types[0]))
    for (Wide stop : edgesOf(types[1]))
      for (Wide step : steps) {
        for (size_t which = 0; which < 3; ++which)
          columns[which].bits.push_back(
              static_cast<uint64_t>(std::array{start, stop, step}[which]) &
              UINT64_MAX >> (64 - 8 * sizeOf(types[which])));
        for (int trip = 0; trip < 8; ++trip) {
          const Wide at = start + trip * step;
          const bool runs = step > 0 ? at < stop : step < 0 && at > stop;
          expected.push_back(runs ? static_cast<uint64_t>(at) : 77);
        }
      }
  std::string parameters;
  Call call;
  for (size_t which = 0; which < 3; ++which) {
    const char *name = std::array{"start", "stop", "step"}[which];
    columns[which].dtype = types[which];
    columns[which].shape = {std::ssize(columns[which].bits)};
    call.emplace_back(name, columns[which]);
    parameters.append(name).append(": ").append(nameOf(types[which])).append("[N], ");
  }
  const std::string source = "kernel k(" + parameters + R"(out y: i64[N, 8]):
    grid(N)
    p, seen, trip = program_id(0), full([8], 77, i64), 0
    for i in range(load(start[p]), load(stop[p]), )" +
                             (constantStep.empty() ? "load(step[p])" : constantStep) + R"():
        seen, trip = where(arange(8) == trip, i, seen), trip + 1
        if trip == 8: break
    store(y[p, arange(8)], seen)
)";
  EXPECT_TRUE(runSource(source, call).at("y").bits == expected) << source;
}

TEST(Range, GoesThroughTheTrueIntegersOfAnyTypes) {
  using enum DType;
  for (DType dtype : {I8, U16, I32, U32})
    expectEveryRangeOf({dtype, dtype, dtype});
  expectEveryRangeOf({I8, U64, U32});
  for (DType start : {I64, U64})
    for (DType stop : {I64, U64}) {
      for (DType step : {I64, U64})
        expectEveryRangeOf({start, stop, step});
      for (const char *step : {"1", "-3", "9223372036854775807"})
        expectEveryRangeOf({start, stop, I64}, step);
    }
}

// The host refuses a header whose arithmetic overflows, but counting trips is not the user's.
TEST(Range, SpansAnyDistanceInAHeader) {
  Outputs outputs = runSource(R"(
def count(start, stop, step):
    trips = 0
    for i in range(start, stop, step): trips += 1
    return trips
kernel k(out y: i64[], least: i64, most: u64):
    trips = count(most, least, least) + 10 * count(least, most, most)
    trips += 100 * count(~least, least, least)
    grid(1)
    store(y[()], trips)
)",
                              {{"least", INT64_MIN}, {"most", UINT64_MAX}});
  EXPECT_EQ(outputs.at("y").values(), Values({223}));
}

TEST(Loops, CarryTilesTuplesAndTheirOwnVariable) {
  EXPECT_TRUE(computes(R"(
state = (zeros([2], i64), (0, 1))
i = 100
temporary = arange(8)
for i in range(zero + 5):
    temporary = f32(i)
    tile, (a, b) = state
    state = tile + arange(2) * i, (b, a + b)
return state[0], state[1][0], i)",
                       {0, 10, 5, 4}));
}

TEST(Loops, CarryValuesPastTheirOwnBounds) {
  EXPECT_TRUE(computes("a = zero\nfor i in range(2): a = 1000 if a < 70 else 5\nreturn a,", {5}));
}

TEST(Loops, BreakAndContinue) {
  EXPECT_TRUE(gives(R"(
def digits(sequence, zero):
    number = 0
    for i in sequence(1, 9):
        width = 2
        if i == zero + 2:
            width = f32(0)
            continue
        for j in sequence(3):
            if zero + j == 1:
                break
            number = number * 10 + i * sum(arange(width))
        if i == zero + 5:
            number += 1
            break
    return number
def main(zero):
    steps = 0
    for i in range(1 << 62):
        steps += 1
        if i >= zero + 2: break
    return digits(range, zero), digits(unroll, zero), steps
)",
                    {1346, 1346, 3}));
}

TEST(While, RunsUntilItsConditionOrAJump) {
  EXPECT_TRUE(computes(R"(
n, steps, odd = zero + 27, 0, 0
while n != 1:
    steps += 1
    if n % 2 == 0:
        n //= 2
        continue
    n, odd = 3 * n + 1, odd + 1
power = 1
while True:
    power *= 2
    if power > steps: break
root = 0
while root < 100:
    if root * root > steps: break
    root += 1
while False:
    nonsense()
return steps, odd, power, root)",
                       {111, 41, 128, 11}));
}

TEST(Unroll, GivesConstants) {
  EXPECT_TRUE(computes(R"(
t = arange(1) + zero
for level in unroll(3, 0, -1):
    if level == 2: continue
    t = concat(t, t + level, 0)
return t, level)",
                       {0, 3, 1, 4, 1}));
}

TEST(Def, TakesDefaultsKeywordsTypesAndFunctions) {
  EXPECT_TRUE(gives(R"(
const STEP = 10
const HALF = f32(0.5)
def convert(v, to=f32, plus=STEP):
    """A docstring."""
    return to(v) + plus
def twice(fn, v): return fn(fn(v))
def exp(v): return -v
def present(v=None): return has(v)
def main(zero):
    return (convert(zero), convert(plus=1, v=zero + 255, to=u8), twice(convert, zero) * HALF,
            twice(abs, zero - 2), exp(zero + 4), present(), present(zero))
)",
                    {10, 0, 10, 2, -4, 0, 1}));
}

TEST(Def, ReturnsEarlyFromBranchesAndLoops) {
  EXPECT_TRUE(gives(R"(
def factor(n, sequence):
    if n < 2:
        return 0, zeros([2], i64)
    for a in sequence(2, 6):
        for b in range(2, n):
            if a * b == n:
                return a, arange(2) * b
    return -1, full([2], n, i64)
def halve(n):
    while True:
        if n % 2 == 1: return n
        n //= 2
def main(zero):
    return (factor(zero + 1, range) + factor(zero + 21, range) + factor(zero + 7, range) +
            factor(zero + 25, unroll) + factor(zero + 7, unroll) + (halve(zero + 48),))
)",
                    {0, 0, 0, 3, 0, 7, -1, 7, 7, 5, 0, 5, -1, 7, 7, 3}));
}

TEST(Kernel, ReturnsEarlyAndKnowsItsPlaceInTheGrid) {
  Outputs outputs = runSource(R"(
kernel k(inout y: i64[A, B, C]):
    depth = C
    grid(A, B, depth)
    a, b, c = program_id(0), program_id(1), program_id(2)
    if b == 1:
        return
    for i in range(9):
        if i > a: return
        store(y[a, b, c], 100 * i + num_programs(1) * 10 + c)
)",
                              {{"y", Array(DType::I64, {2, 3, 2}, {-1})}});
  EXPECT_EQ(outputs.at("y").values(), Values({30, 31, -1, -1, 30, 31, 130, 131, -1, -1, 130, 131}));
}

TEST(Kernel, TakesOptionalsConstantsAndTypes) {
  const std::string source = R"(
const SCALE = 2
kernel k[T: (i32, f32)](x: T[N], bias: T[N]?, cap: T?, out y: T[N], const BLOCK = next_pow2(N)):
    grid(1)
    i = arange(BLOCK)
    v = load(x[i]) * SCALE + x.dtype(x.shape[0] + BLOCK)
    if has(bias):
        v += load(bias[i])
    store(y[i], minimum(v, cap) if has(cap) else v)
)";
  EXPECT_EQ(runSource(source, {{"x", list(DType::I32, {1, 2, 3})}}).at("y").values(),
            Values({9, 11, 13}));
  Array x = list(DType::F32, {0.5, 2});
  EXPECT_EQ(runSource(source, {{"x", x}, {"bias", x}, {"cap", 9}, {"SCALE", 3}}).at("y").values(),
            Values({6, 9}));
}

TEST(Kernel, PassesACheckIfItsRequirementsAllowSomeOptionals) {
  auto check = [](const std::string &condition, const std::string &body) {
    Module::fromString("kernel k(a: f32?, b: f32?):\n  require " + condition +
                       ", 'choose'\n  grid(1); " + body)
        .check();
  };
  check("has(a) != has(b)", "v = a if has(a) else b");
  EXPECT_THAT([&] { check("has(a) or has(b)", "v = a + i32(b)"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("write f32(")));
  EXPECT_THAT([&] { check("False", "pass"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("choose")));
}

TEST(Assert, FailsOnlyACheckedRun) {
  Kernel kernel =
      Module::fromString("kernel k(n: i64):\n  grid(2)\n  assert program_id(0) < n, 'too few'")
          .kernel();
  kernel.launch({1});
  EXPECT_TRUE(kernel.launchChecked({2}).empty());
  EXPECT_THAT([&] { kernel.launchChecked({1}); }, testing::ThrowsMessage<Error>(testing::HasSubstr(
                                                      "too few: 'program_id(0) < n' is false")));
}

TEST(Print, GivesALineForEachElement) {
  Kernel kernel = Module::fromString(R"(
kernel k(n: i32):
    grid(1, 1)
    print("100%", n, (u8(n), n < 0), 2.5, f32)
    print("at", reshape(arange(4), [2, 2]) * 3, arange(2)[:, None] == 0)
)")
                      .kernel();
  testing::internal::CaptureStdout();
  kernel.launch({-1});
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "program (0, 0): 100% -1 (255, True) 2.5 f32\n"
                                                    "program (0, 0) [0, 0]: at 0 True\n"
                                                    "program (0, 0) [0, 1]: at 3 True\n"
                                                    "program (0, 0) [1, 0]: at 6 False\n"
                                                    "program (0, 0) [1, 1]: at 9 False\n");
}

} // namespace
} // namespace kiln::test

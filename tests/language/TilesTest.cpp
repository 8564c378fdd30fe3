// Making, moving, reducing and scanning tiles.

#include "tests/language/Snippet.h"

#include <bit>

namespace kiln::test {
namespace {

/// `t` is [[0, 1, 2, 3], [4, 5, 6, 7]].
testing::AssertionResult ofTile(const std::string &results, const Values &expected) {
  return computes("t = reshape(arange(8) + zero, [2, 4])\nreturn " + results + ",", expected);
}

TEST(Tiles, AreFilledAndBroadcast) {
  EXPECT_TRUE(computes(
      "return full([2], 1.5, bf16), full([1, 2], zero + 3, i64), zeros([2], bool), zeros([], f32)",
      {1.5, 1.5, 3, 3, 0, 0, 0}));
  EXPECT_TRUE(computes("i = arange(2) + zero\nreturn i[:, None] * 10 + i[None, :], broadcast(i[:, "
                       "None], [2, 2]), broadcast(zero, [2])",
                       {0, 1, 10, 11, 0, 0, 1, 1, 0, 0}));
  EXPECT_TRUE(ofTile("where((t > 1) & ~(t == 5) ^ (t == 0), t, -1)", {0, -1, 2, 3, 4, -1, 6, 7}));
}

TEST(Tiles, AreTransposed) {
  EXPECT_TRUE(ofTile("transpose(t), transpose(reshape(t, [2, 2, 2]), (1, 2, 0))[1]",
                     {0, 4, 1, 5, 2, 6, 3, 7, 2, 6, 3, 7}));
}

TEST(Tiles, AreSliced) {
  EXPECT_TRUE(ofTile("t[:, 1], t[1], t[:, 2:4], t[-1, -1], t[None, 0, :2], t[0, -2:], zero[None]",
                     {1, 5, 4, 5, 6, 7, 2, 3, 6, 7, 7, 0, 1, 2, 3, 0}));
}

TEST(Tiles, AreJoined) {
  EXPECT_TRUE(ofTile("concat(t[:, :2], -t[:, 2:], 1), concat(t[1:], t[:1], axis=0)",
                     {0, 1, -2, -3, 4, 5, -6, -7, 4, 5, 6, 7, 0, 1, 2, 3}));
  EXPECT_TRUE(
      computes("t = reshape(arange(16) + zero, [2, 2, 2, 2])\nreturn concat(t, t + 16, -1)[1, 0],",
               {8, 9, 24, 25, 10, 11, 26, 27}));
}

TEST(Tiles, AreTakenFrom) {
  EXPECT_TRUE(ofTile("take(t + 1, 4 - t, 1), take(t, u8(t[:1] % 2), 0), take(t, arange(2)[None, :] "
                     "+ 2, 1), take(t[1], zero + 2)",
                     {0, 4, 3, 2, 5, 0, 0, 0, 0, 5, 2, 7, 2, 3, 6, 7, 6}));
}

TEST(Tiles, AreMadeOfConstants) {
  EXPECT_TRUE(computes("return tile((1, -2.5, inf, -0.0), f32), tile([0.3, 7.0], f4e2m1), "
                       "tile((True, False), bool), tile((255,), u8), tile((-3, 2 ** 40), i64)",
                       {1, -2.5, kInf, -0.0, 0.5, 6, 1, 0, 255, -3, 0x1p40}));
}

TEST(Tiles, AreLookUpTables) {
  EXPECT_TRUE(ofTile("take(tile((0.5, 1.5, 3, 6), bf16)[None, :], 5 - t, 1), "
                     "take(tile((9, 7), i8)[:, None], t & 1, 0)",
                     {0, 0, 6, 3, 1.5, 0.5, 0, 0, 9, 7, 9, 7, 9, 7, 9, 7}));
}

TEST(Reductions, TakeAxes) {
  EXPECT_TRUE(ofTile("sum(t), sum(t, 0), max(t, axis=-1), min(u8(t) - 1, axis=(1, 0)), t - min(t, "
                     "1, keepdims=True), sum(t[0], axis=())",
                     {28, 4, 6, 8, 10, 3, 7, 0, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3}));
  EXPECT_TRUE(ofTile("any(t > 4, 1), all(t > 0, 1), any(t > 7), all(t < 8), max(t > 6)",
                     {0, 1, 0, 1, 0, 1, 1}));
}

TEST(Reductions, FindTheFirstExtreme) {
  EXPECT_TRUE(
      ofTile("argmax(t % 3), argmax(t % 3, 1), argmin(t % 3, 0), argmin(-f32(t), 1, keepdims=True),"
             " argmax(reshape(t % 7, [2, 2, 2]), (0, 2)), argmax(t > 2)",
             {2, 2, 1, 0, 0, 1, 0, 3, 3, 3, 2, 3}));
  EXPECT_TRUE(ofTile("argmax(where(t == 5, 0.0, -0.0)), argmin(where(t == 3, -0.0, 0.0)), "
                     "argmin(where(t % 4 == 2, nan, -inf))",
                     {5, 3, 2}));
}

TEST(Reductions, TakeTheUsersFunction) {
  EXPECT_TRUE(gives(R"(
const LIMIT = i64(1000)
def product(a, b): return minimum(a * b, LIMIT)
def best(a, b):
    if a[0] > b[0] or (a[0] == b[0] and a[1] > b[1]):
        return a
    return b
def gcd(a, b):
    while b != 0:
        a, b = b, a % b
    return a
def main(zero):
    t = reshape(arange(8) + zero, [2, 4])
    return reduce(best, (f32(t % 3), t)) + (reduce(product, t + 1, 1), reduce(gcd, t * 6 + 12, 0), reduce(maximum, t))
)",
                    {2, 5, 24, 1000, 12, 6, 24, 6, 7}));
}

TEST(Scans, RunAlongOneAxisInOrder) {
  EXPECT_TRUE(ofTile("cumsum(t, 1), cumsum(f32(t), axis=0)",
                     {0, 1, 3, 6, 4, 9, 15, 22, 0, 1, 2, 3, 4, 6, 8, 10}));
  EXPECT_TRUE(gives(R"(
def append(left, right):
    return left[0] * right[1] + right[0], left[1] * right[1]
def main(zero):
    return scan(append, (arange(8) + zero + 1, 10 + zero), 0)[:1]
)",
                    {1, 12, 123, 1234, 12345, 123456, 1234567, 12345678}));
}

float sumOfBlock(const float *first, size_t size) {
  return size == 1 ? *first : sumOfBlock(first, size / 2) + sumOfBlock(first + size / 2, size / 2);
}

TEST(Sums, RoundInTheOrderThatTheManualStates) {
  Array x = gaussian(DType::F32, {256}, 1000, 1);
  Values wide = x.values();
  std::vector<float> given(wide.begin(), wide.end()), partial;
  for (size_t i = 0; i < given.size(); i += 8)
    partial.push_back(sumOfBlock(&given[i], 8));
  for (size_t half = partial.size() / 2; half > 0; half /= 2)
    for (size_t i = 0; i < half; ++i)
      partial[i] += partial[i + half];

  Values running;
  for (size_t i = 0; i < given.size(); ++i) {
    float before = 0;
    for (size_t start = 0; start < i; start += std::bit_floor(i - start))
      before += sumOfBlock(&given[start], std::bit_floor(i - start));
    running.push_back(before + given[i]);
  }

  for (int warps : {1, 4}) {
    Outputs outputs = runSource(R"(
kernel k(x: f32[256], out total: f32[], out running: f32[256]):
    grid(1)
    t = load(x[arange(256)])
    store(total[()], sum(t))
    store(running[arange(256)], cumsum(t, 0))
)",
                                {{"x", x}}, {.warps = warps});
    EXPECT_EQ(outputs.at("total")[0], partial[0]);
    EXPECT_EQ(outputs.at("running").values(), running);
  }
}

} // namespace
} // namespace kiln::test

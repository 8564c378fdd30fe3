// `sort` and `topk`, against the standard library's sort.

#include "tests/language/Snippet.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace kiln::test {
namespace {

constexpr auto kFloats = {DType::F32, DType::F64, DType::BF16, DType::F16};

bool isOneOf(DType dtype, std::initializer_list<DType> choices) {
  return std::ranges::count(choices, dtype) > 0;
}

/// The order of `minimum`, with NaN last.
bool isBefore(const Array &array, size_t first, size_t second) {
  const uint64_t x = array.bits[first], y = array.bits[second];
  if (isOneOf(array.dtype, {DType::I8, DType::I16, DType::I32, DType::I64})) {
    const uint64_t sign = uint64_t{1} << (8 * sizeOf(array.dtype) - 1);
    return (x ^ sign) < (y ^ sign);
  }
  if (!isOneOf(array.dtype, kFloats))
    return x < y;
  const double a = array[first], b = array[second];
  if (std::isnan(a) || std::isnan(b))
    return !std::isnan(a);
  return a == b ? std::signbit(a) && !std::signbit(b) : a < b;
}

/// Any bits at all, drawn from so few that most tie. Among them are the ends of the type, both
/// zeros, NaNs of both signs, and neighbours that differ in the last bit alone.
Array awkward(DType dtype, int width, std::vector<int64_t> shape) {
  std::mt19937_64 random(width + shape[1]);
  const uint64_t sign = uint64_t{1} << (width - 1), all = sign | (sign - 1);
  std::vector<uint64_t> pool = {0, sign, sign - 1, all, encode(dtype, 1)};
  if (isOneOf(dtype, kFloats))
    pool.insert(pool.end(), {encode(dtype, kInf), encode(dtype, -kInf)});
  for (int64_t more = 0; more < shape[1] / 2; ++more) {
    pool.push_back(random() & all);
    pool.push_back(pool.back() ^ 1);
  }
  Array array(dtype, std::move(shape));
  for (uint64_t &bits : array.bits)
    bits = pool[random() % pool.size()];
  return array;
}

/// Of each row along the middle axis of three, the first `count` elements and their positions.
Outputs reference(const Array &x, int64_t count, bool descending) {
  const int64_t length = x.shape[1], inner = x.shape[2];
  Array values(x.dtype, {x.shape[0], count, inner}), positions(DType::I64, values.shape);
  for (int64_t row = 0; row < x.shape[0] * inner; ++row) {
    const auto at = [&](int64_t position, int64_t size) {
      return (row / inner * size + position) * inner + row % inner;
    };
    std::vector<int64_t> order(length);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](int64_t a, int64_t b) {
      const bool rises = isBefore(x, at(a, length), at(b, length));
      return rises || isBefore(x, at(b, length), at(a, length)) ? rises != descending : a < b;
    });
    for (int64_t rank = 0; rank < count; ++rank) {
      values.bits[at(rank, count)] = x.bits[at(order[rank], length)];
      positions.bits[at(rank, count)] = order[rank];
    }
  }
  return {{"values", values}, {"positions", positions}};
}

constexpr const char *kKernels = R"(
def all_of(x, shape):
    return x[arange(shape[0])[:, None, None], arange(shape[1])[None, :, None], arange(shape[2])[None, None, :]]

def widened(t):
    return f32(t) if t.dtype in (bf16, f16) else t

kernel sorted[T: (bool, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64)](
    x: T[A, N, B], out values: T[A, N, B], const A: i64, const N: i64, const B: i64, const DOWN: bool,
):
    grid(1)
    store(all_of(values, [A, N, B]), sort(load(all_of(x, [A, N, B])), 1, descending=DOWN))

kernel top[T: (bool, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64, bf16, f16)](
    x: T[A, N, B], out values: T[A, K, B], out positions: i64[A, K, B],
    const A: i64, const N: i64, const B: i64, const K: i64,
):
    grid(1)
    best, places = topk(widened(load(all_of(x, [A, N, B]))), K, 1)
    store(all_of(values, [A, K, B]), T(best))
    store(all_of(positions, [A, K, B]), places)
)";

void expectSorts(const Array &x, bool descending, int warps = 0) {
  const Outputs outputs = run(Module::fromString(kKernels), "sorted",
                              {{"x", x}, {"DOWN", descending}}, {.warps = warps});
  EXPECT_TRUE(sameBits(outputs.at("values"), reference(x, x.shape[1], descending).at("values")))
      << testing::PrintToString(x.shape);
}

void expectTop(const Array &x, int64_t count, int warps = 0) {
  const Outputs outputs =
      run(Module::fromString(kKernels), "top", {{"x", x}, {"K", count}}, {.warps = warps});
  EXPECT_TRUE(sameBits(outputs, reference(x, count, /*descending=*/true)))
      << count << " of " << testing::PrintToString(x.shape);
}

constexpr std::pair<DType, int> kWidths[] = {{DType::Bool, 1}, {DType::I8, 8},   {DType::I16, 16},
                                             {DType::I32, 32}, {DType::I64, 64}, {DType::U8, 8},
                                             {DType::U16, 16}, {DType::U32, 32}, {DType::U64, 64},
                                             {DType::F32, 32}, {DType::F64, 64}};

TEST(Sorting, OrdersEveryType) {
  bool descending = false;
  for (auto [dtype, width] : kWidths) {
    SCOPED_TRACE(nameOf(dtype));
    expectSorts(awkward(dtype, width, {4, 16, 1}), descending = !descending);
    expectTop(awkward(dtype, width, {4, 32, 1}), 4);
  }
}

TEST(Sorting, RunsInRegistersLanesAndWarps) {
  expectSorts(awkward(DType::F32, 32, {1, 512, 1}), false, 4);
  expectSorts(awkward(DType::F32, 32, {2, 8, 16}), true, 2);
  expectSorts(awkward(DType::F32, 32, {4, 1, 2}), false);
}

TEST(TopK, TakesAnyCountOfAnyLength) {
  for (auto [rows, length, inner, count] : {std::array<int64_t, 4>{16, 128, 1, 8},
                                            {1, 2048, 1, 4},
                                            {2, 512, 1, 1},
                                            {1, 1024, 1, 32},
                                            {2, 16, 8, 2},
                                            {2, 8, 1, 8},
                                            {2, 1, 2, 1}})
    expectTop(awkward(DType::F32, 32, {rows, length, inner}), count);
}

/// The positions then go in bits that widening left clear.
TEST(TopK, IsExactForWidenedFloats) {
  expectTop(awkward(DType::BF16, 16, {4, 128, 1}), 64);
  expectTop(awkward(DType::F16, 16, {4, 128, 1}), 8);
}

TEST(Sorting, PutsNanLastAndMinusZeroFirst) {
  const std::string t =
      "t = tile((0.0, nan, -1.0, -0.0, inf, 0.0, -inf, nan), f32) * f32(zero + 1)\n";
  EXPECT_TRUE(computes(t + "return sort(t),", {-kInf, -1, -0.0, 0, 0, kInf, kNan, kNan}));
  EXPECT_TRUE(computes(t + "return topk(t, 8)",
                       {kNan, kNan, kInf, 0, 0, -0.0, -1, -kInf, 1, 7, 4, 0, 5, 3, 2, 6}));
  // Keys are simpler where no element can be negative.
  EXPECT_TRUE(computes(t + "return topk(abs(t) * 2.0, 4) + topk(abs(t) * -2.0, 8)[1:]",
                       {kNan, kNan, kInf, kInf, 1, 7, 4, 6, 1, 7, 0, 3, 5, 2, 4, 6}));
  EXPECT_TRUE(computes("return topk(full([2, 4], zero, i64), 2, axis=-1)[1],", {0, 1, 0, 1}));
}

} // namespace
} // namespace kiln::test

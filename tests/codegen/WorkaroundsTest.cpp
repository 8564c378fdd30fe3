// Formulas that LLVM 22's GPU back end or ptxas 13.0 gets wrong, unless Kiln steers around it.

#include "tests/codegen/OnDevice.h"

namespace kiln::test {
namespace {

template <typename T>
DType dtypeOf() {
  const char *kind = std::is_floating_point_v<T> ? "f" : (std::is_signed_v<T> ? "i" : "u");
  return parseDType(kind + std::to_string(8 * sizeof(T))).value();
}

template <typename T>
uint64_t patternOf(T value) {
  uint64_t pattern = 0;
  std::memcpy(&pattern, &value, sizeof value);
  return pattern;
}

template <typename T>
std::vector<T> edgesOf() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> edges = {0, 1, 2, 5, 200, Limits::max(), Limits::max() / 2, Limits::lowest()};
  if constexpr (std::is_floating_point_v<T>)
    edges.insert(edges.end(), {-0.0, -1, -3, Limits::infinity(), Limits::quiet_NaN()});
  else
    for (const uint64_t pattern : {~0UL, ~6UL, 63UL, 64UL, 1UL << 32, (1UL << 32) + 1, ~0UL << 32})
      edges.push_back(static_cast<T>(pattern));
  return edges;
}

/// Checks a formula of `a` and `b` on all pairs of edge values. Each has a kernel of its own, since
/// a second use of a value keeps ptxas from fusing it.
template <typename In, typename Reference>
void expect(Device device, const std::string &formula, Reference reference) {
  using Out = std::invoke_result_t<Reference, In, In>;
  std::vector<Column> inputs(2);
  Column expected;
  for (const In a : edgesOf<In>())
    for (const In b : edgesOf<In>()) {
      inputs[0].push_back(patternOf(a));
      inputs[1].push_back(patternOf(b));
      expected.push_back(patternOf(reference(a, b)));
    }
  for (Column &input : inputs)
    input.resize(1024); // A whole tile takes the path with no mask.
  const Column results = evaluate(device, dtypeOf<In>(), inputs, {{dtypeOf<Out>(), formula}})[0];
  for (size_t i = 0; i < expected.size(); ++i)
    ASSERT_EQ(results[i], expected[i])
        << formula << " of the patterns " << inputs[0][i] << " and " << inputs[1][i];
}

template <typename T>
T negated(T value) {
  return static_cast<T>(0 - static_cast<uint64_t>(value));
}

template <typename T>
T magnitude(T value) {
  return value < 0 ? negated(value) : value;
}

TEST_P(OnDevice, SubtractsFromTheHighHalfOfAProduct) {
  const auto check = [](const std::string &half, auto reference) {
    expect<uint64_t>(device(), "u64(" + half + ") - b", [&](uint64_t a, uint64_t b) {
      return static_cast<uint32_t>(reference(static_cast<uint32_t>(a))) - b;
    });
  };
  check("u32(a & 255) // 3", [](uint32_t a) { return (a & 255) / 3; });
  check("u32(a) // 641", [](uint32_t a) { return a / 641; });
  check("mul_hi(u32(a), u32(a))", [](uint64_t a) { return (a * a) >> 32; });
  check("u32(mul_hi(i32(a), 1000))", [](int32_t a) { return (int64_t{a} * 1000) >> 32; });
}

TEST_P(OnDevice, NegatesSixteenBitsWithWrapping) {
  expect<int16_t>(device(), "i32(-a)", [](auto a, auto) { return int32_t{negated(a)}; });
  expect<int16_t>(device(), "i32(-a >> 10)", [](auto a, auto) { return negated(a) >> 10; });
  expect<int16_t>(device(), "i32(-a < b)", [](auto a, auto b) { return int32_t{negated(a) < b}; });
  expect<int16_t>(device(), "i32(abs(a))", [](auto a, auto) { return int32_t{magnitude(a)}; });
  // The back end shifts these bytes to the top of 16 bits.
  expect<int32_t>(device(), "i32(mul_hi(i8(a) * -64, 64))",
                  [](uint32_t a, auto) { return static_cast<int8_t>(0 - (a << 6)) >> 2; });
}

TEST_P(OnDevice, AddsShiftsThatLookLikeARotation) {
  expect<int64_t>(device(), "(a << 3) + (a >> 61)",
                  [](auto a, auto) { return (a << 3) + (a >> 61); });
  expect<int64_t>(device(), "(a >> 3) + (a << 61)", [](auto a, auto) {
    return static_cast<int64_t>(patternOf(a >> 3) + patternOf(a << 61));
  });
  expect<int64_t>(device(), "abs(a << 1) + (a >> 63)", [](auto a, auto) {
    return static_cast<int64_t>(patternOf(magnitude(a << 1)) + patternOf(a >> 63));
  });
  expect<uint64_t>(device(), "(a << 32) - (a >> 32)",
                   [](auto a, auto) { return (a << 32) - (a >> 32); });
  expect<uint64_t>(device(), "2 * a - (a >> 63)", [](auto a, auto) { return 2 * a - (a >> 63); });
}

TEST_P(OnDevice, ComparesAnIntegersMagnitude) {
  const auto check = [](auto zero) {
    using T = decltype(zero);
    expect<T>(device(), "where(abs(a) < 0, b, 7)",
              [](T a, T b) -> T { return magnitude(a) < 0 ? b : 7; });
    expect<T>(device(), "i32((-abs(a) >= 0) & (b <= -abs(a)))",
              [](T a, T b) { return int32_t{a == 0 && b <= 0}; });
  };
  check(int32_t{});
  check(int64_t{});
}

TEST_P(OnDevice, KeepsANegationAmongThreeExtremes) {
  expect<int32_t>(device(), "maximum(maximum(b ^ 3, -a), b)",
                  [](auto a, auto b) { return std::max({b ^ 3, negated(a), b}); });
  expect<int32_t>(device(), "minimum(minimum(b ^ 3, -a), b)",
                  [](auto a, auto b) { return std::min({b ^ 3, negated(a), b}); });
  expect<int32_t>(device(), "maximum(abs(a), b)",
                  [](auto a, auto b) { return std::max(magnitude(a), b); });
}

TEST_P(OnDevice, ScalesTheHighHalfOfAProductInALoop) {
  const Kernel kernel = Module::fromString(R"(
kernel iterate(inout x: i32[32], trips: i64):
    grid(1)
    factor = load(x[arange(32)])
    v = full([32], 1073741824, i32)
    for _ in range(trips):
        v = (mul_hi(v, factor) + 255) * 7
    store(x[arange(32)], v)
)")
                            .kernel();
  std::array<int32_t, 32> values{}, expected{};
  for (int i = 0; i < 32; ++i) {
    values[i] = (i - 16) * 30'000'001;
    expected[i] = 1 << 30;
    for (int trip = 0; trip < 4; ++trip)
      expected[i] = static_cast<int32_t>((((int64_t{expected[i]} * values[i]) >> 32) + 255) * 7);
  }
  Buffer buffer(device(), sizeof values);
  buffer.write(values.data(), sizeof values);
  kernel.launch({Tensor(buffer, DType::I32, {32}), 4});
  buffer.read(values.data(), sizeof values);
  EXPECT_EQ(values, expected);
}

TEST_P(OnDevice, RoundsAShiftedNegationDown) {
  const Kernel kernel = Module::fromString(R"(
kernel last(out y: i32[32]):
    grid(1)
    v = full([32], 0, i32)
    for k in range(-1, 4):
        v = broadcast(((i32(k) * -1) >> 30) + 1073741824, [32])
    store(y[arange(32)], v)
)")
                            .kernel();
  std::array<int32_t, 32> values{};
  Buffer buffer(device(), sizeof values);
  kernel.launch({Tensor(buffer, DType::I32, {32})});
  buffer.read(values.data(), sizeof values);
  EXPECT_THAT(values, testing::Each((-3 >> 30) + (1 << 30)));
}

TEST_P(OnDevice, ShiftsByAllOfALongCount) {
  expect<uint64_t>(device(), "u32(u64(4294967297) << a)",
                   [](auto a, auto) { return a < 32 ? 1U << a : 0; });
  expect<uint64_t>(device(), "where(b < 64, a >> b, 0)",
                   [](auto a, auto b) { return b < 64 ? a >> b : 0; });
  expect<uint64_t>(device(), "where(b < 32, u32(a) << u32(b), 0)",
                   [](uint32_t a, auto b) { return b < 32 ? a << b : 0; });
}

TEST_P(OnDevice, ComparesTheMagnitudeOfANan) {
  const auto isNumber = [](float a, float) { return int32_t{!std::isnan(a)}; };
  for (const char *formula : {"i32(abs(a) >= 0)", "i32(abs(a) > -1)", "i32(-abs(a) < 1)"})
    expect<float>(device(), formula, isNumber);
}

TEST_P(OnDevice, ChoosesAZeroWithItsSign) {
  const auto check = [](auto zero) {
    using T = decltype(zero);
    expect<T>(device(), "where(a < 0, a, 0.0)", [](T a, T) -> T { return a < 0 ? a : 0; });
    expect<T>(device(), "where(a > 0, a, 0.0)", [](T a, T) -> T { return a > 0 ? a : 0; });
    expect<T>(device(), "where(a > -0.0, a, -0.0)", [](T a, T) -> T { return a > 0 ? a : -0.0; });
  };
  check(0.0F);
  check(0.0);
  expect<float>(device(), "where(a > b, f32(1), -0.0)",
                [](float a, float b) { return a > b ? 1 : -0.0F; });
  expect<float>(device(), "-f32(a > b)", [](float a, float b) { return a > b ? -1 : -0.0F; });
}

} // namespace
} // namespace kiln::test

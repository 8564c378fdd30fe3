// Constants, operators, casts and the functions of one element.

#include "tests/language/Snippet.h"

#include <cmath>

namespace kiln::test {
namespace {

TEST(Constants, AreWrittenAndFoldedAsInPython) {
  EXPECT_TRUE(computes("return 0x_fF, 0o17, 0b101, 1_000, 00, .5, 5., 1_0.2_5e-0_1, 1e999, 1e-999",
                       {255, 15, 5, 1000, 0, 0.5, 5, 1.025, kInf, 0}));
  EXPECT_TRUE(computes("return 2 + 3 * 4, -2 ** 2, 2 ** -1, 2 ** 3 ** 2, 1 | 6 ^ 3 & 2 << 1, 7 / 2,"
                       " 10 - 3 - 2, ~5, -9 >> 1, True + True, (-1) ** (10 ** 30 + 1)",
                       {14, -4, 0.5, 512, 7, 3.5, 5, -6, -5, 2, -1}));
  EXPECT_TRUE(computes("return -7.5 // 2, -7.5 % 2, 7.5 % -2, 1 // 0.1, 4.0 % -2",
                       {-4, 0.5, -0.5, 9, -0.0}));
  EXPECT_TRUE(
      computes("big = (1 << 127) - 1 + (1 << 127)\n"
               "return big % 1000, big >> 120, 2 ** 53 + 1 > 2.0 ** 53, nan == nan, 1 == 1.0",
               {455, 255, 1, 0, 1}));
  EXPECT_TRUE(computes("return next_pow2(0), next_pow2(8), next_pow2(9), abs(-3), clamp(9, 1, 4),"
                       " minimum(0.0, -0.0), maximum(1, nan), is_finite(inf), where(False, 1, 2)",
                       {1, 8, 16, 3, 4, -0.0, kNan, 0, 2}));
}

TEST(Constants, TakeTheOtherOperandsType) {
  EXPECT_TRUE(computes(
      "return u8(zero) + 255 + 2, f32(zero) + 0.1, f64(zero) + 0.1, u64(zero) + (2 ** 64 - 2048),"
      " where(zero == 0, 1, 0.1), 0.1 if zero == 0 else f64(1)",
      {1, 0.1F, 0.1, 0x1p64 - 2048, 1, 0.1}));
}

TEST(Constants, IncludeTypesStringsAndTuples) {
  EXPECT_TRUE(
      computes("t = (1, 2) + (3,) + ()\n"
               "return len(t), t[-1], t[1:] == [2, 3], f32 != f16, f16 in (bf16, f16), 3 not in t,"
               " 'a' \"b\" == 'ab', None is None, zero is not None",
               {3, 3, 1, 1, 1, 0, 1, 1, 1}));
}

TEST(Constants, OfSeveralKindsMeetInGenericCode) {
  EXPECT_TRUE(gives(R"(
const MODE = 4
def is_auto(v): return v == "auto"
def is_whole(axis): return axis == (0, 1)
def is_unset(dtype): return dtype == 0
def twice(v): return 2 * v
def main(zero):
    size = 8
    return (is_auto(8), is_auto(f32), is_auto(twice), is_auto("auto"), is_whole(0), is_whole([0, 1]),
            is_unset(f32), MODE != "auto", size in ("auto", 8), twice == twice, twice != exp)
)",
                    {0, 0, 0, 1, 0, 1, 0, 1, 1, 1, 1}));
}

TEST(Constants, AndMissingResultsCanBeTestedForNone) {
  EXPECT_TRUE(gives(R"(
def nothing(): pass
def passed_on(): return nothing()
def axis_for(rank):
    if rank > 1:
        return 1
def main(zero):
    unused = passed_on()
    return (unused is None, has(unused), nothing() == None, 3 == None, f32 != None, exp == None,
            None in (1, None), axis_for(1) == 1, sum(arange(4), axis=axis_for(1)))
)",
                    {1, 0, 1, 0, 1, 0, 1, 0, 6}));
}

TEST(Constants, DefaultsSeeWhetherAScalarIsGiven) {
  const std::string source = R"(
def count(v): return 0 if v is None else 2
kernel k(out y: i64[3], cap: f32?, const F = has(cap), const C = count(cap), d: i64 = 4 * has(cap)):
    grid(1)
    store(y[0], i64(F))
    store(y[1], C)
    store(y[2], d)
)";
  EXPECT_EQ(runSource(source, {{"cap", 1.5}}).at("y").values(), (Values{1, 2, 4}));
  EXPECT_EQ(runSource(source, {}).at("y").values(), (Values{0, 0, 0}));
}

TEST(Integers, WrapFloorAndShift) {
  EXPECT_TRUE(computes("a = i8(zero - 128)\nreturn a - 1, -a, abs(a), a * 3, a // -1, a // "
                       "i8(zero), a % i8(zero), +a",
                       {127, -128, -128, -128, -128, 0, 0, -128}));
  EXPECT_TRUE(computes("a = i32(zero - 20)\n"
                       "return a >> 2, a >> 32, a << 32, a << -1, u32(a) >> 28, u32(a) >> 99, ~a, "
                       "a & 255, a | 3, a ^ -1",
                       {-5, -1, 0, 0, 15, 0, 19, 236, -17, 19}));
  EXPECT_TRUE(computes(
      "a = i32(zero - 2)\n"
      "return mul_hi(a, 3), mul_hi(u32(a), 3), popcount(a), popcount(i8(a)), clz(u16(zero + 1)),"
      " clz(zero), a < 1, u32(a) < 1, cdiv(u8(a), 4), cdiv(a, i32(zero))",
      {-1, 2, 31, 7, 15, 64, 1, 0, 64, 0}));
}

TEST(Floats, RoundAndOrderAsTheManualSays) {
  EXPECT_TRUE(
      computes("v = f32(arange(4) + zero) - 1.5\n"
               "return floor(v), ceil(v), trunc(v), round_even(v), round_away(v)",
               {-2, -1, 0, 1, -1, -0.0, 1, 2, -1, -0.0, 0, 1, -2, -0.0, 0, 2, -2, -1, 1, 2}));
  EXPECT_TRUE(computes(
      "z = f32(zero)\nn = z / z\n"
      "return minimum(z, -z), maximum(-z, z), minimum(n, 1), clamp(n, 0, 1), clamp(z + 5, 0, 1),"
      " copysign(2, -z), copysign(2, -n), is_nan(n), is_nan(1 / z), is_finite(n),"
      " is_finite(1 / z), is_finite(z), n != n, n >= n, abs(z - 3)",
      {-0.0, 0, kNan, kNan, 1, -2, 2, 1, 0, 0, 0, 1, 1, 0, 3}));
  // The square is 1 + 2^-11 + 2^-24, whose last term only `fma` keeps.
  EXPECT_TRUE(computes("a = f32(zero) + (1 + 2 ** -12)\nreturn fma(a, a, -1), a * a - 1",
                       {0x1p-11 + 0x1p-24, 0x1p-11}));
}

TEST(Functions, EachNameIsItsOwnFunction) {
  const double x = 0.75;
  const std::pair<const char *, double> functions[] = {
      {"sqrt(x)", std::sqrt(x)},        {"rsqrt(x)", 1 / std::sqrt(x)},
      {"exp(x)", std::exp(x)},          {"exp2(x)", std::exp2(x)},
      {"expm1(x)", std::expm1(x)},      {"log(x)", std::log(x)},
      {"log2(x)", std::log2(x)},        {"log1p(x)", std::log1p(x)},
      {"tanh(x)", std::tanh(x)},        {"sigmoid(x)", 1 / (1 + std::exp(-x))},
      {"erf(x)", std::erf(x)},          {"sin(x)", std::sin(x)},
      {"cos(x)", std::cos(x)},          {"approx_exp2(x)", std::exp2(x)},
      {"approx_log2(x)", std::log2(x)}, {"approx_tanh(x)", std::tanh(x)},
      {"approx_div(1, x)", 1 / x}};
  std::string source = "kernel k(x: f32, out y: f32[17]):\n  grid(1)\n";
  Values expected;
  for (auto [call, value] : functions) {
    source += "  store(y[" + std::to_string(expected.size()) + "], " + call + ")\n";
    expected.push_back(value);
  }
  const Outputs outputs = runSource(source, {{"x", x}}, {.sameOnCpu = false});
  EXPECT_TRUE(near(outputs.at("y").values(), expected, 1e-3));
}

TEST(Casts, AgreeOnConstantsAndAtRunTime) {
  struct Cast {
    const char *type, *constant;
    double result;
  };
  const Cast casts[] = {
      {"f16", "65520.0", kInf},
      {"f16", "2049", 2048},
      {"bf16", "257", 256},
      {"bf16", "2 ** 40 + 2 ** 32 + 1", 0x1p40 + 0x1p33}, // Through f32 it would round twice.
      {"f8e4m3", "1e9", 448},
      {"f8e4m3", "nan", kNan},
      {"f8e4m3", "-1000", -448},
      {"f8e5m2", "-inf", -57344},
      {"f4e2m1", "nan", 6},
      {"f4e2m1", "2.5", 2},
      {"f4e2m1", "-7.0", -6},
      {"i8", "-1e9", -128},
      {"i8", "-2.9", -2},
      {"u8", "-1.0", 0},
      {"i32", "nan", 0},
      {"u8", "300", 44},
      {"i8", "200", -56},
      {"bool", "256", 1},
      {"bool", "-0.0", 0},
      {"bool", "nan", 1}};
  std::string body = "return ";
  Values expected;
  for (auto [type, constant, result] : casts) {
    std::string cast = std::string(type) + "(" + constant + ")";
    bool isFloat = std::string(constant).find_first_of(".en") != std::string::npos;
    body += cast + ", " + type + (isFloat ? "(f64(zero + 1) * (" : "((zero + 1) * (") + constant +
            ")), ";
    expected.insert(expected.end(), 2, result);
  }
  EXPECT_TRUE(computes(body, expected));
}

TEST(Bitcast, ScalesTheLastAxisLowBitsFirst) {
  EXPECT_TRUE(computes("return bitcast(f32(zero + 1), u32), bitcast(u16(zero + 0xC000), f16), "
                       "bitcast(-(f32(zero) / 0), i32)",
                       {0x3F800000, -2, 0x7FFFFFFF}));
  EXPECT_TRUE(computes("bytes = reshape(u8(arange(8) + zero + 1), [2, 4])\n"
                       "words = bitcast(bytes, u32)\n"
                       "assert words.shape == (2, 1)\n"
                       "return words, bitcast(words, i16), bitcast(full([1], -2, f16), u8)",
                       {0x04030201, 0x08070605, 0x0201, 0x0403, 0x0605, 0x0807, 0, 0xC0}));
  EXPECT_TRUE(computes("pairs = bitcast(f4e2m1(f32(arange(4) + zero) - 1), u8)\n"
                       "return pairs, bitcast(pairs, f4e2m1), bitcast(bitcast(pairs, u16), f4e2m1)",
                       {0x0A, 0x42, -1, 0, 1, 2, -1, 0, 1, 2}));
}

} // namespace
} // namespace kiln::test

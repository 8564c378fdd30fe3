// The program that the host runs before each launch.

#include "support/Json.h"
#include "tests/frontend/Compiled.h"

#include <gtest/gtest.h>

namespace kiln::frontend::test {
namespace {

constexpr int64_t kMost = std::numeric_limits<int64_t>::max();

uint64_t bitsOf(int64_t integer) { return integer; }
uint64_t bitsOf(int integer) { return integer; }
uint64_t bitsOf(float number) { return std::bit_cast<uint32_t>(number); }
uint64_t bitsOf(double number) { return std::bit_cast<uint64_t>(number); }

/// Runs a header as the disk cache would give it back. Returns the grid, or the error.
template <typename... Scalars>
std::string launch(const std::string &parameters, const std::string &lines, Scalars... scalars) {
  Compiled compiled = compileSource("kernel k(" + parameters + "):\n  " + lines + "\n");
  if (!compiled.error.empty())
    return compiled.error;
  std::string json;
  llvm::raw_string_ostream(json) << toJSON(compiled.header);
  auto header = llvm::cantFail(llvm::json::parse<support::Header>(json));
  llvm::Expected<support::Grid> grid = header.evaluate({bitsOf(scalars)...});
  if (!grid)
    return llvm::toString(grid.takeError());
  return std::to_string((*grid)[0]) + " " + std::to_string((*grid)[1]) + " " +
         std::to_string((*grid)[2]);
}

/// Requires each condition in turn, so that a failure names the one that is false.
template <typename... Scalars>
void expectAllHold(const std::string &parameters, std::initializer_list<std::string> conditions,
                   Scalars... scalars) {
  std::string lines;
  for (const std::string &condition : conditions)
    lines += "require " + condition + "\n  ";
  EXPECT_EQ(launch(parameters, lines + "grid(1)", scalars...), "1 1 1");
}

TEST(Header, GivesTheGrid) {
  EXPECT_EQ(launch("a: i64, b: u8", "c = cdiv(a, 8); grid(c, b, 2)", 17, 0x1FF), "3 255 2");
  EXPECT_EQ(launch("a: i64", "grid(a, a, 0)", kMost),
            std::to_string(kMost) + " " + std::to_string(kMost) + " 0");
  EXPECT_EQ(launch("a: i64", "grid(cdiv(a, 1 << 40))", kMost), "8388608 1 1");
  EXPECT_EQ(launch("a: i64", "grid(f(a))\ndef f(v):\n  if v > 9: return 9\n  return v", 12),
            "9 1 1");
}

TEST(Header, RefusesAGridThatCannotBeLaunched) {
  const std::string refusal =
      "k.kiln:2:3: 'grid(a, b)' has a negative size, or 2^31 programs or more, with ";
  EXPECT_EQ(launch("a: i64, b: i64", "grid(a, b)", 1 << 16, 1 << 15),
            refusal + "axis 0 = 65536, axis 1 = 32768");
  EXPECT_EQ(launch("a: i64, b: i64", "grid(a, b)", 0, -1), refusal + "axis 0 = 0, axis 1 = -1");
  EXPECT_EQ(launch("a: i64, b: i64", "grid(a, b)", 1 << 16, (1 << 15) - 1), "65536 32767 1");
}

TEST(Header, NamesTheValuesOfAFalseRequirement) {
  const std::string lines = "require a % B == 0 and s > 0.0, 'whole blocks'\n  grid(1)";
  EXPECT_EQ(launch("a: i32, s: f32, const B = 32", lines, 48, 0.1F),
            "k.kiln:2:3: whole blocks: 'a % B == 0 and s > 0.0' is false for B = 32, with a = 48, "
            "s = 0.1");
  EXPECT_EQ(launch("a: i32, s: f32, const B = 32", lines, 64, 0.1F), "1 1 1");
}

TEST(Header, RefusesOverflowOnlyOnThePathTaken) {
  EXPECT_EQ(launch("a: i32", "b = a * a; grid(1)", 1 << 16),
            "k.kiln:2:9: a * b overflows i32 in the header, with a = 65536, b = 65536");
  EXPECT_EQ(launch("a: u8", "grid(a - 4)", 3),
            "k.kiln:2:10: a - b overflows u8 in the header, with a = 3, b = 4");
  EXPECT_EQ(launch("a: i64", "grid(-a)", -kMost - 1),
            "k.kiln:2:8: -a overflows i64 in the header, with a = -9223372036854775808");
  EXPECT_EQ(launch("a: i64", "grid(a << 63)", 1),
            "k.kiln:2:10: a << b overflows i64 in the header, with a = 1, b = 63");
  EXPECT_EQ(launch("a: i64", "grid(a * a if a < 100 else 7)", kMost), "7 1 1");
  EXPECT_EQ(launch("a: i64", "require a > 100 or a * a > 0\n  grid(1)", kMost), "1 1 1");
}

TEST(Header, ComputesIntegersAsTheLanguageDoes) {
  expectAllHold("a: i32, b: i32, zero: i32",
                {"a // b == -4",
                 "a % b == 1",
                 "7 % -b == -1",
                 "cdiv(a, b) == -3",
                 "a // zero == 0",
                 "a % zero == 0",
                 "a >> b == -2",
                 "a >> -b == -1",
                 "b << b == 8",
                 "~a == 6",
                 "a & 12 == 8",
                 "a | b == -5",
                 "a ^ b == -5",
                 "abs(a) == 7",
                 "minimum(a, b) == a",
                 "maximum(u32(a), 1) == 4294967289",
                 "popcount(a) == 30",
                 "clz(b) == 30",
                 "mul_hi(a, b) == -1",
                 "mul_hi(u32(a), 4) == 3",
                 "u8(a) == 249",
                 "bool(b)",
                 "u64(a) > 1",
                 "u64(a) % u64(a + 6) == u64(a)",
                 "u64(a) // u64(a + 6) == 0",
                 "a != b",
                 "a <= a",
                 "not a >= b"},
                -7, 2, 0);
}

TEST(Header, ComputesFloatsAsTheLanguageDoes) {
  expectAllHold("a: f32, d: f64",
                {"a + 1 == -1.5",
                 "a - 1 == -3.5",
                 "a * a == 6.25",
                 "sqrt(a * a) == -a",
                 "5 / a == -2",
                 "fma(a, a, a) == 3.75",
                 "floor(a) == -3",
                 "ceil(a) == -2",
                 "trunc(a) == -2",
                 "round_even(a) == -2",
                 "round_away(a) == -3",
                 "copysign(1, a) == -1",
                 "is_nan(maximum(a, nan))",
                 "1 / minimum(a * 0, 0) == -inf",
                 "is_finite(a)",
                 "i8(a * 100) == -128",
                 "u8(a) == 0",
                 "i32(a * nan) == 0",
                 "f32(d) == 0.1",
                 "f64(f32(d)) != d",
                 "f32(f8e4m3(a * 1000)) == -448",
                 "f32(f16(a * 1e9)) == -inf",
                 "bitcast(a, u32) == 0xC0200000",
                 "bitcast(-(a * nan), u32) == 0x7FFFFFFF",
                 "f32(u64(i64(a))) == 2.0 ** 64"},
                -2.5F, 0.1);
}

} // namespace
} // namespace kiln::frontend::test

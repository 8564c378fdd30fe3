// Quotients and roots take a short way unless an operand of their group is extreme.

#include "tests/codegen/OnDevice.h"

#include <random>

namespace kiln::test {
namespace {

/// A thread of `elementwiseKernel` holds this many neighbours or half as many.
constexpr size_t kGroup = 8, kGroups = 1 << 15;

class Operands {
public:
  /// Most groups keep to the short way. The rest hold one extreme.
  Column groups() {
    Column values(kGroup * kGroups);
    std::ranges::generate(values, [&] { return ordinary(); });
    for (size_t first = 0; first < values.size(); first += kGroup)
      if (random() % 4 == 0)
        values[first + random() % kGroup] = extreme();
    return values;
  }

  /// The same within each group.
  Column sharedByGroups() {
    Column values;
    for (size_t group = 0; group < kGroups; ++group)
      values.insert(values.end(), kGroup, random() % 4 ? ordinary() : extreme());
    return values;
  }

private:
  uint64_t withExponent(unsigned least, unsigned count) {
    const uint64_t signAndFraction = random() & 0x807FFFFF;
    return signAndFraction | (least + random() % count) << 23;
  }
  uint64_t ordinary() { return withExponent(100, 55); }
  uint64_t extreme() {
    static constexpr std::array kEdges = {0.0F,     0x1p-149F,       0x1p-126F, 0x1p-100F,
                                          0x1p-60F, 0x1.fffffep-61F, 0x1p60F,   0x1.fffffep0F,
                                          0x1p64F,  0x1.fffffep127F, HUGE_VALF, NAN};
    if (random() % 2)
      return withExponent(0, 256);
    const uint64_t sign = random() & 0x80000000;
    return bitsOf(kEdges[random() % kEdges.size()]) | sign;
  }

  std::mt19937 random{1}; // NOLINT(bugprone-random-generator-seed): tests must repeat.
};

void expectQuotients(Device device, const std::vector<Column> &in, const Formula &formula) {
  const Column results = evaluate(device, DType::F32, in, {formula})[0];
  for (size_t i = 0; i < results.size(); ++i)
    ASSERT_TRUE(areSame(singleOf(results[i]), singleOf(in[0][i]) / singleOf(in[1][i])))
        << std::hexfloat << singleOf(in[0][i]) << " / " << singleOf(in[1][i]);
}

TEST_P(OnDevice, DivisionByASharedValueIsIeees) {
  Operands operands;
  expectQuotients(device(), {operands.groups(), operands.sharedByGroups()}, kSharedQuotient);
}

TEST_P(OnDevice, DivisionByValuesOfTheirOwnIsIeees) {
  Operands operands;
  expectQuotients(device(), {operands.groups(), operands.groups()}, {DType::F32, "a / b"});
}

TEST_P(OnDevice, DivisionOfEveryHalfByASharedValueIsIeees) {
  // Each pattern comes among ones and zeros, so that it alone decides which way its group goes.
  Column inputs;
  for (uint64_t pattern = 0; pattern < 1 << 16; ++pattern)
    for (uint64_t place = 0; place < 8; ++place)
      inputs.push_back(place == pattern % 7 ? pattern : place % 3 / 2 * 0x3C00);
  const std::array divisors = {0x1.8p-50F, 0x1.cp58F};
  for (DType dtype : {DType::BF16, DType::F16}) {
    const std::vector<Column> results = evaluate(
        device(), dtype, {inputs},
        {{DType::F32, "f32(a) / (1.5 * 2.0 ** -50)"}, {DType::F32, "f32(a) / (1.75 * 2.0 ** 58)"}});
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto x = static_cast<float>(valueOf(inputs[i], dtype));
      for (size_t column = 0; column < divisors.size(); ++column)
        ASSERT_TRUE(areSame(singleOf(results[column][i]), x / divisors[column])) << x;
    }
  }
}

TEST_P(OnDevice, SquareRootsAreIeees) {
  const Column squares = Operands().groups();
  // One negative operand sends its whole group the slow way.
  const std::vector<Column> roots = evaluate(
      device(), DType::F32, {squares}, {{DType::F32, "sqrt(a)"}, {DType::F32, "sqrt(abs(a))"}});
  for (size_t i = 0; i < squares.size(); ++i) {
    const float x = singleOf(squares[i]);
    ASSERT_TRUE(areSame(singleOf(roots[0][i]), std::sqrt(x))) << std::hexfloat << x;
    ASSERT_TRUE(areSame(singleOf(roots[1][i]), std::sqrt(std::fabs(x)))) << std::hexfloat << x;
  }
}

TEST_P(OnDevice, LongDivisionIsExactAtEverySize) {
  std::mt19937_64 random(1); // NOLINT(bugprone-random-generator-seed): tests must repeat.
  std::vector<Column> in(2);
  for (unsigned round = 0; round < 16; ++round)
    for (unsigned dividendBits = 1; dividendBits <= 64; ++dividendBits)
      for (unsigned divisorBits = 1; divisorBits <= 64; ++divisorBits) {
        const uint64_t divisor = std::max<uint64_t>(random() >> (64 - divisorBits), 1);
        const uint64_t dividend = (round ? random() : UINT64_MAX) >> (64 - dividendBits);
        // An estimate goes wrong first beside a multiple.
        const uint64_t multiple = dividend / divisor * divisor;
        in[0].insert(in[0].end(), {dividend, multiple, multiple - 1});
        in[1].insert(in[1].end(), 3, divisor);
      }
  const std::vector<Column> results =
      evaluate(device(), DType::U64, in, {{DType::U64, "a // b"}, {DType::U64, "a % b"}});
  for (size_t i = 0; i < in[0].size(); ++i) {
    ASSERT_EQ(results[0][i], in[0][i] / in[1][i]) << in[0][i] << " // " << in[1][i];
    ASSERT_EQ(results[1][i], in[0][i] % in[1][i]) << in[0][i] << " % " << in[1][i];
  }
}

} // namespace
} // namespace kiln::test

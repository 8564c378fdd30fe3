#include "tools/kiln/Value.h"

#include "llvm/ADT/APFloat.h"

#include <gtest/gtest.h>

#include <cmath>

namespace kiln::tool {
namespace {

using llvm::APFloat;

/// Checks every value of a type against LLVM's arithmetic, and every tie and its two neighbours.
void expectAgreesWithApFloat(DType dtype, const llvm::fltSemantics &semantics) {
  const unsigned width = APFloat::getSizeInBits(semantics);
  for (uint64_t bits = 0; bits < uint64_t{1} << width; ++bits) {
    const APFloat value(semantics, llvm::APInt(width, bits));
    const double decoded = toReal(numberFromBits(bits, dtype));
    ASSERT_EQ(std::isnan(decoded), value.isNaN()) << bits;
    ASSERT_TRUE(value.isNaN() || decoded == value.convertToDouble()) << bits;
    if (!value.isFinite())
      continue;

    APFloat next = value;
    next.next(/*nextDown=*/false);
    const double tie = next.isFinite() ? (decoded + next.convertToDouble()) / 2 : decoded;
    for (double input : {decoded, std::nextafter(tie, -1e300), tie, std::nextafter(tie, 1e300)}) {
      APFloat rounded(input);
      bool inexact = false;
      rounded.convert(semantics, APFloat::rmNearestTiesToEven, &inexact);
      ASSERT_EQ(castBits(input, dtype), rounded.bitcastToAPInt().getZExtValue()) << input;
    }
  }
}

TEST(ToolValues, NarrowFloatsRoundToNearestEven) {
  expectAgreesWithApFloat(DType::F16, APFloat::IEEEhalf());
  expectAgreesWithApFloat(DType::BF16, APFloat::BFloat());
  expectAgreesWithApFloat(DType::F8E4M3, APFloat::Float8E4M3FN());
  expectAgreesWithApFloat(DType::F8E5M2, APFloat::Float8E5M2());
}

TEST(ToolValues, NumbersAreSpeltAsInTheLanguage) {
  EXPECT_EQ(parseNumber("010"), Number(int64_t{10}));
  EXPECT_EQ(parseNumber("0b1_01"), Number(int64_t{5}));
  EXPECT_EQ(parseNumber("-9223372036854775808"), Number(int64_t{INT64_MIN}));
  EXPECT_EQ(parseNumber("0xFFFFFFFFFFFFFFFF"), Number(uint64_t{UINT64_MAX}));
  EXPECT_EQ(parseNumber("18446744073709551616"), Number(0x1p64));
  EXPECT_EQ(parseNumber("+.5e1"), Number(5.0));
  EXPECT_EQ(parseNumber("False"), Number(false));
  for (const char *text : {"", "-", "--1", "1,5", "1.5f", "0x", "info.npy", "1e999"})
    EXPECT_EQ(parseNumber(text), std::nullopt) << text;
}

TEST(ToolValues, RandnIsNormalAndDependsOnTheName) {
  constexpr size_t kCount = 1'000'000;
  const HostTensor a = loadTensor({"a", "randn:1000x1000:f32"}, 0);
  const HostTensor b = loadTensor({"b", "randn:1000x1000:f32"}, 0);
  const auto at = [](const HostTensor &t, size_t i) { return toReal(elementOf(t, i % kCount)); };
  const auto meanOf = [](auto term) {
    double sum = 0;
    for (size_t i = 0; i < kCount; ++i)
      sum += term(i);
    return sum / kCount;
  };
  // Each bound is about five standard errors.
  EXPECT_NEAR(meanOf([&](size_t i) { return at(a, i); }), 0, 0.005);
  EXPECT_NEAR(meanOf([&](size_t i) { return at(a, i) * at(a, i); }), 1, 0.007);
  EXPECT_NEAR(meanOf([&](size_t i) { return at(a, i) > 2; }), std::erfc(std::sqrt(2)) / 2, 0.0008);
  EXPECT_NEAR(meanOf([&](size_t i) { return at(a, i) * at(a, i + 1); }), 0, 0.005);
  EXPECT_NEAR(meanOf([&](size_t i) { return at(a, i) * at(b, i); }), 0, 0.005);
}

} // namespace
} // namespace kiln::tool

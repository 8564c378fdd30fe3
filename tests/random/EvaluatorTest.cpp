// The reference itself, against values worked out from the language's definition.
#include "tests/random/Evaluator.h"
#include "tests/random/Tiles.h"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <limits>

namespace kiln::fuzz {
namespace {

using enum Element;
using testing::ElementsAre;

TEST(Evaluator, RoundsToSmallFloats) {
  std::vector<Exact> rounded;
  for (Exact value : {0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5.0, 2.500004, 1e9})
    rounded.push_back(decode(F4E2M1, encode(F4E2M1, value)));
  EXPECT_THAT(rounded, ElementsAre(0, 1, 1, 2, 2, 4, 4, 3, 6));
  EXPECT_EQ(encode(F16, 65519), 0x7BFF);
  EXPECT_EQ(encode(F16, 65520), 0x7C00);
  EXPECT_EQ(encode(F16, -0x1.8p-24), 0x8002);
  EXPECT_EQ(encode(F8E4M3, -INFINITY), 0xFE);
  EXPECT_EQ(encode(F8E5M2, 61440), 0x7B);
  // By way of `f32` this would round twice, to 0x4B80.
  EXPECT_EQ(convert(I32, BF16, 0x1010001), 0x4B81);
}

TEST(Evaluator, DividesDownwards) {
  auto compute = [](const char *name, int64_t a, int64_t b) {
    return toInt64(I8, exactFunction(name, I8)(I8, wrap(I8, a), wrap(I8, b), 0));
  };
  EXPECT_EQ(compute("//", -7, 2), -4);
  EXPECT_EQ(compute("%", -7, 2), 1);
  EXPECT_EQ(compute("cdiv", -36, 5), -7);
  EXPECT_EQ(compute("//", -128, -1), -128);
  EXPECT_EQ(compute("%", 5, 0), 0);
}

/// Each element is the number of a text, so that combining them spells out the order.
class Order : public testing::Test {
protected:
  Tiles letters(const Dims &shape) {
    for (int64_t i = 0; i < countOf(shape); ++i)
      texts.emplace_back(1, static_cast<char>('A' + i));
    Tile tile = positionsAlong({countOf(shape)}, {0});
    tile.type.shape = shape;
    return {tile};
  }

  std::vector<std::string> textsOf(const Tiles &tiles) const {
    std::vector<std::string> result;
    for (Bits element : tiles[0].elements)
      result.push_back(texts[element]);
    return result;
  }

  std::vector<std::string> texts;
  Combiner bracket = [this](Tiles lower, const Tiles &higher) {
    for (size_t i = 0; i < lower[0].elements.size(); ++i) {
      texts.push_back("(" + texts[lower[0].elements[i]] + texts[higher[0].elements[i]] + ")");
      lower[0].elements[i] = texts.size() - 1;
    }
    return lower;
  };
};

TEST_F(Order, OfAReduction) {
  // Bit 2 goes first, then bit 4, then bit 3.
  EXPECT_EQ(textsOf(reduceTiles(letters({8, 4}), {0}, {4}, bracket))[0], "(((AE)(QU))((IM)(Y])))");
}

TEST_F(Order, OfAScan) {
  EXPECT_THAT(textsOf(scanTiles(letters({8}), 0, bracket)),
              ElementsAre("A", "(AB)", "((AB)C)", "(((AB)C)D)", "(((AB)(CD))E)", "((((AB)(CD))E)F)",
                          "((((AB)(CD))(EF))G)", "(((((AB)(CD))(EF))G)H)"));
}

TEST(Evaluator, SortsNanAboveAllAndKeepsTiesInOrder) {
  Tile tile{{F32, {8}}, {}};
  for (Exact value : {0.0F, -NAN, -1.0F, -0.0F, INFINITY, 0.0F, -INFINITY, NAN})
    tile.elements.push_back(encode(F32, value));
  EXPECT_THAT(sortingOrder(tile, 0, false).elements, ElementsAre(6, 2, 3, 0, 5, 4, 1, 7));
  EXPECT_THAT(sortingOrder(tile, 0, true).elements, ElementsAre(1, 7, 4, 0, 5, 3, 2, 6));
}

using Values = std::vector<double>;
constexpr TensorCore kHopper = TensorCore::Hopper, kAmpere = TensorCore::Ampere;

/// Of `bf16` terms, each times 1.
float tensorSum(const Values &terms, float start, TensorCore core) {
  return multiplyOnTensorCores(terms, Values(terms.size(), 1), start, -126, core);
}

TEST(TensorCores, CutEachTermBelowTheLargest) {
  EXPECT_EQ(tensorSum({1, -1, 0x1p-24, 0x1p-25, 0x1p-26}, 0, kHopper), 0x1.8p-24F);
  EXPECT_EQ(tensorSum({1, -1, 0x1p-24, 0x1p-25, 0x1p-26}, 0, kAmpere), 0x1p-24F);
  // 1.5 * 1.5 is above 2, but has the exponent 0.
  EXPECT_EQ(
      multiplyOnTensorCores(Values{1.5, -1.5, 0x1p-25}, Values{1.5, 1.5, 1}, 0, -126, kHopper),
      0x1p-25F);
}

TEST(TensorCores, CutTheSumTowardsZero) {
  EXPECT_EQ(tensorSum({0x1.8p-24}, 1, kHopper), 1);
  EXPECT_EQ(tensorSum({-0x1p-25}, 1, kHopper), 1 - 0x1p-24F);
  EXPECT_EQ(tensorSum({-0x1p-26}, 1, kHopper), 1);
}

TEST(TensorCores, AddSixteenOrEightTermsAtATime) {
  Values terms(17);
  terms[0] = 0x1p30;
  terms[1] = -0x1p30;
  terms[7] = 1;
  terms[8] = 2;
  terms[16] = 4;
  EXPECT_EQ(tensorSum(terms, 0, kHopper), 4);
  EXPECT_EQ(tensorSum(terms, 0, kAmpere), 6);
}

TEST(TensorCores, GiveASubnormalTheLeastNormalExponent) {
  Values row{0x1p-24, 0x1p-24}, column{1, 0x1p-20};
  EXPECT_EQ(multiplyOnTensorCores(row, column, 0, -14, kHopper), 0x1p-24F);
  EXPECT_EQ(multiplyOnTensorCores(row, column, 0, -126, kHopper), 0x1p-24F + 0x1p-44F);
}

TEST(TensorCores, ReachTheEndsOfTheRange) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  EXPECT_EQ(tensorSum({0x1.8p103}, kLargest, kHopper), kLargest);
  EXPECT_EQ(tensorSum({0x1p104}, kLargest, kHopper), INFINITY);
  EXPECT_EQ(tensorSum({-INFINITY, 1}, kLargest, kHopper), -INFINITY);
  EXPECT_TRUE(std::isnan(tensorSum({-INFINITY}, INFINITY, kHopper)));
  EXPECT_TRUE(std::isnan(multiplyOnTensorCores(Values{0}, Values{INFINITY}, 0, -126, kHopper)));
  Values small{0x1p-75};
  EXPECT_EQ(multiplyOnTensorCores(Values{0x1.8p-74}, small, 0, -126, kHopper), 0x1p-149F);
  EXPECT_EQ(
      std::bit_cast<uint32_t>(multiplyOnTensorCores(Values{-0x1p-75}, small, -0.0F, -126, kHopper)),
      0U);
}

TEST(Evaluator, MultipliesF32InOrderWithOneRoundingATerm) {
  EXPECT_EQ(multiplyWithFma(Values{1 + 0x1p-12}, Values{1 + 0x1p-12}, -1), 0x1p-11F + 0x1p-24F);
  EXPECT_EQ(multiplyWithFma(Values{0x1p30, -0x1p30, 1}, Values{1, 1, 1}, 2), 1);
  EXPECT_EQ(std::bit_cast<uint32_t>(multiplyWithFma(Values{-1}, Values{0}, -0.0F)), 0U);
}

TEST(Evaluator, MultipliesRowsByColumnsAndWraps) {
  Tile a{{I8, {2, 2}}, {1, 2, 3, wrap(I8, -128)}}, b{{I8, {2, 2}}, {5, 6, 7, 8}};
  Tile start{{I32, {2, 2}}, {0, INT32_MAX, 0, 1006}};
  EXPECT_THAT(multiplyTiles(a, b, start, kHopper).elements,
              ElementsAre(19, 0x80000015, wrap(I32, -881), 0));
}

TEST(Evaluator, RefusesRaces) {
  auto storeAt = [](const Expr &index) {
    Program program;
    program.tensors = {{"y", TensorParameter::Role::Out, I64, {integer(8)}}};
    program.grid = {integer(2)};
    Expr store{Expr::Kind::Access, index.type, "store", {index, {}, integer(1)}, {}, "y"};
    program.body = {{Statement::Kind::Write, {}, {store}}};
    return evaluate(program, nullptr).activity.written;
  };
  Expr id{Expr::Kind::Grid, {}, "program_id", {}, {0}};
  Expr own = op("+", {op("*", id, 4), arange(4)});
  EXPECT_EQ(storeAt(own), 8);
  EXPECT_THROW(storeAt(op("+", {id, arange(4)})), InvalidProgram);
  EXPECT_THROW(storeAt(op("//", own, 2)), InvalidProgram);
}

/// Adds 0 to 129 to a sum that starts at 1000, stores at `place`, and then stores each way's sum.
Evaluation spreadSum(const Expr &place) {
  using enum Statement::Kind;
  Program program;
  program.tensors = {{"y", TensorParameter::Role::Out, I64, {integer(kWays)}},
                     {"z", TensorParameter::Role::Out, I64, {integer(130)}}};
  program.grid = {integer(1)};
  auto store = [](const char *tensor, const Expr &index, const Expr &value) {
    return Statement{
        Write, {}, {{Expr::Kind::Access, value.type, "store", {index, {}, value}, {}, tensor}}};
  };
  Block body = {{Assign, {"sum"}, {op("+", {named("sum"), named("j")})}},
                store("z", place, named("j"))};
  program.body = {{Assign, {"sum"}, {integer(1000)}},
                  {Spread, {"j", "sum"}, {integer(0), integer(130), integer(1)}, body},
                  store("y", arange(kWays), named("sum", {I64, {kWays}}))};
  return evaluate(program, nullptr);
}

TEST(Evaluator, DealsIterationsOutToWays) {
  const Memory after = spreadSum(named("j")).after;
  auto way = [&](int64_t number) {
    return readElement(after.buffers.at("y"), I64, after.tensors.at("y").origin + number);
  };
  EXPECT_THAT((std::array{way(0), way(1), way(2), way(127)}), ElementsAre(1128, 1130, 1002, 1127));
  EXPECT_THROW(spreadSum(op("%", named("j"), kWays)), InvalidProgram);
}

} // namespace
} // namespace kiln::fuzz

// A few bits of a word become an `f32` with no instruction that converts.

#include "tests/codegen/OnDevice.h"

#include <functional>
#include <random>

namespace kiln::test {
namespace {

struct Case {
  std::string integer; ///< Of the `u32` tiles `a` and `b`.
  std::function<int64_t(uint32_t a, uint32_t b)> value;
};

void expectConversions(Device device, const std::vector<Case> &cases) {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): tests must repeat.
  std::vector<Column> in = {{0, 0, UINT32_MAX, UINT32_MAX}, {0, UINT32_MAX, 0, UINT32_MAX}};
  for (Column &column : in)
    std::generate_n(std::back_inserter(column), 4092, std::ref(random));
  std::vector<Formula> formulas;
  formulas.reserve(cases.size());
  for (const Case &each : cases)
    formulas.push_back({DType::F32, "f32(" + each.integer + ")"});
  const std::vector<Column> results = evaluate(device, DType::U32, in, formulas);
  for (size_t column = 0; column < cases.size(); ++column)
    for (size_t i = 0; i < in[0].size(); ++i)
      ASSERT_EQ(results[column][i],
                bitsOf(static_cast<float>(cases[column].value(in[0][i], in[1][i]))))
          << cases[column].integer << " of " << in[0][i] << " and " << in[1][i];
}

TEST_P(OnDevice, FieldsConvertFromEveryPlace) {
  std::vector<Case> cases;
  for (int bits : {1, 4, 13, 16})
    for (int shift = 0; shift + bits <= 32; shift += 3) {
      const int mask = (1 << bits) - 1, up = 32 - bits - shift;
      cases.push_back({"i32(a >> " + std::to_string(shift) + " & " + std::to_string(mask) + ") - 8",
                       [=](uint32_t a, uint32_t) { return int64_t{a >> shift & mask} - 8; }});
      cases.push_back(
          {"i32(a) << " + std::to_string(up) + " >> " + std::to_string(32 - bits),
           [=](uint32_t a, uint32_t) { return static_cast<int32_t>(a << up) >> (32 - bits); }});
    }
  expectConversions(device(), cases);
}

TEST_P(OnDevice, FieldsWrapAsTheirTypesDo) {
  using Word = uint32_t;
  const auto byte = [](Word x) { return int{static_cast<uint8_t>(x)}; };
  const auto signedByte = [&](Word x) { return byte(x ^ 0x80) - 0x80; };
  expectConversions(
      device(),
      {{"(a & 15) - 8", [](Word a, Word) { return (a & 15) - 8; }},
       {"u8(a >> 8) + 200", [&](Word a, Word) { return byte((a >> 8) + 200); }},
       {"i8(a & 15) - 8", [&](Word a, Word) { return byte(a & 15) - 8; }},
       {"i8(a & 127) + 8", [&](Word a, Word) { return signedByte((a & 127) + 8); }},
       {"i8(a >> 16) >> 4", [&](Word a, Word) { return signedByte(a >> 16) >> 4; }},
       {"i8(a) << 4 >> 4", [&](Word a, Word) { return signedByte(a << 4) >> 4; }},
       {"i32(i8(a >> 24)) + 128", [&](Word a, Word) { return signedByte(a >> 24) + 128; }},
       {"i32(i8(a)) & 4095", [&](Word a, Word) { return signedByte(a) & 4095; }},
       {"u16(i8(a)) >> 4", [&](Word a, Word) { return (signedByte(a) & 0xFFFF) >> 4; }},
       {"i64(u8(a) >> 4) - 8", [&](Word a, Word) { return (byte(a) >> 4) - 8; }},
       {"i32(a & 15) << 27 >> 28", [](Word a, Word) { return (a & 15) >> 1; }},
       {"((a & 15) + 3) >> 1", [](Word a, Word) { return ((a & 15) + 3) >> 1; }},
       {"i32(a >> 28) - i32(u8(b))", [&](Word a, Word b) { return byte(a >> 28) - byte(b); }},
       {"(a >> 28) - (b & 15)", [](Word a, Word b) { return (a >> 28) - (b & 15); }},
       {"i8(a) - i8(b)", [&](Word a, Word b) { return signedByte(a - b); }}});
}

} // namespace
} // namespace kiln::test

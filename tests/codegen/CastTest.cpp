#include "tests/codegen/OnDevice.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>

namespace kiln::test {
namespace {

INSTANTIATE_TEST_SUITE_P(, OnDevice, testing::Values("cpu", "cuda"),
                         [](const auto &info) { return info.param; });

constexpr std::array kStorageTypes = {DType::F16, DType::BF16, DType::F8E4M3, DType::F8E5M2,
                                      DType::F4E2M1};

Real wrapTo(Real integer, DType to) {
  return valueOf(integer < 0 ? static_cast<int64_t>(integer) : static_cast<uint64_t>(integer), to);
}

Real expectedCast(uint64_t bits, DType from, DType to) {
  const Real value = valueOf(bits, from);
  if (from == to)
    return value;
  if (encodingOf(from).exponentBits || encodingOf(to).exponentBits || to == DType::Bool)
    return castOf(value, to);
  return wrapTo(value, to);
}

void expectEveryCast(Device device, DType from, Column inputs) {
  inputs.resize((inputs.size() + 1023) / 1024 * 1024); // Whole tiles take the packed conversions.
  const bool isNibble = from == DType::F4E2M1;
  std::vector<Formula> formulas;
  formulas.reserve(kTypes.size());
  for (DType to : kTypes)
    formulas.push_back(castTo(to, isNibble ? "bitcast(a[:, None], f4e2m1)[:, 0]" : "a"));
  const std::vector<Column> results =
      evaluate(device, isNibble ? DType::U8 : from, {inputs}, formulas);
  for (size_t column = 0; column < kTypes.size(); ++column)
    for (size_t i = 0; i < inputs.size(); ++i) {
      const DType to = kTypes[column];
      const Real expected = expectedCast(inputs[i], from, to);
      ASSERT_TRUE(areSame(valueOf(results[column][i], to), expected))
          << nameOf(to) << " of the " << nameOf(from) << " " << valueOf(inputs[i], from) << " (0x"
          << std::hex << inputs[i] << ") is 0x" << results[column][i] << ", not " << expected;
    }
}

Column everyPattern(DType dtype) {
  Column patterns(size_t{1} << encodingOf(dtype).width());
  std::iota(patterns.begin(), patterns.end(), 0);
  return patterns;
}

/// Where each storage type and each integer type changes its answer, and a last place either side.
template <typename Float>
Column boundaries() {
  Column inputs;
  const auto addAround = [&](Real middle) {
    for (Real side : {middle, -middle})
      for (int step : {-1, 0, 1})
        inputs.push_back(bitsOf(static_cast<Float>(side)) + step);
  };
  for (DType dtype : kStorageTypes) {
    const uint64_t codes = uint64_t{1} << (encodingOf(dtype).width() - 1);
    for (uint64_t code = 0; code < codes; code += code % 128 > 2 && codes > 128 ? 31 : 1)
      if (const Real value = valueOf(code, dtype); std::isfinite(value))
        addAround(value + spacingAt(value, encodingOf(dtype)) / 2);
  }
  for (int exponent = -150; exponent <= 129; ++exponent)
    addAround(std::ldexp(Real{1}, exponent));
  addAround(INFINITY);
  addAround(0);
  return inputs;
}

// ptxas 13.0 can fuse two such casts, and lose the sign of the type between them.
TEST_P(OnDevice, CastsToAFloatByWayOfAnyTwoIntegers) {
  using enum DType;
  constexpr std::array kIntegers = {I8, U8, I16, U16, I32, U32, I64, U64};
  for (DType from : {I8, U8, I16, U16}) {
    Column inputs(1024);
    for (size_t i = 0; i < inputs.size(); ++i)
      inputs[i] = (i * 251) % (1U << 8 * sizeOf(from));
    for (DType to : {F32, F64})
      for (DType first : kIntegers) {
        std::vector<Formula> formulas;
        formulas.reserve(kIntegers.size());
        for (DType second : kIntegers)
          formulas.push_back(castTo(to, castTo(second, castTo(first).expression).expression));
        const std::vector<Column> results = evaluate(device(), from, {inputs}, formulas);
        for (size_t column = 0; column < formulas.size(); ++column)
          for (size_t i = 0; i < inputs.size(); ++i) {
            const Real between = wrapTo(wrapTo(valueOf(inputs[i], from), first), kIntegers[column]);
            ASSERT_EQ(valueOf(results[column][i], to), castOf(between, to))
                << formulas[column].expression << " of the " << nameOf(from) << " " << inputs[i];
          }
      }
  }
}

TEST_P(OnDevice, CastsEveryNarrowValue) {
  for (DType from : kTypes)
    if (encodingOf(from).width() <= 16)
      expectEveryCast(device(), from, everyPattern(from));
}

TEST_P(OnDevice, CastsSingles) {
  expectEveryCast(device(), DType::F32, boundaries<float>());
  expectEveryCast(device(), DType::F32, sampleOfSingles(1 << 16));
}

TEST_P(OnDevice, CastsDoublesWithOneRounding) {
  Column inputs = boundaries<double>();
  std::mt19937_64 random(1); // NOLINT(bugprone-random-generator-seed): tests must repeat.
  for (uint64_t single : sampleOfSingles(1 << 13))
    inputs.push_back(bitsOf(double{singleOf(single)}) ^ random() >> 35);
  expectEveryCast(device(), DType::F64, inputs);
}

TEST_P(OnDevice, CastsWideIntegersWithOneRounding) {
  // A leading bit, two more that may make a tie, and a nudge far below them.
  Column inputs;
  for (int top = 0; top < 64; ++top)
    for (int place : {2, 3, 4, 8, 11, 24, 53})
      for (uint64_t tie : {1, 3})
        for (int nudge : {-1, 0, 1}) {
          const uint64_t value = (uint64_t{1} << top | tie << std::max(top - place, 0)) + nudge;
          inputs.insert(inputs.end(), {value, -value});
        }
  for (DType from : {DType::I32, DType::U32, DType::I64, DType::U64})
    expectEveryCast(device(), from, inputs);
}

// The front end folds no cast of a tile. So LLVM folds these, or else ptxas, and neither by the
// code that runs on loaded values.
TEST_P(OnDevice, CastsConstantTiles) {
  using enum DType;
  constexpr std::array kNumbers = {"-inf",  "-129.5", "-0.75",   "2.5",
                                   "255.5", "464.0",  "65520.0", "nan"};
  // Element `i` comes from number `i % 8`.
  const auto mixed = [&](const auto &tileFrom) {
    std::string text;
    for (size_t i = 1; i < kNumbers.size(); ++i)
      text.append("where(i % 8 == " + std::to_string(i))
          .append(", " + tileFrom(kNumbers[i]) + ", ");
    return text + tileFrom(kNumbers[0]) + std::string(kNumbers.size() - 1, ')');
  };
  for (DType from : {F8E4M3, F8E5M2, F4E2M1, F16, BF16, F32, F64}) {
    const auto filled = [&](const std::string &number) {
      return nameOf(from) + ("(full([1024], " + number + ", f32))");
    };
    // A cast meets constants that differ between neighbours, or one constant alone.
    std::vector<Formula> formulas;
    for (DType to : kTypes) {
      formulas.push_back(castTo(to, mixed(filled)));
      formulas.push_back({formulas.back().dtype, mixed([&](const std::string &number) {
                            return castTo(to, filled(number)).expression;
                          })});
    }
    const std::vector<Column> results = evaluate(device(), U8, {Column(1024)}, formulas);
    for (size_t column = 0; column < formulas.size(); ++column)
      for (size_t i = 0; i < 1024; ++i) {
        const DType to = kTypes[column / 2];
        const Real expected = castOf(castOf(std::stold(kNumbers[i % 8]), from), to);
        ASSERT_TRUE(areSame(valueOf(results[column][i], to), expected))
            << "element " << i << " of " << formulas[column].expression;
      }
  }
}

TEST_P(OnDevice, RoundsThroughAStorageType) {
  const Column inputs = boundaries<float>();
  std::vector<Formula> formulas;
  formulas.reserve(kStorageTypes.size());
  for (DType dtype : kStorageTypes)
    formulas.push_back({DType::F32, std::string("f32(") + nameOf(dtype) + "(a))"});
  const std::vector<Column> results = evaluate(device(), DType::F32, {inputs}, formulas);
  for (size_t column = 0; column < formulas.size(); ++column)
    for (size_t i = 0; i < inputs.size(); ++i)
      ASSERT_TRUE(
          areSame(singleOf(results[column][i]), castOf(singleOf(inputs[i]), kStorageTypes[column])))
          << formulas[column].expression << " of " << singleOf(inputs[i]);
}

TEST_P(OnDevice, RoundsMagnitudesToNibbles) {
  const Column inputs = boundaries<float>();
  const Formula rounded{DType::F32, "f32(f4e2m1(abs(a)))"};
  const Column results = evaluate(device(), DType::F32, {inputs}, {rounded})[0];
  for (size_t i = 0; i < inputs.size(); ++i)
    ASSERT_TRUE(areSame(singleOf(results[i]), castOf(std::abs(singleOf(inputs[i])), DType::F4E2M1)))
        << singleOf(inputs[i]);
}

TEST_P(OnDevice, PacksNibblesLowFirst) {
  Column low = boundaries<float>();
  low.resize(low.size() / 1024 * 1024 + 1024);
  const Column high(low.rbegin(), low.rend());
  const Formula byte{DType::U8, "bitcast(f4e2m1(concat(a[:, None], b[:, None], 1)), u8)[:, 0]"};
  const Column bytes = evaluate(device(), DType::F32, {low, high}, {byte})[0];
  for (size_t i = 0; i < bytes.size(); ++i)
    for (auto [code, input] : {std::pair(bytes[i] % 16, low[i]), {bytes[i] / 16, high[i]}})
      ASSERT_TRUE(areSame(valueOf(code, DType::F4E2M1), castOf(singleOf(input), DType::F4E2M1)))
          << singleOf(input);
}

/// A tile of constants is `held` as a float, cast to a `narrow` integer in both sides of the test
/// for a full tile, and compared after it.
void expectNarrowedConstantsCompare(Device device, DType held, DType narrow) {
  const Kernel kernel = Module::fromString(R"(
kernel k[F: (f8e4m3, f8e5m2, f16, bf16, f32, f64), I: (i8, u8, i16, u16)](
        steps: I[M * 1024], limits: f16[M, N], out y: F[M, 1040], const REINTERPRETS: bool):
    schedule(warps=1)
    grid(M)
    v = F(arange(1024))
    is_below = I(v) < I(load(limits[program_id(0), arange(1024)]))
    stepped = load(steps[arange(1024)]) + I(v)
    v = where(is_below, bitcast(stepped, F) if REINTERPRETS else F(stepped), v)
    store(y[program_id(0), arange(1024)], v)
)")
                            .kernel();
  const bool reinterprets = sizeOf(held) == sizeOf(narrow);
  constexpr size_t kTile = 1024, kLimits = 704, kRow = 1040;
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): tests must repeat.
  std::array<uint16_t, kTile> steps;
  std::array<uint16_t, kLimits> limits;
  std::ranges::generate(steps, std::ref(random));
  std::ranges::generate(limits, std::ref(random));
  Buffer ofSteps(device, sizeof steps), ofLimits(device, sizeof limits),
      y(device, kRow * sizeOf(held));
  ofSteps.write(steps.data(), sizeof steps);
  ofLimits.write(limits.data(), sizeof limits);
  kernel.launch({Tensor(ofSteps, narrow, {kTile}),
                 Tensor(ofLimits, DType::F16, {1, kLimits}),
                 Tensor(y, held, {1, kRow}),
                 {"REINTERPRETS", reinterprets}});
  std::vector<char> results(y.size());
  y.read(results.data(), results.size());

  const auto bitsAt = [](const void *data, DType dtype, size_t i) {
    uint64_t bits = 0;
    std::memcpy(&bits, static_cast<const char *>(data) + i * sizeOf(dtype), sizeOf(dtype));
    return bits;
  };
  for (size_t i = 0; i < kTile; ++i) {
    const Real rounded = castOf(i, held), code = castOf(rounded, narrow);
    const Real limit = i < kLimits ? castOf(valueOf(limits[i], DType::F16), narrow) : 0;
    const uint64_t sum = (bitsAt(steps.data(), narrow, i) + static_cast<unsigned>(code)) %
                         (1U << 8 * sizeOf(narrow));
    const Real stepped = reinterprets ? valueOf(sum, held) : castOf(valueOf(sum, narrow), held);
    ASSERT_TRUE(
        areSame(valueOf(bitsAt(results.data(), held, i), held), code < limit ? stepped : rounded))
        << nameOf(held) << " and " << nameOf(narrow) << " at " << i;
  }
}

// ptxas 13.0 miscompiles this kernel, if the cast is a `cvt.rzi.s8`.
TEST_P(OnDevice, ComparesAByteThatOutlivesABranch) {
  expectNarrowedConstantsCompare(device(), DType::F8E4M3, DType::I8);
}

TEST_P(OnDevice, ComparesAnyNarrowedConstantThatOutlivesABranch) {
  using enum DType;
  for (DType held : {F8E4M3, F8E5M2, F16, BF16, F32, F64})
    for (DType narrow : {I8, U8, I16, U16})
      expectNarrowedConstantsCompare(device(), held, narrow);
}

TEST_P(OnDevice, BitcastSeesOneNan) {
  const auto expectBits = [&](DType from, DType to, const Column &inputs) {
    const Formula bitcast{to, std::string("bitcast(a, ") + nameOf(to) + ")"};
    const Column results = evaluate(device(), from, {inputs}, {bitcast})[0];
    const uint64_t all = ~uint64_t{0} >> (64 - encodingOf(to).width());
    for (size_t i = 0; i < inputs.size(); ++i)
      ASSERT_EQ(results[i], std::isnan(valueOf(inputs[i], from)) ? all / 2 : inputs[i] & all)
          << nameOf(from);
  };
  for (DType from : {DType::F16, DType::BF16})
    expectBits(from, DType::U16, everyPattern(from));
  for (DType from : {DType::F8E4M3, DType::F8E5M2})
    expectBits(from, DType::U8, everyPattern(from));
  expectBits(DType::F32, DType::U32, boundaries<float>());
  expectBits(DType::F64, DType::U64, boundaries<double>());
}

} // namespace
} // namespace kiln::test

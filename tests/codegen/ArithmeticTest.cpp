#include "tests/codegen/OnDevice.h"

namespace kiln::test {
namespace {

/// Every ordered pair of some values.
std::vector<Column> pairsOf(const Column &values) {
  std::vector<Column> pairs(2);
  for (uint64_t a : values)
    for (uint64_t b : values) {
      pairs[0].push_back(a);
      pairs[1].push_back(b);
    }
  return pairs;
}

Real extremeOf(bool isMax, Real a, Real b) {
  const bool aIsLower = a < b || (a == b && std::signbit(a));
  return std::isunordered(a, b) ? NAN : (aIsLower == isMax ? b : a);
}

TEST_P(OnDevice, FunctionsStayWithinTheirError) {
  Column inputs = sampleOfSingles(1 << 18);
  const auto addAround = [&](double middle) {
    for (int step = -2; step <= 2; ++step)
      for (double side : {middle, -middle})
        inputs.push_back(bitsOf(static_cast<float>(side)) + step);
  };
  for (int i = 0; i <= 160 * 64; ++i)
    addAround(i / 64.0);
  for (int i = 1; i < 50000; i += 1 + i / 100)
    addAround(i * M_PI_2);
  for (int power = -149; power < 128; ++power)
    addAround(std::ldexp(1, power));
  for (double edge : {126 * M_LN2, 128 * M_LN2, 0.55, 0.7, M_SQRT1_2, M_SQRT2, 0x1p-126, 0x1p16,
                      0x1.f37c8ap95, HUGE_VAL})
    addAround(edge);

  std::vector<Formula> formulas;
  formulas.reserve(kFunctionNames.size());
  for (const std::string name : kFunctionNames)
    formulas.push_back({DType::F32, name + "(a)"});
  const std::vector<Column> results = evaluate(device(), DType::F32, {inputs}, formulas);
  for (size_t column = 0; column < formulas.size(); ++column) {
    const auto function = static_cast<Function>(column);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const float x = singleOf(inputs[i]), result = singleOf(results[column][i]);
      ASSERT_LE(ulpsOff(function, x, result), allowedUlps(function))
          << kFunctionNames[column] << "(" << std::hexfloat << x << ") gave " << result;
    }
  }
}

TEST_P(OnDevice, ExpCrossesOneAtZero) {
  Column inputs;
  for (uint64_t bits = 0; bits < bitsOf(1e-4F); bits += 1 << 16)
    inputs.push_back(bits);
  const std::vector<Column> results =
      evaluate(device(), DType::F32, {inputs}, {{DType::F32, "exp(-a)"}, {DType::F32, "exp(a)"}});
  for (size_t i = 0; i < inputs.size(); ++i) {
    ASSERT_LE(singleOf(results[0][i]), 1) << singleOf(inputs[i]);
    ASSERT_GE(singleOf(results[1][i]), 1) << singleOf(inputs[i]);
  }
}

TEST_P(OnDevice, ApproximationsAreClose) {
  Column inputs;
  for (int i = 1; i <= 1000; ++i)
    inputs.push_back(bitsOf(static_cast<float>(i) / 64));
  const std::vector<Column> results = evaluate(device(), DType::F32, {inputs},
                                               {{DType::F32, "approx_exp2(a)"},
                                                {DType::F32, "approx_log2(a)"},
                                                {DType::F32, "approx_tanh(a)"},
                                                {DType::F32, "approx_div(a + 1, a)"}});
  for (size_t i = 0; i < inputs.size(); ++i) {
    const double x = singleOf(inputs[i]);
    ASSERT_NEAR(singleOf(results[0][i]) / std::exp2(x), 1, 1e-6);
    ASSERT_NEAR(singleOf(results[1][i]), std::log2(x), 2e-6);
    ASSERT_NEAR(singleOf(results[2][i]), std::tanh(x), 1e-3);
    ASSERT_NEAR(singleOf(results[3][i]) / (1 + 1 / x), 1, 1e-6);
  }
}

template <typename Float>
void expectFloatOperations(Device device, DType dtype) {
  using Limits = std::numeric_limits<Float>;
  Column values;
  for (Float value :
       {Float{0}, Limits::denorm_min(), std::nextafter(Float{0.5}, Float{0}), Float{0.5},
        Float{1.5}, Float{2.5}, 1 / Limits::epsilon() - Float{0.5}, 1 / Limits::epsilon() + 1,
        Limits::max(), Limits::infinity(), Limits::quiet_NaN(), Limits::signaling_NaN()})
    values.insert(values.end(), {bitsOf(value), bitsOf(-value)});
  const std::vector<Column> in = pairsOf(values);
  const std::vector<Formula> formulas = {
      {dtype, "minimum(a, b)"}, {dtype, "maximum(a, b)"}, {dtype, "copysign(a, b)"},
      {dtype, "round_away(a)"}, {dtype, "round_even(a)"}, {DType::I8, "i8(round_away(a))"}};
  const std::vector<Column> results = evaluate(device, dtype, in, formulas);
  for (size_t i = 0; i < in[0].size(); ++i) {
    const Real a = valueOf(in[0][i], dtype), b = valueOf(in[1][i], dtype);
    const std::array<Real, 6> expected = {
        extremeOf(false, a, b), extremeOf(true, a, b), std::copysign(a, std::isnan(b) ? 1 : b),
        std::round(a),          std::rint(a),          castOf(std::round(a), DType::I8)};
    for (size_t column = 0; column < formulas.size(); ++column)
      ASSERT_TRUE(areSame(valueOf(results[column][i], formulas[column].dtype), expected[column]))
          << formulas[column].expression << " of " << a << " and " << b;
  }
}

TEST_P(OnDevice, FloatOperationsKeepTheirEdges) {
  expectFloatOperations<float>(device(), DType::F32);
  expectFloatOperations<double>(device(), DType::F64);
}

TEST_P(OnDevice, ExtremesOfHalvesKeepTheirEdges) {
  struct Case {
    std::string reduction, of;
    Real (*element)(Real);
  };
  const std::vector<Case> cases = {
      {"max", "f32(a)", [](Real x) { return x; }},
      {"min", "f32(a)", [](Real x) { return x; }},
      {"min", "abs(f32(a))", [](Real x) { return std::fabs(x); }},
      {"max", "where(abs(f32(a)) == inf, 0.0, abs(f32(a)))",
       [](Real x) { return std::isinf(x) ? 0 : std::fabs(x); }},
      {"max", "where(is_finite(f32(a)), f32(a), -0.0)",
       [](Real x) { return std::isfinite(x) ? x : -Real{0}; }},
      {"min", "where(f32(a) != 0.0, f32(a), 2.0)", [](Real x) { return x != 0 ? x : 2; }},
      {"min", "where(f32(a) >= 1.0, f32(a), 0.1)", [](Real x) { return x >= 1 ? x : 0.1F; }}};
  std::vector<Formula> formulas;
  formulas.reserve(cases.size());
  for (const Case &each : cases)
    formulas.push_back({DType::F32, "reshape(broadcast(" + each.reduction + "(reshape(" + each.of +
                                        ", [128, 8]), axis=1, keepdims=True), [128, 8]), [1024])"});

  // Each eight draw on two patterns, so that the edges of both types meet each other.
  const std::vector<Column> pairs =
      pairsOf({0, 0x8000, 1, 0x8001, 2, 0x3C00, 0x3F80, 0xC123, 0x7BFF, 0x7C00, 0xFC00, 0x7C01,
               0x7F7F, 0x7F80, 0xFF80, 0xFFC0});
  Column inputs;
  for (size_t i = 0; i < pairs[0].size(); ++i)
    for (int place = 0; place < 64; ++place)
      inputs.push_back(pairs[place % 9 == 0][i]);
  for (DType dtype : {DType::BF16, DType::F16}) {
    const std::vector<Column> results = evaluate(device(), dtype, {inputs}, formulas);
    for (size_t column = 0; column < cases.size(); ++column)
      for (size_t i = 0; i < inputs.size(); ++i) {
        const Real a = cases[column].element(valueOf(pairs[0][i / 64], dtype));
        const Real b = cases[column].element(valueOf(pairs[1][i / 64], dtype));
        ASSERT_TRUE(areSame(singleOf(results[column][i]),
                            extremeOf(cases[column].reduction == "max", a, b)))
            << formulas[column].expression << " of " << a << " and " << b;
      }
  }
}

TEST_P(OnDevice, IntegerOperationsNeverTrap) {
  using Wide = __int128;
  const auto floorDivide = [](Wide a, Wide b) -> Wide {
    return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
  };
  for (DType dtype : {DType::I8, DType::U16, DType::I32, DType::U32, DType::I64, DType::U64}) {
    const int width = encodingOf(dtype).width();
    const uint64_t all = ~uint64_t{0} >> (64 - width);
    Column values;
    for (uint64_t value :
         Column{0, 1, 2, 7, 8, 31, 32, 63, 64, 256, 1ULL << 32, all / 3, all / 2, all / 2 + 1})
      values.insert(values.end(), {value & all, -value & all});
    const std::vector<Column> in = pairsOf(values);
    std::vector<Formula> formulas;
    for (const char *expression : {"a // b", "a % b", "a // 8", "a % 8", "a // 7", "a % 7",
                                   "a << b", "a >> b", "mul_hi(a, b)"})
      formulas.push_back({dtype, expression});
    const std::vector<Column> results = evaluate(device(), dtype, in, formulas);
    for (size_t i = 0; i < in[0].size(); ++i) {
      const auto a = static_cast<Wide>(valueOf(in[0][i], dtype));
      const auto b = static_cast<Wide>(valueOf(in[1][i], dtype));
      const auto count = std::min<uint64_t>(in[1][i], width);
      const std::array<Wide, 9> expected = {
          floorDivide(a, b),
          b == 0 ? 0 : a - floorDivide(a, b) * b,
          floorDivide(a, 8),
          a - floorDivide(a, 8) * 8,
          floorDivide(a, 7),
          a - floorDivide(a, 7) * 7,
          a << count,
          a >> count,
          static_cast<Wide>(static_cast<unsigned __int128>(a) * b >> width)};
      for (size_t column = 0; column < formulas.size(); ++column)
        ASSERT_EQ(results[column][i], static_cast<uint64_t>(expected[column]) & all)
            << formulas[column].expression << " of the " << nameOf(dtype) << " patterns "
            << in[0][i] << " and " << in[1][i];
    }
  }
}

TEST_P(OnDevice, FloatAtomicsOrderZerosAndKeepNans) {
  const Kernel kernel = Module::fromString(R"(
kernel extremes(x: f32[N], inout low: f32[N], inout high: f32[N]):
    grid(3)
    i = arange(128)
    atomic_min(low[i], load(x[i]))
    atomic_max(high[i], load(x[i]))
)")
                            .kernel();
  const std::array ascending = {-HUGE_VALF, -2.0F,     -0x1p-149F, -0.0F, 0.0F,
                                1.0F,       HUGE_VALF, NAN,        -NAN};
  constexpr size_t kValues = 9, kFirstNan = 7, kPairs = kValues * kValues;
  std::array<float, 3 * kPairs> data;
  for (size_t i = 0; i < kPairs; ++i) {
    data[i] = ascending[i / kValues];
    data[kPairs + i] = data[2 * kPairs + i] = ascending[i % kValues];
  }
  Buffer buffer(device(), sizeof data);
  buffer.write(data.data(), sizeof data);
  const auto part = [&](size_t index) {
    return Tensor(static_cast<float *>(buffer.data()) + index * kPairs, {kPairs}, device());
  };
  kernel.launch({part(0), part(1), part(2)});
  buffer.read(data.data(), sizeof data);
  for (size_t i = 0; i < kPairs; ++i) {
    const size_t low = std::min(i / kValues, i % kValues),
                 high = std::max(i / kValues, i % kValues);
    EXPECT_TRUE(areSame(data[kPairs + i], high >= kFirstNan ? NAN : ascending[low])) << i;
    EXPECT_TRUE(areSame(data[2 * kPairs + i], ascending[high])) << i;
  }
}

TEST_P(OnDevice, PrintsEachTypeAlike) {
  const Kernel kernel = Module::fromString(R"(
kernel show(out y: i32[1], n: i8, x: f32, flag: bool):
    grid(1)
    print("100%d", n, u64(n), x, bf16(x), f64(x), flag, -(x - x) / (x - x))
    store(y[0], 1)
)")
                            .kernel();
  const Buffer y(device(), sizeof(int32_t));
  testing::internal::CaptureStdout();
  kernel.launch({Tensor(y, DType::I32, {1}), -3, 0.1, true});
  device().synchronize();
  EXPECT_EQ(testing::internal::GetCapturedStdout(),
            "program (0): 100%d -3 18446744073709551613 0.100000001 0.100097656 "
            "0.10000000149011612 True nan\n");
}

} // namespace
} // namespace kiln::test

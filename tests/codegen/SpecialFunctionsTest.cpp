// The hardware's `ex2`, `lg2` and `rcp`, and the CPU's copy of them.

#include "tests/codegen/OnDevice.h"

#include <numeric>

namespace kiln::test {
namespace {

const std::vector<Formula> kInstructions = {{DType::F32, "approx_exp2(a)"},
                                            {DType::F32, "approx_log2(a)"},
                                            {DType::F32, "approx_div(1.0, a)"}};

void expectTheCpusBits(const std::vector<Column> &inputs, const std::vector<Formula> &formulas) {
  const std::vector<Column> gpu = evaluate(Device::cuda(), DType::F32, inputs, formulas);
  const std::vector<Column> cpu = evaluate(Device::cpu(), DType::F32, inputs, formulas);
  for (size_t column = 0; column < formulas.size(); ++column)
    for (size_t i = 0; i < inputs[0].size(); ++i)
      ASSERT_TRUE(areSame(singleOf(gpu[column][i]), singleOf(cpu[column][i])))
          << formulas[column].expression << std::hexfloat << " of " << singleOf(inputs[0][i])
          << " and " << singleOf(inputs.back()[i]) << " is " << singleOf(gpu[column][i])
          << " on this GPU, and " << singleOf(cpu[column][i]) << " on the CPU";
}

class SpecialFunctions : public testing::Test {
protected:
  void SetUp() override {
    if (cudaDeviceCount() == 0)
      GTEST_SKIP() << whyNoCuda();
  }
};

TEST_F(SpecialFunctions, TheGpuEqualsTheCpuOnEveryFraction) {
  for (float first : {0.5F, 1.0F, -1.0F}) {
    Column inputs(1 << 23);
    std::iota(inputs.begin(), inputs.end(), bitsOf(first));
    expectTheCpusBits({inputs}, kInstructions);
  }
}

TEST_F(SpecialFunctions, TheGpuEqualsTheCpuAtEveryExponent) {
  Column inputs = sampleOfSingles(1 << 20);
  for (uint32_t signAndExponent = 0; signAndExponent < 512; ++signAndExponent)
    for (uint32_t step : {-1U, 0U, 1U})
      inputs.push_back((signAndExponent << 23) + step);
  expectTheCpusBits({inputs}, kInstructions);
}

TEST_F(SpecialFunctions, TheGpuFlushesTheQuotientsThatTheCpuDoes) {
  std::vector<Column> in(2);
  for (uint64_t pattern : sampleOfSingles(1 << 14)) {
    const uint64_t divisor = bitsOf(1.0F) + pattern % (1 << 23);
    for (int step = -2; step <= 2; ++step) {
      in[0].insert(in[0].end(), {bitsOf(singleOf(divisor) * 0x1p-126F) + step, pattern >> 8});
      in[1].insert(in[1].end(), {divisor, pattern});
    }
  }
  expectTheCpusBits(in, {{DType::F32, "approx_div(a, b)"}});
}

// An H100's answer. The correctly rounded one, which ptxas would fold it to, ends in b.
constexpr float kTelling = 1.1441472F;
constexpr uint32_t kExp2OfTelling = 0x400D732C;

TEST_P(OnDevice, Exp2IsTheHardwares) {
  EXPECT_EQ(evaluate(device(), DType::F32, {{bitsOf(kTelling)}}, {{DType::F32, "exp2(a)"}})[0][0],
            kExp2OfTelling);
}

TEST_P(OnDevice, KnownOperandsGiveWhatLoadedOnesDo) {
  const Kernel kernel = Module::fromString(R"(
const COUNT = 32

def all_of(v):
    return (
        exp2(v), approx_log2(v), approx_div(1.0, v), exp(v), log(v), tanh(v), sigmoid(v), rsqrt(v),
    )

def put(y, way, k, v):
    results = all_of(v)
    for f in unroll(8):
        store(y[way, k, f], results[f])

def operand(k):
    return f32(k) * 0.0371 + 1.1441472

kernel known(inout x: f32[COUNT], out y: f32[6, COUNT, 8], three: i32):
    schedule(warps=1)
    grid(1)
    for k in range(COUNT):
        store(x[k], operand(k))
    for k in range(COUNT):
        put(y, 0, k, load(x[k]))
        put(y, 1, k, operand(i32(k) + x.shape[0] - COUNT))
    for k in unroll(COUNT):
        put(y, 2, k, operand(k))
        put(y, 3, k, where(three > 0, operand(k), 2.0))
        if three == 3:
            put(y, 4, k, operand(three + k - 3))
        if load(x[k]) == operand(k):
            put(y, 5, k, load(x[k]))
)")
                            .kernel();
  constexpr size_t kWays = 6, kCount = 32, kFunctions = 8;
  std::array<std::array<uint32_t, kCount * kFunctions>, kWays> results;
  const Buffer x(device(), kCount * sizeof(float)), y(device(), sizeof results);
  kernel.launch(
      {Tensor(x, DType::F32, {kCount}), Tensor(y, DType::F32, {kWays, kCount, kFunctions}), 3});
  y.read(results.data(), sizeof results);
  EXPECT_EQ(results[0][0], kExp2OfTelling);
  for (size_t way = 1; way < kWays; ++way)
    EXPECT_EQ(results[way], results[0]) << "way " << way;
}

} // namespace
} // namespace kiln::test

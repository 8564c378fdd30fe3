// Launches on each device: shape classes, grids, prepared code and tuning.
#include "tests/runtime/ManyTensors.h"
#include "tests/runtime/Support.h"

#include <cmath>

namespace kiln::test {
namespace {

using ::testing::AnyOf;
using ::testing::FloatNear;
using ::testing::Not;
using LaunchTest = DeviceTest;

/// `logprob.forward` over zeros, with its three small tensors carved from one buffer.
class ZeroLogits {
public:
  ZeroLogits(size_t elements, size_t mostRows, Device device)
      : logits(elements, device), targets(2 * mostRows, device), results(2 * mostRows, device) {}

  void launch(int64_t rows, int64_t width, int64_t stride) const {
    forward.launch({logits.view({rows, width}, {stride, 1}), targets.view({rows}, {1}, rows),
                    results.view({rows}), results.view({rows}, {1}, rows)});
  }
  std::vector<float> logprobs(size_t rows) const {
    std::vector<float> values = results.read();
    values.resize(rows);
    return values;
  }

private:
  Kernel forward = Module::fromLibrary("logprob").kernel("forward");
  Array<float> logits;
  Array<int64_t> targets;
  Array<float> results;
};

TEST_P(LaunchTest, RowsAndStridesCauseNoRecompileStorm) {
  const Kernel first = kernelFrom("kernel first(x: f32[M, V], out y: f32[M], out z: f32[M]):\n"
                                  "    schedule(warps=1)\n"
                                  "    grid(cdiv(M, 256))\n"
                                  "    rows = program_id(0) * 256 + arange(256)\n"
                                  "    store(y[rows], load(x[rows, 0]))\n"
                                  "    store(z[rows], load(x[rows, V - 1]))\n");
  const Array<float> x(ramp(16000), device);
  const Array<float> results(4000, device);
  // `z` follows `y` in one buffer, so its alignment changes with the rows.
  auto launch = [&](int64_t rows, int64_t stride) {
    first.launch(
        {x.view({rows, 8}, {stride, 1}), results.view({rows}), results.view({rows}, {1}, rows)});
  };
  for (int64_t rows = 1; rows <= 2000; ++rows)
    launch(rows, 8);
  EXPECT_EQ(compiles(), 1);
  EXPECT_EQ(results.read()[3999], 15999);
  for (int64_t stride = 8; stride < 2008; ++stride)
    launch(2, stride);
  EXPECT_LE(compiles(), 3);
  EXPECT_EQ(results.read()[3], 2014);
}

TEST_P(LaunchTest, OneRowSharesItsCodeWithMany) {
  const Array<float> x(ramp(96), device);
  const Array<float> y(96, device);
  scale.launch({x.view({3, 32}), y.view({3, 32})});
  // Producers give the stride of a single row as anything.
  for (int64_t stride : {0, 1, 32, 64})
    scale.launch({x.view({1, 32}, {stride, 1}), y.view({1, 32}, {stride, 1}), 3});
  EXPECT_EQ(compiles(), 1);
  EXPECT_EQ(y.read()[31], 93);
}

TEST_P(LaunchTest, AnOddShapeDoesNotStandInForAnAlignedOne) {
  const Array<float> x(ramp(96), device);
  const Array<float> y(96, device);
  scale.launch({x.view({3, 31}), y.view({3, 31})});
  scale.launch({x.view({3, 32}), y.view({3, 32})});
  EXPECT_EQ(compiles(), 2);
  scale.launch({x.view({2, 48}), y.view({2, 48})});
  EXPECT_EQ(compiles(), 2);
  EXPECT_EQ(y.read(), ramp(96, 2));
}

TEST_P(LaunchTest, FixedExtentsCompileForEachValue) {
  const Kernel fixed = kernelFrom(kScaleSource, {0, {"V"}});
  const Array<float> x(ramp(96), device);
  const Array<float> y(96, device);
  for (const Shape &shape : {Shape(2, 32), Shape(3, 32), Shape(2, 48)})
    fixed.launch({x.view(shape), y.view(shape)});
  EXPECT_EQ(compiles(), 2);
  EXPECT_EQ(y.read(), ramp(96, 2));
}

TEST_P(LaunchTest, EachScheduleIsItsOwnVariant) {
  const Array<float> x(ramp(64), device);
  const std::vector<KernelOptions> schedules = {
      {}, {.warps = 2}, {.unroll = 2}, {.prefetch = true}, {.unroll = 2}};
  for (const KernelOptions &schedule : schedules)
    kernelFrom(kScaleSource, schedule).launch({x.view({2, 32}), x.view({2, 32})});
  EXPECT_EQ(compiles(), 4);
  EXPECT_EQ(x.read(), ramp(64, 32));
  EXPECT_THAT(failureOf([] { kernelFrom(kScaleSource, {.unroll = 3}); }), HasSubstr("unroll is 3"));
}

TEST_P(LaunchTest, RunsInPlaceInterleavedAndBackwards) {
  const Array<float> memory(ramp(6), device);
  scale.launch({memory.view({2, 3}), memory.view({2, 3})});
  EXPECT_EQ(memory.read(), ramp(6, 2));
  scale.launch({memory.view({1, 3}, {6, -2}, 4), memory.view({1, 3}, {6, 2}, 1), 10});
  EXPECT_THAT(memory.read(), ElementsAre(0, 80, 4, 40, 8, 0));
}

TEST_P(LaunchTest, TakesVeryManyRowsAndNone) {
  const ZeroLogits logits(65536 * 8, 65536, device);
  logits.launch(0, 8, 8);
  EXPECT_THAT(logits.logprobs(65536), Each(0));
  logits.launch(65536, 8, 8);
  EXPECT_THAT(logits.logprobs(65536), Each(FloatNear(-2.079442F, 2e-6F)));
  logits.launch(1, 8, 8);
  EXPECT_EQ(compiles(), 1);
}

TEST_P(LaunchTest, TakesGridsPastCudasLimits) {
  const Kernel number =
      kernelFrom("kernel number(out y: f32[A, B, C]):\n"
                 "    schedule(warps=1)\n"
                 "    grid(A, B, C)\n"
                 "    a, b, c = program_id(0), program_id(1), program_id(2)\n"
                 "    store(y[a, b, c], f32((a * num_programs(1) + b) * num_programs(2) + c))\n");
  for (const Shape &grid : {Shape(1, 65536, 1), Shape(2, 1, 65537), Shape(3, 5, 7)}) {
    const Array<float> y(grid.elements(), device);
    number.launch({y.view(grid)});
    EXPECT_EQ(y.read(), ramp(grid.elements()));
  }
  const Array<float> y(1, device);
  EXPECT_THAT(refusalOf(number, {y.view({65536, 65536, 1})}), HasSubstr("grid"));
}

TEST_P(LaunchTest, PreparedCodeIsPinnedAndCoversItsClass) {
  const Array<float> x(ramp(128), device);
  const Array<float> y(128, device);
  const Prepared prepared = kernelFrom(kScaleSource).prepare({x.view({1, 32}), y.view({1, 32})});
  EXPECT_THAT(y.read(), Each(0));
  clearCache();

  prepared.launch();
  EXPECT_EQ(y.read()[31], 62);
  prepared.launch({x.view({2, 64}), y.view({2, 64}), 3});
  EXPECT_EQ(y.read(), ramp(128, 3));

  auto refusal = [&](Arguments arguments) {
    return failureOf([&] { prepared.launch(arguments); });
  };
  const Tensor in = x.view({2, 32});
  const Tensor out = y.view({2, 32});
  EXPECT_THAT(refusal({x.view({2, 20}), y.view({2, 20})}), HasSubstr("V is a multiple of 16"));
  EXPECT_THAT(refusal({x.view({2, 32}, {32, 1}, 1), out}), HasSubstr("x is 16-byte aligned"));
  EXPECT_THAT(refusal({x.view({2, 32}, {64, 2}), out}), HasSubstr("x.stride(1) = 1"));
  EXPECT_THAT(refusal({in, out, {"bias", x.view({32})}}), HasSubstr("'bias' is not as"));
  EXPECT_THAT(refusal({in, out, {"BLOCK", 64}}), HasSubstr("'BLOCK' is not as"));
  EXPECT_THAT(refusal({in, out, {"OFFSET", 1.0}}), HasSubstr("'OFFSET' is not as"));
  EXPECT_THAT(refusal({in, out, -1}), HasSubstr("the factor must be positive"));
  EXPECT_EQ(y.read(), ramp(128, 3));
  EXPECT_EQ(compiles(), 1);
}

TEST_P(LaunchTest, PreparedCodeChecksItsFormulasAnew) {
  const Kernel halves = kernelFrom("kernel halves(x: f32[M, V], out y: f32[M, V // 2]):\n"
                                   "    grid(M)\n"
                                   "    store(y[program_id(0), 0], load(x[program_id(0), 1]))\n");
  const Array<float> x(ramp(128), device);
  const Array<float> y(64, device);
  const Prepared prepared = halves.prepare({x.view({1, 32}), y.view({1, 16})});
  prepared.launch({x.view({4, 32}), y.view({4, 16})});
  EXPECT_EQ(y.read()[48], 97);
  EXPECT_THAT(failureOf([&] { prepared.launch({x.view({2, 32}), y.view({2, 32})}); }),
              HasSubstr("needs V // 2 = 16"));
  prepared.launch({x.view({2, 64}), y.view({2, 32})});
  EXPECT_EQ(y.read()[32], 65);
}

TEST_P(LaunchTest, PreparedCodeTakesABatchSizeThatFormulasRead) {
  const Kernel repeat =
      kernelFrom("kernel repeat(x: f32[T, N], out y: bf16[T * K, N], add: f32 = T * 2,\n"
                 "              const K = 2, const BLOCK = next_pow2(N)):\n"
                 "    grid(T * K)\n"
                 "    row, cols = program_id(0), arange(BLOCK)\n"
                 "    store(y[row, cols], bf16(load(x[row // K, cols]) + add))\n");
  const Array<float> x(ramp(9 * 64, 0, 14), device);
  const Array<uint16_t> y(18 * 64, device);
  auto rows = [&](int64_t count, int64_t width = 32) {
    return Tensor(y.buffer, DType::BF16, {count, width});
  };
  const Prepared prepared = repeat.prepare({x.view({8, 32}), rows(16)});
  prepared.launch({x.view({9, 32}), rows(18)});
  EXPECT_EQ(y.read()[18 * 32 - 1], 0x4200); // 14 + 9 * 2
  EXPECT_EQ(y.read()[18 * 32], 0);
  prepared.launch({x.view({1, 32}), rows(2)});
  EXPECT_EQ(y.read()[0], 0x4180); // 14 + 1 * 2
  prepared.launch({x.view({0, 32}), rows(0)});

  EXPECT_THAT(failureOf([&] { prepared.launch({x.view({9, 32}), rows(16)}); }),
              HasSubstr("needs T * K = 18"));
  EXPECT_THAT(failureOf([&] { prepared.launch({x.view({9, 64}), rows(18, 64)}); }),
              HasSubstr("it assumes that next_pow2(N) == 32"));
  EXPECT_EQ(compiles(), 1);
}

TEST_P(LaunchTest, PreparedCodeRefusesExtentsThatGiveAFormulaNoValue) {
  const Kernel trim = kernelFrom("kernel trim(x: f32[N], out y: f32[N - 4]):\n"
                                 "    grid(N - 4)\n"
                                 "    store(y[program_id(0)], load(x[program_id(0)]))\n");
  const Array<float> x(8, device), y(8, device);
  const Prepared prepared = trim.prepare({x.view({8}), y.view({4})});
  EXPECT_THAT(failureOf([&] { prepared.launch({x.view({3}), y.view({0})}); }),
              HasSubstr("cannot work out 'N - 4'"));
}

/// Those of the first trial, which is the schedule that was in use.
int warpsBefore(const std::string &report) {
  const std::string field = "\"warps\":";
  return std::stoi(report.substr(report.find(field) + field.size()));
}

TEST_P(LaunchTest, TuningAddsToTheCallersTensorOnce) {
  const Kernel add = kernelFrom("kernel add(x: f32[N], inout total: f32[N]):\n"
                                "    schedule(warps=32)\n"
                                "    grid(N)\n"
                                "    i = program_id(0)\n"
                                "    store(total[i], load(total[i]) + load(x[i]))\n");
  const int64_t size = device.isCuda() ? 1 << 18 : 1 << 11;
  const Array<float> x(ramp(size), device);
  const Array<float> total(ramp(size, 0, 5), device);
  // One element a program makes 32 warps far the slowest.
  const std::string report = add.tune({x.view({size}), total.view({size})});
  EXPECT_EQ(warpsBefore(report), 32);
  EXPECT_THAT(report, Not(AnyOf(HasSubstr("\"best\": 0"), HasSubstr("\"same_bits\": false"))));
  EXPECT_THAT(total.read(), Each(5));

  const uint64_t afterTuning = compiles();
  add.launch({x.view({size}), total.view({size})});
  EXPECT_EQ(total.read(), ramp(size, 1, 5));
  EXPECT_EQ(compiles(), afterTuning);
  EXPECT_THAT(add.compile({x.view({size}), total.view({size})}, {Emit::Report}),
              Not(HasSubstr("\"warps\": 32")));

  // The choice is on disk: it survives the loss of all that is in memory.
  setenv("KILN_CACHE_DIR", "", 1);
  clearCache();
  setenv("KILN_CACHE_DIR", cacheFolder.c_str(), 1);
  EXPECT_LT(warpsBefore(add.tune({x.view({size}), total.view({size})})), 32);
}

TEST_P(LaunchTest, TuningPassesOverTooFewWarps) {
  const Kernel fill = kernelFrom("kernel fill(out y: f32[N]):\n"
                                 "    grid(1)\n"
                                 "    store(y[arange(16384)], 1.0)\n");
  const Array<float> y(16384, device);
  // One warp would give each thread 512 elements, which is twice the limit.
  EXPECT_THAT(fill.tune({y.view({16384})}),
              AllOf(HasSubstr("\"warps\": 2\n"), Not(HasSubstr("\"warps\": 1\n"))));
}

TEST_P(LaunchTest, TakesOver4KiBOfParametersInAnyShapeClass) {
  const ManyTensors many(device);
  for (int stride : {1, 2}) {
    many.launch(stride);
    // The `i`th tensor ends in i + 27 + 9 + 3 + stride.
    EXPECT_THAT(many.total.read(), ElementsAre(129 * 130 / 2 + 130 * (39 + stride)));
  }
}

KILN_ON_EACH_DEVICE(LaunchTest);

} // namespace
} // namespace kiln::test

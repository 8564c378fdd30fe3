// The kernels that walk rows give the same bits however a launch shares out their pieces.

#include "tests/library/Run.h"

namespace kiln::test {
namespace {

struct Launch {
  std::string kernel;
  Call call;
};

std::vector<Launch> launchesOver(int64_t rows, int64_t width) {
  const Array x = gaussian(DType::BF16, {rows, width}, 3, 1);
  const Array other = gaussian(DType::BF16, {rows, width}, 3, 2);
  const auto filled = [&](DType dtype, double value) { return Array(dtype, {rows}, {value}); };
  const Call scored = {{"logits", x}, {"target", filled(DType::I64, 1100)}};
  const Call pair = {{"student", x}, {"teacher", other}};
  const Call draw = {{"logits", x},
                     {"temperature", filled(DType::F32, 1)},
                     {"top_p", filled(DType::F32, 0.5)},
                     {"seed", filled(DType::U64, 5)},
                     {"offset", filled(DType::U64, 0)}};
  return {{"logprob.forward", scored},
          {"softmax.log_softmax", {{"x", x}}},
          {"divergence.forward", pair + Call{{"beta", 0.0}}},
          {"divergence.forward", pair + Call{{"beta", 0.5}}},
          {"sampling.sample", draw + Call{{"top_k", filled(DType::I32, 0)}}},
          {"sampling.sample", draw + Call{{"top_k", filled(DType::I32, 40)}}}};
}

TEST(Schedules, OneWarpAndAClusterAgree) {
  // Some ways take two pieces, and the last piece is short.
  for (const auto &[kernel, call] : launchesOver(1, 140'003)) {
    const Outputs expected = run(kernel, call, {.schedule = "warps=1, cluster=1"});
    EXPECT_TRUE(sameBits(run(kernel, call, {.schedule = "warps=2, cluster=4"}), expected))
        << kernel;
  }
}

TEST(Schedules, ARowAloneAgreesWithOneAmongThousands) {
  if (cudaDeviceCount() == 0)
    GTEST_SKIP() << whyNoCuda();
  // `run` repeats the middle row alone, and the whole launch on the CPU.
  for (const auto &[kernel, call] : launchesOver(4096, 4112))
    EXPECT_TRUE(sameBits(run(kernel, call), run(kernel, call, {.schedule = "pack=2"}))) << kernel;
}

} // namespace
} // namespace kiln::test

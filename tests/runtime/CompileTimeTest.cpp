// Compile time grows in step with a kernel's length, on both back ends.

#include "tests/runtime/Support.h"

#include <ctime>

namespace kiln::test {
namespace {

constexpr const char *kSource = R"(
kernel loads(x: f32[N], out y: f32[128], used: i64, const COUNT = 1):
    grid(1)
    total = zeros([128], f32)
    for k in unroll(COUNT):
        i = k * 128 + arange(128)
        total += load(x[i], mask=i < used)
    store(y[arange(128)], total)

kernel returns(x: f32[N], out y: f32[128], used: i64, const COUNT = 1):
    grid(1)
    for k in unroll(COUNT):
        if (k + 1) * 128 >= used:
            store(y[0], (k + 1) * load(x[k]))
            return
    store(y[0], -1.0)

kernel loops(x: f32[N], out y: f32[128], used: i64, const COUNT = 1):
    grid(1)
    total = zeros([32], f32)
    for k in unroll(COUNT):
        for at in range(0, used, 128 * COUNT):
            total += load(x[at + arange(32)])
    store(y[arange(32)], total)

kernel sums(x: f32[N], out y: f32[128], used: i64, const COUNT = 1):
    grid(1)
    total = f32(0)
    for k in unroll(COUNT):
        total += sum(load(x[k * 32 + arange(32)])) * 0.03125
    store(y[0], total)

kernel products(x: f32[N], out y: f32[128], used: i64, const COUNT = 1):
    grid(1)
    total = zeros([8, 8], f32)
    for k in unroll(COUNT):
        square = bf16(load(x[k * 128 + arange(8)[:, None] * 8 + arange(8)[None, :]]) * 0.25)
        total = dot(square, bf16(full([8, 8], 0.5, f32)), total)
    store(y[arange(64)], reshape(total, [64]))
)";

class CompileTime : public RuntimeTest, public ::testing::WithParamInterface<std::string> {
protected:
  /// In processor time, which a busy machine stretches least.
  template <typename Compile>
  static void expectLinear(Compile compile) {
    const auto time = [&](int64_t count) {
      const std::clock_t before = std::clock();
      compile(count);
      return static_cast<double>(std::clock() - before);
    };
    compile(1);
    const double few = (time(199) + time(201)) / 2;
    // A long kernel misses the processor's caches more often. Quadratic time would give 100.
    const double limit = 25 * few;
    double many = time(2000);
    // Noise only adds time, so a slow reading is taken again, at a count that is not cached.
    if (many >= limit)
      many = time(2001);
    EXPECT_LT(many, limit);
  }

  const Kernel kernel = Module::fromString(kSource).kernel(GetParam());
};

TEST_P(CompileTime, IsLinearForAGpu) {
  expectLinear([&](int64_t count) {
    EXPECT_THAT(kernel.compile({{"COUNT", count}}), HasSubstr(".entry " + GetParam()));
  });
}

TEST_P(CompileTime, IsLinearForTheCpu) {
  expectLinear([&](int64_t count) {
    const Array<float> ones(std::vector<float>(128 * count, 1)), y(128);
    kernel.launch({ones.view({128 * count}), y.view({128}), 128 * count, {"COUNT", count}});
    EXPECT_EQ(y.read()[0], count);
  });
}

INSTANTIATE_TEST_SUITE_P(, CompileTime,
                         ::testing::Values("loads", "returns", "loops", "sums", "products"),
                         [](const auto &each) { return each.param; });

} // namespace
} // namespace kiln::test

// Bundles on a real GPU.
#include "tests/bundle/Bundling.h"

#include <bit>

namespace kiln::test {
namespace {

class BundleOnGpu : public RuntimeTest {
protected:
  void SetUp() override {
    if (!gpu.isCuda())
      GTEST_SKIP() << whyNoCuda();
  }

  Device gpu = Device::best();
};

/// Small integers, whose sums are exact in any order.
int smallAt(int64_t index) { return static_cast<int>(index * 7919 % 13) - 6; }

template <typename T>
std::vector<T> smallValues(int64_t count) {
  std::vector<T> values(count);
  for (int64_t index = 0; index < count; ++index) {
    if constexpr (std::is_same_v<T, uint16_t>)
      values[index] = std::bit_cast<uint32_t>(static_cast<float>(smallAt(index))) >> 16;
    else
      values[index] = static_cast<T>(smallAt(index));
  }
  return values;
}

/// Where a matrix lies in its buffer.
struct Layout {
  int64_t offset, down, along;

  int64_t at(int64_t row, int64_t column) const { return offset + row * down + column * along; }
};

std::vector<Layout> layoutsOf(int64_t rows, int64_t columns) {
  return {{0, columns, 1}, {1, columns, 1},     {0, columns + 3, 1},
          {0, 1, rows},    {0, 2 * columns, 2}, {(rows - 1) * columns, -columns, 1}};
}

void expectProduct(const Kernel &kernel, Device gpu, int64_t m, int64_t n, int64_t k, Layout inA,
                   Layout inB) {
  const Array<uint16_t> a(smallValues<uint16_t>(3 * m * k + 8), gpu),
      b(smallValues<uint16_t>(3 * k * n + 8), gpu);
  const Array<float> c(m * n, gpu);
  kernel.launch({Tensor(a.data() + inA.offset, DType::BF16, {m, k}, {inA.down, inA.along}, gpu),
                 Tensor(b.data() + inB.offset, DType::BF16, {k, n}, {inB.down, inB.along}, gpu),
                 c.view({m, n})});
  const std::vector<float> got = c.read();
  for (int64_t index = 0; index < m * n; index += 1 + m * n / 5000) {
    int sum = 0;
    for (int64_t step = 0; step < k; ++step)
      sum += smallAt(inA.at(index / n, step)) * smallAt(inB.at(step, index % n));
    ASSERT_EQ(got[index], sum) << "at " << index << " of " << m << " x " << n << " x " << k;
  }
}

TEST_F(BundleOnGpu, ProductsAreRightInEveryLayoutFromThisGpusCodeAndFromSm80s) {
  for (const std::string &target : {gpu.target(), std::string("sm_80")}) {
    const Kernel kernel =
        bundle(Module::fromString(kProductSource), {}, {target.c_str()}).open().kernel();
    for (auto [m, n, k] :
         {std::tuple<int64_t, int64_t, int64_t>(256, 512, 128), {200, 1000, 72}, {131, 257, 67}})
      for (Layout inA : layoutsOf(m, k))
        for (Layout inB : layoutsOf(k, n))
          expectProduct(kernel, gpu, m, n, k, inA, inB);
  }
}

TEST_F(BundleOnGpu, ALibraryKernelHasTheBitsOfTheCpuInEveryLayout) {
  const Module source = Module::fromLibrary("softmax");
  for (const std::string &target : {gpu.target(), std::string("sm_80")}) {
    const Kernel bundled =
        bundle(source, {{"T", DType::F32}}, {target.c_str()}, {"log_softmax"}).open().kernel();
    for (auto [rows, width] :
         {std::pair<int64_t, int64_t>(2, 151936), {3, 50257}, {300, 1000}, {2000, 7}}) {
      for (Layout layout : layoutsOf(rows, width)) {
        auto resultOn = [&, m = rows, n = width](const Kernel &kernel, Device device) {
          const Array<float> x(smallValues<float>(3 * m * n), device), y(m * n, device);
          kernel.launch(
              {x.view({m, n}, {layout.down, layout.along}, layout.offset), y.view({m, n})});
          return y.read();
        };
        ASSERT_TRUE(resultOn(bundled, gpu) == resultOn(source.kernel("log_softmax"), Device::cpu()))
            << target << ": " << rows << " x " << width << ", stride " << layout.down;
      }
    }
  }
}

TEST_F(BundleOnGpu, TheReleasedBundleScales) {
  const Kernel scale = Module::fromBundle(RELEASED_BUNDLE).kernel("scale");
  constexpr int64_t kRows = 1001;
  for (int64_t width : {100, 128, 67}) {
    for (Layout layout : layoutsOf(kRows, width)) {
      const Array<float> x(smallValues<float>(3 * kRows * width), gpu), bias(ramp(width), gpu),
          y(kRows * width, gpu);
      scale.launch({x.view({kRows, width}, {layout.down, layout.along}, layout.offset),
                    bias.view({width}), y.view({kRows, width}), 3.0});
      const std::vector<float> got = y.read();
      for (int64_t index = 0; index < kRows * width; ++index)
        ASSERT_EQ(got[index],
                  3 * smallAt(layout.at(index / width, index % width)) + 0.5 + index % width);
    }
  }
}

TEST_F(BundleOnGpu, TheReleasedBundleCentres) {
  const Kernel centre = Module::fromBundle(RELEASED_BUNDLE).kernel("centre");
  for (auto [rows, width] :
       {std::pair<int64_t, int64_t>(1, 1 << 18), {7, 100001}, {500, 4100}, {9000, 5}}) {
    const std::vector<int32_t> values = smallValues<int32_t>(rows * width);
    const Array<int32_t> x(values, gpu), y(values.size(), gpu);
    centre.launch({x.view({rows, width}), y.view({rows, width})});
    std::vector<int32_t> wanted = values;
    for (auto row = wanted.begin(); row != wanted.end(); row += width) {
      const int32_t sum = std::accumulate(row, row + width, 0);
      std::for_each(row, row + width, [&](int32_t &value) { value -= sum; });
    }
    ASSERT_TRUE(y.read() == wanted) << rows << " x " << width;
  }
}

TEST_F(BundleOnGpu, TheReleasedBundleMultiplies) {
  const Kernel product = Module::fromBundle(RELEASED_BUNDLE).kernel("product");
  for (int64_t rows : {1, 128 * 300 + 5})
    for (Layout layout : layoutsOf(rows, 256))
      expectProduct(product, gpu, rows, 256, 256, layout, {0, 256, 1});
}

} // namespace
} // namespace kiln::test

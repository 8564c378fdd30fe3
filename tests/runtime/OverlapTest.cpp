// The overlap test, against sets of bytes.
#include "tests/runtime/Support.h"

#include <random>
#include <set>

namespace kiln::test {
namespace {

/// With an empty grid, a launch is only its checks.
constexpr const char *kSource = "kernel touch(x: u8[A, B, C], out y: i32[D, E, F]):\n"
                                "    grid(0)\n"
                                "    store(y[0, 0, 0], i32(load(x[0, 0, 0])))\n";

class OverlapTest : public RuntimeTest {
protected:
  /// "" if the launch goes ahead.
  std::string verdict(const Tensor &x, const Tensor &y) const {
    try {
      touch.launch({x, y});
      return {};
    } catch (const Error &error) {
      return error.what();
    }
  }

  Kernel touch = kernelFrom(kSource);
};

std::multiset<const char *> bytesOf(const Tensor &tensor) {
  const Shape &shape = tensor.shape();
  const Shape &strides = tensor.strides();
  const auto size = static_cast<int64_t>(sizeOf(tensor.dtype()));
  std::multiset<const char *> bytes;
  for (int64_t flat = 0; flat < shape.elements() * size; ++flat) {
    int64_t offset = flat % size;
    for (int64_t axis = 0, rest = flat / size; axis < 3; rest /= shape[axis++])
      offset += rest % shape[axis] * strides[axis] * size;
    bytes.insert(static_cast<const char *>(tensor.data()) + offset);
  }
  return bytes;
}

TEST_F(OverlapTest, IsExactOnRandomViews) {
  alignas(16) static std::array<int32_t, 4096> memory;
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  auto pick = [&](int least, int most) {
    return std::uniform_int_distribution(least, most)(random);
  };
  // These strides and addresses are of one shape class, so that there is one compile.
  auto stride = [&](int most) { return (pick(0, 1) * 2 - 1) * (4 * pick(0, most) + pick(2, 3)); };
  auto shape = [&] { return Shape(pick(2, 4), pick(2, 3), pick(2, 4)); };

  std::array<int, 3> seen{};
  for (int trial = 0; trial < 3000; ++trial) {
    auto *centre = &memory[memory.size() / 2];
    const Tensor x(reinterpret_cast<uint8_t *>(centre) + 2 * pick(-40, 40) + 1, shape(),
                   {stride(30), stride(10), stride(3)});
    const Tensor y(centre, shape(), {stride(8), stride(4), stride(1)});
    const std::multiset<const char *> read = bytesOf(x);
    const std::multiset<const char *> written = bytesOf(y);
    const std::string message = verdict(x, y);
    if (std::adjacent_find(written.begin(), written.end()) != written.end()) {
      ++seen[0];
      ASSERT_THAT(message, HasSubstr("overlaps itself")) << trial;
    } else if (std::any_of(read.begin(), read.end(), [&](auto *at) { return written.count(at); })) {
      ++seen[1];
      ASSERT_THAT(message, HasSubstr("overlaps argument 'x'")) << trial;
    } else {
      ++seen[2];
      ASSERT_EQ(message, "") << trial;
    }
  }
  EXPECT_THAT(seen, Each(::testing::Gt(100)));
}

TEST_F(OverlapTest, DecidesHugeInterleavedViews) {
  alignas(16) static std::array<int32_t, 16> memory;
  auto *bytes = reinterpret_cast<uint8_t *>(memory.data());
  const int64_t n = int64_t{1} << 24;
  // Two parts of each row, as of a fused projection.
  const Tensor part(memory.data(), {n, 64, 4}, {768, 12, 1});
  EXPECT_EQ(verdict(Tensor(bytes + 16, {n, 64, 32}, {3072, 48, 1}), part), "");
  EXPECT_THAT(verdict(Tensor(bytes + 16, {n, 64, 33}, {3072, 48, 1}), part), HasSubstr("overlaps"));
  // Every 4th element against every 6th, which meet only from starts an even distance apart.
  const Tensor fourths(memory.data(), {1, n, 1}, {4 * n, 4, 1});
  EXPECT_EQ(verdict(Tensor(bytes + 4, {1, n, 4}, {24 * n, 24, 1}), fourths), "");
  EXPECT_THAT(verdict(Tensor(bytes + 8, {1, n, 4}, {24 * n, 24, 1}), fourths),
              HasSubstr("overlaps"));
}

} // namespace
} // namespace kiln::test

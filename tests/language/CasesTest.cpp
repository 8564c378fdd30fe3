// Inputs of the kinds that have broken other kernel compilers.

#include "tests/language/Snippet.h"

#include <gmock/gmock.h>
#include <sys/mman.h>

namespace kiln::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr int64_t kVocabulary = 131072;
constexpr uint16_t kHundred = 0x42C8; ///< As bf16.

/// `logits` is zero but for 100 at column 5 of its last row.
void expectOnlyTheLastRowIsCertain(const Tensor &logits) {
  int64_t rows = logits.shape()[0];
  std::vector<int64_t> fives(rows, 5);
  Buffer target(logits.device(), rows * 8), logprob(logits.device(), rows * 4),
      logZ(logits.device(), rows * 4);
  target.write(fives.data(), target.size());
  Module::fromLibrary("logprob").kernel("forward").launch(
      {logits, Tensor(target, DType::I64, {rows}), Tensor(logprob, DType::F32, {rows}),
       Tensor(logZ, DType::F32, {rows})});
  std::vector<float> results(rows);
  logprob.read(results.data(), logprob.size());
  Values expected(rows, -11.783502);
  expected.back() = 0;
  EXPECT_TRUE(near({results.begin(), results.end()}, expected, 2e-5));
}

TEST(Cases, OffsetsPassTwoToThe31OnTheCpu) {
  constexpr int64_t kStride = (int64_t{1} << 31) + 8;
  constexpr size_t kBytes = 2 * (kStride + kVocabulary);
  void *memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  static_cast<uint16_t *>(memory)[kStride + 5] = kHundred;
  expectOnlyTheLastRowIsCertain(Tensor(memory, DType::BF16, {2, kVocabulary}, {kStride, 1}));
  munmap(memory, kBytes);
}

TEST(Cases, OffsetsPassTwoToThe31OnAGpu) {
  if (cudaDeviceCount() == 0)
    GTEST_SKIP() << whyNoCuda();
  constexpr int64_t kRows = 16385;
  Buffer logits(Device::cuda(), 2 * kRows * kVocabulary);
  logits.write(&kHundred, 2, 2 * ((kRows - 1) * kVocabulary + 5));
  expectOnlyTheLastRowIsCertain(Tensor(logits, DType::BF16, {kRows, kVocabulary}));
}

TEST(Cases, SignedDivisionFloorsForConstantsScalarsAndTiles) {
  EXPECT_TRUE(gives(R"(
def divide(one): return (-7 * one) // (2 * one), (-7 * one) % 2, cdiv(-36 * one, 5)
def main(zero): return divide(1) + divide(zero + 1) + divide(full([2], i32(zero + 1), i32))
)",
                    {-4, 1, -7, -4, 1, -7, -4, -4, 1, 1, -7, -7}));
}

TEST(Cases, AScalarsValueNeverChangesTheKernel) {
  Kernel kernel = Module::fromString(
                      "kernel triple(n: i32, out y: i64[]):\n  grid(1); store(y[()], 3 * i64(n))")
                      .kernel();
  Buffer y(Device::best(), 8);
  auto triple = [&](int64_t n) {
    kernel.launch({n, Tensor(y, DType::I64, {})});
    int64_t result = 0;
    y.read(&result, 8);
    return result;
  };
  EXPECT_EQ(triple(42), 126);
  CacheStatistics before = cacheStatistics();
  EXPECT_EQ(triple(1), 3);
  EXPECT_EQ(triple(16), 48);
  EXPECT_EQ(triple(0), 0);
  EXPECT_EQ(cacheStatistics().compiles, before.compiles);
  EXPECT_EQ(cacheStatistics().diskHits, before.diskHits);
  EXPECT_THAT([&] { triple(int64_t{1} << 31); }, ThrowsMessage<Error>(HasSubstr("2147483648")));
}

TEST(Cases, OneCastServesLiteralsConstantsScalarsAndTiles) {
  Outputs outputs = runSource(R"(
kernel k(v: i64, out y: f32[5], const V = 16777217):
    grid(1)
    store(y[0], f32(16777217))
    store(y[1], f32(V))
    store(y[2], f32(v))
    store(y[3 + arange(2)], f32(full([2], v, i64)))
)",
                              {{"v", 16777217}});
  EXPECT_EQ(outputs.at("y").values(), Values(5, 16777216));
}

TEST(Cases, ANanWinsAReductionAtEveryWarpCount) {
  const Values places = {0, 31, 32, 127};
  Array x(DType::F32, {4, 128}, {1});
  for (size_t row = 0; row < places.size(); ++row)
    x.set(row * 128 + static_cast<size_t>(places[row]), kNan);
  for (int warps = 1; warps <= 32; warps *= 2) {
    Outputs outputs = runSource(R"(
kernel k(x: f32[R, 128], out most: f32[R], out place: i64[R]):
    grid(R)
    t = load(x[program_id(0), arange(128)])
    store(most[program_id(0)], max(t))
    store(place[program_id(0)], argmax(t))
)",
                                {{"x", x}}, {.warps = warps});
    EXPECT_TRUE(sameBits(outputs.at("most"), Array(DType::F32, {4}, {kNan}))) << warps;
    EXPECT_EQ(outputs.at("place").values(), places) << warps;
  }
}

TEST(Cases, AWideStoreKeepsToItsMask) {
  Module module = Module::fromString("kernel k(inout y: u8[128], n: i64):\n"
                                     "  grid(1); i = arange(128); store(y[i], 1, mask=i < n)");
  for (int n : {1, 3, 17}) {
    Values expected(n, 1);
    expected.resize(128, 9);
    Outputs outputs =
        run(module, "k", {{"y", Array(DType::U8, {128}, {9})}, {"n", n}}, {.warps = 1});
    EXPECT_EQ(outputs.at("y").values(), expected);
  }
}

TEST(Cases, RanksNeverBroadcastSilently) {
  Module module =
      Module::fromString("kernel k():\n  grid(1); t = zeros([4, 1, 1], f32) * zeros([4, 32], f32)");
  EXPECT_THAT([&] { module.check(); }, ThrowsMessage<Error>(HasSubstr("[4, 1, 1] with [4, 32]")));
}

} // namespace
} // namespace kiln::test

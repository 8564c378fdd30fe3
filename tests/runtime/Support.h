// What the runtime's tests share: a fresh cache for each, a small kernel, and arrays on a device.
#pragma once

#include <gmock/gmock.h>
#include <kiln/kiln.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>

namespace kiln::test {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

inline constexpr const char *kScaleSource = R"(
const OFFSET = 0.0

kernel scale[T: (f32, bf16)](x: T[M, V], out y: T[M, V], factor: f32 = 2.0, bias: f32[V]?,
                             const BLOCK = 32):
    """Multiplies by a factor."""
    require factor > 0.0, "the factor must be positive"
    inplace(y, x)
    schedule(warps=1)
    grid(M, cdiv(V, BLOCK))
    row = program_id(0)
    columns = program_id(1) * BLOCK + arange(BLOCK)
    value = f32(load(x[row, columns])) * factor + OFFSET
    if has(bias):
        value = value + load(bias[columns])
    store(y[row, columns], T(value))
)";

inline Kernel kernelFrom(const std::string &source, const KernelOptions &options = {}) {
  return Module::fromString(source).kernel({}, options);
}

/// `first`, `first + step` and so on.
inline std::vector<float> ramp(size_t size, float step = 1, float first = 0) {
  std::vector<float> values(size);
  for (size_t i = 0; i < size; ++i)
    values[i] = first + step * static_cast<float>(i);
  return values;
}

template <typename T>
class Array {
public:
  explicit Array(size_t size, Device device = Device::cpu()) : buffer(device, size * sizeof(T)) {}
  explicit Array(const std::vector<T> &values, Device device = Device::cpu())
      : Array(values.size(), device) {
    buffer.write(values.data(), buffer.size());
  }

  T *data() const { return static_cast<T *>(buffer.data()); }
  Tensor view(const Shape &shape) const { return {data(), shape, buffer.device()}; }
  Tensor view(const Shape &shape, const Shape &strides, int64_t offset = 0) const {
    return {data() + offset, shape, strides, buffer.device()};
  }
  std::vector<T> read() const {
    std::vector<T> values(buffer.size() / sizeof(T));
    buffer.device().synchronize();
    buffer.read(values.data(), buffer.size());
    return values;
  }

  Buffer buffer;
};

/// The message of the error that `action` throws, which must have `status`.
template <typename Action>
std::string failureOf(const Action &action, Status status = Status::Argument) {
  try {
    action();
  } catch (const Error &error) {
    EXPECT_EQ(error.status(), status) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "the call did not fail";
  return {};
}

inline std::string refusalOf(const Kernel &kernel, Arguments arguments) {
  return failureOf([&] { kernel.launch(arguments); });
}

/// Starts each test with an empty cache, in a folder of its own.
class RuntimeTest : public ::testing::Test {
protected:
  RuntimeTest() {
    std::string pattern = ::testing::TempDir() + "kiln-runtime-XXXXXX";
    folder = mkdtemp(pattern.data());
    cacheFolder = folder / "cache";
    setenv("KILN_CACHE_DIR", cacheFolder.c_str(), 1);
    clearCache();
    start = cacheStatistics();
  }
  ~RuntimeTest() override {
    for (const char *name : {"KILN_CACHE_MIB", "KILN_CACHE_VARIANTS", "KILN_LOG"})
      unsetenv(name);
    std::filesystem::remove_all(folder);
  }

  /// Since the test began.
  uint64_t compiles() const { return cacheStatistics().compiles - start.compiles; }
  uint64_t diskHits() const { return cacheStatistics().diskHits - start.diskHits; }

  std::string writeFile(const std::string &name, const std::string &text) const {
    std::ofstream(folder / name) << text;
    return folder / name;
  }

  std::filesystem::path folder;
  std::filesystem::path cacheFolder;
  CacheStatistics start{};
  Kernel scale = kernelFrom(kScaleSource);
};

/// Runs once on the CPU, and once on a GPU where there is one.
class DeviceTest : public RuntimeTest, public ::testing::WithParamInterface<std::string> {
protected:
  void SetUp() override {
    if (device.isCuda() && cudaDeviceCount() == 0)
      GTEST_SKIP() << whyNoCuda();
  }

  Device device = GetParam() == "cuda" ? Device::cuda() : Device::cpu();
};

#define KILN_ON_EACH_DEVICE(Suite)                                                                 \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values("cpu", "cuda"),                              \
                           [](const auto &each) { return each.param; })

} // namespace kiln::test

// What a new batch size compiles, in the library and in shapes that users declare.
#include "tests/runtime/Support.h"

#include <map>

namespace kiln::test {
namespace {

using Extents = std::map<std::string, int64_t>;
/// Lays a tensor out at `memory`.
using Lay = Tensor (*)(std::byte *memory, const TensorInfo &tensor);

constexpr int64_t kMostRows = 64;
constexpr size_t kBytesForEach = 4 << 20;

Tensor dense(std::byte *memory, const TensorInfo &tensor) {
  return {memory, tensor.dtype, tensor.shape};
}

/// The second of two that lie end to end.
Tensor second(std::byte *memory, const TensorInfo &tensor) {
  return {memory + tensor.bytes(), tensor.dtype, tensor.shape};
}

/// A corner of a buffer with room for the largest batch on each axis but the last.
Tensor corner(std::byte *memory, const TensorInfo &tensor) {
  Shape strides = tensor.shape;
  int64_t stride = 1;
  for (size_t axis = strides.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max(tensor.shape[axis], kMostRows + 1);
  }
  return {memory, tensor.dtype, tensor.shape, strides};
}

class BatchSizeTest : public RuntimeTest {
protected:
  static Kernel declare(const std::string &parameters) {
    return kernelFrom("kernel k(" + parameters + "):\n    grid(0)\n");
  }

  std::vector<Argument> argumentsFor(const Kernel &kernel, const Extents &extents, Lay lay) const {
    std::vector<Argument> arguments, wanted;
    for (const std::string &name : kernel.extentNames())
      wanted.emplace_back(name, extents.at(name));
    for (const Parameter &parameter : kernel.parameters()) {
      if (parameter.isTensor())
        wanted.emplace_back(parameter.name, present);
      else if (parameter.kind == Parameter::Kind::Scalar && parameter.name == "beta")
        arguments.emplace_back("beta", 0.5);
    }
    std::byte *next = memory.data();
    for (const TensorInfo &tensor : kernel.tensors(wanted))
      arguments.emplace_back(tensor.name, lay(std::exchange(next, next + kBytesForEach), tensor));
    for (const std::string &name : kernel.extentNames())
      arguments.emplace_back(name, extents.at(name));
    return arguments;
  }

  /// How many compiles it takes for every value of `batch`, from 0 to `kMostRows`.
  uint64_t compilesOver(const Kernel &kernel, const std::string &batch, Extents extents,
                        Lay lay = dense) const {
    const uint64_t before = compiles();
    for (extents[batch] = 0; extents[batch] <= kMostRows; ++extents[batch])
      kernel.prepare(argumentsFor(kernel, extents, lay));
    return compiles() - before;
  }

  std::string assumptions(const std::string &parameters, const Extents &extents) const {
    const Kernel kernel = declare(parameters);
    return kernel.compile(argumentsFor(kernel, extents, dense), {Emit::Ir});
  }

  Array<std::byte> memory{16 * kBytesForEach};
};

TEST_F(BatchSizeTest, EachLibraryKernelCompilesOnce) {
  for (const std::string &name : libraryModules()) {
    const Module module = Module::fromLibrary(name);
    for (const std::string &kernel : module.kernelNames())
      EXPECT_EQ(compilesOver(
                    module.kernel(kernel), kernel == "accept" ? "B" : "M",
                    {{"V", 1001}, {"K", 96}, {"B", 48}, {"E", 3}, {"R", 3}, {"D", 4}, {"H", 64}}),
                1)
          << name << "." << kernel;
  }
}

TEST_F(BatchSizeTest, ABatchMayStandOnAnyAxis) {
  for (const char *parameters : {
           "x: bf16[M, N], out y: f32[cdiv(N, 128), M]",
           "x: bf16[M, N], out y: f32[4, M], out z: f32[M, 3]",
           "x: bf16[H, M, N], out y: f32[H, M], out z: f32[M, H]",
           "x: bf16[M, H, N], out y: f32[H, M, 2]",
           "x: bf16[H, M, 128], out y: bf16[M, H, 128]",
           "x: bf16[M, N], out y: bf16[M * H, N], out z: i32[M * H]",
           "x: bf16[H, N], starts: i32[M + 1]",
           "x: f32[H, M, 11], out y: f32[M]",
           "x: f32[M], out y: f32[M], out z: f32[cdiv(M, 4)]",
       })
    for (const Lay lay : {dense, corner})
      for (const int64_t width : {256, 257})
        EXPECT_LE(compilesOver(declare(parameters), "M", {{"N", width}, {"H", 3}}, lay), 1)
            << parameters << ", N = " << width << (lay == dense ? "" : ", sliced");
}

TEST_F(BatchSizeTest, BatchAndLengthChangeTogether) {
  const Kernel kernel = declare("x: bf16[B, T, V], target: i64[B, T], out y: f32[B, T]");
  for (const int64_t width : {64, 65}) {
    const uint64_t before = compiles();
    for (const int64_t batch : {0, 1, 2, 3, 16})
      compilesOver(kernel, "T", {{"B", batch}, {"V", width}});
    EXPECT_EQ(compiles() - before, 1) << width;
  }
}

TEST_F(BatchSizeTest, TensorsMayMoveWithTheBatch) {
  const Kernel kernel = declare("x: bf16[M, N], out y: f32[M, 11], out z: f32[cdiv(N, 16), M]");
  for (const int64_t width : {64, 65})
    EXPECT_EQ(compilesOver(kernel, "M", {{"N", width}}, second), 1) << width;
}

TEST_F(BatchSizeTest, OneRowOfAColumnMajorBufferIsStillColumnMajor) {
  const Kernel kernel = declare("x: f32[M, N]");
  for (int64_t rows = 0; rows <= kMostRows; ++rows)
    kernel.prepare({Tensor(memory.data(), DType::F32, {rows, 32}, {1, kMostRows})});
  EXPECT_EQ(compiles(), 1);
}

TEST_F(BatchSizeTest, ABatchThatIsAWidthHasTwoClasses) {
  EXPECT_EQ(compilesOver(declare("x: bf16[M, N], out y: bf16[N, M]"), "M", {{"N", 64}}), 2);
}

TEST_F(BatchSizeTest, WidthsKeepTheirAlignment) {
  const Extents tidy = {{"M", 64}, {"N", 4096}, {"H", 16}};
  auto aligned = [](const std::string &tensor, int elements) {
    return AllOf(HasSubstr(tensor + " is 16-byte aligned"),
                 HasSubstr(tensor + ".stride(0) is a multiple of " + std::to_string(elements)));
  };
  EXPECT_THAT(assumptions("x: bf16[M, N], w: bf16[N], out y: u8[M, N // 16]", tidy),
              AllOf(aligned("x", 8), aligned("y", 16), HasSubstr("w is 16-byte aligned"),
                    HasSubstr("N is a multiple of 16")));
  EXPECT_THAT(assumptions("x: bf16[M, N], out y: u8[N // 2, M]", tidy),
              AllOf(aligned("x", 8), aligned("y", 16)));
  EXPECT_THAT(assumptions("x: bf16[M, H], w: bf16[H, N]", tidy), aligned("x", 8));
  EXPECT_THAT(assumptions("x: f32[M, H, 32], out y: u8[M, H, 34]", tidy), aligned("y", 16));
  EXPECT_THAT(assumptions("x: f32[H, M, 11], out y: f32[M, 11]", tidy),
              HasSubstr("y is 16-byte aligned"));
  EXPECT_THAT(assumptions("x: f32[N], out y: f32[N]", tidy),
              AllOf(HasSubstr("y is 16-byte aligned"), HasSubstr("N is a multiple of 16")));
  EXPECT_THAT(assumptions("x: f32[M, N], w: f32[H], const B = next_pow2(H)", tidy),
              HasSubstr("H is a multiple of 16"));
}

using BatchLaunchTest = DeviceTest;

TEST_P(BatchLaunchTest, OneCompileIsRightForEveryBatch) {
  const Kernel peaks = kernelFrom("kernel peaks(x: f32[M, N], out y: f32[cdiv(N, 128), M]):\n"
                                  "    grid(cdiv(N, 128), cdiv(M, 8))\n"
                                  "    rows = program_id(1) * 8 + arange(8)\n"
                                  "    cols = program_id(0) * 128 + arange(128)\n"
                                  "    tile = load(x[rows[:, None], cols[None, :]])\n"
                                  "    store(y[program_id(0), rows], max(tile, axis=1))\n");
  const Array<float> x(ramp(kMostRows * 256), device);
  for (int64_t rows = 1; rows <= kMostRows; ++rows) {
    const Array<float> y(2 * rows, device);
    peaks.launch({x.view({rows, 256}), y.view({2, rows})});
    std::vector<float> expected = ramp(rows, 256, 127);
    std::ranges::copy(ramp(rows, 256, 255), std::back_inserter(expected));
    EXPECT_EQ(y.read(), expected);
  }
  EXPECT_EQ(compiles(), 1);
}

KILN_ON_EACH_DEVICE(BatchLaunchTest);

} // namespace
} // namespace kiln::test

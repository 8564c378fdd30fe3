#include "examples/quantize/Quantizer.h"

namespace quantize {
namespace {

using kiln::DType;

constexpr int64_t kBlock = 16;
constexpr int64_t kSlabElements = int64_t{1} << 22;

constexpr const char *kCompareSource = R"(
kernel compare[T: (bf16, f16, f32)](x: T[M, K], y: f32[M, K], out sums: f64[M, 2]):
    """The squared error and the squared norm of each row."""
    schedule(warps=1)
    grid(M)
    row = program_id(0)
    error, norm = zeros([256], f64), zeros([256], f64)
    for start in range(0, K, 256):
        exact = f64(load(x[row, start + arange(256)]))
        difference = f64(load(y[row, start + arange(256)])) - exact
        error += difference * difference
        norm += exact * exact
    store(sums[row, 0], sum(error))
    store(sums[row, 1], sum(norm))
)";

/// Room on the device for some rows of a matrix.
class Slab {
public:
  Slab(kiln::Device device, DType dtype, int64_t capacity, int64_t width)
      : dtype(dtype), width(width), rowBytes(width * kiln::sizeOf(dtype)),
        buffer(device, capacity * rowBytes) {}

  kiln::Tensor operator()(int64_t rows) const { return {buffer, dtype, {rows, width}}; }

  void fillFrom(const HostTensor &matrix, int64_t firstRow, int64_t rows) {
    buffer.write(&matrix.bytes()[firstRow * rowBytes], rows * rowBytes);
  }
  void copyTo(void *matrix, int64_t firstRow, int64_t rows) const {
    buffer.read(static_cast<std::byte *>(matrix) + firstRow * rowBytes, rows * rowBytes);
  }

private:
  DType dtype;
  int64_t width;
  size_t rowBytes;
  kiln::Buffer buffer;
};

} // namespace

bool isQuantizable(const TensorType &weight) {
  bool isFloat =
      weight.dtype == DType::BF16 || weight.dtype == DType::F16 || weight.dtype == DType::F32;
  return isFloat && weight.shape.size() == 2 && weight.shape[0] > 0 && weight.shape[1] > 0 &&
         weight.shape[1] % kBlock == 0;
}

std::array<TensorType, 3> packedTypes(const TensorType &weight) {
  return {{{DType::U8, {weight.shape[0], weight.shape[1] / 2}},
           {DType::F8E4M3, {weight.shape[0], weight.shape[1] / kBlock}},
           {DType::F32, {}}}};
}

Quantizer::Quantizer(kiln::Device device, Calibration calibration)
    : device(device), calibration(calibration),
      compare(kiln::Module::fromString(kCompareSource).kernel()) {}

Quantized Quantizer::operator()(const HostTensor &weight) const {
  int64_t height = weight.type().shape[0];
  int64_t width = weight.type().shape[1];
  int64_t capacity = std::clamp<int64_t>(kSlabElements / width, 1, height);
  Slab x(device, weight.type().dtype, capacity, width);
  auto forEachSlab = [&](auto &&process) {
    for (int64_t first = 0; first < height; first += capacity) {
      int64_t rows = std::min(capacity, height - first);
      x.fillFrom(weight, first, rows);
      process(first, rows);
    }
  };

  // Every block's scale depends on the largest magnitude of the whole weight.
  kiln::Buffer amaxBuffer(device, sizeof(float));
  kiln::Tensor globalAmax(amaxBuffer, DType::F32, {});
  forEachSlab([&](int64_t, int64_t rows) { amax.launch({x(rows), globalAmax}); });

  Slab blockAmax(device, DType::F32, capacity, width / kBlock);
  Slab codes(device, DType::U8, capacity, width / 2);
  Slab scales(device, DType::F8E4M3, capacity, width / kBlock);
  Slab restored(device, DType::F32, capacity, width);
  Slab sums(device, DType::F64, capacity, 2);
  kiln::Buffer scaleBuffer(device, sizeof(float));
  kiln::Tensor globalScale(scaleBuffer, DType::F32, {});

  std::array<TensorType, 3> types = packedTypes(weight.type());
  Quantized result{{HostTensor(types[0]), HostTensor(types[1]), HostTensor(types[2])}};
  std::vector<std::array<double, 2>> rowSums(height);
  forEachSlab([&](int64_t first, int64_t rows) {
    kiln::Argument calibrated = kiln::absent;
    if (calibration == Calibration::Mse) {
      sweep.launch({x(rows), globalAmax, blockAmax(rows)});
      calibrated = blockAmax(rows);
    }
    pack.launch({x(rows), globalAmax, calibrated, codes(rows), scales(rows), globalScale});
    unpack.launch({codes(rows), scales(rows), globalScale, restored(rows)});
    compare.launch({x(rows), restored(rows), sums(rows)});
    codes.copyTo(result.tensors[0].mutableBytes().data(), first, rows);
    scales.copyTo(result.tensors[1].mutableBytes().data(), first, rows);
    sums.copyTo(rowSums.data(), first, rows);
  });
  scaleBuffer.read(result.tensors[2].mutableBytes().data(), sizeof(float));
  for (auto [error, norm] : rowSums) {
    result.squaredError += error;
    result.squaredNorm += norm;
  }
  return result;
}

} // namespace quantize

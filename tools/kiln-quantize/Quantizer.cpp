#include "tools/kiln-quantize/Quantizer.h"

#include <algorithm>
#include <array>

namespace kiln::quantize {
namespace {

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
  Slab(Device device, DType dtype, int64_t capacity, int64_t width)
      : dtype(dtype), width(width), rowBytes(width * sizeOf(dtype)),
        buffer(device, capacity * rowBytes) {}

  Tensor operator()(int64_t rows) const { return {buffer, dtype, {rows, width}}; }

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
  Buffer buffer;
};

/// Sends a weight to the device a slab at a time.
class SlabsOf {
public:
  SlabsOf(Device device, const HostTensor &weight)
      : weight(weight), height(weight.type().shape[0]), width(weight.type().shape[1]),
        capacity(std::clamp<int64_t>(kSlabElements / width, 1, height)),
        slab(device, weight.type().dtype, capacity, width) {}

  /// Calls `process` with each slab, its first row and its number of rows.
  void forEach(auto &&process) {
    for (int64_t first = 0; first < height; first += capacity) {
      int64_t rows = std::min(capacity, height - first);
      slab.fillFrom(weight, first, rows);
      process(slab(rows), first, rows);
    }
  }

  const HostTensor &weight;
  const int64_t height, width, capacity;

private:
  Slab slab;
};

} // namespace

Quantizer::Quantizer(Device device, Calibration calibration)
    : device(device), calibration(calibration),
      compare(Module::fromString(kCompareSource).kernel()) {}

float Quantizer::largestMagnitude(const HostTensor &weight) const {
  Buffer buffer(device, sizeof(float));
  SlabsOf(device, weight).forEach([&](const Tensor &x, int64_t, int64_t) {
    amax.launch({x, Tensor(buffer, DType::F32, {})});
  });
  float largest = 0;
  buffer.read(&largest, sizeof(float));
  return largest;
}

Quantized Quantizer::quantize(const HostTensor &weight, float largest) const {
  Buffer amaxBuffer(device, sizeof(float));
  amaxBuffer.write(&largest, sizeof(float));
  Tensor globalAmax(amaxBuffer, DType::F32, {});

  SlabsOf slabs(device, weight);
  const int64_t capacity = slabs.capacity, width = slabs.width;
  Slab blockAmax(device, DType::F32, capacity, width / kBlock);
  Slab codes(device, DType::U8, capacity, width / 2);
  Slab scales(device, DType::F8E4M3, capacity, width / kBlock);
  Slab restored(device, DType::F32, capacity, width);
  Slab sums(device, DType::F64, capacity, 2);
  Buffer scaleBuffer(device, sizeof(float));
  Tensor globalScale(scaleBuffer, DType::F32, {});

  Quantized result{HostTensor(codesType(weight.type().shape)),
                   HostTensor(scalesType(weight.type().shape))};
  std::vector<std::array<double, 2>> rowSums(slabs.height);
  slabs.forEach([&](const Tensor &x, int64_t first, int64_t rows) {
    Argument calibrated = absent;
    if (calibration == Calibration::Mse) {
      sweep.launch({x, globalAmax, blockAmax(rows)});
      calibrated = blockAmax(rows);
    }
    pack.launch({x, globalAmax, calibrated, codes(rows), scales(rows), globalScale});
    unpack.launch({codes(rows), scales(rows), globalScale, restored(rows)});
    compare.launch({x, restored(rows), sums(rows)});
    codes.copyTo(result.codes.mutableBytes().data(), first, rows);
    scales.copyTo(result.scales.mutableBytes().data(), first, rows);
    sums.copyTo(rowSums.data(), first, rows);
  });
  scaleBuffer.read(&result.globalScale, sizeof(float));
  for (auto [error, norm] : rowSums) {
    result.squaredError += error;
    result.squaredNorm += norm;
  }
  return result;
}

} // namespace kiln::quantize

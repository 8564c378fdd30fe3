// Quantises one weight matrix to NVFP4 on a device, and measures the error.
#pragma once

#include "tools/tensorfile/HostTensor.h"

#include <kiln/kiln.h>

namespace kiln::quantize {

using tensorfile::HostTensor;
using tensorfile::TensorType;

/// The elements of a row that share a scale.
inline constexpr int64_t kBlock = 16;

enum class Calibration : uint8_t {
  Max, ///< A block's scale follows from its largest magnitude.
  Mse, ///< It is the one with the least squared error.
};

inline TensorType codesType(std::span<const int64_t> weight) {
  return {DType::U8, {weight[0], weight[1] / 2}};
}
inline TensorType scalesType(std::span<const int64_t> weight) {
  return {DType::F8E4M3, {weight[0], weight[1] / kBlock}};
}

struct Quantized {
  HostTensor codes;
  HostTensor scales;
  float globalScale = 0;
  double squaredError = 0;
  double squaredNorm = 0;
};

/// Works through a weight a slab of rows at a time, so the device needs only a few megabytes.
class Quantizer {
public:
  Quantizer(Device device, Calibration calibration);

  /// Of the finite elements.
  float largestMagnitude(const HostTensor &weight) const;
  /// `largest` is the magnitude that the global scale must reach.
  Quantized quantize(const HostTensor &weight, float largest) const;

private:
  Device device;
  Calibration calibration;
  Module nvfp4 = Module::fromLibrary("nvfp4");
  Kernel amax = nvfp4.kernel("amax");
  Kernel sweep = nvfp4.kernel("scale_sweep");
  Kernel pack = nvfp4.kernel("pack");
  Kernel unpack = nvfp4.kernel("unpack");
  Kernel compare;
};

} // namespace kiln::quantize

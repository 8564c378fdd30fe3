// Quantises one weight matrix to NVFP4 on a device, and measures the error.
#pragma once

#include "tools/tensorfile/HostTensor.h"

#include <kiln/kiln.h>

#include <array>

namespace quantize {

using kiln::tensorfile::HostTensor;
using kiln::tensorfile::TensorType;

enum class Calibration : uint8_t {
  Max, ///< A block's scale follows from its largest magnitude.
  Mse, ///< It is the one with the least squared error.
};

/// What Model Optimizer appends to a weight's name for the codes, the block scales and the global
/// scale. The arrays below are in this order.
inline constexpr std::array kSuffixes = {"", "_scale", "_scale_2"};

bool isQuantizable(const TensorType &weight);
std::array<TensorType, 3> packedTypes(const TensorType &weight);

struct Quantized {
  std::array<HostTensor, 3> tensors;
  double squaredError = 0;
  double squaredNorm = 0;
};

/// Works through a weight a slab of rows at a time, so the device needs only a few megabytes.
class Quantizer {
public:
  Quantizer(kiln::Device device, Calibration calibration);

  Quantized operator()(const HostTensor &weight) const;

private:
  kiln::Device device;
  Calibration calibration;
  kiln::Module nvfp4 = kiln::Module::fromLibrary("nvfp4");
  kiln::Kernel amax = nvfp4.kernel("amax");
  kiln::Kernel sweep = nvfp4.kernel("scale_sweep");
  kiln::Kernel pack = nvfp4.kernel("pack");
  kiln::Kernel unpack = nvfp4.kernel("unpack");
  kiln::Kernel compare;
};

} // namespace quantize

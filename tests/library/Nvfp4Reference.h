// NVFP4 by its definition, one block at a time.
#pragma once

#include "tests/library/Run.h"

#include <cmath>
#include <span>

namespace kiln::test {

inline double largestFinite(std::span<const double> values) {
  double largest = 0;
  for (double value : values)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return largest;
}

struct Nvfp4Format {
  int64_t blockSize = 16;
  bool fourOverSix = false;
  bool quantizeBlockScales = true;

  /// The constants that differ from the kernels' defaults.
  Call constants() const {
    Call call;
    if (blockSize != 16)
      call.emplace_back("BLOCK_SIZE", blockSize);
    if (fourOverSix)
      call.emplace_back("FOUR_OVER_SIX", true);
    if (!quantizeBlockScales)
      call.emplace_back("QUANTIZE_BLOCK_SCALES", false);
    return call;
  }
};

struct Nvfp4Block {
  float globalScale = 1;
  float scale;
  Values codes;
  Values values;
  Values errors;
  double squaredError = 0;

  Nvfp4Block(std::span<const double> x, double globalAmax, double blockAmax,
             const Nvfp4Format &format = {})
      : scale(static_cast<float>(blockAmax) / 6) {
    auto nonzero = [](float value) { return value == 0 ? 1.0F : value; };
    if (format.quantizeBlockScales) {
      globalScale =
          nonzero(static_cast<float>(globalAmax) / (format.fourOverSix ? 1536.F : 2688.F));
      float wanted = nonzero(static_cast<float>(blockAmax) / (6 * globalScale));
      scale = static_cast<float>(roundTo(DType::F8E4M3, std::clamp(wanted, 0x1p-9F, 448.0F)));
    }
    if (std::ranges::any_of(x, [](double value) { return std::isnan(value); }))
      scale = static_cast<float>(kNan);
    float step = scale * globalScale;
    for (double value : x) {
      codes.push_back(roundTo(DType::F4E2M1, static_cast<float>(value) / nonzero(step) + 0.0F));
      values.push_back(static_cast<float>(codes.back()) * step);
      errors.push_back(values.back() - value);
      squaredError += errors.back() * errors.back();
    }
  }
};

/// The `block_amax` of each of the 126 scales.
inline Values everyBlockAmax(double globalAmax) {
  Values all;
  for (uint64_t pattern = 1; pattern <= 126; ++pattern)
    all.push_back(globalAmax * decode(DType::F8E4M3, pattern) / 448);
  return all;
}

/// The least squared error that any of them gives a block.
inline double leastSquaredError(std::span<const double> x, double globalAmax) {
  double least = kInf;
  for (double blockAmax : everyBlockAmax(globalAmax))
    least = std::min(least, Nvfp4Block(x, globalAmax, blockAmax).squaredError);
  return least;
}

/// The blocks of a matrix in order. The last of a row may be short.
inline std::vector<Values> blocksOf(const Array &x, int64_t size) {
  std::vector<Values> blocks;
  for (int64_t row = 0; row < x.shape[0]; ++row) {
    Values all = x.row(row);
    for (int64_t start = 0; start < x.width(); start += size)
      blocks.emplace_back(all.begin() + start, all.begin() + std::min(start + size, x.width()));
  }
  return blocks;
}

/// Two f4e2m1 codes to a byte, with the first in the low nibble.
inline void appendPacked(Values &bytes, const Values &codes) {
  for (size_t i = 0; i + 1 < codes.size(); i += 2)
    bytes.push_back(static_cast<double>(encode(DType::F4E2M1, codes[i]) |
                                        encode(DType::F4E2M1, codes[i + 1]) << 4));
}

/// What `pack` and `fake_quant` must give. `packed` is right only for whole blocks.
struct Nvfp4Matrix {
  Outputs checkpoint;
  Array y;

  Nvfp4Matrix(const Array &x, double globalAmax, const Array *blockAmax = nullptr,
              const Nvfp4Format &format = {}) {
    Values scales, bytes, values;
    for (const Values &part : blocksOf(x, format.blockSize)) {
      double amax = blockAmax ? (*blockAmax)[scales.size()] : largestFinite(part);
      Nvfp4Block block(part, globalAmax, amax, format);
      checkpoint["global_scale"] = scalar(block.globalScale);
      scales.push_back(block.scale);
      values.insert(values.end(), block.values.begin(), block.values.end());
      appendPacked(bytes, block.codes);
    }
    const int64_t across = (x.width() + format.blockSize - 1) / format.blockSize;
    checkpoint["scale"] = Array(DType::F8E4M3, {x.shape[0], across}, scales);
    checkpoint["packed"] = Array(DType::U8, {x.shape[0], x.width() / 2}, bytes);
    y = Array(x.dtype, x.shape, values);
  }
};

/// Blocks whose sizes span more than the scales do, with zeros of both signs.
inline Array weights(DType dtype, int64_t rows, int64_t width, unsigned seed = 1) {
  Array x = gaussian(dtype, {rows, width}, 1, seed);
  for (size_t i = 0; i < x.bits.size(); ++i)
    x.set(i, i % 61 == 0 ? 0 * x[i] : std::ldexp(x[i], 6 - static_cast<int>(i / 16 % 23)));
  return x;
}

/// A `block_amax` that has nothing to do with any tensor.
inline Array anyBlockAmax(int64_t rows, int64_t blocks) {
  Array amax = weights(DType::F32, rows, blocks);
  for (size_t i = 0; i < amax.bits.size(); ++i)
    amax.set(i, std::abs(amax[i]));
  return amax;
}

inline Call withAmax(const Array &x, std::optional<double> globalAmax = {}) {
  return {{"x", x}, {"global_amax", scalar(globalAmax.value_or(largestFinite(x.values())))}};
}

inline Call callOf(const Outputs &outputs) {
  Call call;
  for (const auto &[name, array] : outputs)
    call.emplace_back(name.c_str(), array);
  return call;
}

} // namespace kiln::test

// NVFP4 by its definition, one block at a time.
#pragma once

#include "tests/library/Array.h"

#include <cmath>
#include <span>

namespace kiln::test {

inline double largestFinite(std::span<const double> values) {
  double largest = 0;
  for (double value : values)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return largest;
}

struct Nvfp4Block {
  float globalScale;
  float scale;
  Values codes;
  Values values;
  double squaredError = 0;

  Nvfp4Block(std::span<const double> x, double globalAmax, double blockAmax) {
    auto nonzero = [](float value) { return value == 0 ? 1.0F : value; };
    globalScale = nonzero(static_cast<float>(globalAmax) / 2688);
    float wanted = nonzero(static_cast<float>(blockAmax) / (6 * globalScale));
    bool spoiled = std::ranges::any_of(x, [](double value) { return std::isnan(value); });
    scale = static_cast<float>(
        spoiled ? kNan : roundTo(DType::F8E4M3, std::clamp(wanted, 0x1p-9F, 448.0F)));
    float step = scale * globalScale;
    for (double value : x) {
      codes.push_back(roundTo(DType::F4E2M1, static_cast<float>(value) / step + 0.0F));
      values.push_back(static_cast<float>(codes.back()) * step);
      squaredError += std::pow(values.back() - value, 2);
    }
  }
};

/// The least squared error that any of the 126 scales gives a block.
inline double leastSquaredError(std::span<const double> x, double globalAmax) {
  double least = kInf;
  for (uint64_t pattern = 1; pattern <= 126; ++pattern) {
    double blockAmax = globalAmax * decode(DType::F8E4M3, pattern) / 448;
    least = std::min(least, Nvfp4Block(x, globalAmax, blockAmax).squaredError);
  }
  return least;
}

} // namespace kiln::test

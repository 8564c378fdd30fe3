// What the tensor cores compute, to the bit. docs/numerics.md defines it.
#pragma once

#include "support/DType.h"

#include <array>
#include <cstddef>
#include <cstdint>

namespace kiln::runtime::cpu {

/// What one step takes of a row or a column.
using StepBytes = std::array<std::byte, 32>;

/// The same, decoded once for all the sums that it is in.
struct Factors {
  static constexpr size_t kFloats = 16;

  StepBytes bytes;
  std::array<double, kFloats> values;
  std::array<int32_t, kFloats> exponents;
  bool areFinite;
};

class TensorCore {
public:
  /// `element` is `bf16`, `f16` or `i8`.
  TensorCore(support::DType element, bool hasHopperSums);

  Factors decode(const StepBytes &bytes) const;
  /// A sum is the bits of an `f32` or an `i32`.
  uint32_t step(const Factors &row, const Factors &column, uint32_t sum) const;

private:
  template <size_t count>
  float addGroup(const Factors &row, const Factors &column, size_t first, float sum) const;

  support::DType element;
  bool hasHopperSums;
};

} // namespace kiln::runtime::cpu

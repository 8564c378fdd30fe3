// The arithmetic of `dot`, written from its definition.
#pragma once

#include "tests/random/Tiles.h"

#include <span>

namespace kiln::fuzz {

/// `Hopper` stands for sm_90 and later, and `Ampere` for sm_80 to sm_89.
enum class TensorCore { Hopper, Ampere };

// Each of these three gives one element of a product: `start` plus the sum of `row[k] * column[k]`.
// A result of zero is +0.

/// Of 16-bit floats, whose least normal exponent is `leastExponent`: -126 for `bf16` and -14 for
/// `f16`. The two may have any one length, as if padded with zeros to a multiple of 16.
float multiplyOnTensorCores(std::span<const double> row, std::span<const double> column,
                            float start, int leastExponent, TensorCore core);
/// Of `f32`: one `fma` for each `k`, in rising order.
float multiplyWithFma(std::span<const double> row, std::span<const double> column, float start);
/// Of `i8`: exact, and wraps.
int32_t multiplyIntegers(std::span<const double> row, std::span<const double> column,
                         int32_t start);

/// `dot(a, b, start)`.
Tile multiplyTiles(const Tile &a, const Tile &b, Tile start, TensorCore core);

} // namespace kiln::fuzz

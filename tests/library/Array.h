// Dense tensors for tests, with every float format written out from its definition.
#pragma once

#include <kiln/kiln.h>

#include <cstdint>
#include <limits>
#include <vector>

namespace kiln::test {

using Values = std::vector<double>;

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// To nearest even. `f8e4m3` and `f4e2m1` saturate, and the other floats overflow to infinity.
double roundTo(DType dtype, double value);
uint64_t encode(DType dtype, double value);
double decode(DType dtype, uint64_t bits);
/// The distance between neighbouring values of a float type, near `value`.
double spacingAt(DType dtype, double value);

/// Row-major, with each element's bits in a word of its own.
struct Array {
  DType dtype = DType::F32;
  std::vector<int64_t> shape;
  std::vector<uint64_t> bits;

  Array() = default;
  /// A single value fills the array.
  Array(DType dtype, std::vector<int64_t> shape, const Values &values = {0});

  int64_t width() const { return shape.back(); }
  double operator[](size_t index) const { return decode(dtype, bits.at(index)); }
  void set(size_t index, double value) { bits.at(index) = encode(dtype, value); }

  Values values() const;
  Values row(int64_t index) const { return slice(0, index, index + 1).values(); }
  Array slice(size_t axis, int64_t begin, int64_t end) const;
};

/// Joins arrays of one shape along a new first axis, as an all-gather does.
Array stack(const std::vector<Array> &parts);
Array gaussian(DType dtype, std::vector<int64_t> shape, double deviation, unsigned seed);
/// An `f32` of rank 0.
inline Array scalar(double value) { return {DType::F32, {}, {value}}; }
/// Of rank 1.
Array list(DType dtype, const Values &values);

} // namespace kiln::test

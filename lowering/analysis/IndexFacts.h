// What is known of a tile's elements as a function of their flat index, and its arithmetic.
// Triton's axis info is the same idea, for each axis rather than each bit.
#pragma once

#include "dialect/Ops.h"
#include "lowering/layout/IndexMaps.h"

#include <array>
#include <optional>

namespace kiln::lowering {

/// Bounds on a value, both included. A `ui64` that may reach 2^63 has the bounds of any `i64`.
struct Interval {
  int64_t min = INT64_MIN;
  int64_t max = INT64_MAX;

  static Interval of(support::DType dtype);
  /// These are empty where the result does not fit an `i64`.
  std::optional<Interval> plus(Interval other) const;
  std::optional<Interval> minus(Interval other) const;
  std::optional<Interval> times(Interval other) const;

  bool operator==(const Interval &) const = default;
};

/// A constant plus a sum of `i64` scalars, each times a coefficient, modulo 2^64.
struct LinearForm {
  using Term = std::pair<mlir::Value, int64_t>;
  llvm::SmallVector<Term, 2> terms;
  int64_t constant = 0;

  int64_t coefficientOf(mlir::Value symbol) const;
  /// This form minus `other`, if that is a constant.
  std::optional<int64_t> distanceFrom(const LinearForm &other) const;
};

/// Says that, modulo the width of its type,
///
///     tile[i] = base(i & ~regular) + the sum of steps[b] over the regular bits b set in i
///
/// for some function `base`. So along a regular bit the tile moves by a known step, whatever the
/// other bits are. `start + arange(8)` has steps 1, 2 and 4; a gathered row number beside a column
/// range has steps on the column's bits alone. Floats and `bool` have no step but 0.
struct IndexFacts {
  static constexpr unsigned kAllZeros = 64;

  support::DType dtype = support::DType::I64;
  unsigned bits = 0;
  IndexBits regular;
  std::array<int64_t, support::kMaxIndexBits> steps{}; ///< 0 on the other bits.
  unsigned baseZeros = 0; ///< Every value of `base` is a multiple of 2^this.
  Interval range;
  std::optional<LinearForm> origin; ///< Element 0 of an `i64` whose bits are all regular.

  static IndexFacts unknown(support::DType dtype, unsigned bits);
  static IndexFacts constant(support::DType dtype, int64_t value);
  static IndexFacts iota(support::DType dtype, unsigned bits);

  IndexBits allBits() const { return IndexBits::first(bits); }
  int64_t stepOf(IndexBits bit) const { return steps[bit.position()]; }
  int64_t &stepOf(IndexBits bit) { return steps[bit.position()]; }
  bool isAffine() const { return regular == allBits(); }
  /// The bits along which nothing changes.
  IndexBits uniformBits() const;
  std::optional<int64_t> asConstant() const;
  /// Whether `range` can be trusted for comparisons.
  bool isOrdered() const { return !support::isUnsigned(dtype) || range.min >= 0; }
  /// Whether the steps are true differences, with no wrapping.
  bool isExact() const;
  /// How many low zero bits the elements have whose index is clear in `clearBits`.
  unsigned trailingZeros(IndexBits clearBits = {}) const;
  /// The sum of the steps of the regular bits in `index`.
  int64_t offsetAt(IndexBits index) const;
  /// The least and the greatest `offsetAt`, unless they are too large to be of use.
  std::optional<Interval> offsets() const;

  /// Keeps the steps of the bits in `kept` alone.
  IndexFacts keeping(IndexBits kept) const;
  IndexFacts splat(unsigned tileBits) const;
  IndexFacts rearranged(const Rearrangement &rearrangement) const;
  IndexFacts castTo(support::DType target) const;

  void print(llvm::raw_ostream &os) const;
};

IndexFacts binaryFacts(ir::BinaryKind kind, const IndexFacts &lhs, const IndexFacts &rhs);
IndexFacts compareFacts(ir::Predicate predicate, const IndexFacts &lhs, const IndexFacts &rhs);
/// The facts of a value that is one of two, by a choice that is the same along `uniformChoice`.
IndexFacts eitherFacts(const IndexFacts &a, const IndexFacts &b,
                       IndexBits uniformChoice = IndexBits::any());

} // namespace kiln::lowering

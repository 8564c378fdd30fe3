// The layouts that a matrix product's instructions fix.
#pragma once

#include "lowering/layout/Layout.h"

namespace kiln::lowering {

/// The tensor cores take this many bytes of K at a time.
inline constexpr unsigned kStepBytes = 32;
/// A warp's instruction makes 16 rows, and four warps' `wgmma` a *band* of 64.
inline constexpr int64_t kWarpRows = 16, kBandRows = 64;
inline constexpr unsigned kGroupWarpBits = 2;

/// The sizes of `[M, K] @ [K, N]`, and the index bits of its three tiles. Asking for a bit that an
/// axis is too short to have gives none. In a layout that means copies, and so a tile that is
/// smaller than an instruction needs no padding: its rows or columns are repeated to fill one.
struct ProductShape {
  int64_t m, n, k;
  unsigned elementBytes;

  // Of the result.
  IndexBits row(unsigned bit) const { return bitOf(bit, m, n); }
  IndexBits column(unsigned bit) const { return bitOf(bit, n, 1); }
  IndexBits rows() const { return IndexBits((m - 1) * n); }
  IndexBits columns() const { return IndexBits(n - 1); }

  /// From the result's index to that of the first operand's row, or the second's column.
  IndexMap toOperand(unsigned operand) const;
  /// A bit of K, in an operand's index.
  IndexBits depth(unsigned operand, unsigned bit) const { return bitOf(bit, k, operand ? n : 1); }
  /// Where the given place on K starts, likewise.
  IndexBits atDepth(unsigned operand, int64_t place) const {
    return IndexBits(place * (operand ? n : 1));
  }
  int64_t stepDepth() const { return kStepBytes / elementBytes; }

private:
  static IndexBits bitOf(unsigned bit, int64_t size, int64_t step) {
    return IndexBits(size >> bit > 1 ? step << bit : 0);
  }
};

/// Of the result, on the tensor cores. The first warps take 16 rows each, in turn, and the next
/// take ranges of columns. Any that are left hold copies.
///
///     register   n0 m3 n3 n4 ... m6 m7 ...
///     lane       n1 n2 m0 m1 m2
///     warp       m4 m5 ... n7 n6 ...
Layout tensorCoreLayout(const ProductShape &shape, unsigned rowWarpBits, unsigned columnWarpBits,
                        unsigned warpBits);

/// Of the result, by `fma`. Each thread holds a block that is about square, and so reads least.
Layout fmaLayout(const ProductShape &shape, unsigned warpBits);

/// Of a first operand that the tensor cores take from registers. A result of `bf16` rows already
/// has it, so attention's weights stay where they are.
Layout firstOperandLayout(const ProductShape &shape, const Layout &result);

} // namespace kiln::lowering

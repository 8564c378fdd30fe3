// How an operand of a matrix product lies in shared memory.
#pragma once

#include "lowering/layout/SharedLayout.h"

#include <array>

namespace kiln::lowering {

/// The one layout that the TMA writes and `wgmma` reads, and that `ldmatrix` reads with no bank
/// conflict. The tile is cut across `lineAxis` into *panels*, which have a *line* of up to 128
/// bytes for each place on the other axis. Here is a [64, 128] tile of `bf16` with lines along axis
/// 1:
///
///     offset bit    1  2  3    4  5  6    7  8  9    10 11 12    13
///     index bit     0  1  2    3  4  5    7  8  9    10 11 12     6
///                  `chunk -'  `- line'   `------- row ------'    panel
///
/// Offset bits 7 to 9 also flip bits 4 to 6, so the same 16-byte chunk of eight lines is in eight
/// different sets of banks. A line of 64 bytes has two such bits, and one of 32 has one.
struct Panels {
  std::array<int64_t, 2> shape;
  unsigned lineAxis;
  unsigned elementBytes;

  /// Of a buffer that has `type`'s layout, and more than one element in a line.
  static Panels of(ir::SharedType buffer);

  int64_t columns() const { return shape[lineAxis]; }
  int64_t rows() const { return shape[1 - lineAxis]; }
  IndexBits columnBits() const { return bitsOf(lineAxis); }
  IndexBits rowBits() const { return bitsOf(1 - lineAxis); }
  unsigned lineBytes() const;
  unsigned panelBytes() const { return rows() * lineBytes(); }
  /// The hardware swizzles addresses and not offsets, so a buffer starts where the pattern does.
  unsigned alignment() const;

  SharedLayout layout() const;
  ir::SharedType type(mlir::Type element) const;
  /// Gives each thread whole chunks, and neighbouring threads neighbouring ones.
  Layout chunked(unsigned warpBits) const;

private:
  IndexBits bitsOf(unsigned axis) const;
};

} // namespace kiln::lowering

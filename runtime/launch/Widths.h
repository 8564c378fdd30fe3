// Tells a kernel's widths from its counts, by its signature.
//
// A width sets the length of rows in memory, so wide accesses depend on it, and a shape class may
// test it. Every other extent counts rows, as a batch size does, and no class may depend on it.
//
//   x: T[B, S, V]                           V is a width
//   x: T[M, N], s: f32[cdiv(N, 128), M]     N is; M is not, since `s` is minor
//   x: T[R, C], y: T[C, R]                  both are
//   w: u8[M, B, 34]                         B is, since 34 bytes do not keep rows aligned
#pragma once

#include "runtime/launch/Binding.h"

namespace kiln::runtime {

/// It borrows the call and the binding.
class Widths {
public:
  Widths(const Call &call, const Binding &binding);

  /// Whether a class may ask if this extent is a multiple of something.
  bool isTested(llvm::StringRef extent) const;
  /// Whether it is the first axis of a tensor of rank 2 or more, or is read there.
  bool leads(llvm::StringRef extent) const;

  /// The most bytes of alignment that a tensor's address, or the stride of one of its axes, keeps
  /// whatever the counts are. Tensors lie end to end in buffers, so counts move addresses too.
  int64_t alignmentOfAddress(const support::Parameter &tensor) const;
  int64_t alignmentOfStride(const support::Parameter &tensor, size_t axis) const;

  /// The last axis of a tensor that reads an extent, if it reads one that is not a width.
  std::optional<size_t> innermostCount(const support::Parameter &tensor) const;

private:
  bool isExtent(const std::string &name) const;
  bool readsAnExtent(const support::Axis &axis) const;
  std::optional<size_t> innermostExtent(const support::Parameter &tensor) const;
  int64_t alignmentAfter(const support::Parameter &tensor, size_t axis) const;
  bool isMinor(const support::Parameter &tensor) const;
  bool isMinorBeside(const support::Parameter &tensor, const support::Parameter &other) const;
  std::optional<double> elementsOf(const support::Parameter &tensor,
                                   const support::Extents &extents) const;
  void addWidthsOf(const support::Parameter &tensor);

  const support::Signature &signature;
  const Binding &binding;
  llvm::SmallVector<const support::Parameter *, 16> tensors; ///< Those that are present.
  support::Extents large;                                    ///< One large value for each extent.
  bool hasRows = false;                                      ///< Some tensor has rank 2 or more.
  llvm::SmallVector<llvm::StringRef> widths;
};

} // namespace kiln::runtime

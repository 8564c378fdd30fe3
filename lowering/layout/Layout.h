// Which register, lane and warp holds each element of a tile. Triton calls this a linear layout.
#pragma once

#include "lowering/layout/Bits.h"
#include "support/Limits.h"

#include "llvm/ADT/ArrayRef.h"

namespace mlir {
class MLIRContext;
class Type;
} // namespace mlir

namespace kiln::ir {
class LayoutAttr;
} // namespace kiln::ir

namespace kiln::lowering {

/// Every axis of a tile is a power of two, so an element's flat row-major index is a string of
/// bits. So is a place in the machine: a register's number within a thread, and the thread's within
/// its program, of which the low five bits are the lane and the rest the warp. A layout maps the
/// bits of the place to the bits of the index. Here is a [4, 256, 8] tile on 8 warps:
///
///     place bit    register 0 1 2    lane 0 1 2 3 4    warp 0 1 2     register 3  4
///     index bit             0 1 2         3 4 5 6 7         8 9 10             11 12
///     axis                 `- 2 -'       `---------- 1 ----------'            `- 0 -'
///
/// Register 9 (bits 0 and 3) of thread 2 (lane bit 1) thus holds element 2^0 ^ 2^11 ^ 2^4 = 2065.
/// A thread bit may map to 0: threads that differ only there hold copies of the same elements.
///
/// Operations on shapes are then bookkeeping. A reshape changes no bit. A transpose renames index
/// bits. A reduction removes some, and where they sit tells its cost: a register bit is free, a
/// lane bit takes a shuffle, and a warp bit shared memory. Above, axes 0 and 2 reduce for free. A
/// broadcast is a reduction read backwards.
///
/// Each image is one bit or none, and all the code that uses layouts relies on that. A swizzle,
/// whose images have several bits, belongs to shared memory and is a `SharedLayout`.
struct Layout {
  BitMap<RegisterBits, IndexBits> registers; ///< No entry is 0.
  BitMap<ThreadBits, IndexBits> threads;

  /// Deals out index bits in `order`: `runBits` to registers, five to lanes, and what is left to
  /// warps and then registers. With `warpsLast`, warps get the last bits instead of the next ones.
  static Layout blocked(llvm::ArrayRef<IndexBits> order, unsigned runBits, unsigned warpBits,
                        bool warpsLast = false);
  /// The layout of a tile type. A scalar is a tile of one element that every thread holds.
  static Layout of(mlir::Type type, unsigned warpBits);
  static Layout of(ir::LayoutAttr attribute);
  ir::LayoutAttr toAttribute(mlir::MLIRContext *context) const;

  unsigned registerCount() const { return 1U << registers.size(); }
  auto eachRegister() const { return RegisterBits::values(registers.size()); }

  // The index bits that are held in each kind of place.
  IndexBits inRegisters() const { return registers.reach(); }
  IndexBits inLanes() const { return threads(ThreadBits::first(support::kLaneBits)); }
  IndexBits inWarps() const { return threads.reach() & ~inLanes(); }
  IndexBits anywhere() const { return registers.reach() | threads.reach(); }
  /// The thread bits along which elements are copied.
  ThreadBits copies() const { return threads.ignored(); }

  /// The same places, with index bits renamed by `map`. Those that it sends to 0 are dropped.
  Layout renamed(const IndexMap &map) const;
  /// Without some index bits. The others keep their names.
  Layout without(IndexBits dropped) const;
  /// With some index bits that threads held moved into new, highest, register bits.
  Layout gathering(IndexBits gathered) const;
  /// With the index bit `spare`, from registers, in the place of the thread-held bit `replaced`.
  Layout scattering(IndexBits spare, IndexBits replaced) const;

  bool operator==(const Layout &) const = default;
};

} // namespace kiln::lowering

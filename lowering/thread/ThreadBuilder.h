// Builds the code of one thread.
#pragma once

#include "dialect/TileBuilder.h"
#include "lowering/layout/Layout.h"

namespace kiln::lowering {

using Values = llvm::SmallVector<mlir::Value, 4>;

/// One thread's share of some tiles that have the same layout. Most operations have one tile; a
/// reduction of tuples has several, and moves them together.
struct Fragment {
  Layout layout;
  /// For each register, the element of each tile.
  llvm::SmallVector<Values, 8> registers;

  static Fragment of(Layout layout, llvm::ArrayRef<Values> tiles);
  Values tile(unsigned index) const;
  /// The register that holds an element, given the register-held bits of its index.
  const Values &at(unsigned index) const { return registers[layout.registers.preimage(index)]; }
};

class ThreadBuilder : public ir::TileBuilder {
public:
  /// Starts at the end of a kernel's `entry` block.
  ThreadBuilder(mlir::Location location, mlir::Block *entry, unsigned warpBits);

  const unsigned warpBits;
  unsigned sharedBytes = 0;
  // Running totals, for reports.
  unsigned shuffles = 0;
  unsigned barriers = 0;

  Layout layoutOf(mlir::Value value) const { return Layout::of(value.getType(), warpBits); }
  mlir::Value word(int64_t value) { return constant(support::DType::U32, value); }
  mlir::Value threadId() const { return thread; }

  /// `map` of this thread's number, as a `ui32`.
  mlir::Value fromThread(const BitMap &map);
  /// Whether the thread's bits under `mask` are those of `bits`; null if there are none to test.
  mlir::Value threadHas(unsigned mask, unsigned bits);
  /// Whether this thread has the copy that acts for all; null if there are no copies.
  mlir::Value isOwner(const Layout &layout) { return threadHas(layout.copies(), 0); }

  Values selectEach(mlir::Value condition, const Values &ifTrue, const Values &ifFalse);
  /// Shuffles all of some registers at once.
  llvm::SmallVector<Values, 8> shuffle(ir::ShuffleKind kind, mlir::Value lane,
                                       llvm::ArrayRef<Values> registers);
  void barrier();
  void useSharedMemory(unsigned bytes) { sharedBytes = std::max(sharedBytes, bytes); }

  /// Elements as they lie in memory: in 32-bit words if they are narrower, and `bool` as a byte.
  Values toWords(mlir::ValueRange elements);
  Values fromWords(mlir::ValueRange words, mlir::Type element);
  llvm::SmallVector<mlir::Type> wordTypes(mlir::Type element, unsigned count);

  /// Reads `count` adjacent elements from shared memory. See `kiln.read` for the rest.
  Values readShared(mlir::Value offset, mlir::Type element, unsigned count,
                    mlir::Value predicate = {}, mlir::ValueRange fallbacks = {});
  void writeShared(mlir::Value offset, mlir::ValueRange elements, mlir::Value predicate);

  /// Builds an `scf.if`. Each callback builds a branch, and returns what it yields.
  Values branch(mlir::Value condition, llvm::function_ref<Values()> ifTrue,
                llvm::function_ref<Values()> ifFalse = nullptr);

private:
  mlir::Value thread;
};

} // namespace kiln::lowering

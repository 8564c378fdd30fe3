// Builds the code of one thread.
#pragma once

#include "dialect/TileBuilder.h"
#include "lowering/thread/Fragment.h"

namespace kiln::lowering {

inline constexpr unsigned kWordBytes = 4;

class ThreadBuilder : public ir::TileBuilder {
public:
  /// Starts at the end of `entry`, the new block of `kernel`.
  ThreadBuilder(ir::KernelOp kernel, mlir::Block *entry);

  const unsigned warpBits;
  unsigned shuffles = 0; ///< A running total, for reports.
  /// The byte of shared memory from which the current operation's offsets count.
  mlir::Value spaceStart;

  Layout layoutOf(mlir::Value value) const { return Layout::of(value.getType(), warpBits); }
  mlir::Value word(int64_t value) { return constant(support::DType::U32, value); }
  /// Its number in its team.
  mlir::Value threadId() const { return thread; }

  /// `map` of a `ui32`, as another. Bits beyond the map's inputs are dropped.
  template <typename From, typename To>
  mlir::Value apply(const BitMap<From, To> &map, mlir::Value input) {
    return moveBits(input, llvm::map_to_vector(map, [](To image) { return image.value(); }));
  }
  /// `map` of this thread's number.
  template <typename To>
  mlir::Value fromThread(const BitMap<ThreadBits, To> &map) {
    return apply(map, thread);
  }
  /// Whether the thread's bits under `mask` are those of `bits`; null if there are none to test.
  mlir::Value threadHas(ThreadBits mask, ThreadBits bits = {});
  /// Whether this thread has the copy that acts for all; null if there are no copies.
  mlir::Value isOwner(const Layout &layout) { return threadHas(layout.copies()); }

  Values selectEach(mlir::Value condition, const Values &ifTrue, const Values &ifFalse);
  /// Shuffles all of some registers at once.
  Tuples shuffle(ir::ShuffleKind kind, mlir::Value lane, llvm::ArrayRef<Values> registers);
  /// Taking a number from the first lane shows the driver that the warp's branches on it agree.
  mlir::Value fromFirstLane(mlir::Value number) {
    return shuffle(ir::ShuffleKind::Index, word(0), Values{number}).front().front();
  }

  /// Elements as they lie in memory: in 32-bit words if they are narrower, and `bool` as a byte.
  Values toWords(mlir::ValueRange elements);
  Values fromWords(mlir::ValueRange words, mlir::Type element);
  llvm::SmallVector<mlir::Type> wordTypes(mlir::Type element, unsigned count);

  mlir::Value addressInShared(mlir::Value offset);
  /// Reads `count` adjacent elements from shared memory. See `kiln.read` for the rest.
  Values readShared(mlir::Value offset, mlir::Type element, unsigned count,
                    mlir::Value predicate = {}, mlir::ValueRange fallbacks = {});
  void writeShared(mlir::Value offset, mlir::ValueRange elements, mlir::Value predicate);

  /// Builds an `scf.if`. Each callback builds a branch, and returns what it yields.
  Values branch(mlir::Value condition, llvm::function_ref<Values()> ifTrue,
                llvm::function_ref<Values()> ifFalse = nullptr);
  /// A branch that yields nothing. A null condition holds, and builds no `scf.if`.
  void when(mlir::Value condition, llvm::function_ref<void()> ifTrue,
            llvm::function_ref<void()> ifFalse = nullptr);

private:
  mlir::Value moveBits(mlir::Value input, llvm::ArrayRef<unsigned> images);

  mlir::Value thread;
};

} // namespace kiln::lowering

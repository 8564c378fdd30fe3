// What differs between a GPU and the host in how threads start, meet and reach memory.
#pragma once

#include "codegen/math/ScalarBuilder.h"
#include "support/LaunchShape.h"

#include <string>

namespace mlir {
class Operation;
} // namespace mlir

namespace kiln::ir {
enum class Coordinate : uint32_t;
enum class Effect : uint32_t;
enum class Scope : uint32_t;
enum class ShuffleKind : uint32_t;
} // namespace kiln::ir

namespace kiln::codegen {

class UnitOperands;

/// Where in a `.kiln` file an operation comes from. Line 0 is nowhere.
struct Origin {
  llvm::StringRef file;
  unsigned line = 0;
  unsigned column = 0;
};

/// What a target must know before a kernel's first operation.
struct KernelOutline {
  std::string entry;
  Origin position;
  llvm::SmallVector<llvm::Type *> parameters; ///< A pointer stands for a tensor map.
  support::LaunchShape launch = {};
  unsigned registers = 0;    ///< The most that a thread may have, or 0 for any number.
  bool hasOpenBlock = false; ///< Whether a launch may have other threads than `launch` says.
  bool threadsMeet = false;  ///< Whether there is any shuffle or barrier.
  bool checked = false;
  unsigned sharedAlignment = support::kMaxAccessBytes;
};

/// Where one memory instruction acts.
struct Place {
  llvm::StringRef tensor;     ///< Empty for shared memory.
  Value *address = nullptr;   ///< An `i64`, or an `i32` offset into shared memory.
  Value *predicate = nullptr; ///< Null for always.
  bool invariant = false;
  bool stream = false;
  Value *rank = nullptr; ///< Of the block whose shared memory it is. Null for this one.
};

/// Emits the operations of ThreadOps.td. Data comes and goes as *words*: one integer of 8 or 16
/// bits, or up to 16 bytes of 32- or 64-bit integers.
class Emitter {
public:
  virtual ~Emitter() = default;

  virtual ScalarBuilder &builder() = 0;

  /// Opens the kernel's function, and gives its parameters.
  virtual Values begin(const KernelOutline &outline) = 0;
  virtual void end() = 0;
  /// Says where the operations that follow come from.
  virtual void locate(const Origin &position) = 0;

  virtual Value *coordinate(ir::Coordinate kind) = 0;
  /// Takes any number of 32-bit words.
  virtual Values shuffle(ir::ShuffleKind kind, Value *lane, ArrayRef<Value *> words) = 0;
  /// Gives back a condition on which all of a warp's lanes agree, in a form that shows it.
  virtual Value *agreed(Value *condition) { return condition; }
  virtual void barrier(ir::Scope scope) = 0;

  /// There is a fallback for each word, which is used only under a predicate.
  virtual Values read(const Place &place, ArrayRef<Value *> fallbacks) = 0;
  virtual void write(const Place &place, ArrayRef<Value *> words) = 0;
  virtual void prefetch(Value * /*address*/, Value * /*predicate*/) {}
  /// A relaxed atomic: an addition, or an integer minimum or maximum.
  virtual void update(const Place &place, llvm::AtomicRMWInst::BinOp op, Value *value) = 0;
  /// The same, giving the old value, or else `value` where the predicate is false.
  virtual Value *fetchUpdate(const Place &place, llvm::AtomicRMWInst::BinOp op, Value *value) = 0;

  /// Emits one of `UnitOps`, and gives its results.
  virtual Values useUnit(mlir::Operation *op, const UnitOperands &operands) = 0;

  /// As `printf`. Each value is a pointer, a `double` or an `i64`.
  virtual void print(llvm::StringRef format, ArrayRef<Value *> values) = 0;

  // A launch on the host can be stopped, so it polls now and then in each loop.

  /// Gives whether the next trip may start without a `poll`, or null if it always may.
  virtual Value *countTrip() { return nullptr; }
  virtual void poll() {}

  // Only checked kernels have these, and only the host runs those.

  /// An address of 0 stands for no element.
  virtual void note(ir::Effect, llvm::StringRef /*tensor*/, ArrayRef<Value *> /*addresses*/) {}
  /// `value` is null, or an `i64` to report after the message.
  virtual void require(Value * /*condition*/, llvm::StringRef /*message*/, Value * /*value*/,
                       bool /*isSigned*/) {}
};

} // namespace kiln::codegen

// Loads, stores and atomics, as the instructions of one thread.
#pragma once

#include "lowering/analysis/AccessPattern.h"
#include "lowering/thread/Distributor.h"
#include "lowering/thread/RunMask.h"

namespace kiln::lowering {

/// One access, as one thread sees it.
class ThreadAccess {
public:
  ThreadAccess(Distributor &thread, ir::AccessOpInterface access);

  /// Returns the registers of the result.
  Registers emitLoad();
  /// A store or an atomic.
  void emitWrite();
  /// Tells a checked run which elements the source touches.
  void emitNote();
  /// For a load, asks L2 for the tile that comes next, where that pays. In LookAhead.cpp.
  void emitLookAhead();

protected:
  /// The registers of one run, in the order of memory.
  using RunRegisters = llvm::SmallVector<RegisterBits, 16>;

  /// A register's address is its anchor's plus a constant. Anchors are few, so most instructions
  /// need no arithmetic for their address.
  void buildAnchors();
  RegisterBits anchorOf(RegisterBits number) const;
  int64_t offsetOf(RegisterBits number) const;
  mlir::Value addressOf(RegisterBits number);
  mlir::Value lowWordOf(mlir::Value value) { return builder.cast(value, support::DType::U32); }
  /// A register's address modulo `bytes`, a power of two, as a `ui32`.
  mlir::Value misalignmentOf(RegisterBits number, unsigned bytes);
  mlir::Value maskOf(RegisterBits number) const;
  RunMask maskOf(const RunRegisters &run) const;
  Values read(mlir::Value address, mlir::TypeRange types, mlir::Value predicate,
              mlir::ValueRange fallbacks);
  void write(mlir::Value address, mlir::ValueRange words, mlir::Value predicate);

  Registers loadWindows(Registers fallbacks); ///< In WindowLoad.cpp.
  void storeWindows();                        ///< In WindowStore.cpp.

  Distributor &thread;
  ThreadBuilder &builder;
  ir::AccessOpInterface access;
  ir::ViewOp view;
  const Layout layout;
  const AccessPattern pattern;
  const AccessPlan plan;
  llvm::SmallVector<RunRegisters> runs;
  Registers anchors; ///< The address of each register that is an anchor.
};

} // namespace kiln::lowering

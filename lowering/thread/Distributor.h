// Builds the program of one thread, and knows the registers of each value of the tile form.
#pragma once

#include "lowering/analysis/ApartRegions.h"
#include "lowering/analysis/IndexAnalysis.h"
#include "lowering/passes/Report.h"
#include "lowering/thread/TeamPlace.h"
#include "support/Machine.h"

#include <deque>

namespace kiln::lowering {

class Distributor {
public:
  /// Builds at the end of `target`, which gets the kernel's arguments. The kernel has its
  /// `shared_bytes` by now.
  Distributor(ir::KernelOp kernel, const support::Machine &machine, mlir::Block *target,
              Report &report);

  const IndexAnalysis analysis;
  const ApartRegions apart;
  ThreadBuilder builder;
  const TeamPlace place;
  const bool isChecked;
  const int64_t programsAhead; ///< See `programsToLookAhead`.
  /// The number of the warp's first thread, in a form that the driver sees the lanes agree on. Only
  /// a kernel with products has it.
  mlir::Value firstOfWarp;
  /// Whether this thread's slot has a program. Null if it always has, and until the grid is
  /// lowered.
  mlir::Value hasProgram;

  /// The reference stays valid while more are defined.
  const Registers &registersOf(mlir::Value value) const { return *registers.at(value); }
  mlir::Value scalarOf(mlir::Value value) const { return registersOf(value).front(); }
  Fragment fragmentOf(mlir::ValueRange tiles) const;
  /// What a load's `result` holds where it reads nothing: `other`, or zeros if that is null.
  Registers fallbacksOf(mlir::Value result, mlir::Value other);

  void define(mlir::Value value, Registers held);
  void define(mlir::ValueRange tiles, const Tuples &held);

  /// Lowers each operation through its `DistributeOpInterface`.
  void lower(llvm::iterator_range<mlir::Block::iterator> ops);
  /// Lowers an operation on scalars, which stays as it is.
  void copy(mlir::Operation *op);
  /// Lowers an operation of `scf`, which keeps its form, with registers in place of each tile.
  void copyControlFlow(mlir::Operation *op);

  /// Adds an access to the report. Its place is taken from `op`.
  void report(mlir::Operation *op, AccessReport access);

private:
  void lowerOne(mlir::Operation *op);
  /// Tells a checked run which iteration of a spread loop follows, counting from 1, or 0 for none.
  void noteIteration(mlir::Value number);

  // Narrow elements that a wide load left packed in words cross branches and loops that way.
  Values flatten(llvm::MutableArrayRef<mlir::OpOperand> uses);
  llvm::SmallVector<mlir::Type> flatTypes(mlir::ValueRange values);
  void unflatten(mlir::ValueRange values, mlir::ValueRange flat);

  Report &decisions;
  llvm::DenseMap<mlir::Value, bool> travelsPacked; ///< For the results and arguments of `scf`.
  llvm::DenseMap<mlir::Value, const Registers *> registers;
  std::deque<Registers> storage;
};

} // namespace kiln::lowering

#include "lowering/thread/DistributeOpInterface.h.inc"

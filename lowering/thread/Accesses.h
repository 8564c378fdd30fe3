// Loads, stores and atomics, as the instructions of one thread.
#pragma once

#include "lowering/analysis/AccessPattern.h"
#include "lowering/thread/ThreadBuilder.h"

namespace kiln::lowering {

/// The registers of a value of the tile form, in the thread's code. A scalar has one.
using RegistersOf = llvm::function_ref<const Values &(mlir::Value)>;

/// One access, as one thread sees it.
class ThreadAccess {
public:
  ThreadAccess(ThreadBuilder &builder, ir::AccessOpInterface access, const IndexAnalysis &analysis,
               RegistersOf registersOf);

  const AccessPlan &getPlan() const { return plan; }

  /// Returns the registers of the result.
  Values emitLoad();
  /// A store or an atomic.
  void emitWrite();
  /// Tells a checked run which elements the source touches.
  void emitNote();

private:
  /// The registers of one run, in the order of memory.
  using Run = llvm::SmallVector<unsigned, 16>;

  /// A register's address is its anchor's plus a constant. Anchors are few, so most instructions
  /// need no arithmetic for their address.
  void buildAnchors(const IndexAnalysis &analysis);
  unsigned anchorOf(unsigned number) const;
  int64_t offsetOf(unsigned number) const;
  mlir::Value addressOf(unsigned number);
  mlir::Value maskOf(unsigned number) const;
  Values read(mlir::Value address, mlir::TypeRange types, mlir::Value predicate,
              mlir::ValueRange fallbacks);

  // In WindowLoad.cpp. The first three return the 32-bit words of every run, one run after another.
  Values readWindows();
  Values readChunks(llvm::ArrayRef<mlir::Value> isWanted);
  Values readElementwise();
  std::pair<mlir::Value, mlir::Value> buildSpan();
  mlir::Value chunkOf(unsigned number);
  mlir::Value misalignmentOf(unsigned number);

  ThreadBuilder &builder;
  ir::AccessOpInterface access;
  ir::ViewOp view;
  RegistersOf registersOf;
  const Layout layout;
  const AccessPattern pattern;
  const AccessPlan plan;
  llvm::SmallVector<Run> runs;
  llvm::DenseMap<unsigned, mlir::Value> anchors;
};

/// Returns the width of the instructions that write the tensor.
unsigned lowerMergedStore(ThreadBuilder &builder, ir::MergedStoreOp op,
                          const IndexAnalysis &analysis, RegistersOf registersOf, bool isChecked);

} // namespace kiln::lowering

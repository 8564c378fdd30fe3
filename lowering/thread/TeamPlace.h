// Where one thread's team stands in its program, and the program in its block. Each figure is a
// constant if the schedule gives it, and is otherwise read from the launch.
#pragma once

#include "lowering/thread/ThreadBuilder.h"
#include "support/Teams.h"

namespace kiln::lowering {

/// Its values are `ui32`. It builds them once, at the kernel's start, and most die unused.
class TeamPlace {
public:
  TeamPlace(ThreadBuilder &builder, const support::Teams &teams);

  /// The first byte of this team's copy of a space, and in `kept` of its first round.
  mlir::Value startOf(ir::Space space) const;
  /// Waits for this team's threads, or for all of the program's.
  void awaitTeam() const;
  void awaitProgram() const;
  /// Waits until the program's other blocks have started, and so have shared memory.
  void awaitBlocks() const;

  const support::Teams teams;
  mlir::Value slot, slots;
  mlir::Value rank, ranks;
  mlir::Value index, indexBits; ///< Of the team, in its program.
  /// Whether it is the program's first team. Null if there is no other.
  mlir::Value isFirst;
  mlir::Value roundBytes, keptRounds;

private:
  /// Builds one of two things, by whether `count` is above 1.
  void ifSeveral(mlir::Value count, llvm::function_ref<void()> several,
                 llvm::function_ref<void()> one) const;
  void await(ir::Scope scope) const;

  ThreadBuilder &builder;
  mlir::Value programStart, teamStart, keptStart;
};

} // namespace kiln::lowering

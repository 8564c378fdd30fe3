// Makes `fork` wait for the work that a child could not finish.
#pragma once

namespace kiln::support {

/// `fork` waits until no thread has one. Only the forking thread lives on in the child, so all that
/// takes a lock, here or inside LLVM, or that others may wait for, runs under one. They nest.
class ForkGuard {
public:
  ForkGuard();
  ~ForkGuard();
  ForkGuard(const ForkGuard &) = delete;
  ForkGuard &operator=(const ForkGuard &) = delete;

  /// Has `fork` also call `lock` once the guards are gone, and `unlock` in both processes. It
  /// serves the one lock that is too hot for a guard.
  static void alsoHold(void (*lock)(), void (*unlock)());
};

} // namespace kiln::support

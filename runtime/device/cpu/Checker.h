// `--check`: runs a launch's programs in order on one thread, and watches every access.
#pragma once

#include "runtime/device/cpu/TensorChecker.h"
#include "runtime/device/cpu/Worker.h"

#include <csetjmp>

namespace kiln::runtime::cpu {

class Checker {
public:
  Checker(const Job &job, llvm::ArrayRef<CheckedTensor> tensors);

  /// Gives the warnings, or the first failure.
  llvm::Expected<std::vector<std::string>> run();

  // Called by the kernel.
  using Site = support::host::Site;
  static void onAccess(support::host::Block *block, uint32_t thread, const Site *site,
                       uint64_t address, uint32_t isActive);
  static void onNote(support::host::Block *block, uint32_t thread, const Site *site,
                     const uint64_t *addresses);
  static void onAssert(support::host::Block *block, uint32_t thread, const Site *site,
                       uint64_t value, uint32_t holds);

private:
  template <typename Check>
  static void stopUnless(support::host::Block *block, uint32_t thread, const Site *site,
                         Check check);
  llvm::Error runPrograms();
  llvm::Error checkShared(const Touch &touch, uint64_t offset);

  Reporter reporter;
  TensorChecker tensors;
  std::vector<Trail> sharedTrails; ///< For each byte of each block's shared memory.
  Worker worker;
  std::jmp_buf stop;
  std::optional<llvm::Error> failure;
};

} // namespace kiln::runtime::cpu

// Puts a checked run's faults into words.
#pragma once

#include "runtime/device/cpu/Job.h"
#include "runtime/device/cpu/Trail.h"

#include "llvm/ADT/Twine.h"
#include "llvm/Support/Error.h"

namespace kiln::runtime::cpu {

/// The words for one kind of access.
struct Wording {
  llvm::StringRef noun;    ///< "store"
  llvm::StringRef present; ///< "writes"
  llvm::StringRef past;    ///< "wrote"
};

Wording wordingOf(const support::host::Site &access);

struct Reporter {
  const Job &job;
  int64_t program = 0; ///< The one that is running.

  /// A fault of the kernel's author.
  llvm::Error fault(const support::host::Site &site, const llvm::Twine &what) const;
  /// A fault of the compiler: an access to `subject` that has a `problem`.
  llvm::Error bug(const Touch &touch, const llvm::Twine &subject, const llvm::Twine &problem) const;
  /// The bug of two threads that race for `subject`.
  llvm::Error race(const Touch &touch, const llvm::Twine &subject, const Touch &rival) const;
};

} // namespace kiln::runtime::cpu

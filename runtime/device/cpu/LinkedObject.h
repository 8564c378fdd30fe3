// Links a host object into this process, with ORC.
#pragma once

#include "support/HostInterface.h"

#include "llvm/Support/Error.h"

#include <memory>

namespace llvm::orc {
class ExecutionSession;
class ObjectLinkingLayer;
} // namespace llvm::orc

namespace kiln::runtime::cpu {

/// Each has a session of its own and starts no threads, so there is no lock to hold across a fork.
class LinkedObject {
public:
  LinkedObject();
  ~LinkedObject();

  llvm::Error link(llvm::StringRef object);
  const support::host::Kernel &kernel() const { return *exported; }

private:
  std::unique_ptr<llvm::orc::ExecutionSession> session;
  std::unique_ptr<llvm::orc::ObjectLinkingLayer> linker;
  const support::host::Kernel *exported = nullptr;
  std::string problems; ///< That the session reported.
};

} // namespace kiln::runtime::cpu

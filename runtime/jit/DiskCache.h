// The cache on disk: a bounded folder of checksummed files that processes share without locks.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace kiln::runtime {

/// A whole number from the environment, or `otherwise` if it is unset or is not one.
uint64_t numberFromEnvironment(const char *name, uint64_t otherwise);

/// It is only an aid: reading and writing never fail, they just miss.
class DiskCache {
public:
  static constexpr size_t kMaxEntries = 4096;

  struct Found {
    enum class State : uint8_t { Hit, Missing, Damaged };
    State state = State::Missing;
    std::string value;
  };

  struct Usage {
    uint64_t entries = 0;
    uint64_t bytes = 0;
  };

  /// As the environment has it now.
  DiskCache();

  /// Entries of other builds of Kiln never match.
  Found read(llvm::StringRef key) const;
  /// Publishes the entry whole or not at all, and drops the least recently used past the limits.
  void write(llvm::StringRef key, llvm::StringRef value) const;

  Usage usage() const;
  /// Removes Kiln's own files, and nothing else in the folder.
  llvm::Error clear() const;

  std::string folder; ///< Empty if there is no disk cache.
  uint64_t byteLimit;

private:
  std::string pathOf(llvm::StringRef key) const;
  void trim() const;
};

} // namespace kiln::runtime

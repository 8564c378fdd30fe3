// The second cache level: from a shape class to its code, in memory and then on disk.
#pragma once

#include "runtime/Variant.h"

#include <condition_variable>
#include <map>
#include <mutex>
#include <set>

namespace kiln::runtime {

class CodeCache {
public:
  using Shared = std::shared_ptr<const Variant>;
  using Accept = llvm::function_ref<llvm::Error(const frontend::Header &)>;

  /// Never destroyed: at exit, the driver may have gone first.
  static CodeCache &instance();

  /// Finds, loads or compiles. Threads that want one variant wait for one compile, and hold up
  /// nobody else. For a GPU, its context must be current. `accept` is as for `compile`.
  llvm::Expected<Shared> get(const std::string &key, const Request &request, const Target &target,
                             Accept accept);

  /// Makes `better` the code under `key`, here and on disk.
  void replace(const std::string &key, const Shared &better);

  /// Forgets what is in memory.
  void clear();
  size_t size();

  /// Marks a variant as the most recently used. Repeated launches of one only read.
  static void touch(const Variant &variant) {
    if (variant.lastUse.load(std::memory_order_relaxed) != clock.load(std::memory_order_relaxed))
      variant.lastUse.store(++clock, std::memory_order_relaxed);
  }

private:
  llvm::Expected<Shared> loadOrCompile(const std::string &key, const Request &request,
                                       const Target &target, Accept accept);
  std::string whyNew(const std::string &key);
  void insert(const std::string &key, const Shared &variant);

  static inline std::atomic<uint64_t> clock = 0;

  std::mutex mutex;
  std::condition_variable finished;
  std::map<std::string, Shared, std::less<>> variants;
  std::set<std::string> underway;
};

} // namespace kiln::runtime

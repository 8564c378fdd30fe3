// The second cache level: from a shape class to its code, in memory and then on disk.
#pragma once

#include "runtime/jit/Request.h"

#include <condition_variable>
#include <map>
#include <mutex>
#include <set>

namespace kiln::runtime {

class CodeCache {
public:
  using Shared = std::shared_ptr<const Variant>;

  /// Never destroyed: at exit, the driver may have gone first.
  static CodeCache &instance();

  /// Finds, loads or compiles. Threads that want one variant wait for one compile, and hold up
  /// nobody else. For a GPU, its context must be current. `accept` is as for `compile`.
  llvm::Expected<Shared> get(const Request &request, AcceptHeader accept);

  /// That of the code which is kept for a request, if any is. It loads and counts nothing.
  std::optional<support::Schedule> scheduleOf(const Request &request);

  /// Makes `better` the code for a request, here and on disk.
  void replace(const Request &request, const Shared &better);

  /// Forgets what is in memory.
  void clear();
  size_t size();

private:
  llvm::Expected<Shared> loadOrCompile(const std::string &key, const Request &request,
                                       AcceptHeader accept);
  std::string whyNew(const std::string &key);
  void insert(const std::string &key, const Shared &variant);

  std::mutex mutex;
  std::condition_variable finished;
  std::map<std::string, Shared, std::less<>> variants;
  std::set<std::string> underway;
};

} // namespace kiln::runtime

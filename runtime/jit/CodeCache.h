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

  /// The schedule that `get` compiles with: the request's, or if that is all open, the tuned one.
  support::Schedule scheduleOf(const Request &request);

  /// Makes `schedule`, whose code is `variant`, the tuned one, here and on disk.
  void keepTuned(const Request &request, const support::Schedule &schedule, const Shared &variant);

  /// Forgets what is in memory.
  void clear();
  size_t size();

private:
  llvm::Expected<Shared> loadOrCompile(const Request &request, AcceptHeader accept);
  std::string whyNew(const std::string &key);
  void insert(const std::string &key, const Shared &variant);

  std::mutex mutex;
  std::condition_variable finished;
  std::map<std::string, Shared, std::less<>> variants;
  std::set<std::string> underway;
  std::map<std::string, support::Schedule> tuned; ///< By `tuningKeyOf`.
};

} // namespace kiln::runtime

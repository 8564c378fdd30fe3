// Finds races between the threads of one program, at one place in memory.
#pragma once

#include "support/HostInterface.h"

namespace kiln::runtime::cpu {

/// Whether two accesses to one place may go in either order: both load, or are atomics of a kind.
inline bool commute(support::host::Site::Kind a, support::host::Site::Kind b) {
  return a == b && a != support::host::Site::Kind::Store;
}

/// One thread's passing of a site.
struct Touch {
  const support::host::Site *site; ///< Null for none.
  uint64_t phase : 44;             ///< Of its block's barrier.
  uint64_t block : 8;              ///< Its rank in the cluster.
  uint64_t thread : 12;

  /// Whether this, which ran first, would do so in every order (happens-before). A shuffle orders
  /// no memory, and nothing orders two blocks.
  bool precedes(const Touch &later) const {
    return !site || (block == later.block && (thread == later.thread || phase != later.phase));
  }
};

/// All that need be kept of the touches of one place, such that a race is found in any order.
///
/// Until there is a race, they come in runs that commute within themselves, and each run precedes
/// the next. A new touch must follow the whole of the last run that it does not commute with.
class Trail {
public:
  /// Gives an earlier touch that races with `touch`, if there is one. Else records `touch`.
  const Touch *add(const Touch &touch) {
    if (latest.site && !commute(latest.site->kind, touch.site->kind)) {
      for (const Touch *rival : {&latest, &peer})
        if (!rival->precedes(touch))
          return rival;
      earlier = latest;
      peer = {};
    } else if (!earlier.precedes(touch)) {
      return &earlier;
    } else if (!latest.precedes(touch) && (!peer.site || peer.block == touch.block)) {
      peer = latest;
    }
    latest = touch;
    return nullptr;
  }

private:
  Touch latest = {};
  /// Another thread's touch in the same run, from another block if there is one. Whatever follows
  /// both has passed a barrier, and so follows the whole run.
  Touch peer = {};
  Touch earlier = {}; ///< The last of the run before.
};

} // namespace kiln::runtime::cpu

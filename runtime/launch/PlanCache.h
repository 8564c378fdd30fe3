// The first cache level: from an exact shape to its launch plan, in one lookup with no allocation.
#pragma once

#include "runtime/launch/Plan.h"

#include <mutex>

namespace kiln::runtime {

/// All of a call but its addresses, of which only the low bits count, and its scalars' values. It
/// is made before any check: a plan is stored only for a call that passed, and so would an equal
/// one.
class PlanKey {
public:
  explicit PlanKey(const RawCall &call);

  bool operator==(const PlanKey &other) const { return hash == other.hash && words == other.words; }

  llvm::SmallVector<uint64_t, 192> words;
  uint64_t hash = 0;
};

/// A table of fixed size, in which a new plan replaces the oldest of a small set.
class PlanCache {
public:
  /// Never destroyed: at exit, the driver may have gone first.
  static PlanCache &instance();

  std::shared_ptr<const Plan> find(const PlanKey &key);
  void insert(const PlanKey &key, std::shared_ptr<const Plan> plan);
  /// Null stands for every variant.
  void dropPlansOf(const Variant *variant);

  uint64_t hits();

private:
  static constexpr size_t kShards = 32;
  static constexpr size_t kSets = 32;
  static constexpr size_t kWays = 4;

  struct Entry {
    uint64_t hash = 0;
    std::vector<uint64_t> words;
    std::shared_ptr<const Plan> plan;
  };
  using Set = std::array<Entry, kWays>;

  /// A plan is never destroyed under a shard's lock, since that may unload code.
  struct alignas(64) Shard {
    std::mutex mutex;
    uint64_t hits = 0;
    std::array<Set, kSets> sets;

    Set &setOf(const PlanKey &key) { return sets[key.hash / kShards % kSets]; }
  };

  static PlanCache &create();

  std::array<Shard, kShards> shards;
};

} // namespace kiln::runtime

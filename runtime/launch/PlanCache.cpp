#include "runtime/launch/PlanCache.h"

#include "support/ForkGuard.h"
#include "support/Limits.h"

#include <bit>

namespace kiln::runtime {
namespace {

std::atomic<PlanCache *> theCache = nullptr;

/// A word that says what follows it. An argument of the kind `k` opens with `k` itself.
enum Mark : uint64_t { kName = uint64_t{1} << 32, kTensor = kName << 1, kScalar = kName << 2 };

uint64_t pack(int32_t low, int32_t high) {
  return static_cast<uint32_t>(low) | uint64_t{static_cast<uint32_t>(high)} << 32;
}

/// Any other tensor is refused, and its shape may not be there to read.
bool isKeyable(const kiln_tensor *tensor, const KernelHandle &handle) {
  return tensor && static_cast<size_t>(tensor->rank) <= handle.largestRank() &&
         (tensor->shape || tensor->rank == 0) && (tensor->flags & ~kKnownTensorFlags) == 0;
}

/// Fills a key and hashes it in one pass. Every launch runs it, so it is written to stay in
/// registers.
class KeyWriter {
public:
  explicit KeyWriter(llvm::SmallVectorImpl<uint64_t> &words) : words(words) {}

  /// Makes room for `count` calls of `add`.
  [[gnu::always_inline]] void reserve(size_t count) {
    if (count <= static_cast<size_t>(end - next)) [[likely]]
      return;
    const size_t used = next - words.data();
    words.resize_for_overwrite(used);
    words.reserve(used + count);
    next = words.data() + used;
    end = words.data() + words.capacity();
  }

  [[gnu::always_inline]] void add(uint64_t word) {
    *next++ = word;
    sum = std::rotl(sum, 13) + word;
  }

  [[gnu::always_inline]] void addName(llvm::StringRef name) {
    reserve(2 + name.size() / sizeof(uint64_t));
    add(kName | name.size());
    for (size_t at = 0; at < name.size(); at += sizeof(uint64_t)) {
      uint64_t letters = 0;
      for (char letter : name.substr(at, sizeof letters))
        letters = letters << 8 | static_cast<uint8_t>(letter);
      add(letters);
    }
  }

  [[gnu::always_inline]] void addTensor(const kiln_tensor &tensor) {
    const auto address = reinterpret_cast<uintptr_t>(tensor.data);
    reserve(3 + 2 * static_cast<size_t>(tensor.rank));
    add(kTensor | (tensor.flags & KILN_TENSOR_READ_ONLY) << 8 | uint64_t{!tensor.strides} << 9 |
        uint64_t{address == 0} << 10 | address % support::kMaxAccessBytes);
    add(pack(tensor.dtype, tensor.rank));
    add(pack(tensor.device.kind, tensor.device.index));
    const int64_t *strides = tensor.strides ? tensor.strides : tensor.shape;
    const int64_t *shape = tensor.shape;
    for (int64_t axis = 0, rank = tensor.rank; axis < rank; ++axis) {
      add(shape[axis]);
      add(strides[axis]);
    }
  }

  /// Gives the hash.
  [[gnu::always_inline]] uint64_t finish() {
    words.resize_for_overwrite(next - words.data());
    const uint64_t mixed = (sum ^ sum >> 32) * 0x9E3779B97F4A7C15;
    return mixed ^ mixed >> 32;
  }

private:
  llvm::SmallVectorImpl<uint64_t> &words;
  uint64_t *next = words.data();
  uint64_t *end = words.data() + words.capacity();
  uint64_t sum = 0;
};

} // namespace

PlanKey::PlanKey(const RawCall &call) {
  KeyWriter writer(words);
  writer.reserve(2);
  writer.add(call.handle.id()[0]);
  writer.add(call.handle.id()[1]);
  for (const kiln_argument &argument : call.arguments) {
    if (argument.name)
      writer.addName(argument.name);
    if (argument.kind == KILN_ARGUMENT_TENSOR && isKeyable(argument.value.tensor, call.handle)) {
      writer.addTensor(*argument.value.tensor);
      continue;
    }
    const std::optional<unsigned> slot =
        argument.name ? call.handle.findSlot(argument.name) : &argument - call.arguments.data();
    writer.reserve(2);
    if (isNumber(argument) && slot && call.handle.isScalar(*slot)) {
      writer.add(kScalar);
      continue;
    }
    writer.add(static_cast<uint32_t>(argument.kind));
    if (isNumber(argument) || argument.kind == KILN_ARGUMENT_DTYPE)
      writer.add(valueBits(argument));
  }
  hash = writer.finish();
}

PlanCache &PlanCache::instance() {
  PlanCache *cache = theCache.load(std::memory_order_acquire);
  return cache ? *cache : create();
}

PlanCache &PlanCache::create() {
  support::ForkGuard guard;
  static std::once_flag once;
  std::call_once(once, [] {
    support::ForkGuard::alsoHold(
        [] {
          for (Shard &shard : instance().shards)
            shard.mutex.lock();
        },
        [] {
          for (Shard &shard : instance().shards)
            shard.mutex.unlock();
        });
    theCache = new PlanCache;
  });
  return *theCache;
}

std::shared_ptr<const Plan> PlanCache::find(const PlanKey &key) {
  Shard &shard = shards[key.hash % kShards];
  std::lock_guard lock(shard.mutex);
  for (const Entry &entry : shard.setOf(key)) {
    if (entry.hash == key.hash && llvm::equal(entry.words, key.words)) {
      ++shard.hits;
      return entry.plan;
    }
  }
  return nullptr;
}

void PlanCache::insert(const PlanKey &key, std::shared_ptr<const Plan> plan) {
  Entry entry{key.hash, {key.words.begin(), key.words.end()}, std::move(plan)};
  Shard &shard = shards[key.hash % kShards];
  std::lock_guard lock(shard.mutex);
  for (Entry &way : shard.setOf(key))
    std::swap(way, entry);
}

void PlanCache::dropPlansOf(const Variant *variant) {
  std::vector<Entry> dropped;
  for (Shard &shard : shards) {
    std::lock_guard lock(shard.mutex);
    for (Set &set : shard.sets)
      for (Entry &entry : set)
        if (entry.plan && (!variant || entry.plan->variant.get() == variant))
          dropped.push_back(std::exchange(entry, {}));
  }
}

uint64_t PlanCache::hits() {
  uint64_t total = 0;
  for (Shard &shard : shards) {
    std::lock_guard lock(shard.mutex);
    total += shard.hits;
  }
  return total;
}

} // namespace kiln::runtime

#include "runtime/cache/PlanCache.h"

#include "runtime/ForkGuard.h"
#include "runtime/ShapeClass.h"

#include "llvm/Support/MathExtras.h"
#include "llvm/Support/xxhash.h"

#include <cstring>

namespace kiln::runtime {
namespace {

std::atomic<PlanCache *> theCache = nullptr;

/// Two words, and two more for each axis.
uint64_t *writeTensor(uint64_t *next, uint64_t head, const kiln_tensor &tensor) {
  const auto address = reinterpret_cast<uintptr_t>(tensor.data);
  *next++ = head | uint64_t(tensor.dtype) << 32 | (address % kVectorBytes) << 40 |
            uint64_t(address == 0) << 48 | uint64_t(tensor.strides == nullptr) << 49;
  *next++ = uint64_t(tensor.device.kind) << 32 | tensor.device.index;
  for (int32_t axis = 0; axis < tensor.rank; ++axis) {
    *next++ = tensor.shape[axis];
    *next++ = tensor.strides ? tensor.strides[axis] : 0;
  }
  return next;
}

} // namespace

PlanKey::PlanKey(const Call &call) {
  const KernelHandle &handle = call.handle;
  llvm::ArrayRef<frontend::Parameter> parameters = handle.signature().parameters;
  words.resize_for_overwrite(2 * (1 + call.slots.size() + handle.axisCount()));
  uint64_t *next = llvm::copy(handle.id(), words.begin());
  for (auto [slot, argument] : llvm::enumerate(call.slots)) {
    if (!argument)
      continue;
    const uint64_t head = slot << 8 | argument->kind;
    if (argument->kind == KILN_ARGUMENT_TENSOR) {
      next = writeTensor(next, head, *argument->value.tensor);
    } else if (slot < parameters.size() &&
               parameters[slot].kind != frontend::Parameter::Kind::Const) {
      *next++ = slot << 8 | uint64_t(argument->kind == KILN_ARGUMENT_PRESENT);
    } else {
      *next++ = head;
      *next++ = valueBits(*argument);
    }
  }
  words.truncate(next - words.begin());

  for (const kiln_argument *constant : call.fileConstants) {
    const size_t length = std::strlen(constant->name);
    words.append({uint64_t{1} << 63 | length << 8 | constant->kind, valueBits(*constant)});
    const size_t start = words.size();
    words.resize(start + llvm::divideCeil(length, sizeof(uint64_t)));
    std::memcpy(words.data() + start, constant->name, length);
  }
  hash = llvm::xxh3_64bits(
      llvm::ArrayRef(reinterpret_cast<const uint8_t *>(words.data()), words.size_in_bytes()));
}

PlanCache &PlanCache::instance() {
  PlanCache *cache = theCache.load(std::memory_order_acquire);
  return cache ? *cache : create();
}

PlanCache &PlanCache::create() {
  ForkGuard guard;
  static std::once_flag once;
  std::call_once(once, [] {
    ForkGuard::alsoHold(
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

#include "runtime/jit/CodeCache.h"

#include "runtime/interface/Failure.h"
#include "runtime/jit/DiskCache.h"
#include "runtime/jit/Image.h"
#include "runtime/jit/Statistics.h"
#include "runtime/launch/PlanCache.h"
#include "support/ForkGuard.h"
#include "support/Stopwatch.h"

#include "runtime/device/cpu/CpuKernel.h"
#include "llvm/ADT/StringExtras.h"

namespace kiln::runtime {
namespace {

constexpr uint64_t kDefaultVariantLimit = 1024;

/// The lines of `key` that `other` lacks.
llvm::SmallVector<llvm::StringRef> linesOnlyIn(llvm::StringRef key, llvm::StringRef other) {
  llvm::SmallVector<llvm::StringRef> lines;
  for (llvm::StringRef line : llvm::split(key, '\n'))
    if (!llvm::is_contained(llvm::split(other, '\n'), line))
      lines.push_back(line);
  return lines;
}

llvm::Expected<CodeCache::Shared> load(llvm::Expected<Image> image, const Request &request) {
  if (!image)
    return image.takeError();
  if (request.target.isGpu())
    return Variant::onGpu(std::move(image->interface), std::move(image->code));
  std::unique_ptr<CpuKernel> loaded = KILN_TRY(CpuKernel::load(image->code));
  return Variant::onCpu(std::move(image->interface), std::move(image->code), std::move(loaded));
}

} // namespace

CodeCache &CodeCache::instance() {
  support::ForkGuard guard;
  static auto &cache = *new CodeCache;
  return cache;
}

llvm::Expected<CodeCache::Shared> CodeCache::get(const Request &request, AcceptHeader accept) {
  support::ForkGuard guard;
  const std::string key = keyOf(request);
  {
    std::unique_lock lock(mutex);
    // A failure may be due to the other thread's arguments, so after one a waiter tries for itself.
    finished.wait(lock, [&] { return !underway.contains(key); });
    if (auto found = variants.find(key); found != variants.end()) {
      ++statistics.memoryHits;
      return found->second;
    }
    underway.insert(key);
  }

  const support::Schedule schedule = scheduleOf(request);
  llvm::Expected<Shared> variant = loadOrCompile(request.with(schedule), accept);
  if (variant)
    insert(key, *variant);
  std::lock_guard lock(mutex);
  underway.erase(key);
  finished.notify_all();
  return variant;
}

llvm::Expected<CodeCache::Shared> CodeCache::loadOrCompile(const Request &request,
                                                           AcceptHeader accept) {
  const std::string key = keyOf(request);
  DiskCache disk;
  DiskCache::Found found = disk.read(key);
  if (found.state == DiskCache::Found::State::Hit) {
    if (auto variant = llvm::expectedToOptional(load(Image::parse(found.value), request))) {
      ++statistics.diskHits;
      return *variant;
    }
  }

  support::Stopwatch stopwatch;
  Image image = KILN_TRY(Image::build(request, accept));
  recordCompile(request.source.interface().label(), request.target.name(), stopwatch.milliseconds(),
                found.state == DiskCache::Found::State::Missing ? whyNew(key)
                                                                : "its cache entry was damaged");
  disk.write(key, image.bytes());
  return load(std::move(image), request);
}

/// How the key differs from the nearest one of the same kernel.
std::string CodeCache::whyNew(const std::string &key) {
  const llvm::StringRef kernel = llvm::StringRef(key).take_front(key.find('\n') + 1);
  std::optional<llvm::SmallVector<llvm::StringRef>> fewest;
  std::lock_guard lock(mutex);
  for (auto other = variants.lower_bound(kernel);
       other != variants.end() && other->first.starts_with(kernel); ++other)
    if (auto lines = linesOnlyIn(key, other->first); !fewest || lines.size() < fewest->size())
      fewest = std::move(lines);
  return fewest && !fewest->empty() ? "now " + llvm::join(*fewest, ", ") : "first use";
}

void CodeCache::insert(const std::string &key, const Shared &variant) {
  const uint64_t limit = numberFromEnvironment("KILN_CACHE_VARIANTS", kDefaultVariantLimit);
  llvm::SmallVector<Shared> dropped;
  {
    std::lock_guard lock(mutex);
    variant->touch();
    if (Shared previous = std::exchange(variants[key], variant))
      dropped.push_back(std::move(previous));
    while (variants.size() > limit) {
      // Code in a graph is never unloaded, so evicting it would only load a second copy.
      auto age = [&](const auto &entry) {
        const Variant &held = *entry.second;
        bool stays = entry.second == variant || (held.gpu && held.gpu->wasCaptured());
        return stays ? UINT64_MAX : held.lastUse.load();
      };
      auto oldest = llvm::min_element(
          variants, [&](const auto &a, const auto &b) { return age(a) < age(b); });
      if (age(*oldest) == UINT64_MAX)
        break;
      dropped.push_back(std::move(oldest->second));
      variants.erase(oldest);
      ++statistics.evictions;
    }
  }
  for (const Shared &gone : dropped)
    PlanCache::instance().dropPlansOf(gone.get());
}

support::Schedule CodeCache::scheduleOf(const Request &request) {
  if (request.schedule != support::Schedule{})
    return request.schedule;
  support::ForkGuard guard;
  const std::string key = tuningKeyOf(request);
  {
    std::lock_guard lock(mutex);
    if (auto found = tuned.find(key); found != tuned.end())
      return found->second;
  }
  // An entry that is missing or damaged has no text, which is the open schedule.
  return llvm::expectedToOptional(support::Schedule::parse(DiskCache().read(key).value))
      .value_or(request.schedule);
}

void CodeCache::keepTuned(const Request &request, const support::Schedule &schedule,
                          const Shared &variant) {
  support::ForkGuard guard;
  const std::string key = tuningKeyOf(request);
  DiskCache().write(key, schedule.text());
  insert(keyOf(request), variant);
  std::lock_guard lock(mutex);
  tuned[key] = schedule;
}

void CodeCache::clear() {
  support::ForkGuard guard;
  decltype(variants) dropped;
  {
    std::lock_guard lock(mutex);
    dropped.swap(variants);
    tuned.clear();
  }
  PlanCache::instance().dropPlansOf(nullptr);
}

size_t CodeCache::size() {
  support::ForkGuard guard;
  std::lock_guard lock(mutex);
  return variants.size();
}

} // namespace kiln::runtime

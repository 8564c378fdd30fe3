// The C ABI: the cache.
#include "runtime/api/Boundary.h"
#include "runtime/jit/CodeCache.h"
#include "runtime/jit/DiskCache.h"
#include "runtime/jit/Statistics.h"
#include "runtime/launch/PlanCache.h"

using namespace kiln;
using namespace kiln::runtime;

kiln_status kiln_get_cache_statistics(kiln_cache_statistics *wanted) {
  if (!wanted)
    return failOnNull(__func__);
  return finish(
      writeSized({0, PlanCache::instance().hits(), statistics.memoryHits, statistics.diskHits,
                  statistics.compiles, statistics.evictions, CodeCache::instance().size()},
                 wanted, "kiln_cache_statistics"));
}

kiln_status kiln_get_cache_info(kiln_cache_info *info) {
  if (!info)
    return failOnNull(__func__);
  const DiskCache disk;
  const DiskCache::Usage usage = disk.usage();
  return finish(
      giveCacheInfo({0, {}, usage.entries, usage.bytes, disk.byteLimit}, disk.folder, info));
}

kiln_status kiln_clear_cache() {
  CodeCache::instance().clear();
  cuda::LoadedKernel::unloadRetired();
  return finish(DiskCache().clear());
}

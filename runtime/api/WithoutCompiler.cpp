// What libkiln_runtime has in place of jit/api, so that both libraries have the whole C ABI.
#include "runtime/api/Boundary.h"
#include "runtime/launch/PlanCache.h"

using namespace kiln;
using namespace kiln::runtime;

namespace {

kiln_status needsCompiler(const char *action) {
  return fail(refuse(llvm::Twine(action) +
                     " needs the compiler, which libkiln_runtime does not have; launch kernels "
                     "from a bundle, or link libkiln instead"));
}

} // namespace

kiln_status kiln_module_from_file(const char *, kiln_module **) {
  return needsCompiler("reading a source file");
}

kiln_status kiln_module_from_string(const char *, size_t, const char *, kiln_module **) {
  return needsCompiler("reading source");
}

kiln_status kiln_module_from_library(const char *, kiln_module **) {
  return needsCompiler("the kernel library");
}

const char *kiln_library_module_name(size_t) { return nullptr; }

kiln_status kiln_module_check(const kiln_module *, const kiln_argument *, size_t,
                              const kiln_kernel_options *) {
  return needsCompiler("checking");
}

kiln_status kiln_kernel_check(const kiln_kernel *, const kiln_argument *, size_t) {
  return needsCompiler("checking");
}

kiln_status kiln_module_bundle(const kiln_module *, const kiln_argument *, size_t,
                               const kiln_bundle_options *, kiln_bytes *, kiln_bytes *) {
  return needsCompiler("making a bundle");
}

kiln_status kiln_tune(const kiln_kernel *, const kiln_argument *, size_t, kiln_bytes *) {
  return needsCompiler("tuning");
}

kiln_status kiln_compile(const kiln_kernel *, const kiln_argument *, size_t,
                         const kiln_compile_options *, kiln_bytes *) {
  return needsCompiler("compiling");
}

// Of the cache's levels, this library has only the plans.

kiln_status kiln_get_cache_statistics(kiln_cache_statistics *wanted) {
  if (!wanted)
    return failOnNull(__func__);
  kiln_cache_statistics whole{};
  whole.plan_hits = PlanCache::instance().hits();
  return finish(writeSized(whole, wanted, "kiln_cache_statistics"));
}

kiln_status kiln_get_cache_info(kiln_cache_info *info) {
  return info ? finish(giveCacheInfo({}, "", info)) : failOnNull(__func__);
}

kiln_status kiln_clear_cache() {
  PlanCache::instance().dropPlansOf(nullptr);
  cuda::LoadedKernel::unloadRetired();
  return KILN_OK;
}

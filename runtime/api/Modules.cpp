// The C ABI: bundles, and what any module can do.
#include "runtime/api/Handles.h"
#include "runtime/bundle/BundleModule.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kiln;
using namespace kiln::runtime;

namespace kiln::runtime {

static llvm::Expected<kiln_kernel_options> readOptions(const kiln_kernel_options *given) {
  return readSized(given, "kiln_kernel_options",
                   offsetof(kiln_kernel_options, prefetch) + sizeof(int32_t));
}

kiln_status giveModule(llvm::Expected<std::unique_ptr<KernelModule>> opened, kiln_module **module) {
  if (!opened)
    return fail(opened.takeError(), KILN_ERROR_SOURCE);
  *module = new kiln_module{std::move(*opened)};
  return KILN_OK;
}

/// The text's fields, with those that have members of their own.
llvm::Expected<support::Schedule> scheduleOf(const kiln_kernel_options *given) {
  const kiln_kernel_options options = KILN_TRY(readOptions(given));
  support::Schedule members{static_cast<unsigned>(options.warps),
                            static_cast<unsigned>(options.unroll)};
  if (options.prefetch != 0)
    members.stages = options.prefetch > 0 ? 2 : 1;
  KILN_TRY(members.validate());
  const support::Schedule text = KILN_TRY(support::Schedule::parse(options.schedule));
  for (const support::ScheduleField &field : support::kScheduleFields) {
    const unsigned apart = members.*field.member, within = text.*field.member;
    if (apart != 0 && within != 0 && apart != within)
      return refuse(llvm::formatv(
          "the option '{0}' asks for {1}={2}, but the schedule has {1}={3}; give only one of them",
          field.member == &support::Schedule::stages ? "prefetch" : field.name.str(), field.name,
          apart, within));
  }
  return text.orElse(members);
}

} // namespace kiln::runtime

kiln_status kiln_module_from_bundle(const void *bytes, size_t size, kiln_module **module) {
  if ((!bytes && size > 0) || !module)
    return failOnNull(__func__);
  return giveModule(BundleModule::fromBytes({static_cast<const char *>(bytes), size}), module);
}

kiln_status kiln_module_from_bundle_file(const char *path, kiln_module **module) {
  if (!path || !module)
    return failOnNull(__func__);
  return giveModule(BundleModule::fromFile(path), module);
}

kiln_status kiln_bundle_contents(const kiln_module *module, kiln_bytes *json) {
  if (!module)
    return failOnNull(__func__);
  const auto *bundle = dynamic_cast<const BundleModule *>(module->kernels.get());
  return finish(bundle ? give(bundle->describe(), json) : refuse("the module is not a bundle"));
}

void kiln_module_free(kiln_module *module) { delete module; }

const char *kiln_module_kernel_name(const kiln_module *module, size_t index) {
  return module ? module->kernels->kernelName(index) : nullptr;
}

const char *kiln_module_file_path(const kiln_module *module, size_t index) {
  return module ? module->kernels->filePath(index) : nullptr;
}

kiln_status kiln_module_kernel(const kiln_module *module, const char *name,
                               const kiln_kernel_options *options, kiln_kernel **kernel) {
  if (!module || !kernel)
    return failOnNull(__func__);
  return finish([&, function = __func__]() -> llvm::Error {
    const kiln_kernel_options chosen = KILN_TRY(readOptions(options));
    const auto extents =
        KILN_TRY(readNames(function, chosen.fixed_extents, chosen.fixed_extent_count));
    const support::Schedule schedule = KILN_TRY(scheduleOf(options));
    auto source = KILN_TRY(module->kernels->variantsOf(name, schedule));
    KernelHandle handle =
        KILN_TRY(KernelHandle::make(std::move(source), schedule, {extents.begin(), extents.end()}));
    *kernel = new kiln_kernel{std::move(handle)};
    return llvm::Error::success();
  }());
}

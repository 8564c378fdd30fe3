// The C ABI: modules, kernels and launches.
#include "runtime/api/Boundary.h"
#include "runtime/api/Reflection.h"
#include "runtime/interface/Failure.h"
#include "runtime/interface/StopCheck.h"
#include "runtime/jit/Emit.h"
#include "runtime/jit/SourceModule.h"
#include "runtime/jit/Tune.h"
#include "runtime/launch/Prepared.h"
#include "runtime/launch/Scalar.h"
#include "runtime/launch/Streams.h"
#include "support/Json.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kiln;
using namespace kiln::runtime;

struct kiln_module {
  SourceModule source;
};

struct kiln_kernel {
  std::shared_ptr<const JitSource> source;
  KernelHandle handle;
  Reflection reflection{handle.signature()};
};

struct kiln_prepared : Prepared {
  using Prepared::Prepared;
};

namespace {

kiln_status openModule(llvm::Expected<SourceModule> loaded, kiln_module **module) {
  if (!loaded)
    return fail(loaded.takeError(), KILN_ERROR_SOURCE);
  *module = new kiln_module{std::move(*loaded)};
  return KILN_OK;
}

llvm::Expected<kiln_kernel_options> readOptions(const kiln_kernel_options *given) {
  return readSized(given, "kiln_kernel_options",
                   offsetof(kiln_kernel_options, prefetch) + sizeof(int32_t));
}

llvm::Expected<kiln_compile_options> readOptions(const kiln_compile_options *given) {
  return readSized(given, "kiln_compile_options",
                   offsetof(kiln_compile_options, target) + sizeof(char *));
}

/// The text's fields, with those that have members of their own.
llvm::Expected<support::Schedule> scheduleOf(const kiln_kernel_options &options) {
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

/// Matches the arguments, and gives the call to `use`, which returns an `llvm::Error`.
template <typename Use>
kiln_status withCall(const char *function, const kiln_kernel *kernel,
                     const kiln_argument *arguments, size_t count, Use use) {
  if (!kernel)
    return failOnNull(function);
  if (llvm::Error error = checkList(function, arguments, count))
    return fail(std::move(error));
  Call call(kernel->handle);
  if (llvm::Error error = call.match({arguments, count}))
    return fail(std::move(error));
  return finish(use(call));
}

llvm::Error inferTensors(const Call &call, kiln_dtype *dtypes, int64_t *shapes) {
  const Binding binding = KILN_TRY(Binding::of(call));
  for (auto [index, parameter] : llvm::enumerate(call.handle.signature().parameters)) {
    const size_t rank = parameter.shape.size();
    if (!dtypes || (!shapes && rank > 0))
      return refuse("kiln_infer_tensors was given a null pointer");
    dtypes[index] = KILN_NO_DTYPE;
    if (parameter.kind == support::Parameter::Kind::Tensor && call.has(index)) {
      dtypes[index] = toPublic(binding.specialization.dtypeOf(parameter));
      KILN_TRY(binding.shapeOf(parameter, {shapes, rank}));
    }
    shapes += rank;
  }
  return llvm::Error::success();
}

} // namespace

kiln_status kiln_module_from_file(const char *path, kiln_module **module) {
  if (!path || !module)
    return failOnNull(__func__);
  return openModule(SourceModule::fromFile(path), module);
}

kiln_status kiln_module_from_string(const char *source, size_t size, const char *name,
                                    kiln_module **module) {
  if ((!source && size > 0) || !module)
    return failOnNull(__func__);
  return openModule(SourceModule::fromSource({source, size}, name ? name : "<string>"), module);
}

kiln_status kiln_module_from_library(const char *name, kiln_module **module) {
  if (!name || !module)
    return failOnNull(__func__);
  return openModule(SourceModule::fromLibrary(name), module);
}

void kiln_module_free(kiln_module *module) { delete module; }

const char *kiln_library_module_name(size_t index) {
  const std::vector<std::string> &names = SourceModule::libraryNames();
  return index < names.size() ? names[index].c_str() : nullptr;
}

const char *kiln_module_kernel_name(const kiln_module *module, size_t index) {
  return module ? module->source.kernelName(index) : nullptr;
}

const char *kiln_module_file_path(const kiln_module *module, size_t index) {
  return module ? module->source.filePath(index) : nullptr;
}

kiln_status kiln_module_check(const kiln_module *module, const kiln_argument *definitions,
                              size_t count, const kiln_kernel_options *options) {
  if (!module)
    return failOnNull(__func__);
  if (llvm::Error error = checkList(__func__, definitions, count))
    return fail(std::move(error));
  llvm::Expected<kiln_kernel_options> chosen = readOptions(options);
  llvm::Expected<support::Schedule> schedule = chosen ? scheduleOf(*chosen) : chosen.takeError();
  return finish(schedule ? module->source.check({definitions, count}, *schedule)
                         : schedule.takeError());
}

kiln_status kiln_module_kernel(const kiln_module *module, const char *name,
                               const kiln_kernel_options *options, kiln_kernel **kernel) {
  llvm::Expected<kiln_kernel_options> chosen = readOptions(options);
  if (!chosen)
    return fail(chosen.takeError());
  if (llvm::Error error = checkList(__func__, chosen->fixed_extents, chosen->fixed_extent_count))
    return fail(std::move(error));
  const llvm::ArrayRef extents(chosen->fixed_extents, chosen->fixed_extent_count);
  if (!module || !kernel || llvm::is_contained(extents, nullptr))
    return failOnNull(__func__);
  llvm::Expected<std::shared_ptr<const JitSource>> source = module->source.kernel(name);
  if (!source)
    return fail(source.takeError());
  llvm::Expected<support::Schedule> schedule = scheduleOf(*chosen);
  if (!schedule)
    return fail(schedule.takeError());
  llvm::Expected<KernelHandle> handle =
      KernelHandle::make(*source, *schedule, {extents.begin(), extents.end()});
  if (!handle)
    return fail(handle.takeError());
  *kernel = new kiln_kernel{std::move(*source), std::move(*handle)};
  return KILN_OK;
}

void kiln_kernel_free(kiln_kernel *kernel) { delete kernel; }

const kiln_signature *kiln_kernel_signature(const kiln_kernel *kernel) {
  return kernel ? &kernel->reflection.signature : nullptr;
}

kiln_status kiln_infer_tensors(const kiln_kernel *kernel, const kiln_argument *arguments,
                               size_t count, kiln_dtype *dtypes, int64_t *shapes) {
  return withCall(__func__, kernel, arguments, count,
                  [&](const Call &call) { return inferTensors(call, dtypes, shapes); });
}

kiln_status kiln_constant_value(const kiln_kernel *kernel, const kiln_argument *arguments,
                                size_t count, const char *name, kiln_argument *value) {
  if (!name || !value)
    return failOnNull(__func__);
  return withCall(__func__, kernel, arguments, count, [&](const Call &call) -> llvm::Error {
    const Binding binding = KILN_TRY(Binding::of(call));
    *value = toArgument(KILN_TRY(binding.constant(name)));
    value->name = name;
    return llvm::Error::success();
  });
}

kiln_status kiln_formulas(const kiln_kernel *kernel, const kiln_argument *arguments, size_t count,
                          kiln_bytes *json) {
  return withCall(__func__, kernel, arguments, count, [&](const Call &call) -> llvm::Error {
    const Choices choices = KILN_TRY(choicesOf(call));
    const auto formulas = KILN_TRY(call.handle.source().formulas(choices.given));
    return give(llvm::formatv("{0}", toJSON(*formulas)).str(), json);
  });
}

kiln_status kiln_launch(const kiln_kernel *kernel, const kiln_argument *arguments, size_t count,
                        void *stream) {
  if (!kernel)
    return failOnNull(__func__);
  if (llvm::Error error = checkList(__func__, arguments, count))
    return fail(std::move(error));
  return finish(launch({kernel->handle, {arguments, count}}, stream));
}

kiln_status kiln_launch_on_streams(const kiln_kernel *kernel, const kiln_argument *arguments,
                                   size_t count, void *const *streams) {
  if (!kernel || (!streams && count > 0))
    return failOnNull(__func__);
  if (llvm::Error error = checkList(__func__, arguments, count))
    return fail(std::move(error));
  return finish(launchOnStreams({kernel->handle, {arguments, count}}, {streams, count}));
}

kiln_status kiln_launch_checked(const kiln_kernel *kernel, const kiln_argument *arguments,
                                size_t count, kiln_bytes *warnings) {
  return withCall(__func__, kernel, arguments, count, [&](const Call &call) -> llvm::Error {
    std::vector<std::string> lines = KILN_TRY(launchChecked(call));
    std::string text;
    for (const std::string &line : lines)
      text += line + "\n";
    return give(std::move(text), warnings);
  });
}

kiln_status kiln_tune(const kiln_kernel *kernel, const kiln_argument *arguments, size_t count,
                      kiln_bytes *report) {
  return withCall(__func__, kernel, arguments, count,
                  [&](const Call &call) { return give(tune(*kernel->source, call), report); });
}

kiln_stop_check kiln_set_stop_check(kiln_stop_check check) { return exchangeStopCheck(check); }

kiln_status kiln_compile(const kiln_kernel *kernel, const kiln_argument *arguments, size_t count,
                         const kiln_compile_options *options, kiln_bytes *output) {
  return withCall(__func__, kernel, arguments, count, [&](const Call &call) -> llvm::Error {
    const kiln_compile_options chosen = KILN_TRY(readOptions(options));
    return give(emit(*kernel->source, call, chosen), output);
  });
}

kiln_status kiln_prepare(const kiln_kernel *kernel, const kiln_argument *arguments, size_t count,
                         kiln_prepared **prepared) {
  if (!prepared)
    return failOnNull(__func__);
  return withCall(__func__, kernel, arguments, count, [&](const Call &) -> llvm::Error {
    auto made = std::make_unique<kiln_prepared>(kernel->handle);
    KILN_TRY(made->prepare({arguments, count}));
    *prepared = made.release();
    return llvm::Error::success();
  });
}

kiln_status kiln_prepared_launch(const kiln_prepared *prepared, const kiln_argument *arguments,
                                 size_t count, void *stream) {
  if (!prepared)
    return failOnNull(__func__);
  if (!arguments)
    return finish(prepared->launch(stream));
  if (llvm::Error error = checkList(__func__, arguments, count))
    return fail(std::move(error));
  return finish(prepared->launch({arguments, count}, stream));
}

void kiln_prepared_free(kiln_prepared *prepared) { delete prepared; }

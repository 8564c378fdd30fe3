// The C ABI: all that needs a kernel's source. api/WithoutCompiler.cpp stands in for this folder in
// libkiln_runtime.
#include "runtime/api/Handles.h"
#include "runtime/interface/BundleFile.h"
#include "runtime/jit/Emit.h"
#include "runtime/jit/Trial.h"
#include "runtime/jit/Tune.h"
#include "runtime/jit/bundler/Bundler.h"

using namespace kiln;
using namespace kiln::runtime;

namespace {

kiln_status giveSource(llvm::Expected<SourceModule> parsed, kiln_module **module) {
  if (!parsed)
    return giveModule(parsed.takeError(), module);
  return giveModule(std::make_unique<SourceModule>(std::move(*parsed)), module);
}

llvm::Error needsSource(const char *action) {
  return refuse(llvm::Twine(action) + " needs a kernel's source, and a bundle has only its code");
}

/// Gives the module to `use`, which returns an `llvm::Error`.
template <typename Use>
kiln_status withSource(const char *function, const char *action, const kiln_module *module,
                       const kiln_argument *definitions, size_t count, Use use) {
  if (!module)
    return failOnNull(function);
  if (llvm::Error error = checkList(function, definitions, count))
    return fail(std::move(error));
  const auto *source = dynamic_cast<const SourceModule *>(module->kernels.get());
  return finish(source ? use(*source) : needsSource(action));
}

llvm::Error requireSource(const char *action, const KernelHandle &handle) {
  return dynamic_cast<const JitSource *>(&handle.source()) ? llvm::Error::success()
                                                           : needsSource(action);
}

llvm::Expected<kiln_compile_options> readOptions(const kiln_compile_options *given) {
  return readSized(given, "kiln_compile_options",
                   offsetof(kiln_compile_options, target) + sizeof(char *));
}

llvm::Expected<kiln_bundle_options> readOptions(const kiln_bundle_options *given) {
  return readSized(given, "kiln_bundle_options",
                   offsetof(kiln_bundle_options, schedule) + sizeof(char *));
}

} // namespace

kiln_status kiln_module_from_file(const char *path, kiln_module **module) {
  if (!path || !module)
    return failOnNull(__func__);
  llvm::Expected<SourceModule> parsed = SourceModule::fromFile(path);
  if (parsed || !BundleFile::isAt(path))
    return giveSource(std::move(parsed), module);
  llvm::consumeError(parsed.takeError());
  return fail(llvm::createStringError(llvm::Twine(path) +
                                      ": error: this is a bundle, and not source; open it as "
                                      "one, which the tool does if its name ends in .kilnb"),
              KILN_ERROR_SOURCE);
}

kiln_status kiln_module_from_string(const char *source, size_t size, const char *name,
                                    kiln_module **module) {
  if ((!source && size > 0) || !module)
    return failOnNull(__func__);
  return giveSource(SourceModule::fromSource({source, size}, name ? name : "<string>"), module);
}

kiln_status kiln_module_from_library(const char *name, kiln_module **module) {
  if (!name || !module)
    return failOnNull(__func__);
  return giveSource(SourceModule::fromLibrary(name), module);
}

const char *kiln_library_module_name(size_t index) {
  const std::vector<std::string> &names = SourceModule::libraryNames();
  return index < names.size() ? names[index].c_str() : nullptr;
}

kiln_status kiln_module_check(const kiln_module *module, const kiln_argument *definitions,
                              size_t count, const kiln_kernel_options *options) {
  auto check = [&](const SourceModule &source) -> llvm::Error {
    const support::Schedule schedule = KILN_TRY(scheduleOf(options));
    const auto handles = KILN_TRY(source.handlesFor({}, {definitions, count}, schedule));
    for (const KernelHandle &handle : handles)
      KILN_TRY(checkKernel(handle, {definitions, count}));
    return llvm::Error::success();
  };
  return withSource(__func__, "checking", module, definitions, count, check);
}

kiln_status kiln_kernel_check(const kiln_kernel *kernel, const kiln_argument *definitions,
                              size_t count) {
  if (!kernel)
    return failOnNull(__func__);
  if (llvm::Error error = checkList(__func__, definitions, count))
    return fail(std::move(error));
  if (llvm::Error error = requireSource("checking", kernel->handle))
    return fail(std::move(error));
  return finish(checkKernel(kernel->handle, {definitions, count}));
}

kiln_status kiln_module_bundle(const kiln_module *module, const kiln_argument *definitions,
                               size_t count, const kiln_bundle_options *options, kiln_bytes *bundle,
                               kiln_bytes *warnings) {
  if (!bundle)
    return failOnNull(__func__);
  auto make = [&, function = __func__](const SourceModule &source) -> llvm::Error {
    const kiln_bundle_options chosen = KILN_TRY(readOptions(options));
    const BundleRequest request{KILN_TRY(readNames(function, chosen.kernels, chosen.kernel_count)),
                                {definitions, count},
                                KILN_TRY(readNames(function, chosen.targets, chosen.target_count)),
                                KILN_TRY(support::Schedule::parse(chosen.schedule))};
    MadeBundle made = KILN_TRY(makeBundle(source, request));
    KILN_TRY(give(std::move(made.bytes), bundle));
    llvm::Error error = giveLines(made.warnings, warnings);
    if (error)
      kiln_bytes_free(std::exchange(*bundle, {}));
    return error;
  };
  return withSource(__func__, "making a bundle", module, definitions, count, make);
}

kiln_status kiln_tune(const kiln_kernel *kernel, const kiln_argument *arguments, size_t count,
                      kiln_bytes *report) {
  return withCall(__func__, kernel, arguments, count, [&](const Call &call) -> llvm::Error {
    KILN_TRY(requireSource("tuning", call.handle));
    return give(tune(JitSource::of(call.handle), call), report);
  });
}

kiln_status kiln_compile(const kiln_kernel *kernel, const kiln_argument *arguments, size_t count,
                         const kiln_compile_options *options, kiln_bytes *output) {
  return withCall(__func__, kernel, arguments, count, [&](const Call &call) -> llvm::Error {
    KILN_TRY(requireSource("compiling", call.handle));
    const kiln_compile_options chosen = KILN_TRY(readOptions(options));
    return give(emit(JitSource::of(call.handle), call, chosen), output);
  });
}

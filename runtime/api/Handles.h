// What the C ABI's handles hold, and what the functions that take them share.
#pragma once

#include "runtime/api/Boundary.h"
#include "runtime/api/Reflection.h"
#include "runtime/launch/Call.h"
#include "runtime/launch/KernelModule.h"

struct kiln_module {
  std::unique_ptr<const kiln::runtime::KernelModule> kernels;
};

struct kiln_kernel {
  kiln::runtime::KernelHandle handle;
  kiln::runtime::Reflection reflection{handle.signature()};
};

namespace kiln::runtime {

kiln_status giveModule(llvm::Expected<std::unique_ptr<KernelModule>> opened, kiln_module **module);

/// Of `given`, which may be null.
llvm::Expected<support::Schedule> scheduleOf(const kiln_kernel_options *given);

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

} // namespace kiln::runtime

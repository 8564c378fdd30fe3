// The C ABI: devices and their memory.
#include "runtime/api/Boundary.h"
#include "runtime/device/Device.h"
#include "runtime/device/Target.h"
#include "runtime/device/cuda/Driver.h"
#include "support/ForkGuard.h"

using namespace kiln;
using namespace kiln::runtime;

kiln_status kiln_cuda_device_count(int32_t *count) {
  if (!count)
    return failOnNull(__func__);
  *count = 0;
  if (llvm::Error error = checkAnyGpuIsSupported())
    return fail(std::move(error));
  *count = llvm::cantFail(cuda::Driver::get()).gpuCount();
  return KILN_OK;
}

kiln_status kiln_device_name(kiln_device device, kiln_bytes *name) {
  return finish(give(nameOf(device), name));
}

kiln_status kiln_device_target(kiln_device device, kiln_bytes *target) {
  support::ForkGuard guard;
  llvm::Expected<support::Target> found = targetOf(device);
  return finish(found ? give(found->name(), target) : found.takeError());
}

kiln_status kiln_allocate(kiln_device device, size_t size, void **memory) {
  if (!memory)
    return failOnNull(__func__);
  return finish(inPrimaryContext(device, [&] { return allocate(device, size).moveInto(*memory); }));
}

void kiln_free(kiln_device device, void *memory) {
  if (!memory)
    return;
  llvm::consumeError(inPrimaryContext(device, [&] {
    release(device, memory);
    return llvm::Error::success();
  }));
}

kiln_status kiln_copy(kiln_device device, void *to, const void *from, size_t size) {
  return finish(inPrimaryContext(device, [&] { return copy(device, to, from, size); }));
}

kiln_status kiln_zero(kiln_device device, void *memory, size_t size) {
  return finish(inPrimaryContext(device, [&] { return zero(device, memory, size); }));
}

kiln_status kiln_synchronize(kiln_device device) {
  // The first waits for every stream of a context of the caller's.
  if (llvm::Error error = synchronize(device))
    return fail(std::move(error));
  return finish(inPrimaryContext(device, [&] { return synchronize(device); }));
}

kiln_status kiln_time(kiln_device device, void (*work)(void *), void *user, double *seconds) {
  if (!work || !seconds)
    return failOnNull(__func__);
  auto call = [&] {
    work(user);
    return awaitPrimaryContext(device);
  };
  return finish(timeOn(device, call).moveInto(*seconds));
}

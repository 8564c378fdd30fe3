#include "runtime/launch/Streams.h"

#include "runtime/device/cuda/LoadedKernel.h"
#include "runtime/launch/Launch.h"
#include "support/Try.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallVector.h"

namespace kiln::runtime {
namespace {

/// Each GPU has a default stream, so a handle alone does not name one.
struct Stream {
  int gpu;
  cuda::Handle handle;
  bool isCapturing = false;

  bool operator==(const Stream &) const = default;
};
using Streams = llvm::SmallVector<Stream, 4>;

Streams distinctStreams(const RawCall &call, llvm::ArrayRef<void *> handles) {
  Streams streams;
  for (auto [argument, handle] : llvm::zip_equal(call.arguments, handles)) {
    const kiln_tensor *tensor =
        argument.kind == KILN_ARGUMENT_TENSOR ? argument.value.tensor : nullptr;
    if (!tensor || tensor->device.kind != KILN_CUDA)
      continue;
    if (const Stream stream{tensor->device.index, handle}; !llvm::is_contained(streams, stream))
      streams.push_back(stream);
  }
  return streams;
}

llvm::Error enterContextOf(const Stream &stream, const cuda::Driver &driver,
                           cuda::ContextScope &scope) {
  if (cuda::isDefaultStream(stream.handle))
    return scope.enterGpu(stream.gpu);
  return scope.enter(KILN_TRY(driver.contextOf(stream.handle)));
}

/// What is put on `later` from now on waits for what is on `earlier` now.
llvm::Error order(const cuda::Driver &driver, const Stream &earlier, const Stream &later) {
  const char *doing = "make one stream wait for another";
  cuda::Handle event = nullptr;
  const llvm::scope_exit destroy([&] {
    if (event)
      driver.eventDestroy(event);
  });
  {
    cuda::ContextScope scope(driver);
    KILN_TRY(enterContextOf(earlier, driver, scope));
    KILN_TRY(driver.check(driver.eventCreate(&event, cuda::kEventWithoutTiming), doing));
    KILN_TRY(driver.check(driver.eventRecord(event, earlier.handle), doing));
  }
  cuda::ContextScope scope(driver);
  KILN_TRY(enterContextOf(later, driver, scope));
  return driver.check(driver.streamWaitEvent(later.handle, event, 0), doing);
}

llvm::Error launchBetween(const RawCall &call, Streams streams) {
  Call matched(call.handle);
  KILN_TRY(matched.match(call.arguments));
  llvm::Expected<const cuda::Driver &> driver = cuda::Driver::get();
  if (!driver)
    return driver.takeError();

  const Stream *own = nullptr;
  for (Stream &stream : streams) {
    cuda::ContextScope scope(*driver);
    KILN_TRY(enterContextOf(stream, *driver, scope));
    // The null stream cannot be captured, and the question fails while another is.
    stream.isCapturing = stream.handle && cuda::isCapturing(*driver, stream.handle);
    if (stream.gpu == matched.device().index && (!own || (stream.isCapturing && !own->isCapturing)))
      own = &stream;
  }

  // A graph cannot wait for work outside it, nor that for the graph.
  auto others = llvm::make_filter_range(streams, [&](const Stream &stream) {
    return &stream != own && stream.isCapturing == own->isCapturing;
  });
  for (const Stream &other : others)
    KILN_TRY(order(*driver, other, *own));
  KILN_TRY(launch(call, own->handle));
  for (const Stream &other : others)
    KILN_TRY(order(*driver, *own, other));
  return llvm::Error::success();
}

} // namespace

llvm::Error launchOnStreams(const RawCall &call, llvm::ArrayRef<void *> streams) {
  const Streams distinct = distinctStreams(call, streams);
  if (distinct.size() > 1)
    return launchBetween(call, distinct);
  return launch(call, distinct.empty() ? nullptr : distinct.front().handle);
}

} // namespace kiln::runtime

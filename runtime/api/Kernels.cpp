// The C ABI: kernels and launches.
#include "runtime/api/Handles.h"
#include "runtime/interface/DTypes.h"
#include "runtime/interface/StopCheck.h"
#include "runtime/launch/Prepared.h"
#include "runtime/launch/Scalar.h"
#include "runtime/launch/Streams.h"
#include "support/Json.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kiln;
using namespace kiln::runtime;

struct kiln_prepared : Prepared {
  using Prepared::Prepared;
};

namespace {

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
    return giveLines(KILN_TRY(launchChecked(call)), warnings);
  });
}

kiln_stop_check kiln_set_stop_check(kiln_stop_check check) { return exchangeStopCheck(check); }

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

#include "DLPack.h"

#include <nanobind/ndarray.h>

namespace kiln::python {
namespace {

using namespace nb::literals;

constexpr uint32_t kMajorVersion = 1;
constexpr uint32_t kMinorVersion = 3;
constexpr const char *kVersionedCapsule = "dltensor_versioned";
/// As DLPack and the CUDA array interface spell it.
constexpr uintptr_t kDefaultStream = 1;

void *contentsOf(nb::handle capsule, const char *name) {
  void *contents = PyCapsule_GetPointer(capsule.ptr(), name);
  if (!contents)
    throw nb::python_error();
  return contents;
}

Tensor viewWith(decltype(kiln_tensor_from_dlpack) *read, const void *tensor) {
  kiln_tensor view{};
  detail::check(read(tensor, &view));
  return Tensor(view);
}

nb::object capsuleOf(nb::handle tensor, nb::handle stream) {
  const nb::object method = tensor.attr("__dlpack__");
  try {
    return method("stream"_a = stream,
                  "max_version"_a = nb::make_tuple(kMajorVersion, kMinorVersion));
  } catch (const nb::python_error &error) {
    if (!error.matches(PyExc_TypeError))
      throw;
  }
  // A producer from before DLPack 1.0.
  return method("stream"_a = stream);
}

} // namespace

/// The layout of `DLPackExchangeAPI`, which DLPack's ABI fixes.
struct Exchange::Table {
  uint32_t major;
  uint32_t minor;
  const Table *older;
  void *allocate;
  void *exportOwned;
  void *importOwned;
  int (*view)(void *object, nb::dlpack::dltensor *tensor);
  int (*currentStream)(int32_t deviceKind, int32_t deviceIndex, void **stream);
};

std::optional<Exchange> Exchange::of(nb::handle type) {
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (capsule.is_none())
    return std::nullopt;
  const auto *table = static_cast<const Table *>(contentsOf(capsule, "dlpack_exchange_api"));
  while (table && table->major != kMajorVersion)
    table = table->older;
  return table && table->view ? std::optional(Exchange(table)) : std::nullopt;
}

Tensor Exchange::view(nb::handle tensor) const {
  nb::dlpack::dltensor borrowed;
  if (table->view(tensor.ptr(), &borrowed) != 0)
    throw nb::python_error();
  return viewWith(kiln_tensor_from_dlpack, &borrowed);
}

Stream Exchange::currentStream(Device device) const {
  Stream stream = nullptr;
  if (table->currentStream(nb::device::cuda::value, device.index(), &stream) != 0)
    throw nb::python_error();
  return stream;
}

bool isOnCuda(nb::handle tensor) {
  const nb::object device = tensor.attr("__dlpack_device__")();
  const nb::int_ kind(device[0]);
  return kind.equal(nb::int_(nb::device::cuda::value)) ||
         kind.equal(nb::int_(nb::device::cuda_managed::value));
}

Stream streamOf(nb::handle number) {
  Stream stream = PyLong_AsVoidPtr(number.ptr());
  if (!stream && PyErr_Occurred())
    throw nb::python_error();
  return reinterpret_cast<uintptr_t>(stream) == kDefaultStream ? nullptr : stream;
}

Exported exportTensor(nb::handle tensor, std::optional<Stream> consumer) {
  nb::object stream = nb::none();
  if (consumer)
    stream = nb::int_(*consumer ? reinterpret_cast<uintptr_t>(*consumer) : kDefaultStream);
  const nb::object capsule = capsuleOf(tensor, stream);
  if (PyCapsule_IsValid(capsule.ptr(), kVersionedCapsule))
    return {capsule,
            viewWith(kiln_tensor_from_dlpack_versioned, contentsOf(capsule, kVersionedCapsule))};
  return {capsule, viewWith(kiln_tensor_from_dlpack, contentsOf(capsule, "dltensor"))};
}

} // namespace kiln::python

#include "Library.h"

#include <unordered_map>

namespace kiln::python {
namespace {

/// No offset into a tensor's storage is as large, and on most systems no address is as small.
constexpr uintptr_t kBeyondAnyOffset = uintptr_t{1} << 40;

Library describe(nb::handle type) {
  const nb::object fields = nb::module_::import_("kiln._libraries").attr("library_of")(type);
  const auto function = [&](const char *name) {
    nb::object value = fields.attr(name);
    return value.is_none() ? nb::object() : value;
  };
  return {.exchange = Exchange::of(type),
          .unwrap = function("unwrap"),
          .hiddenDType = function("hidden_dtype"),
          .currentStream = function("current_stream"),
          .isNegated = function("is_negated"),
          .storageOffset = function("storage_offset"),
          .markWritten = function("mark_written"),
          .isImmutable = nb::cast<bool>(fields.attr("is_immutable"))};
}

} // namespace

const Library &Library::of(nb::handle value) {
  // The GIL guards it. It outlives the interpreter, so it is never destroyed.
  static auto &known = *new std::unordered_map<PyObject *, Library>;
  const nb::handle type = value.type();
  if (const auto found = known.find(type.ptr()); found != known.end())
    return found->second;
  Library library = describe(type);
  return known.try_emplace(type.inc_ref().ptr(), std::move(library)).first->second;
}

Tensor Library::withOwnDType(const Tensor &view, nb::handle tensor) const {
  if (!hiddenDType)
    return view;
  const nb::object name = hiddenDType(tensor);
  const std::optional<DType> dtype =
      name.is_none() ? std::nullopt : parseDType(nb::str(name).c_str());
  kiln_tensor raw = view.raw();
  raw.dtype = static_cast<kiln_dtype>(dtype.value_or(view.dtype()));
  return Tensor(raw);
}

void Library::requireValuesIn(const Tensor &view, nb::handle tensor) const {
  if (isNegated && isNegated(tensor).is(Py_True))
    throw Error(Status::Argument, "the tensor is negated lazily, so its memory has the wrong "
                                  "sign; pass its resolve_neg()");
  // A view of a storage that has no memory is at its offset from null.
  const auto address = reinterpret_cast<uintptr_t>(view.data());
  if (storageOffset && address < kBeyondAnyOffset && view.shape().elements() > 0 &&
      address == nb::cast<uintptr_t>(storageOffset(tensor)) * sizeOf(view.dtype()))
    throw Error(Status::Argument, "the tensor has a shape but no memory; its storage was freed, or "
                                  "a transform stands in for it");
}

} // namespace kiln::python

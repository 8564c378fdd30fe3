#include "Call.h"

#include "Gil.h"

#include <algorithm>
#include <cstring>
#include <span>

namespace kiln::python {
namespace {

[[noreturn]] void refuse(const std::string &reason) { throw Error(Status::Argument, reason); }

const char *textOf(nb::handle string) {
  const char *text = PyUnicode_AsUTF8AndSize(string.ptr(), nullptr);
  if (!text)
    throw nb::python_error();
  return text;
}

Argument integerOf(nb::handle value) {
  if (int64_t integer = 0; nb::try_cast(value, integer))
    return integer;
  if (uint64_t integer = 0; nb::try_cast(value, integer))
    return integer;
  refuse("the integer does not fit 64 bits");
}

Argument dtypeOf(nb::handle name) {
  if (const std::optional<DType> dtype = parseDType(textOf(name)))
    return *dtype;
  refuse(std::string(textOf(nb::repr(name))) + " is not a dtype such as 'bf16'");
}

/// None for what is not one of Python's own kinds of value.
std::optional<Argument> convertBuiltIn(nb::handle value) {
  if (value.is_none())
    return absent;
  if (value.is(Py_Ellipsis))
    return present;
  if (PyBool_Check(value.ptr()))
    return value.is(Py_True);
  if (PyLong_Check(value.ptr()))
    return integerOf(value);
  if (PyFloat_CheckExact(value.ptr()))
    return PyFloat_AsDouble(value.ptr());
  if (PyUnicode_Check(value.ptr()))
    return dtypeOf(value);
  return std::nullopt;
}

/// For NumPy's scalars, and others like them.
Argument numberOf(nb::handle value) {
  if (PyFloat_Check(value.ptr()))
    return PyFloat_AsDouble(value.ptr());
  if (nb::hasattr(value, "item"))
    if (std::optional<Argument> number = convertBuiltIn(value.attr("item")()))
      return *std::move(number);
  refuse(std::string("a value of type '") + textOf(nb::inst_name(value)) +
         "' is not a DLPack tensor, a number or a dtype's name");
}

std::string firstLine(const std::string &text) { return text.substr(0, text.find('\n')); }

} // namespace

Call::Call(const Kernel &kernel, const nb::tuple &positional, const nb::dict &named,
           std::optional<Run> run)
    : kernel(kernel), signature(*kiln_kernel_signature(kernel.raw())),
      count(positional.size() + named.size()), run(run), merger(run ? run->leadingAxes : 1) {
  holdIfExiting();
  list.reserve(count);
  for (const nb::handle value : positional)
    add(nullptr, value);
  for (const auto [name, value] : named)
    add(textOf(name), value);
}

void Call::add(const char *name, nb::handle value) {
  try {
    list.emplace_back(name, convert(name, value));
  } catch (const Error &error) {
    refuse(describeNext(name) + ": " + error.what());
  } catch (const nb::python_error &error) {
    if (!error.matches(PyExc_Exception))
      throw;
    refuse(describeNext(name) + " cannot be read: " + firstLine(textOf(nb::str(error.value()))));
  }
}

Argument Call::convert(const char *name, nb::handle given) {
  if (std::optional<Argument> builtIn = convertBuiltIn(given))
    return *std::move(builtIn);
  const Library &outer = Library::of(given);
  const nb::handle value = outer.unwrap ? owners.emplace_back(outer.unwrap(given)) : given;
  const Library &library = outer.unwrap ? Library::of(value) : outer;
  if (!library.exchange && !nb::hasattr(value, "__dlpack__"))
    return numberOf(value);

  const Tensor tensor = outer.withOwnDType(view(library, value), given);
  library.requireValuesIn(tensor, value);
  if (!run)
    return tensor;
  if (run->marksWritten && library.markWritten && writesNext(name)) {
    markWritten = library.markWritten;
    written.reserve(count);
    written.push_back(value);
    if (!value.is(given))
      written.push_back(given);
  }
  const std::optional<Tensor> merged = merger.merge(tensor);
  isMerged &= merged.has_value();
  return admitToRun(name, library, merged.value_or(tensor));
}

/// Also notes the tensor's stream.
Tensor Call::view(const Library &library, nb::handle tensor) {
  const std::optional<Stream> chosen = run ? run->stream : std::nullopt;
  if (library.exchange) {
    const Tensor result = library.exchange->view(tensor);
    if (const Device device = result.device(); run && !chosen && device.isCuda()) {
      const bool isLikeFirst = first && first->library == &library && first->device == device;
      note({&library, device,
            isLikeFirst ? first->stream : library.exchange->currentStream(device)});
    }
    return result;
  }
  std::optional<Stream> consumer;
  if (isOnCuda(tensor))
    consumer = chosen ? *chosen : streamOf(library.currentStream(tensor));
  Exported exported = exportTensor(tensor, consumer);
  owners.push_back(std::move(exported.capsule));
  if (consumer && !chosen)
    note({&library, exported.view.device(), *consumer});
  return exported.view;
}

void Call::note(const Origin &origin) {
  if (!first)
    first = origin;
  if (origin.stream == first->stream && origin.device == first->device)
    return;
  streams.resize(count, first->stream);
  streams[list.size()] = origin.stream;
}

/// Only DLPack 1.0 can say that an array is immutable, and it says so of a new one too.
Tensor Call::admitToRun(const char *name, const Library &library, const Tensor &view) {
  kiln_tensor raw = view.raw();
  const bool isReadOnly = library.isImmutable || (raw.flags & KILN_TENSOR_READ_ONLY) != 0;
  if (!isReadOnly)
    return view;
  const bool isNew = name && PySequence_Contains(run->allocated.ptr(), nb::str(name).ptr()) == 1;
  if (!isNew && !library.isImmutable)
    return view;
  if (!isNew && writesNext(name))
    refuse("the array is immutable, but the kernel writes it; call the kernel without an output, "
           "and it returns a new one");
  if (view.device().isCuda())
    awaited = view.device();
  raw.flags &= ~uint64_t{KILN_TENSOR_READ_ONLY};
  return Tensor(raw);
}

bool Call::writesNext(const char *name) const {
  const auto isWritten = [](const kiln_parameter *parameter) {
    return parameter->kind == KILN_PARAMETER_OUT || parameter->kind == KILN_PARAMETER_INOUT;
  };
  const std::span parameters(signature.parameters, signature.parameter_count);
  if (!name)
    return list.size() < parameters.size() && isWritten(parameters[list.size()]);
  return std::ranges::any_of(parameters, [&](const kiln_parameter *parameter) {
    return isWritten(parameter) && std::strcmp(parameter->name, name) == 0;
  });
}

std::string Call::describeNext(const char *name) const {
  if (!name && list.size() < signature.parameter_count)
    name = signature.parameters[list.size()]->name;
  return "argument " + (name ? "'" + std::string(name) + "'" : std::to_string(list.size() + 1));
}

template <typename Work>
void Call::runAndMarkWritten(Work work) const {
  const auto mark = [&] {
    if (written.empty())
      return;
    const nb::object tensors = nb::steal(PyTuple_New(std::ssize(written)));
    if (!tensors)
      throw nb::python_error();
    for (Py_ssize_t i = 0; i < std::ssize(written); ++i)
      PyTuple_SetItem(tensors.ptr(), i, written[i].inc_ref().ptr());
    markWritten(tensors);
  };
  try {
    withoutGil(work);
  } catch (const Error &error) {
    if (error.status() != Status::Argument && error.status() != Status::Source)
      mark();
    throw;
  } catch (const nb::python_error &) {
    mark(); // It was stopped part of the way.
    throw;
  }
  mark();
}

void Call::launch() const {
  runAndMarkWritten([&] {
    if (streams.empty()) {
      kernel.launch(list, first ? first->stream : run->stream.value_or(nullptr));
    } else {
      const detail::CArguments raw(list);
      detail::check(kiln_launch_on_streams(kernel.raw(), raw.data, raw.size, streams.data()));
    }
    if (awaited)
      awaited->synchronize();
  });
}

std::vector<std::string> Call::launchChecked() const {
  std::vector<std::string> warnings;
  runAndMarkWritten([&] { warnings = kernel.launchChecked(list); });
  return warnings;
}

} // namespace kiln::python

#include "Call.h"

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

std::string firstLine(const std::string &text) { return text.substr(0, text.find('\n')); }

} // namespace

Call::Call(const Kernel &kernel, const nb::tuple &positional, const nb::dict &named,
           std::optional<Stream> stream)
    : kernel(kernel), chosenStream(stream) {
  list.reserve(positional.size() + named.size());
  for (const nb::handle value : positional)
    add(nullptr, value);
  for (const auto [name, value] : named)
    add(textOf(name), value);
}

void Call::add(const char *name, nb::handle value) {
  try {
    list.emplace_back(name, convert(value));
  } catch (const Error &error) {
    refuse(describeNext(name) + ": " + error.what());
  } catch (const nb::python_error &error) {
    if (!error.matches(PyExc_Exception))
      throw;
    refuse(describeNext(name) + " cannot be read: " + firstLine(textOf(nb::str(error.value()))));
  }
}

Argument Call::convert(nb::handle value) {
  if (std::optional<Argument> builtIn = convertBuiltIn(value))
    return *std::move(builtIn);
  if (const std::optional<Exchange> exchange = Exchange::of(value)) {
    const Tensor view = exchange->view(value);
    if (!chosenStream && view.device().isCuda())
      chosenStream = exchange->currentStream(view.device());
    return view;
  }
  if (nb::hasattr(value, "__dlpack__")) {
    Exported exported = exportTensor(value, chosenStream);
    capsules.push_back(std::move(exported.capsule));
    return exported.view;
  }
  if (PyFloat_Check(value.ptr()))
    return PyFloat_AsDouble(value.ptr());
  // NumPy's scalars.
  if (nb::hasattr(value, "item"))
    if (std::optional<Argument> number = convertBuiltIn(value.attr("item")()))
      return *std::move(number);
  refuse(std::string("a value of type '") + textOf(nb::inst_name(value)) +
         "' is not a DLPack tensor, a number or a dtype's name");
}

std::string Call::describeNext(const char *name) const {
  const kiln_signature &signature = *kiln_kernel_signature(kernel.raw());
  if (!name && list.size() < signature.parameter_count)
    name = signature.parameters[list.size()]->name;
  return "argument " + (name ? "'" + std::string(name) + "'" : std::to_string(list.size() + 1));
}

} // namespace kiln::python

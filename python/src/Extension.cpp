// The module kiln._native: the C++ API, call for call. kiln/_native.pyi declares it.
#include "Call.h"
#include "Gil.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <stdexcept>

namespace kiln::python {
namespace {

using namespace nb::literals;

/// Messages quote source files, which may hold any bytes.
nb::object decode(std::string_view text) {
  return nb::steal(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

void translateError(const std::exception_ptr &thrown, void * /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error &error) {
    const char *type = error.status() == Status::Source     ? "SourceError"
                       : error.status() == Status::Argument ? "ArgumentError"
                                                            : "Error";
    PyErr_SetObject(nb::module_::import_("kiln._errors").attr(type).ptr(),
                    decode(error.what()).ptr());
  }
}

void launch(const Kernel &kernel, const nb::tuple &positional, const nb::dict &named,
            nb::handle stream, nb::handle allocated, bool marksWritten) {
  Call::Run run{std::nullopt, allocated, marksWritten};
  if (!stream.is_none())
    run.stream = streamOf(stream);
  Call(kernel, positional, named, run).launch();
}

/// For outputs that nobody has seen yet. False, with no launch, if some axes cannot be merged.
bool launchRows(const Kernel &kernel, const nb::tuple &positional, const nb::dict &named,
                int32_t leadingAxes) {
  if (leadingAxes < 1)
    return false;
  const nb::tuple allocated;
  const Call call(kernel, positional, named,
                  Call::Run{std::nullopt, allocated, /*marksWritten=*/false, leadingAxes});
  if (call.hasMergedAxes())
    call.launch();
  return call.hasMergedAxes();
}

auto launchChecked(const Kernel &kernel, const nb::tuple &positional, const nb::dict &named) {
  const nb::tuple allocated;
  return Call(kernel, positional, named, Call::Run{std::nullopt, allocated}).launchChecked();
}

/// Binds a method of `Kernel` that takes nothing but a call's arguments.
template <auto Method>
auto withArguments(const Kernel &kernel, const nb::tuple &positional, const nb::dict &named) {
  const Call call(kernel, positional, named);
  return withoutGil([&] { return (kernel.*Method)(call.arguments()); });
}

nb::bytes compile(const Kernel &kernel, const nb::tuple &positional, const nb::dict &named,
                  Emit emit, const std::string &target, bool generic) {
  const Call call(kernel, positional, named);
  const std::string output =
      withoutGil([&] { return kernel.compile(call.arguments(), {emit, target, generic}); });
  return nb::bytes(output.data(), output.size());
}

nb::list outputs(const Kernel &kernel, const nb::tuple &positional, const nb::dict &named) {
  nb::list result;
  for (const TensorInfo &tensor : withArguments<&Kernel::outputs>(kernel, positional, named))
    result.append(nb::make_tuple(tensor.name, nameOf(tensor.dtype),
                                 std::vector(tensor.shape.begin(), tensor.shape.end())));
  return result;
}

auto constant(const Kernel &kernel, const std::string &name, const nb::tuple &positional,
              const nb::dict &named) {
  return kernel.constant(name, Call(kernel, positional, named).arguments());
}

std::string formulas(const Kernel &kernel, const nb::dict &named) {
  const Call call(kernel, nb::tuple(), named);
  const detail::CArguments list(call.arguments());
  return detail::bytesFrom(kiln_formulas, kernel.raw(), list.data, list.size);
}

const char *spell(Parameter::Kind kind) {
  switch (kind) {
  case Parameter::Kind::In:
    return "in";
  case Parameter::Kind::Out:
    return "out";
  case Parameter::Kind::InOut:
    return "inout";
  case Parameter::Kind::Scalar:
    return "scalar";
  case Parameter::Kind::Constant:
    return "const";
  }
  throw std::logic_error("the library has a kind of parameter that this package does not know");
}

nb::list parameters(const Kernel &kernel) {
  nb::list result;
  for (const Parameter &parameter : kernel.parameters())
    result.append(
        nb::make_tuple(parameter.name, spell(parameter.kind),
                       parameter.dtype ? nameOf(*parameter.dtype) : parameter.typeParameter,
                       parameter.shape, parameter.optional, parameter.defaultValue));
  return result;
}

nb::dict typeParameters(const Kernel &kernel) {
  nb::dict result;
  for (const TypeParameter &type : kernel.typeParameters()) {
    nb::list choices;
    for (const DType dtype : type.choices)
      choices.append(nameOf(dtype));
    result[type.name.c_str()] = nb::tuple(choices);
  }
  return result;
}

void bindKernel(nb::module_ &module) {
  nb::enum_<Emit>(module, "Emit")
      .value("ir", Emit::Ir)
      .value("layout", Emit::Layout)
      .value("thread", Emit::Thread)
      .value("llvm", Emit::Llvm)
      .value("ptx", Emit::Ptx)
      .value("report", Emit::Report);

  nb::class_<Kernel>(module, "Kernel")
      .def("launch", launch, "positional"_a, "named"_a, "stream"_a.none(), "allocated"_a,
           "marks_written"_a)
      .def("launch_rows", launchRows)
      .def("launch_checked", launchChecked)
      .def("tune", withArguments<&Kernel::tune>)
      .def("compile", compile)
      .def("outputs", outputs)
      .def("constant", constant)
      .def("formulas", formulas)
      .def("name", &Kernel::name)
      .def("doc", [](const Kernel &kernel) { return decode(kernel.doc()); })
      .def("declaration", &Kernel::declaration)
      .def("parameters", parameters)
      .def("type_parameters", typeParameters)
      .def("extents", &Kernel::extentNames);
}

void bindModule(nb::module_ &module) {
  nb::class_<Module>(module, "Module")
      .def_static("from_file", [](const nb::bytes &path) { return Module::fromFile(path.c_str()); })
      .def_static("from_string", &Module::fromString)
      .def_static("from_library", &Module::fromLibrary)
      .def_static("from_bundle_file",
                  [](const nb::bytes &path) { return Module::fromBundle(path.c_str()); })
      .def_static(
          "from_bundle",
          [](const nb::bytes &bytes) { return Module::fromBundle(bytes.data(), bytes.size()); })
      .def("kernel_names", &Module::kernelNames)
      .def(
          "kernel",
          [](const Module &source, const std::string &name, int warps,
             std::vector<std::string> fixedExtents, int unroll, std::optional<bool> prefetch,
             std::string schedule) {
            return source.kernel(
                name, {warps, std::move(fixedExtents), unroll, prefetch, std::move(schedule)});
          },
          "name"_a, "warps"_a, "fixed_extents"_a, "unroll"_a, "prefetch"_a.none(), "schedule"_a);
}

nb::tuple statistics() {
  const CacheStatistics counts = cacheStatistics();
  return nb::make_tuple(counts.planHits, counts.memoryHits, counts.diskHits, counts.compiles,
                        counts.evictions, counts.variants);
}

} // namespace
} // namespace kiln::python

NB_MODULE(_native, module) {
  using namespace kiln::python;
  // PyTorch's operator registry holds kernels until the process ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translateError);
  bindKernel(module);
  bindModule(module);
  module.def("version", kiln::version);
  module.def("cache_statistics", statistics);
  module.def("clear_cache", kiln::clearCache);
  module.def("hold_other_threads", holdOtherThreads);
  module.def("held_threads", heldThreads);
}

// Kiln's C++ API (C++17 or later), inline over the C ABI of <kiln/kiln_c.h>.
//
//   kiln::Kernel scale = kiln::Module::fromFile("scale.kiln").kernel("scale");
//   kiln::Tensor x(in, {rows, columns}, kiln::Device::cuda());
//   kiln::Tensor y(out, {rows, columns}, kiln::Device::cuda());
//   scale.launch({x, y, {"factor", 0.5}}, stream);
//
// Every call is safe from any thread, and fails by throwing `kiln::Error`. Modules, kernels and
// prepared launches are shared handles, cheap to copy.
#pragma once

#include <kiln/detail/argument.h>

#include <string_view>
#include <variant>

namespace kiln {

struct Parameter {
  enum class Kind : int32_t {
    In = KILN_PARAMETER_IN,
    Out = KILN_PARAMETER_OUT,
    InOut = KILN_PARAMETER_INOUT,
    Scalar = KILN_PARAMETER_SCALAR,
    Constant = KILN_PARAMETER_CONSTANT,
  };

  std::string name;
  Kind kind = Kind::In;
  bool optional = false;
  std::optional<DType> dtype;     ///< None under a type parameter, or if none is declared.
  std::string typeParameter;      ///< Or empty.
  std::vector<std::string> shape; ///< Each extent as the source spells it.
  std::string defaultValue;       ///< As the source spells it, or empty.

  bool isTensor() const { return kind == Kind::In || kind == Kind::Out || kind == Kind::InOut; }
};

struct TypeParameter {
  std::string name;
  std::vector<DType> choices;
};

/// What a tensor parameter must be in one call.
struct TensorInfo {
  std::string name;
  Parameter::Kind kind;
  DType dtype;
  Shape shape;

  /// Of a contiguous tensor.
  size_t bytes() const { return static_cast<size_t>(shape.elements()) * sizeOf(dtype); }
};

struct KernelOptions {
  int warps = 0; ///< 0 leaves it to the tuner, the kernel or the compiler.
  std::vector<std::string> fixedExtents = {}; ///< Extents to compile in: each new value compiles.
  int unroll = 0; ///< Of loops: 1, 2 or 4. 0 leaves it to the tuner or the compiler.
  std::optional<bool> prefetch = {}; ///< Whether loops load ahead. Unset leaves it likewise.
  /// Any of the fields of "warps=4, unroll=2, stages=3, cluster=8, pack=1". It must agree with the
  /// three members above that say the same; `prefetch` is two stages.
  std::string schedule = {};
};

enum class Emit : int32_t {
  Ir = KILN_EMIT_IR,
  Layout = KILN_EMIT_LAYOUT,
  Thread = KILN_EMIT_THREAD,
  Llvm = KILN_EMIT_LLVM,
  Ptx = KILN_EMIT_PTX,
  Cubin = KILN_EMIT_CUBIN,   ///< Needs the driver or `ptxas`.
  Report = KILN_EMIT_REPORT, ///< JSON: accesses, barriers, registers, and the time of each stage.
};

struct CompileOptions {
  Emit emit = Emit::Ptx;
  std::string target = {}; ///< Empty: that of the CUDA tensors given, else "sm_90".
  bool generic = false;    ///< Assume nothing of the tensors and extents that are not given.
};

/// Code that is compiled, loaded and pinned. Its launches never compile, allocate or synchronise.
class Prepared {
public:
  /// With the arguments that it was prepared with.
  void launch(Stream stream = nullptr) const {
    detail::check(kiln_prepared_launch(handle.get(), nullptr, 0, stream));
  }

  /// With other arguments, such as a new batch size. It refuses those that its code does not cover.
  void launch(Arguments arguments, Stream stream = nullptr) const {
    detail::CArguments list(arguments);
    detail::check(kiln_prepared_launch(handle.get(), list.data, list.size, stream));
  }

private:
  friend class Kernel;
  explicit Prepared(kiln_prepared *prepared) : handle(prepared, kiln_prepared_free) {}

  std::shared_ptr<kiln_prepared> handle;
};

class Kernel {
public:
  /// Checks the arguments, compiles if need be, and launches: on CUDA if any tensor is there, on
  /// `stream` and without waiting; else on the CPU, to the end.
  void launch(Arguments arguments, Stream stream = nullptr) const {
    detail::CArguments list(arguments);
    detail::check(kiln_launch(handle.get(), list.data, list.size, stream));
  }

  /// Runs on the CPU, and fails on a race, a false `assert` or a loaded index that is out of range.
  /// Returns warnings, such as of an output left unwritten.
  std::vector<std::string> launchChecked(Arguments arguments) const {
    detail::CArguments list(arguments);
    std::string text = detail::bytesFrom(kiln_launch_checked, handle.get(), list.data, list.size);
    std::vector<std::string> warnings;
    for (size_t start = 0; start < text.size(); start += warnings.back().size() + 1)
      warnings.push_back(text.substr(start, text.find('\n', start) - start));
    return warnings;
  }

  /// Does all that `launch` would, short of running the kernel.
  Prepared prepare(Arguments arguments) const {
    detail::CArguments list(arguments);
    kiln_prepared *prepared = nullptr;
    detail::check(kiln_prepare(handle.get(), list.data, list.size, &prepared));
    return Prepared(prepared);
  }

  /// Compiles without launching, and needs no GPU. Tensors and extents that are given are classed
  /// as for a launch. Other tensors are taken to be contiguous and aligned, and other extents,
  /// unless they lead a tensor, to be multiples of 256, as is a product's K.
  std::string compile(Arguments arguments = {}, const CompileOptions &options = {}) const {
    detail::CArguments list(arguments);
    auto raw = detail::sized<kiln_compile_options>();
    raw.emit = static_cast<int32_t>(options.emit);
    raw.generic = options.generic;
    raw.target = options.target.c_str();
    return detail::bytesFrom(kiln_compile, handle.get(), list.data, list.size, &raw);
  }

  /// Times schedules on copies of the arguments, and stores the fastest for later launches of this
  /// shape class. Returns a report in JSON.
  std::string tune(Arguments arguments) const {
    detail::CArguments list(arguments);
    return detail::bytesFrom(kiln_tune, handle.get(), list.data, list.size);
  }

  /// The dtype and shape of each tensor that is required, given or `present`, worked out from
  /// those that are given.
  std::vector<TensorInfo> tensors(Arguments arguments) const {
    detail::CArguments list(arguments);
    const kiln_signature &declared = signature();
    size_t axes = 0;
    for (size_t i = 0; i < declared.parameter_count; ++i)
      axes += static_cast<size_t>(declared.parameters[i]->rank);
    std::vector<kiln_dtype> dtypes(declared.parameter_count);
    std::vector<int64_t> shapes(axes);
    detail::check(
        kiln_infer_tensors(handle.get(), list.data, list.size, dtypes.data(), shapes.data()));

    std::vector<TensorInfo> result;
    const int64_t *shape = shapes.data();
    for (size_t i = 0; i < declared.parameter_count; shape += declared.parameters[i++]->rank) {
      const kiln_parameter &parameter = *declared.parameters[i];
      if (dtypes[i] != KILN_NO_DTYPE)
        result.push_back({parameter.name, static_cast<Parameter::Kind>(parameter.kind),
                          static_cast<DType>(dtypes[i]),
                          Shape(shape, static_cast<size_t>(parameter.rank))});
    }
    return result;
  }

  /// The `out` ones among `tensors(arguments)`.
  std::vector<TensorInfo> outputs(Arguments arguments) const {
    std::vector<TensorInfo> result;
    for (TensorInfo &tensor : tensors(arguments))
      if (tensor.kind == Parameter::Kind::Out)
        result.push_back(std::move(tensor));
    return result;
  }

  /// The value that a `const` parameter, or a numeric constant of the kernel's file, has under
  /// `arguments`.
  std::variant<bool, int64_t, double> constant(const std::string &name,
                                               Arguments arguments = {}) const {
    detail::CArguments list(arguments);
    kiln_argument result{};
    detail::check(kiln_constant_value(handle.get(), list.data, list.size, name.c_str(), &result));
    if (result.kind == KILN_ARGUMENT_BOOL)
      return result.value.integer != 0;
    if (result.kind == KILN_ARGUMENT_REAL)
      return result.value.real;
    return result.value.integer;
  }

  std::string name() const { return signature().name; }
  std::string doc() const { return signature().doc; }
  /// On one line: "scale[T: (bf16, f32)](x: T[N], out y: T[N])".
  std::string declaration() const { return signature().declaration; }

  std::vector<Parameter> parameters() const {
    std::vector<Parameter> result;
    for (size_t i = 0; i < signature().parameter_count; ++i) {
      const kiln_parameter &raw = *signature().parameters[i];
      result.push_back({raw.name, static_cast<Parameter::Kind>(raw.kind), raw.optional != 0,
                        detail::optionalDType(raw.dtype),
                        raw.type_parameter ? raw.type_parameter : "",
                        std::vector<std::string>(raw.shape, raw.shape + raw.rank),
                        raw.default_value ? raw.default_value : ""});
    }
    return result;
  }

  std::vector<TypeParameter> typeParameters() const {
    std::vector<TypeParameter> result;
    for (size_t i = 0; i < signature().type_parameter_count; ++i) {
      const kiln_type_parameter &raw = *signature().type_parameters[i];
      result.push_back({raw.name, {}});
      for (size_t choice = 0; choice < raw.choice_count; ++choice)
        result.back().choices.push_back(static_cast<DType>(raw.choices[choice]));
    }
    return result;
  }

  std::vector<std::string> extentNames() const {
    return {signature().extents, signature().extents + signature().extent_count};
  }

  /// For calls to the C ABI.
  const kiln_kernel *raw() const { return handle.get(); }

private:
  friend class Module;
  explicit Kernel(kiln_kernel *kernel) : handle(kernel, kiln_kernel_free) {}

  const kiln_signature &signature() const { return *kiln_kernel_signature(handle.get()); }

  std::shared_ptr<kiln_kernel> handle;
};

/// A parsed source file with its imports, or a bundle.
class Module {
public:
  static Module fromFile(const std::string &path) {
    return open(kiln_module_from_file, path.c_str());
  }
  /// `name` stands for the file in messages, and imports are looked for beside it.
  static Module fromString(std::string_view source, const std::string &name = "<string>") {
    return open(kiln_module_from_string, source.data(), source.size(), name.c_str());
  }
  /// One of `libraryModules()`, such as "q8_0".
  static Module fromLibrary(const std::string &name) {
    return open(kiln_module_from_library, name.c_str());
  }
  /// What `kiln bundle` wrote. It needs no compiler.
  static Module fromBundle(const std::string &path) {
    return open(kiln_module_from_bundle_file, path.c_str());
  }
  /// The bytes need not outlive the call.
  static Module fromBundle(const void *bytes, size_t size) {
    return open(kiln_module_from_bundle, bytes, size);
  }

  /// Without a name, the module's only kernel. A kernel may outlive its module.
  Kernel kernel(const std::string &name = {}, const KernelOptions &options = {}) const {
    std::vector<const char *> extents;
    extents.reserve(options.fixedExtents.size());
    for (const std::string &extent : options.fixedExtents)
      extents.push_back(extent.c_str());
    kiln_kernel_options chosen = scheduleOf(options);
    chosen.fixed_extents = extents.data();
    chosen.fixed_extent_count = extents.size();
    kiln_kernel *kernel = nullptr;
    detail::check(kiln_module_kernel(handle.get(), name.c_str(), &chosen, &kernel));
    return Kernel(kernel);
  }

  std::vector<std::string> kernelNames() const {
    std::vector<std::string> names;
    while (const char *name = kiln_module_kernel_name(handle.get(), names.size()))
      names.emplace_back(name);
    return names;
  }

  /// The files that were read: the module's own, if it has one, then those that it imports.
  std::vector<std::string> filePaths() const {
    std::vector<std::string> paths;
    while (const char *path = kiln_module_file_path(handle.get(), paths.size()))
      paths.emplace_back(path);
    return paths;
  }

  /// Tries each kernel with its default types and constants, or with those of the named
  /// `definitions` that it has.
  void check(Arguments definitions = {}, const KernelOptions &options = {}) const {
    detail::CArguments list(definitions);
    const kiln_kernel_options chosen = scheduleOf(options);
    detail::check(kiln_module_check(handle.get(), list.data, list.size, &chosen));
  }

  /// For calls to the C ABI.
  const kiln_module *raw() const { return handle.get(); }

private:
  explicit Module(kiln_module *module) : handle(module, kiln_module_free) {}

  /// The result borrows from `options`.
  static kiln_kernel_options scheduleOf(const KernelOptions &options) {
    auto chosen = detail::sized<kiln_kernel_options>();
    chosen.warps = options.warps;
    chosen.unroll = options.unroll;
    if (options.prefetch)
      chosen.prefetch = *options.prefetch ? 1 : -1;
    chosen.schedule = options.schedule.empty() ? nullptr : options.schedule.c_str();
    return chosen;
  }

  template <typename Function, typename... Inputs>
  static Module open(Function function, Inputs... inputs) {
    kiln_module *module = nullptr;
    detail::check(function(inputs..., &module));
    return Module(module);
  }

  std::shared_ptr<kiln_module> handle;
};

inline std::vector<std::string> libraryModules() {
  std::vector<std::string> names;
  while (const char *name = kiln_library_module_name(names.size()))
    names.emplace_back(name);
  return names;
}

inline std::string version() { return kiln_version(); }

/// Counts for this process.
struct CacheStatistics {
  uint64_t planHits;   ///< Launches of an exact shape that was seen before.
  uint64_t memoryHits; ///< New shapes whose code was in memory.
  uint64_t diskHits;
  uint64_t compiles;
  uint64_t evictions; ///< Of code, from memory.
  uint64_t variants;  ///< In memory now.
};

inline CacheStatistics cacheStatistics() {
  auto raw = detail::sized<kiln_cache_statistics>();
  detail::check(kiln_get_cache_statistics(&raw));
  return {raw.plan_hits, raw.memory_hits, raw.disk_hits, raw.compiles, raw.evictions, raw.variants};
}

/// The cache on disk.
struct CacheInfo {
  std::string folder; ///< Empty if there is none.
  uint64_t entries;
  uint64_t bytes;
  uint64_t byteLimit;
};

inline CacheInfo cacheInfo() {
  auto raw = detail::sized<kiln_cache_info>();
  detail::check(kiln_get_cache_info(&raw));
  return {detail::take(raw.folder), raw.entries, raw.bytes, raw.byte_limit};
}

/// Empties the cache, in memory and on disk. Prepared launches and captured graphs keep working.
inline void clearCache() { detail::check(kiln_clear_cache()); }

} // namespace kiln

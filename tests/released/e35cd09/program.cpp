// Uses every name of the C++ API. Its one argument is the path of kernels/scale.kiln.
#include <kiln/kiln.h>

#include <dlfcn.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>

// Programs do this, so a name that the library adds must not clash with one that they use.
using namespace kiln;

namespace {

void check(bool holds, const char *condition, int line) {
  if (holds)
    return;
  std::fprintf(stderr, "program.cpp:%d: false: %s\n", line, condition);
  std::exit(1);
}
#define CHECK(...) check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __LINE__)

using Floats = std::vector<float>;
using Names = std::vector<std::string>;

bool holds(const std::string &text, const std::string &part) {
  return text.find(part) != std::string::npos;
}

template <typename Work>
bool fails(Status status, Work work) {
  try {
    work();
  } catch (const Error &error) {
    return error.status() == status && *static_cast<const std::runtime_error &>(error).what();
  }
  return false;
}

/// A program that was linked against the release asks the loader for these.
void symbols() {
  void *library = dlopen("libkiln.so", RTLD_NOW | RTLD_NOLOAD);
  CHECK(library);
  for (const char *name : {"kiln_allocate",
                           "kiln_bytes_free",
                           "kiln_clear_cache",
                           "kiln_compile",
                           "kiln_constant_value",
                           "kiln_copy",
                           "kiln_cuda_device_count",
                           "kiln_device_name",
                           "kiln_device_target",
                           "kiln_dtype_from_name",
                           "kiln_dtype_name",
                           "kiln_dtype_size",
                           "kiln_free",
                           "kiln_get_cache_info",
                           "kiln_get_cache_statistics",
                           "kiln_infer_tensors",
                           "kiln_kernel_free",
                           "kiln_kernel_signature",
                           "kiln_last_error",
                           "kiln_launch",
                           "kiln_launch_checked",
                           "kiln_library_module_name",
                           "kiln_module_check",
                           "kiln_module_free",
                           "kiln_module_from_file",
                           "kiln_module_from_library",
                           "kiln_module_from_string",
                           "kiln_module_kernel",
                           "kiln_module_kernel_name",
                           "kiln_prepare",
                           "kiln_prepared_free",
                           "kiln_prepared_launch",
                           "kiln_synchronize",
                           "kiln_tensor_from_dlpack",
                           "kiln_tensor_from_dlpack_versioned",
                           "kiln_time",
                           "kiln_tune",
                           "kiln_version",
                           "kiln_zero"})
    check(dlvsym(library, name, "KILN_0") != nullptr, name, __LINE__);
}

void views() {
  CHECK(nameOf(DType::BF16) == std::string("bf16") && sizeOf(DType::F64) == 8);
  CHECK(parseDType("f8e4m3") == DType::F8E4M3 && !parseDType("no type"));
  Names names;
  for (DType dtype :
       {DType::Bool, DType::I8, DType::I16, DType::I32, DType::I64, DType::U8, DType::U16,
        DType::U32, DType::U64, DType::F16, DType::F32, DType::F8E5M2, DType::F4E2M1})
    names.emplace_back(nameOf(dtype));
  CHECK(names == Names{"bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "f32",
                       "f8e5m2", "f4e2m1"});

  Shape shape{size_t{2}, 4};
  shape[1] = 3;
  CHECK(shape.size() == 2 && !shape.empty() && shape.elements() == 6 && Shape::kMaxRank >= 8);
  CHECK(shape == Shape(std::vector<int64_t>(shape.begin(), shape.end())) && shape != Shape{6});
  CHECK(Shape(shape.begin(), size_t{1}) == Shape{2});

  uint16_t data[6] = {};
  const Tensor plain(data, shape), strided(data, DType::BF16, shape, {1, 2}, Device::cpu());
  CHECK(plain.dtype() == DType::U16 && plain.strides() == Shape{3, 1} && plain.data() == data);
  CHECK(strided.shape() == shape && strided.device() == Device::cpu());
  CHECK(Tensor(strided.raw()).strides() == Shape{1, 2});

  struct DLTensor {
    void *data;
    int32_t device_type, device_id, ndim;
    uint8_t code, bits;
    uint16_t lanes;
    const int64_t *shape, *strides;
    uint64_t byte_offset;
  };
  struct Managed {
    DLTensor dl_tensor;
    void *context, *deleter;
  };
  struct Versioned {
    uint32_t version[2];
    void *context, *deleter;
    uint64_t flags;
    DLTensor dl_tensor;
  };
  const DLTensor tensor{data, 1, 0, 2, 4, 16, 1, shape.begin(), nullptr, 0};
  const Managed managed{tensor, nullptr, nullptr};
  const Versioned versioned{{1, 0}, nullptr, nullptr, 0, tensor};
  for (const Tensor &view :
       {Tensor::fromDLPack(tensor), Tensor::fromDLPack(&managed), Tensor::fromDLPack(versioned)})
    CHECK(view.dtype() == DType::BF16 && view.shape() == shape && view.data() == data);
}

/// On a GPU, if there is one.
void buffers() {
  const Device device = Device::best();
  CHECK(device.isCuda() == (cudaDeviceCount() > 0) && device.isCuda() == whyNoCuda().empty());
  CHECK(Device::cuda(1).index() == 1 && Device::cuda() != Device::cpu());
  CHECK(Device(device.raw()) == device && !device.name().empty() && !device.target().empty());

  const Floats logits = {0, 0, 0, 0, 1, 2, 3, 4};
  const int64_t second = 3;
  Buffer in(device, 32), target(device, 16), logprob(device, 8), logZ(device, 8);
  CHECK(in.size() == 32 && in.device() == device && in.data());
  in.write(logits.data(), 32);
  target.write(&second, 8, 8);
  const Kernel forward = Module::fromLibrary("logprob").kernel("forward");
  Stream stream = nullptr;
  CHECK(device.time([&] {
    forward.launch({Tensor(in, DType::F32, {2, 4}), Tensor(target, DType::I64, {2}),
                    Tensor(logprob, DType::F32, {2}), Tensor(logZ, DType::F32, {2})},
                   stream);
  }) > 0);
  device.synchronize();
  float result[2];
  logprob.read(result, 8);
  CHECK(std::abs(result[0] + std::log(4.0)) < 2e-5);
  CHECK(std::abs(result[1] + std::log(1 + std::exp(-1) + std::exp(-2) + std::exp(-3))) < 2e-5);
  logprob.zero();
  logprob.read(result, 4, 4);
  CHECK(result[0] == 0 && fails(Status::Argument, [&] { logprob.read(result, 8, 4); }));
}

void modules(const Module &file) {
  CHECK(file.kernelNames() == Names{"scale", "count", "fill"});
  file.check();
  file.check({{"BLOCK", 16}}, {8});
  CHECK(fails(Status::Source, [&] { file.check({{"BLOCK", 17}}); }));
  CHECK(fails(Status::Source, [] { Module::fromString("kernel", "mine.kiln"); }));
  CHECK(Module::fromString("kernel only(): grid(1)").kernel().name() == "only");
  const Names library = libraryModules();
  CHECK(std::count(library.begin(), library.end(), "nvfp4") == 1 && holds(version(), "."));
  CHECK(Status::System != Status::Bug);
}

void reflection(const Kernel &scale) {
  CHECK(scale.name() == "scale" && scale.doc() == "x * factor + bias.");
  CHECK(scale.declaration() == kiln_kernel_signature(scale.raw())->declaration);
  CHECK(scale.extentNames() == Names{"M", "N"});
  const TypeParameter type = scale.typeParameters().at(0);
  CHECK(type.name == "T" && type.choices == std::vector{DType::F32, DType::BF16, DType::I32});

  using Kind = Parameter::Kind;
  const std::vector<Parameter> all = scale.parameters();
  CHECK(all.size() == 7 && all[0].name == "x" && all[0].kind == Kind::In && all[0].isTensor());
  CHECK(!all[0].dtype && all[0].typeParameter == "T" && all[0].shape == Names{"M", "N"});
  CHECK(all[1].optional && all[1].dtype == DType::F32 && all[2].kind != Kind::InOut);
  CHECK(all[4].kind == Kind::Scalar && all[4].defaultValue == "1.0" && !all[4].isTensor());
  CHECK(all[5].kind == Kind::Constant);

  std::vector<Argument> given = {{"M", 3}, {std::string("N"), 5u}, {"T", DType::BF16}};
  CHECK(scale.tensors(given).size() == 2);
  given.emplace_back("total", present);
  const std::vector<TensorInfo> outputs = scale.outputs(Arguments(given.data(), given.size()));
  CHECK(outputs.size() == 2 && outputs[0].name == "y" && outputs[0].kind == Kind::Out);
  CHECK(outputs[0].dtype == DType::BF16 && outputs[0].shape == Shape{3, 5});
  CHECK(outputs[1].bytes() == 12);
  CHECK(std::get<int64_t>(scale.constant("WIDTH", given)) == 8);
  CHECK(std::get<double>(scale.constant("HALF", given)) == 0.5);
  CHECK(!std::get<bool>(scale.constant("NEGATE", given)));
}

void launches(const Kernel &scale) {
  const Floats in = {1, 2, 3, 4, 5, 6}, bias = {10, 20, 30};
  Floats out(6), total(2);
  const Tensor x(in.data(), {2, 3}), y(out.data(), {2, 3});
  const CacheStatistics before = cacheStatistics();
  scale.launch({x, absent, y, {"factor", 2.0}});
  CHECK(out == Floats{2, 4, 6, 8, 10, 12});
  scale.launch({Tensor(in.data(), {1, 3}), absent, Tensor(out.data(), {1, 3})});
  CHECK(out == Floats{1, 2, 3, 8, 10, 12});
  const CacheStatistics after = cacheStatistics();
  CHECK(after.compiles == before.compiles + 1 && after.memoryHits == before.memoryHits + 1);
  CHECK(after.planHits == before.planHits && after.diskHits + after.evictions == 0);
  CHECK(after.variants > 0);

  const Prepared prepared = scale.prepare({x, {"y", y}, {"factor", 3}});
  const CacheInfo info = cacheInfo();
  CHECK(!info.folder.empty() && info.entries > 0 && info.bytes <= info.byteLimit);
  clearCache();
  prepared.launch();
  CHECK(out[5] == 18 && cacheInfo().entries == 0);
  prepared.launch({y, absent, y, {"factor", 0.5f}}, nullptr);
  CHECK(out[5] == 9);
  CHECK(fails(Status::Argument, [&] { prepared.launch({x, absent, y, {"NEGATE", true}}); }));
  CHECK(fails(Status::Argument, [&] { scale.launch({y, absent, x}); }));

  CHECK(scale.launchChecked({x, Tensor(bias.data(), {3}), y, Tensor(total.data(), {2})}).empty());
  CHECK(out == Floats{11, 22, 33, 14, 25, 36} && total == Floats{66, 75});
  CHECK(holds(scale.tune({x, absent, y}), "\"trials\"") && out[0] == 11);
}

void options(const Module &file) {
  const Kernel fill = file.kernel("fill", KernelOptions{2, {"N"}, 1, false});
  int32_t values[100];
  const Tensor y(values, {100});
  CHECK(fill.launchChecked({y, 33}).size() == 1);
  CHECK(fails(Status::Check, [&] { fill.launchChecked({y, 31}); }));

  KernelOptions schedule;
  schedule.warps = 4;
  schedule.fixedExtents = {};
  schedule.unroll = 2;
  schedule.prefetch = true;
  const Kernel count = file.kernel("count", schedule);
  CHECK(holds(count.compile(), ".reqntid 128"));
  CHECK(holds(count.compile({}, {Emit::Ptx, "sm_86", true}), ".target sm_86"));
  CompileOptions how;
  how.target = "sm_90";
  how.generic = false;
  for (Emit emit : {Emit::Ir, Emit::Layout, Emit::Thread, Emit::Llvm, Emit::Report}) {
    how.emit = emit;
    CHECK(how.emit != Emit::Cubin && holds(count.compile({{"N", 100}}, how), "count"));
  }
}

} // namespace

int main(int count, char **words) {
  CHECK(count == 2);
  clearCache();
  symbols();
  views();
  buffers();
  const Module file = Module::fromFile(words[1]);
  modules(file);
  reflection(file.kernel("scale"));
  launches(file.kernel("scale"));
  options(file);
}

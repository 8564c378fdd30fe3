// The C ABI, given what a careless caller gives it: a status and a message, and never a crash.
#include "tests/runtime/Support.h"

#include <array>
#include <climits>

namespace kiln::test {
namespace {

constexpr size_t kMinusOne = SIZE_MAX;
constexpr kiln_device kCpu{KILN_CPU, 0};

/// The message of a call that must have failed with `wanted`.
std::string messageOf(kiln_status status, kiln_status wanted = KILN_ERROR_ARGUMENT) {
  EXPECT_EQ(status, wanted);
  return status == KILN_OK ? "" : kiln_last_error();
}

class CarelessCallerTest : public RuntimeTest {
protected:
  CarelessCallerTest() {
    const std::string source = "kernel set(out y: f32[M, V], value: f32):\n"
                               "    grid(1)\n"
                               "    store(y[0, 0], value)\n";
    EXPECT_EQ(kiln_module_from_string(source.data(), source.size(), nullptr, &module), KILN_OK);
    EXPECT_EQ(kiln_module_kernel(module, nullptr, nullptr, &kernel), KILN_OK);
    EXPECT_EQ(kiln_prepare(kernel, arguments.data(), 2, &prepared), KILN_OK);
    // So that a bad call meets the plan of a good one.
    EXPECT_EQ(kiln_launch(kernel, arguments.data(), 2, nullptr), KILN_OK);
    values = {};
  }
  ~CarelessCallerTest() override {
    kiln_prepared_free(prepared);
    kiln_kernel_free(kernel);
    kiln_module_free(module);
  }

  /// Each function that takes arguments must refuse these, and write nothing.
  void expectRefused(const kiln_argument *list, size_t count, const std::string &words) {
    SCOPED_TRACE(words);
    std::array<kiln_dtype, 2> dtypes{};
    std::array<int64_t, 2> shapes{};
    kiln_argument constant{};
    kiln_prepared *other = nullptr;
    const auto says = HasSubstr(words);
    EXPECT_THAT(messageOf(kiln_launch(kernel, list, count, nullptr)), says);
    const std::array<void *, 2> streams{};
    EXPECT_THAT(messageOf(kiln_launch_on_streams(kernel, list, count, streams.data())), says);
    EXPECT_THAT(messageOf(kiln_launch_checked(kernel, list, count, nullptr)), says);
    EXPECT_THAT(messageOf(kiln_prepare(kernel, list, count, &other)), says);
    EXPECT_THAT(messageOf(kiln_tune(kernel, list, count, nullptr)), says);
    EXPECT_THAT(messageOf(kiln_compile(kernel, list, count, nullptr, nullptr)), says);
    EXPECT_THAT(messageOf(kiln_formulas(kernel, list, count, nullptr)), says);
    EXPECT_THAT(messageOf(kiln_constant_value(kernel, list, count, "M", &constant)), says);
    EXPECT_THAT(messageOf(kiln_infer_tensors(kernel, list, count, dtypes.data(), shapes.data())),
                says);
    EXPECT_THAT(messageOf(kiln_module_check(module, list, count, nullptr)), says);
    if (list) {
      EXPECT_THAT(messageOf(kiln_prepared_launch(prepared, list, count, nullptr)), says);
    }
    EXPECT_THAT(values, Each(0));
  }

  template <typename Member, typename Value>
  void expectRefusedWith(Member &member, Value wrong, const std::string &words) {
    const Member right = std::exchange(member, wrong);
    expectRefused(arguments.data(), 2, words);
    member = right;
  }

  std::array<float, 6> values{};
  std::array<int64_t, 2> shape = {2, 3};
  kiln_tensor y{values.data(), KILN_F32, 2, shape.data(), nullptr, kCpu, 0};
  std::array<kiln_argument, 2> arguments = {
      {{"y", KILN_ARGUMENT_TENSOR, {.tensor = &y}}, {"value", KILN_ARGUMENT_REAL, {.real = 1}}}};
  kiln_module *module = nullptr;
  kiln_kernel *kernel = nullptr;
  kiln_prepared *prepared = nullptr;
};

TEST_F(CarelessCallerTest, EachMemberOfATensor) {
  for (int32_t rank : {1 << 30, INT_MAX, 1000, -1, INT_MIN})
    expectRefusedWith(y.rank, rank,
                      "argument 'y' has rank " + std::to_string(rank) +
                          ", but 'out y: f32[M, V]' has rank 2");
  for (kiln_dtype dtype : {0, -1, int{KILN_F4E2M1}, KILN_F4E2M1 + 1, INT_MIN})
    expectRefusedWith(y.dtype, dtype, "has dtype " + std::to_string(dtype));
  for (int64_t extent : {int64_t{-1}, INT64_MIN, INT64_MAX})
    expectRefusedWith(shape[1], extent, "an extent must be at least 0 and below 2^62");
  expectRefusedWith(y.shape, nullptr, "is a tensor with no shape");
  expectRefusedWith(y.device.kind, 2, "is on device 0 of kind 2");
  expectRefusedWith(y.device.index, -1, "is on device -1");
  expectRefusedWith(y.flags, 2, "has the flags 0x2, which this Kiln does not know");
  expectRefusedWith(y.flags, uint64_t{1} << 63, "has the flags 0x8000000000000000");

  for (int64_t stride : {INT64_MIN, INT64_MAX}) {
    const std::array<int64_t, 2> strides = {stride, 1};
    y.strides = strides.data();
    EXPECT_THAT(messageOf(kiln_launch(kernel, arguments.data(), 2, nullptr)),
                HasSubstr("span more memory than there can be"));
  }
}

TEST_F(CarelessCallerTest, ArgumentsAndTheirCount) {
  expectRefusedWith(arguments[0].value.tensor, nullptr, "but is a null pointer");
  for (int32_t kind : {-1, KILN_ARGUMENT_DTYPE + 1, INT_MAX})
    expectRefusedWith(arguments[1].kind, kind, "argument 'value' is of no known kind");
  expectRefused(nullptr, 2, "was given a null pointer and a count of 2");
  for (size_t count : {size_t{1} << 30, kMinusOne})
    expectRefused(arguments.data(), count, "was given a count of " + std::to_string(count));
}

TEST_F(CarelessCallerTest, Options) {
  auto refusalOf = [&](const kiln_kernel_options &options) {
    kiln_kernel *other = nullptr;
    return messageOf(kiln_module_kernel(module, nullptr, &options, &other));
  };
  constexpr size_t kSize = sizeof(kiln_kernel_options);
  const std::array<const char *, 2> names = {"V", nullptr};
  EXPECT_THAT(refusalOf({kSize, -4, nullptr, 0, 0, 0, nullptr}),
              HasSubstr("is -4, but it must be"));
  EXPECT_THAT(refusalOf({kSize, 0, nullptr, 0, INT_MAX, 0, nullptr}),
              HasSubstr("unroll is 2147483647"));
  EXPECT_THAT(refusalOf({kSize, 0, nullptr, 1, 0, 0, nullptr}), HasSubstr("a null pointer"));
  EXPECT_THAT(refusalOf({kSize, 0, names.data(), 2, 0, 0, nullptr}), HasSubstr("a null pointer"));
  EXPECT_THAT(refusalOf({kSize, 0, names.data(), kMinusOne, 0, 0, nullptr}),
              HasSubstr("a count of"));
  EXPECT_THAT(refusalOf({kSize, 0, nullptr, 0, 0, 0, "warps"}), HasSubstr("'warps=NUMBER'"));
  EXPECT_THAT(refusalOf({kSize, 0, nullptr, 0, 0, 0, "pack=0"}), HasSubstr("pack is 0, but"));
  EXPECT_THAT(refusalOf({kSize, 0, nullptr, 0, 2, 0, "unroll=4"}),
              HasSubstr("'unroll' asks for unroll=2, but the schedule has unroll=4"));
  EXPECT_THAT(refusalOf({kSize, 0, nullptr, 0, 0, -1, "stages=3"}),
              HasSubstr("'prefetch' asks for stages=1, but the schedule has stages=3"));

  auto compile = [&](const kiln_compile_options &options) {
    return kiln_compile(kernel, nullptr, 0, &options, nullptr);
  };
  for (int32_t emit : {-1, KILN_EMIT_REPORT + 1})
    EXPECT_THAT(messageOf(compile({sizeof(kiln_compile_options), emit, 0, nullptr})),
                HasSubstr("is not one of KILN_EMIT_*"));

  struct {
    kiln_compile_options known;
    int64_t later;
  } newer = {{sizeof newer, KILN_EMIT_IR, 0, nullptr}, 0};
  EXPECT_EQ(compile(newer.known), KILN_OK);
  newer.later = 1;
  EXPECT_THAT(messageOf(compile(newer.known)), HasSubstr("built for a later Kiln"));

  // With no size, an option would be dropped. A struct of zeros asks for none.
  EXPECT_THAT(refusalOf({0, 0, nullptr, 0, 0, 1, nullptr}),
              HasSubstr("kiln_kernel_options has the size 0"));
  EXPECT_THAT(messageOf(compile({0, 0, 0, "sm_80"})), HasSubstr("set it to the struct's sizeof"));
  EXPECT_EQ(compile({}), KILN_OK);
  kiln_cache_statistics statistics{};
  kiln_cache_info info{};
  EXPECT_THAT(messageOf(kiln_get_cache_statistics(&statistics)), HasSubstr("has the size 0"));
  EXPECT_THAT(messageOf(kiln_get_cache_info(&info)), HasSubstr("has the size 0"));
}

TEST_F(CarelessCallerTest, DevicesAndSizes) {
  const kiln_device unknown{7, 0};
  void *memory = nullptr;
  double seconds = 0;
  auto idle = [](void *) {};
  for (kiln_status status :
       {kiln_device_name(unknown, nullptr), kiln_device_target(unknown, nullptr),
        kiln_allocate(unknown, 1, &memory), kiln_copy(unknown, &values, &shape, 1),
        kiln_zero(unknown, &values, 1), kiln_synchronize(unknown),
        kiln_time(unknown, idle, nullptr, &seconds)})
    EXPECT_EQ(messageOf(status), "device kind 7 is not KILN_CPU or KILN_CUDA");

  for (size_t size : {size_t{1} << 62, kMinusOne}) {
    EXPECT_THAT(messageOf(kiln_allocate(kCpu, size, &memory), KILN_ERROR_SYSTEM),
                HasSubstr("cannot allocate"));
    const auto isTooLarge = HasSubstr("more memory than there can be");
    EXPECT_THAT(messageOf(kiln_copy(kCpu, &values, &shape, size)), isTooLarge);
    EXPECT_THAT(messageOf(kiln_zero(kCpu, &values, size)), isTooLarge);
    kiln_module *other = nullptr;
    EXPECT_THAT(messageOf(kiln_module_from_string("", size, nullptr, &other), KILN_ERROR_SOURCE),
                HasSubstr("larger than the limit"));
  }
  EXPECT_EQ(memory, nullptr);

  // Tuning copies an output, and checking keeps a history of each of its elements.
  shape = {1 << 28, 1 << 28};
  EXPECT_THAT(messageOf(kiln_tune(kernel, arguments.data(), 2, nullptr), KILN_ERROR_SYSTEM),
              HasSubstr("cannot allocate"));
  EXPECT_NE(kiln_launch_checked(kernel, arguments.data(), 2, nullptr), KILN_OK);
  EXPECT_THAT(kiln_last_error(), HasSubstr("memory"));
}

TEST_F(CarelessCallerTest, TheRankOfADLPackTensor) {
  struct {
    void *data = nullptr;
    int32_t deviceType = 1, deviceIndex = 0, rank = 0;
    uint8_t typeCode = 2, bits = 32;
    uint16_t lanes = 1;
    const int64_t *shape = nullptr, *strides = nullptr;
    uint64_t byteOffset = 0;
  } from;
  from.shape = shape.data();
  for (int32_t rank : {-1, 1 << 30}) {
    from.rank = rank;
    EXPECT_EQ(messageOf(kiln_tensor_from_dlpack(&from, &y)),
              "the DLPack tensor has the rank " + std::to_string(rank));
  }
  y.shape = nullptr;
  EXPECT_THAT(failureOf([&] { Tensor{y}; }), HasSubstr("has 2 axes, but no shape"));
}

TEST_F(CarelessCallerTest, NullPointers) {
  kiln_module *noModule = nullptr;
  kiln_kernel *noKernel = nullptr;
  kiln_prepared *noPrepared = nullptr;
  kiln_argument value{};
  double seconds = 0;
  const kiln_argument *list = arguments.data();
  auto expectNull = [](kiln_status status) {
    EXPECT_THAT(messageOf(status), HasSubstr("a null pointer"));
  };
  expectNull(kiln_cuda_device_count(nullptr));
  expectNull(kiln_allocate(kCpu, 1, nullptr));
  expectNull(kiln_copy(kCpu, nullptr, &values, 1));
  expectNull(kiln_copy(kCpu, &values, nullptr, 1));
  expectNull(kiln_zero(kCpu, nullptr, 1));
  expectNull(kiln_time(kCpu, nullptr, nullptr, &seconds));
  expectNull(kiln_time(kCpu, [](void *) {}, nullptr, nullptr));
  expectNull(kiln_tensor_from_dlpack(nullptr, &y));
  expectNull(kiln_tensor_from_dlpack_versioned(nullptr, &y));
  expectNull(kiln_module_from_file(nullptr, &noModule));
  expectNull(kiln_module_from_string(nullptr, 1, nullptr, &noModule));
  expectNull(kiln_module_from_library(nullptr, &noModule));
  expectNull(kiln_module_from_library("q8_0", nullptr));
  expectNull(kiln_module_kernel(noModule, nullptr, nullptr, &noKernel));
  expectNull(kiln_module_kernel(module, nullptr, nullptr, nullptr));
  expectNull(kiln_module_check(noModule, nullptr, 0, nullptr));
  expectNull(kiln_infer_tensors(kernel, list, 2, nullptr, nullptr));
  expectNull(kiln_constant_value(kernel, list, 2, nullptr, &value));
  expectNull(kiln_constant_value(kernel, list, 2, "M", nullptr));
  expectNull(kiln_formulas(noKernel, list, 2, nullptr));
  expectNull(kiln_launch(noKernel, list, 2, nullptr));
  expectNull(kiln_launch_checked(noKernel, list, 2, nullptr));
  expectNull(kiln_tune(noKernel, list, 2, nullptr));
  expectNull(kiln_compile(noKernel, list, 2, nullptr, nullptr));
  expectNull(kiln_prepare(kernel, list, 2, nullptr));
  expectNull(kiln_prepared_launch(noPrepared, list, 2, nullptr));
  expectNull(kiln_get_cache_statistics(nullptr));
  expectNull(kiln_get_cache_info(nullptr));

  EXPECT_EQ(kiln_kernel_signature(noKernel), nullptr);
  EXPECT_EQ(kiln_module_kernel_name(noModule, 0), nullptr);
  EXPECT_EQ(kiln_module_kernel_name(module, kMinusOne), nullptr);
  EXPECT_EQ(kiln_library_module_name(kMinusOne), nullptr);
  EXPECT_EQ(kiln_dtype_from_name(nullptr), KILN_NO_DTYPE);
  EXPECT_STREQ(kiln_dtype_name(INT_MIN), "");
  EXPECT_EQ(kiln_dtype_size(INT_MAX), 0);
  kiln_bytes_free({});
  kiln_free(kCpu, nullptr);
  kiln_prepared_free(noPrepared);
  kiln_kernel_free(noKernel);
  kiln_module_free(noModule);
}

} // namespace
} // namespace kiln::test

/* Calls every function of the C ABI. Its one argument is the path of kernels/scale.kiln. */
#include <kiln/kiln_c.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(int holds, const char *condition, int line) {
  if (holds)
    return;
  fprintf(stderr, "program.c:%d: false: %s\nlast error: %s\n", line, condition, kiln_last_error());
  exit(1);
}
#define CHECK(condition) check((condition) != 0, #condition, __LINE__)
#define OK(call) CHECK((call) == KILN_OK)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static const kiln_device cpu = {KILN_CPU, 0};

static int equal(const char *a, const char *b) { return a && strcmp(a, b) == 0; }

/* Whether `bytes`, which this frees, hold `text`. */
static int holds(kiln_bytes bytes, const char *text) {
  int found = bytes.size > 0 && bytes.data[bytes.size] == 0 && strstr(bytes.data, text);
  kiln_bytes_free(bytes);
  return found;
}

static kiln_argument tensor(const char *name, const kiln_tensor *value) {
  return (kiln_argument){name, KILN_ARGUMENT_TENSOR, {.tensor = value}};
}

static kiln_argument integer(const char *name, int64_t value) {
  return (kiln_argument){name, KILN_ARGUMENT_INTEGER, {.integer = value}};
}

static kiln_argument real(const char *name, double value) {
  return (kiln_argument){name, KILN_ARGUMENT_REAL, {.real = value}};
}

static kiln_cache_statistics statistics(void) {
  kiln_cache_statistics result = {.size = sizeof result};
  OK(kiln_get_cache_statistics(&result));
  return result;
}

static void dtypes(void) {
  const struct {
    const char *name;
    kiln_dtype dtype;
    size_t size;
  } all[] = {{"bool", KILN_BOOL, 1}, {"i8", KILN_I8, 1},         {"i16", KILN_I16, 2},
             {"i32", KILN_I32, 4},   {"i64", KILN_I64, 8},       {"u8", KILN_U8, 1},
             {"u16", KILN_U16, 2},   {"u32", KILN_U32, 4},       {"u64", KILN_U64, 8},
             {"f16", KILN_F16, 2},   {"bf16", KILN_BF16, 2},     {"f32", KILN_F32, 4},
             {"f64", KILN_F64, 8},   {"f8e4m3", KILN_F8E4M3, 1}, {"f8e5m2", KILN_F8E5M2, 1}};
  for (size_t i = 0; i < COUNT(all); ++i) {
    CHECK(equal(kiln_dtype_name(all[i].dtype), all[i].name));
    CHECK(kiln_dtype_from_name(all[i].name) == all[i].dtype);
    CHECK(kiln_dtype_size(all[i].dtype) == all[i].size);
  }
  CHECK(kiln_dtype_from_name("f4e2m1") == KILN_F4E2M1);
  CHECK(kiln_dtype_from_name("no type") == KILN_NO_DTYPE);
  CHECK(equal(kiln_dtype_name(KILN_NO_DTYPE), "") && kiln_dtype_size(KILN_NO_DTYPE) == 0);
}

static void mark(void *called) { *(int *)called = 1; }

static void use_device(kiln_device device, const char *target) {
  kiln_bytes text;
  OK(kiln_device_name(device, &text));
  CHECK(holds(text, ""));
  OK(kiln_device_target(device, &text));
  CHECK(holds(text, target));

  void *memory = NULL;
  int32_t values[2] = {7, 8}, read[2] = {1, 1};
  OK(kiln_allocate(device, sizeof values, &memory));
  CHECK((uintptr_t)memory % 256 == 0);
  OK(kiln_copy(device, read, memory, sizeof read));
  CHECK(read[0] == 0 && read[1] == 0);
  OK(kiln_copy(device, memory, values, sizeof values));
  OK(kiln_zero(device, memory, sizeof values[0]));
  OK(kiln_synchronize(device));
  OK(kiln_copy(device, read, memory, sizeof read));
  CHECK(read[0] == 0 && read[1] == 8);
  kiln_free(device, memory);

  int called = 0;
  double seconds = -1;
  OK(kiln_time(device, mark, &called, &seconds));
  CHECK(called && seconds >= 0);
}

static void devices(void) {
  use_device(cpu, "cpu");
  int32_t count = 0;
  if (kiln_cuda_device_count(&count) == KILN_OK)
    use_device((kiln_device){KILN_CUDA, count - 1}, "sm_");
  else
    CHECK(kiln_last_error()[0] != 0);
}

/* The structs are those of DLPack 1.0. */
static void dlpack(void) {
  struct dl_tensor {
    void *data;
    int32_t device_type, device_id, rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
  };
  struct {
    uint32_t major, minor;
    void *context, *deleter;
    uint64_t flags;
    struct dl_tensor tensor;
  } managed;
  float data[7];
  int64_t shape[] = {2, 3}, strides[] = {1, 2};
  memset(&managed, 0, sizeof managed);
  managed.major = 1;
  managed.flags = 1;
  managed.tensor = (struct dl_tensor){data, 1, 0, 2, 2, 32, 1, shape, strides, sizeof data[0]};

  kiln_tensor view;
  OK(kiln_tensor_from_dlpack(&managed.tensor, &view));
  CHECK(view.data == data + 1 && view.dtype == KILN_F32 && view.device.kind == KILN_CPU);
  CHECK(view.rank == 2 && view.shape[1] == 3 && view.strides[1] == 2 && view.flags == 0);
  OK(kiln_tensor_from_dlpack_versioned(&managed, &view));
  CHECK(view.data == data + 1 && view.flags == KILN_TENSOR_READ_ONLY);
}

static void modules(const kiln_module *file) {
  CHECK(equal(kiln_module_kernel_name(file, 0), "scale"));
  CHECK(equal(kiln_module_kernel_name(file, 2), "fill") && !kiln_module_kernel_name(file, 3));
  kiln_argument good = integer("BLOCK", 16), bad = integer("BLOCK", 17);
  OK(kiln_module_check(file, &good, 1, NULL));
  CHECK(kiln_module_check(file, &bad, 1, NULL) == KILN_ERROR_SOURCE);

  int has_q8_0 = 0;
  for (size_t i = 0; kiln_library_module_name(i); ++i)
    has_q8_0 |= equal(kiln_library_module_name(i), "q8_0");
  CHECK(has_q8_0);
  kiln_module *module = NULL;
  kiln_kernel *kernel = NULL;
  OK(kiln_module_from_library("q8_0", &module));
  OK(kiln_module_kernel(module, "pack", NULL, &kernel));
  kiln_module_free(module);
  CHECK(equal(kiln_kernel_signature(kernel)->name, "pack"));
  kiln_kernel_free(kernel);

  const char source[] = "kernel only(): grid(1)\nwhat follows is not read";
  OK(kiln_module_from_string(source, strcspn(source, "\n"), NULL, &module));
  OK(kiln_module_kernel(module, NULL, NULL, &kernel));
  CHECK(equal(kiln_kernel_signature(kernel)->name, "only"));
  kiln_kernel_free(kernel);
  kiln_module_free(module);
  CHECK(kiln_module_from_string(source, strlen(source), "mine.kiln", &module) == KILN_ERROR_SOURCE);
  CHECK(strstr(kiln_last_error(), "mine.kiln:2:"));
}

static void reflection(const kiln_kernel *scale) {
  const kiln_signature *signature = kiln_kernel_signature(scale);
  CHECK(equal(signature->name, "scale") && equal(signature->doc, "x * factor + bias."));
  CHECK(strstr(signature->declaration, "out y: T[M, N]"));
  CHECK(signature->extent_count == 2 && equal(signature->extents[1], "N"));
  CHECK(signature->type_parameter_count == 1 && equal(signature->type_parameters[0]->name, "T"));
  CHECK(signature->type_parameters[0]->choice_count == 3);
  CHECK(signature->type_parameters[0]->choices[1] == KILN_BF16);

  const kiln_parameter *const *all = signature->parameters;
  CHECK(signature->parameter_count == 7 && equal(all[0]->name, "x"));
  CHECK(all[0]->kind == KILN_PARAMETER_IN && !all[0]->optional && !all[0]->default_value);
  CHECK(all[0]->dtype == KILN_NO_DTYPE && equal(all[0]->type_parameter, "T"));
  CHECK(all[0]->rank == 2 && equal(all[0]->shape[0], "M"));
  CHECK(all[1]->optional && all[1]->dtype == KILN_F32 && !all[1]->type_parameter);
  CHECK(all[2]->kind == KILN_PARAMETER_OUT && all[4]->kind == KILN_PARAMETER_SCALAR);
  CHECK(all[5]->kind == KILN_PARAMETER_CONSTANT && equal(all[5]->default_value, "next_pow2(N)"));

  const kiln_argument given[] = {integer("M", 3),
                                 integer("N", 5),
                                 {"T", KILN_ARGUMENT_DTYPE, {.dtype = KILN_BF16}},
                                 {"total", KILN_ARGUMENT_PRESENT, {NULL}}};
  kiln_dtype types[7];
  int64_t shapes[6];
  OK(kiln_infer_tensors(scale, given, COUNT(given), types, shapes));
  CHECK(types[1] == KILN_NO_DTYPE && types[2] == KILN_BF16 && types[3] == KILN_F32);
  CHECK(shapes[3] == 3 && shapes[4] == 5 && shapes[5] == 3);

  kiln_argument value;
  OK(kiln_constant_value(scale, given, COUNT(given), "WIDTH", &value));
  CHECK(value.kind == KILN_ARGUMENT_INTEGER && value.value.integer == 8);
  OK(kiln_constant_value(scale, given, COUNT(given), "HALF", &value));
  CHECK(value.kind == KILN_ARGUMENT_REAL && value.value.real == 0.5);
  OK(kiln_constant_value(scale, given, COUNT(given), "NEGATE", &value));
  CHECK(value.kind == KILN_ARGUMENT_BOOL && value.value.integer == 0);
}

static void launches(const kiln_kernel *scale) {
  float in[6] = {1, 2, 3, 4, 5, 6}, out[6] = {0};
  int64_t shape[] = {2, 3};
  const int64_t by_columns[] = {1, 2};
  const kiln_tensor x = {in, KILN_F32, 2, shape, NULL, cpu, KILN_TENSOR_READ_ONLY};
  const kiln_tensor y = {out, KILN_F32, 2, shape, by_columns, cpu, 0};
  kiln_argument arguments[] = {tensor(NULL, &x),
                               {NULL, KILN_ARGUMENT_ABSENT, {NULL}},
                               tensor(NULL, &y),
                               real("factor", 2),
                               {"NEGATE", KILN_ARGUMENT_BOOL, {.integer = 1}}};
  const kiln_cache_statistics before = statistics();
  OK(kiln_launch(scale, arguments, COUNT(arguments), NULL));
  CHECK(out[0] == -2 && out[1] == -8 && out[2] == -4 && out[5] == -12);
  OK(kiln_launch(scale, arguments, COUNT(arguments), NULL));
  const kiln_cache_statistics after = statistics();
  CHECK(after.compiles == before.compiles + 1 && after.plan_hits == before.plan_hits + 1);
  CHECK(after.variants > 0 && after.evictions == 0 && after.disk_hits == 0);

  kiln_prepared *prepared = NULL;
  arguments[3] = real("factor", 3);
  OK(kiln_prepare(scale, arguments, COUNT(arguments), &prepared));
  CHECK(out[0] == -2);
  kiln_cache_info info = {.size = sizeof info};
  OK(kiln_get_cache_info(&info));
  CHECK(holds(info.folder, getenv("KILN_CACHE_DIR")));
  CHECK(info.entries > 0 && info.bytes > 0 && info.byte_limit >= info.bytes);
  OK(kiln_clear_cache());
  OK(kiln_get_cache_info(&info));
  CHECK(holds(info.folder, "") && info.entries == 0);
  OK(kiln_prepared_launch(prepared, NULL, 0, NULL));
  CHECK(out[0] == -3 && out[1] == -12);
  shape[0] = 1;
  arguments[3] = real("factor", 5);
  OK(kiln_prepared_launch(prepared, arguments, COUNT(arguments), NULL));
  CHECK(out[0] == -5 && out[1] == -12);
  kiln_prepared_free(prepared);

  kiln_bytes report;
  OK(kiln_tune(scale, arguments, COUNT(arguments), &report));
  CHECK(strstr(report.data, "\"best\"") && holds(report, "\"trials\""));

  arguments[3] = real("factor", 1e6);
  CHECK(kiln_launch(scale, arguments, COUNT(arguments), NULL) == KILN_ERROR_ARGUMENT);
  CHECK(strstr(kiln_last_error(), "the factor is too large") && out[0] == -5);
}

static void options(const kiln_module *file) {
  const char *const fixed[] = {"N"};
  const kiln_kernel_options chosen = {sizeof chosen, 2, fixed, 1, 2, -1};
  kiln_kernel *count = NULL;
  OK(kiln_module_kernel(file, "count", &chosen, &count));
  CHECK(kiln_kernel_signature(count)->parameters[0]->kind == KILN_PARAMETER_INOUT);

  uint64_t total = 1;
  int64_t steps[65];
  const int64_t shape[] = {65};
  const kiln_tensor counter = {&total, KILN_U64, 0, NULL, NULL, cpu, 0};
  const kiln_tensor out = {steps, KILN_I64, 1, shape, NULL, cpu, 0};
  const kiln_argument arguments[] = {
      tensor("steps", &out),
      tensor("counter", &counter),
      {"step", KILN_ARGUMENT_UNSIGNED, {.unsigned_integer = UINT64_MAX}}};
  OK(kiln_launch(count, arguments, COUNT(arguments), NULL));
  CHECK(total == UINT64_MAX && steps[63] == 0 && steps[64] == 1);

  const struct {
    int32_t emit;
    const char *text;
  } stages[] = {{KILN_EMIT_PTX, ".target sm_80"},  {KILN_EMIT_PTX, ".reqntid 64"},
                {KILN_EMIT_IR, "count"},           {KILN_EMIT_LAYOUT, "count"},
                {KILN_EMIT_THREAD, "count"},       {KILN_EMIT_LLVM, "define "},
                {KILN_EMIT_REPORT, "\"accesses\""}};
  kiln_bytes output;
  for (size_t i = 0; i < COUNT(stages); ++i) {
    const kiln_compile_options how = {sizeof how, stages[i].emit, 1, "sm_80"};
    OK(kiln_compile(count, arguments, COUNT(arguments), &how, &output));
    CHECK(holds(output, stages[i].text));
  }
  const kiln_compile_options cubin = {sizeof cubin, KILN_EMIT_CUBIN, 0, NULL};
  const kiln_status status = kiln_compile(count, arguments, COUNT(arguments), &cubin, &output);
  CHECK(status == KILN_OK ? holds(output, "ELF") : status == KILN_ERROR_SYSTEM);
  OK(kiln_compile(count, arguments, COUNT(arguments), NULL, &output));
  CHECK(holds(output, ".target sm_90"));
  kiln_kernel_free(count);
}

static void checked_launches(const kiln_module *file) {
  kiln_kernel *fill = NULL;
  OK(kiln_module_kernel(file, "fill", NULL, &fill));
  int32_t values[100];
  const int64_t shape[] = {100};
  const kiln_tensor y = {values, KILN_I32, 1, shape, NULL, cpu, 0};
  kiln_argument arguments[] = {tensor(NULL, &y), integer(NULL, 32)};
  kiln_bytes warnings;
  OK(kiln_launch_checked(fill, arguments, 2, &warnings));
  CHECK(!holds(warnings, "") && values[99] == 1);
  arguments[1] = integer(NULL, 33);
  OK(kiln_launch_checked(fill, arguments, 2, &warnings));
  CHECK(holds(warnings, "y"));
  arguments[1] = integer(NULL, 31);
  CHECK(kiln_launch_checked(fill, arguments, 2, NULL) == KILN_ERROR_CHECK);
  kiln_kernel_free(fill);
}

int main(int count, char **words) {
  CHECK(count == 2 && getenv("KILN_CACHE_DIR"));
  CHECK(strchr(kiln_version(), '.'));
  OK(kiln_clear_cache());
  dtypes();
  devices();
  dlpack();

  kiln_module *file = NULL;
  kiln_kernel *scale = NULL;
  OK(kiln_module_from_file(words[1], &file));
  OK(kiln_module_kernel(file, "scale", NULL, &scale));
  modules(file);
  reflection(scale);
  launches(scale);
  options(file);
  checked_launches(file);
  kiln_kernel_free(scale);
  kiln_module_free(file);
  return 0;
}

/* Kiln's C ABI. C++ programs use <kiln/kiln.h>, which is inline over this.
 *
 * Every call is safe from any thread. A call that fails returns a status other than KILN_OK and
 * leaves its message in kiln_last_error(). A struct that opens with `size` may gain members: zero
 * it and set `size` to its sizeof. A library too old to know a member refuses it unless it is zero.
 * Structs that the library owns may gain members at their end.
 *
 * libkiln and libkiln_runtime both have every function. The second has no compiler, so its modules
 * are bundles, and what needs a kernel's source fails there with KILN_ERROR_ARGUMENT. */
#ifndef KILN_KILN_C_H
#define KILN_KILN_C_H

#include <stddef.h>
#include <stdint.h>

#define KILN_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors and text ---- */

typedef int32_t kiln_status;
enum {
  KILN_OK = 0,
  KILN_ERROR_SOURCE = 1,   /* The kernel's source or bundle is wrong, or cannot be read. */
  KILN_ERROR_ARGUMENT = 2, /* The call was refused. Nothing ran. */
  KILN_ERROR_CHECK = 3,    /* A checked launch found a fault in the kernel. */
  KILN_ERROR_SYSTEM = 4,   /* The driver, the device or the operating system failed. */
  KILN_ERROR_BUG = 5,      /* A bug in Kiln. */
  KILN_ERROR_STOPPED = 6   /* The stop check ended the call. Outputs may be partly written. */
};

/* The message of this thread's last failed call, valid until its next one. */
KILN_API const char *kiln_last_error(void);
KILN_API const char *kiln_version(void);

/* Bytes that the caller owns. A zero byte follows them. */
typedef struct kiln_bytes {
  char *data;
  size_t size;
} kiln_bytes;
KILN_API void kiln_bytes_free(kiln_bytes bytes);

/* ---- Element types ---- */

typedef int32_t kiln_dtype;
enum {
  KILN_NO_DTYPE = 0,
  KILN_BOOL,
  KILN_I8,
  KILN_I16,
  KILN_I32,
  KILN_I64,
  KILN_U8,
  KILN_U16,
  KILN_U32,
  KILN_U64,
  KILN_F16,
  KILN_BF16,
  KILN_F32,
  KILN_F64,
  KILN_F8E4M3,
  KILN_F8E5M2,
  KILN_F4E2M1 /* For type parameters: no tensor has it. */
};

/* These give "", KILN_NO_DTYPE and 0 for what is not a dtype. */
KILN_API const char *kiln_dtype_name(kiln_dtype dtype);
KILN_API kiln_dtype kiln_dtype_from_name(const char *name);
KILN_API size_t kiln_dtype_size(kiln_dtype dtype);

/* ---- Devices ---- */

enum { KILN_CPU = 0, KILN_CUDA = 1 };
typedef struct kiln_device {
  int32_t kind;
  int32_t index;
} kiln_device;

/* Counts every CUDA device, but fails, with the reason, where none is usable. */
KILN_API kiln_status kiln_cuda_device_count(int32_t *count);
KILN_API kiln_status kiln_device_name(kiln_device device, kiln_bytes *name);
/* What Kiln compiles for on this device: "cpu", "sm_90" and so on. It fails on a GPU that is too
 * old for Kiln. `target` may be NULL. */
KILN_API kiln_status kiln_device_target(kiln_device device, kiln_bytes *target);

/* Memory and timing for programs that have no CUDA toolkit. On CUDA the memory belongs to the
 * device's primary context, and each call is in order with launches on the default stream, in the
 * current context too. Memory starts zeroed and aligned to 256 bytes. */
KILN_API kiln_status kiln_allocate(kiln_device device, size_t size, void **memory);
KILN_API void kiln_free(kiln_device device, void *memory);
/* Either side is memory of `device` or of the host. Host memory is ready on return. */
KILN_API kiln_status kiln_copy(kiln_device device, void *to, const void *from, size_t size);
KILN_API kiln_status kiln_zero(kiln_device device, void *memory, size_t size);
KILN_API kiln_status kiln_synchronize(kiln_device device);
/* Calls `work`, waits for what it queued, and gives the time that took on the device. */
KILN_API kiln_status kiln_time(kiln_device device, void (*work)(void *), void *user,
                               double *seconds);

/* ---- Tensors and arguments ---- */

enum { KILN_TENSOR_READ_ONLY = 1 };

/* A view of the caller's memory. */
typedef struct kiln_tensor {
  void *data; /* The element whose indices are all 0. */
  kiln_dtype dtype;
  int32_t rank;
  const int64_t *shape;
  const int64_t *strides; /* In elements. NULL means contiguous. */
  kiln_device device;
  uint64_t flags; /* KILN_TENSOR_*. Any other bit is refused. */
} kiln_tensor;

/* These view a DLTensor and a DLManagedTensorVersioned, whose shape and strides they borrow. */
KILN_API kiln_status kiln_tensor_from_dlpack(const void *dl_tensor, kiln_tensor *tensor);
KILN_API kiln_status kiln_tensor_from_dlpack_versioned(const void *managed, kiln_tensor *tensor);

enum {
  KILN_ARGUMENT_ABSENT = 0, /* As if it were not given. It holds a position. */
  KILN_ARGUMENT_PRESENT,    /* An optional is present: for calls that need no values. */
  KILN_ARGUMENT_TENSOR,
  KILN_ARGUMENT_BOOL, /* In `integer`. */
  KILN_ARGUMENT_INTEGER,
  KILN_ARGUMENT_UNSIGNED,
  KILN_ARGUMENT_REAL,
  KILN_ARGUMENT_DTYPE
};

/* Arguments without a name come first, and fill the parameters in order. A name is that of a
 * parameter, a type parameter, an extent, or a constant of the kernel's file. */
typedef struct kiln_argument {
  const char *name;
  int32_t kind;
  union {
    const kiln_tensor *tensor;
    int64_t integer;
    uint64_t unsigned_integer;
    double real;
    kiln_dtype dtype;
  } value;
} kiln_argument;

/* ---- Modules ---- */

typedef struct kiln_module kiln_module;

KILN_API kiln_status kiln_module_from_file(const char *path, kiln_module **module);
/* `name` stands for the file in messages, and imports are looked for beside it. It may be NULL. */
KILN_API kiln_status kiln_module_from_string(const char *source, size_t size, const char *name,
                                             kiln_module **module);
KILN_API kiln_status kiln_module_from_library(const char *name, kiln_module **module);
/* What `kiln bundle` wrote. The bytes need not outlive the call. */
KILN_API kiln_status kiln_module_from_bundle(const void *bytes, size_t size, kiln_module **module);
KILN_API kiln_status kiln_module_from_bundle_file(const char *path, kiln_module **module);
KILN_API void kiln_module_free(kiln_module *module);

/* These give NULL past the end. */
KILN_API const char *kiln_library_module_name(size_t index);
KILN_API const char *kiln_module_kernel_name(const kiln_module *module, size_t index);
/* The files that were read: the module's own, if it has one, then those that it imports. */
KILN_API const char *kiln_module_file_path(const kiln_module *module, size_t index);

/* ---- Kernels ---- */

typedef struct kiln_kernel kiln_kernel;

typedef struct kiln_kernel_options {
  size_t size;
  int32_t warps;                    /* 0 leaves it to the tuner, the kernel or the compiler. */
  const char *const *fixed_extents; /* Extents to compile in: each new value compiles. */
  size_t fixed_extent_count;
  int32_t unroll;   /* Of loops: 1, 2 or 4. 0 leaves it to the tuner or the compiler. */
  int32_t prefetch; /* In loops: 1 is on, and -1 off. 0 leaves it likewise. */
  /* Or NULL. Any of the fields of "warps=4, unroll=2, stages=3, cluster=8, pack=1". It must agree
   * with the three members above that say the same; `prefetch` is two stages. */
  const char *schedule;
} kiln_kernel_options;

/* A NULL or empty `name` means the module's only kernel, and NULL `options` the defaults. The
 * kernel may outlive the module. */
KILN_API kiln_status kiln_module_kernel(const kiln_module *module, const char *name,
                                        const kiln_kernel_options *options, kiln_kernel **kernel);
KILN_API void kiln_kernel_free(kiln_kernel *kernel);

/* Tries each kernel with its default types and constants, or with those of the named `definitions`
 * that it has. Of the `options`, which may be NULL, the schedule matters. */
KILN_API kiln_status kiln_module_check(const kiln_module *module, const kiln_argument *definitions,
                                       size_t count, const kiln_kernel_options *options);
/* The same, for one kernel. */
KILN_API kiln_status kiln_kernel_check(const kiln_kernel *kernel, const kiln_argument *definitions,
                                       size_t count);

enum {
  KILN_PARAMETER_IN = 0, /* The first three are tensors. */
  KILN_PARAMETER_OUT,
  KILN_PARAMETER_INOUT,
  KILN_PARAMETER_SCALAR,
  KILN_PARAMETER_CONSTANT
};

typedef struct kiln_parameter {
  const char *name;
  int32_t kind;
  int32_t optional;
  kiln_dtype dtype;           /* KILN_NO_DTYPE under a type parameter, or if none is declared. */
  const char *type_parameter; /* Or NULL. */
  int32_t rank;
  const char *const *shape;  /* Each extent as the source spells it. */
  const char *default_value; /* As the source spells it, or NULL. */
} kiln_parameter;

typedef struct kiln_type_parameter {
  const char *name;
  size_t choice_count;
  const kiln_dtype *choices;
} kiln_type_parameter;

typedef struct kiln_signature {
  const char *name;
  const char *doc;
  const char *declaration; /* On one line: "scale[T: (bf16, f32)](x: T[N], out y: T[N])". */
  size_t parameter_count;
  const kiln_parameter *const *parameters;
  size_t type_parameter_count;
  const kiln_type_parameter *const *type_parameters;
  size_t extent_count;
  const char *const *extents;
} kiln_signature;

/* Lives as long as the kernel. */
KILN_API const kiln_signature *kiln_kernel_signature(const kiln_kernel *kernel);

/* Works out the tensors that `arguments` leave out. `dtypes` gets one entry for each parameter,
 * KILN_NO_DTYPE for all but the tensors that are present. `shapes` gets `rank` entries for each
 * parameter in turn. */
KILN_API kiln_status kiln_infer_tensors(const kiln_kernel *kernel, const kiln_argument *arguments,
                                        size_t count, kiln_dtype *dtypes, int64_t *shapes);

/* The value that a `const` parameter, or a numeric constant of the kernel's file, has under
 * `arguments`, which may leave out what `kiln_infer_tensors` allows. */
KILN_API kiln_status kiln_constant_value(const kiln_kernel *kernel, const kiln_argument *arguments,
                                         size_t count, const char *name, kiln_argument *value);

/* For bindings to frameworks that trace with symbolic sizes: JSON of each parameter's sizes and
 * default, as arithmetic steps on the extents, under the types, constants and optionals that
 * `arguments` give. Its layout may change from one release to the next. */
KILN_API kiln_status kiln_formulas(const kiln_kernel *kernel, const kiln_argument *arguments,
                                   size_t count, kiln_bytes *json);

/* Checks the arguments, compiles if need be, and launches: on CUDA if any tensor is there, on the
 * CUstream `stream` and without waiting; else on the CPU, to the end. A NULL `stream` is the
 * default one of the current context if that is on the tensors' GPU and can reach them, else of
 * theirs. */
KILN_API kiln_status kiln_launch(const kiln_kernel *kernel, const kiln_argument *arguments,
                                 size_t count, void *stream);

/* For tensors that are in use on different streams. `streams` has an entry for each argument, which
 * counts for those that are CUDA tensors. The kernel runs after all that is on any of those
 * streams, and before all that follows there. If some are being captured, the rest are left out. */
KILN_API kiln_status kiln_launch_on_streams(const kiln_kernel *kernel,
                                            const kiln_argument *arguments, size_t count,
                                            void *const *streams);

/* Runs on the CPU, looking for races, false asserts and loaded indices that are out of range.
 * `warnings` gets one line for each, such as for an output left unwritten. It may be NULL. */
KILN_API kiln_status kiln_launch_checked(const kiln_kernel *kernel, const kiln_argument *arguments,
                                         size_t count, kiln_bytes *warnings);

/* Times schedules on copies of the arguments, and stores the fastest for later launches of this
 * shape class. `report`, which may be NULL, gets JSON: `trials`, of which the first is the schedule
 * that was in use, the index of the `best`, and that one's `schedule` as text. */
KILN_API kiln_status kiln_tune(const kiln_kernel *kernel, const kiln_argument *arguments,
                               size_t count, kiln_bytes *report);

/* Sets what this thread calls, about ten times a second, while it runs a kernel on the CPU, and
 * between the runs of `kiln_tune`. A result other than 0 ends that call with KILN_ERROR_STOPPED.
 * NULL, the default, never stops. Returns the check that was set before. */
typedef int32_t (*kiln_stop_check)(void);
KILN_API kiln_stop_check kiln_set_stop_check(kiln_stop_check check);

/* Code that is compiled, loaded and pinned. */
typedef struct kiln_prepared kiln_prepared;

KILN_API kiln_status kiln_prepare(const kiln_kernel *kernel, const kiln_argument *arguments,
                                  size_t count, kiln_prepared **prepared);
/* Never compiles, allocates or synchronises: it refuses arguments that its code does not cover.
 * NULL `arguments` means those that it was prepared with. */
KILN_API kiln_status kiln_prepared_launch(const kiln_prepared *prepared,
                                          const kiln_argument *arguments, size_t count,
                                          void *stream);
KILN_API void kiln_prepared_free(kiln_prepared *prepared);

enum {
  KILN_EMIT_PTX = 0,
  KILN_EMIT_IR,
  KILN_EMIT_LAYOUT,
  KILN_EMIT_THREAD,
  KILN_EMIT_LLVM,
  KILN_EMIT_CUBIN, /* Needs the driver or ptxas. */
  KILN_EMIT_REPORT /* JSON: accesses, barriers, registers, and the time of each stage. */
};

typedef struct kiln_compile_options {
  size_t size;
  int32_t emit;
  int32_t generic;    /* Assume nothing of the tensors and extents that are not given. */
  const char *target; /* NULL: that of the CUDA tensors given, else "sm_90". */
} kiln_compile_options;

/* Compiles without launching, and needs no GPU. Tensors and extents that are given are classed as
 * for a launch. Other tensors are taken to be contiguous and aligned, and other extents, unless
 * they lead a tensor, to be multiples of 256. Text opens with a comment of all that the code
 * assumes, and of any constant that was guessed. `options` may be NULL. */
KILN_API kiln_status kiln_compile(const kiln_kernel *kernel, const kiln_argument *arguments,
                                  size_t count, const kiln_compile_options *options,
                                  kiln_bytes *output);

/* ---- Bundles ---- */

typedef struct kiln_bundle_options {
  size_t size;
  const char *const *kernels; /* None means all. */
  size_t kernel_count;
  const char *const *targets; /* None means "sm_90". */
  size_t target_count;
  const char *schedule; /* Or NULL. */
} kiln_bundle_options;

/* Compiles kernels ahead of time, and needs no GPU. The named `definitions` give types, constants
 * and extents, and say of an optional that it is PRESENT or ABSENT; otherwise, optional outputs are
 * present and inputs absent. A name may come several times, and each combination gets code.
 * `warnings` gets one line for each. It and `options` may be NULL. */
KILN_API kiln_status kiln_module_bundle(const kiln_module *module, const kiln_argument *definitions,
                                        size_t count, const kiln_bundle_options *options,
                                        kiln_bytes *bundle, kiln_bytes *warnings);

/* JSON of a bundle's targets, and of the choices of each kernel that it has code for. Its layout
 * may change from one release to the next. */
KILN_API kiln_status kiln_bundle_contents(const kiln_module *module, kiln_bytes *json);

/* ---- The cache ---- */

/* Counts for this process. */
typedef struct kiln_cache_statistics {
  size_t size;
  uint64_t plan_hits;   /* Launches of an exact shape that was seen before. */
  uint64_t memory_hits; /* New shapes whose code was in memory. */
  uint64_t disk_hits;
  uint64_t compiles;
  uint64_t evictions; /* Of code, from memory. */
  uint64_t variants;  /* In memory now. */
} kiln_cache_statistics;
KILN_API kiln_status kiln_get_cache_statistics(kiln_cache_statistics *statistics);

typedef struct kiln_cache_info {
  size_t size;
  kiln_bytes folder; /* Empty if there is no disk cache. */
  uint64_t entries;
  uint64_t bytes;
  uint64_t byte_limit;
} kiln_cache_info;
KILN_API kiln_status kiln_get_cache_info(kiln_cache_info *info);

/* Empties the cache, in memory and on disk. Prepared handles and captured graphs keep working. */
KILN_API kiln_status kiln_clear_cache(void);

#ifdef __cplusplus
}
#endif

#endif

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "tests/runtime/MockCode.h"
#include "tests/runtime/MockDriver.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <utility>

mock::State &mock::state() {
  static State &instance = []() -> State & {
    static State made;
    if (const char *version = std::getenv("MOCK_CUDA"))
      made.cudaVersion = std::stoi(version);
    if (const char *capabilities = std::getenv("MOCK_GPUS")) {
      made.gpus.clear();
      std::istringstream list(capabilities);
      for (std::string text; std::getline(list, text, ',');) {
        Gpu &gpu = made.gpus.emplace_back(Gpu{0, 100});
        std::istringstream fields(text);
        char colon = 0;
        fields >> gpu.capability >> colon >> gpu.smCount >> colon >> gpu.sharedBytes;
      }
    }
    for (int device = 0; device < std::ssize(made.gpus); ++device)
      made.primaries.push_back({device});
    made.stream.context = &made.primaries.front();
    return made;
  }();
  return instance;
}

using mock::state;

struct CUlinkState_st {
  int capability;
  std::string ptx = {};
};
struct CUevent_st {
  CUcontext context;
  CUstream stream = nullptr; ///< That it was recorded on.
};
struct CUlib_st {
  mock::Code code;
  std::string entry = {};
  std::map<CUdevice, unsigned> allowedSharedBytes = {};
};

namespace {

thread_local std::vector<CUcontext> contexts;
thread_local CUstreamCaptureMode captureMode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUcontext current() { return contexts.empty() ? nullptr : contexts.back(); }

bool isDefault(CUstream stream) {
  return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

CUcontext contextOf(CUstream stream) { return isDefault(stream) ? current() : stream->context; }

template <typename T, typename Value>
CUresult give(T *result, Value value) {
  *result = static_cast<T>(value);
  return CUDA_SUCCESS;
}

CUresult inContext(const std::string &call) {
  if (current())
    return CUDA_SUCCESS;
  state().violations.push_back(call + " with no context");
  return CUDA_ERROR_INVALID_CONTEXT;
}

CUresult slow(const std::string &call, bool mayBeRelaxed = false) {
  ++state().slowCalls;
  if (state().stream.capturing && !(mayBeRelaxed && captureMode == CU_STREAM_CAPTURE_MODE_RELAXED))
    state().violations.push_back(call + " during a capture");
  return inContext(call);
}

CUresult step(const std::string &call, CUresult result) {
  state().steps.emplace_back(call, current());
  return result;
}

bool reaches(CUcontext context, const mock::Allocation &memory) {
  auto whole = [](CUcontext part) { return part->primary ? part->primary : part; };
  if (memory.type != CU_MEMORYTYPE_DEVICE)
    return true;
  return memory.context ? whole(memory.context) == whole(context)
                        : memory.device == context->device;
}

const mock::Allocation *find(CUdeviceptr pointer) {
  auto next = state().memory.upper_bound(pointer);
  if (next == state().memory.begin())
    return nullptr;
  const auto &[start, allocation] = *std::prev(next);
  return pointer - start < allocation.size ? &allocation : nullptr;
}

std::vector<uint64_t> readParameters(const std::vector<size_t> &sizes, void **pointers) {
  std::vector<uint64_t> values;
  for (size_t size : sizes)
    std::memcpy(&values.emplace_back(), *pointers++, std::min(size, sizeof(uint64_t)));
  return values;
}

/// From the release notes of the PTX manual: 81 is PTX 8.1.
int latestPtxOf(int cudaVersion) {
  const std::map<int, int> releases = {{11080, 78}, {12000, 80}, {12010, 81}, {12020, 82},
                                       {12030, 83}, {12040, 84}, {12050, 85}, {12070, 86},
                                       {12080, 87}, {12090, 88}, {13000, 90}};
  return std::prev(releases.upper_bound(cudaVersion))->second;
}

CUresult checkPtx(const std::string &ptx, int capability) {
  const mock::Code code(ptx.c_str());
  if (code.ptxVersion > latestPtxOf(state().cudaVersion))
    return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  size_t bytes = 0;
  for (size_t size : code.parameterSizes.begin()->second)
    bytes = (bytes + size - 1) / size * size + size;
  const bool fits = bytes <= (code.ptxVersion < 81 ? 4096U : 32764U);
  return fits && code.capability <= capability && ptx.back() == 0 ? CUDA_SUCCESS
                                                                  : CUDA_ERROR_INVALID_PTX;
}

} // namespace

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) { return give(version, state().cudaVersion); }
CUresult cuGetErrorName(CUresult, const char **name) { return give(name, "CUDA_ERROR_MOCK"); }
CUresult cuGetErrorString(CUresult, const char **text) { return give(text, "a mock failure"); }
CUresult cuDeviceGetCount(int *count) { return give(count, state().gpus.size()); }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return give(device, ordinal); }

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  std::snprintf(name, size, "Mock %d", device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
    return give(value, state().gpus.at(device).capability / 10);
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
    return give(value, state().gpus.at(device).capability % 10);
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
    return give(value, state().gpus.at(device).smCount);
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
    return give(value, state().gpus.at(device).sharedBytes);
  default:
    return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  return give(context, &state().primaries.at(device));
}
CUresult cuCtxGetCurrent(CUcontext *context) { return give(context, current()); }
CUresult cuCtxGetDevice(CUdevice *device) { return give(device, contexts.back()->device); }
CUresult cuCtxSynchronize() { return step("wait for all", slow(__func__)); }

CUresult cuCtxPushCurrent(CUcontext context) {
  contexts.push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  *context = contexts.back();
  contexts.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuLinkCreate(unsigned count, CUjit_option *options, void **values, CUlinkState *link) {
  *link = new CUlinkState_st{current() ? state().gpus.at(current()->device).capability : 0};
  for (unsigned i = 0; i < count; ++i)
    if (options[i] == CU_JIT_TARGET)
      (*link)->capability = static_cast<uint16_t>(reinterpret_cast<uintptr_t>(values[i]));
  return slow(__func__, true);
}

CUresult cuLinkAddData(CUlinkState link, CUjitInputType, void *data, size_t size, const char *,
                       unsigned, CUjit_option *, void **) {
  link->ptx.assign(static_cast<const char *>(data), size);
  return checkPtx(link->ptx, link->capability);
}

CUresult cuLinkComplete(CUlinkState link, void **cubin, size_t *size) {
  *cubin = link->ptx.data();
  return give(size, link->ptx.size());
}

CUresult cuLinkDestroy(CUlinkState link) {
  delete link;
  return CUDA_SUCCESS;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *, void **, unsigned,
                           CUlibraryOption *, void **, unsigned) {
  ++state().loaded;
  *library = new CUlib_st{mock::Code(code)};
  return slow(__func__, true);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
  *kernel = reinterpret_cast<CUkernel>(library);
  library->entry = name;
  return library->code.parameterSizes.contains(name) ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuLibraryUnload(CUlibrary library) {
  --state().loaded;
  if (state().stream.capturing)
    state().violations.emplace_back("cuLibraryUnload during a capture");
  delete library;
  return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
  *function = reinterpret_cast<CUfunction>(kernel);
  // A real driver too may look at code only now.
  const mock::Code &code = reinterpret_cast<CUlibrary>(kernel)->code;
  if (code.ptx.empty() && current()) {
    const int capability = state().gpus.at(current()->device).capability;
    if (code.capability > capability || code.capability / 10 != capability / 10)
      state().violations.emplace_back("a cubin for another GPU was loaded");
  }
  if (code.ptx.empty() ? state().refusesCubins : code.ptxVersion > latestPtxOf(state().cudaVersion))
    return CUDA_ERROR_INVALID_IMAGE;
  return slow(__func__, true);
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                              CUdevice device) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ||
      value > state().gpus.at(device).sharedBytes)
    return CUDA_ERROR_INVALID_VALUE;
  reinterpret_cast<CUlibrary>(kernel)->allowedSharedBytes[device] = value;
  return slow(__func__, true);
}

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned threads,
                        unsigned, unsigned, unsigned sharedBytes, CUstream stream,
                        void **parameters, void **) {
  if (x == 0 || y == 0 || z == 0 || y > 65535 || z > 65535)
    return CUDA_ERROR_INVALID_VALUE;
  if (state().nextLaunch != CUDA_SUCCESS)
    return std::exchange(state().nextLaunch, CUDA_SUCCESS);
  auto &[code, entry, allowed] = *reinterpret_cast<CUlibrary>(function);
  // A context-free kernel runs in its stream's context.
  CUcontext context = contextOf(stream);
  if (!context)
    return inContext(__func__);
  if (sharedBytes > std::max(allowed[context->device], 48U << 10))
    return CUDA_ERROR_INVALID_VALUE;
  state().launches.push_back({code.ptx,
                              code.capability,
                              {x, y, z},
                              threads,
                              stream,
                              context,
                              readParameters(code.parameterSizes.at(entry), parameters),
                              sharedBytes});
  if (std::getenv("MOCK_TRACE"))
    std::fprintf(stderr, "%s for sm_%d: %u x %u x %u blocks of %u threads, %zu parameters\n",
                 entry.c_str(), code.capability, x, y, z, threads,
                 state().launches.back().parameters.size());
  for (uint64_t parameter : state().launches.back().parameters)
    if (const mock::Allocation *memory = find(parameter); memory && !reaches(context, *memory))
      state().violations.emplace_back("a launch in a context that cannot reach its memory");
  return step("launch", CUDA_SUCCESS);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters,
                          void **extra) {
  if (config->numAttrs != 1 || config->attrs->id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
    return CUDA_ERROR_INVALID_VALUE;
  const auto [x, y, z] = config->attrs->value.clusterDim;
  if (config->gridDimX % x != 0 || config->gridDimY % y != 0 || config->gridDimZ % z != 0)
    return CUDA_ERROR_INVALID_CLUSTER_SIZE;
  const CUresult result =
      cuLaunchKernel(function, config->gridDimX, config->gridDimY, config->gridDimZ,
                     config->blockDimX, config->blockDimY, config->blockDimZ,
                     config->sharedMemBytes, config->hStream, parameters, extra);
  if (result == CUDA_SUCCESS)
    state().launches.back().cluster = {x, y, z};
  return result;
}

/// Keeps the limits of the driver's manual. The encoding starts with the address.
CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *extents, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *, CUtensorMapInterleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion,
                                CUtensorMapFloatOOBfill) {
  const unsigned line = box[0] * (type == CU_TENSOR_MAP_DATA_TYPE_UINT64 ? 8 : 1 << type);
  bool isValid = reinterpret_cast<uintptr_t>(map) % 64 == 0 &&
                 reinterpret_cast<uintptr_t>(address) % 16 == 0 && rank <= 5 && line % 16 == 0 &&
                 (swizzle == CU_TENSOR_MAP_SWIZZLE_NONE || line <= 16U << swizzle);
  for (unsigned axis = 0; axis < rank; ++axis)
    isValid &= extents[axis] - 1 < 1ULL << 32 && box[axis] - 1 < 256 &&
               (axis == 0 || (strides[axis - 1] % 16 == 0 && strides[axis - 1] < 1ULL << 40));
  std::memcpy(map, static_cast<const void *>(&address), sizeof address);
  return isValid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr pointer) {
  const mock::Allocation *memory = find(pointer);
  if (!memory) {
    state().violations.emplace_back("cuPointerGetAttribute failed, as a sanitizer would report");
    return CUDA_ERROR_INVALID_VALUE;
  }
  switch (attribute) {
  case CU_POINTER_ATTRIBUTE_CONTEXT:
    return give(static_cast<CUcontext *>(data), memory->context);
  case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
    return give(static_cast<unsigned *>(data), memory->type);
  case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
    return give(static_cast<int *>(data), memory->device);
  case CU_POINTER_ATTRIBUTE_IS_MANAGED:
    return give(static_cast<unsigned *>(data), 0);
  default:
    if (!current())
      return inContext(__func__);
    if (!reaches(current(), *memory))
      return CUDA_ERROR_INVALID_VALUE;
    return give(static_cast<CUdeviceptr *>(data), pointer);
  }
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **data,
                                CUdeviceptr pointer) {
  for (unsigned i = 0; i < count && find(pointer); ++i)
    cuPointerGetAttribute(data[i], attributes[i], pointer);
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  *status = !isDefault(stream) && stream->capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                    : CU_STREAM_CAPTURE_STATUS_NONE;
  return inContext(__func__);
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
  if (!contextOf(stream))
    return isDefault(stream) ? inContext(__func__) : CUDA_ERROR_INVALID_HANDLE;
  if (contextOf(stream)->primary && state().cudaVersion < 13000)
    return CUDA_ERROR_NOT_SUPPORTED;
  return give(context, contextOf(stream));
}

// Not every header declares this one.
extern "C" [[gnu::visibility("default")]] CUresult
cuStreamGetCtx_v2(CUstream stream, CUcontext *context, struct CUgreenCtx_st **green) {
  CUcontext own = contextOf(stream);
  *green = own->primary ? reinterpret_cast<CUgreenCtx_st *>(own) : nullptr;
  return give(context, own->primary ? own->primary : own);
}

CUresult cuStreamSynchronize(CUstream) { return step("wait", slow(__func__)); }

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  std::swap(*mode, captureMode);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *pointer, size_t size) {
  *pointer = reinterpret_cast<CUdeviceptr>(std::malloc(size));
  if (*pointer == 0)
    return CUDA_ERROR_OUT_OF_MEMORY;
  state().memory[*pointer] = {size, CU_MEMORYTYPE_DEVICE, contexts.back()->device, current()};
  return slow(__func__);
}

CUresult cuMemFree(CUdeviceptr pointer) {
  state().memory.erase(pointer);
  std::free(reinterpret_cast<void *>(pointer));
  return slow(__func__);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
  std::memcpy(reinterpret_cast<void *>(to), reinterpret_cast<void *>(from), size);
  return step("copy", slow(__func__));
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t size) {
  std::memset(reinterpret_cast<void *>(to), value, size);
  return step("zero", inContext(__func__));
}

CUresult cuEventCreate(CUevent *event, unsigned) {
  *event = new CUevent_st{current()};
  ++state().events;
  return inContext(__func__);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  if (event->context != (isDefault(stream) ? current() : stream->context))
    return CUDA_ERROR_INVALID_HANDLE;
  event->stream = stream;
  return step("record", inContext(__func__));
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  state().waits.push_back(
      {{stream, contextOf(stream)}, {event->stream, event->context}, state().launches.size()});
  return inContext(__func__);
}

CUresult cuEventSynchronize(CUevent) { return slow(__func__); }

CUresult cuEventDestroy(CUevent event) {
  delete event;
  --state().events;
  return CUDA_SUCCESS;
}

// Recent headers rename this one, but every driver keeps the first name.
#undef cuEventElapsedTime
extern "C" [[gnu::visibility("default")]] CUresult cuEventElapsedTime(float *milliseconds, CUevent,
                                                                      CUevent) {
  return give(milliseconds, 250);
}

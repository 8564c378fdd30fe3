// Built only where cuda.h exists: proves that DriverCalls.def agrees with it.
#include "runtime/device/cuda/Driver.h"

#include <cuda.h>
#include <type_traits>

namespace kiln::runtime::cuda {
namespace {

/// A type of cuda.h as Kiln declares it: enums are `Enum`, and opaque structs are `void`.
template <typename T>
struct Erase {
  using Type = std::conditional_t<std::is_class_v<T>, void, T>;
};
template <typename T>
  requires std::is_enum_v<T> && (sizeof(T) == sizeof(Enum))
struct Erase<T> {
  using Type = Enum;
};
template <>
struct Erase<const CUlaunchConfig> {
  using Type = const LaunchConfig;
};
template <typename T>
struct Erase<T *> {
  using Type = typename Erase<T>::Type *;
};
template <typename Return, typename... Parameters>
struct Erase<Return(Parameters...)> {
  using Type = typename Erase<Return>::Type(typename Erase<Parameters>::Type...);
};

static_assert(sizeof(LaunchAttribute) == sizeof(CUlaunchAttribute));
static_assert(offsetof(LaunchAttribute, value) == offsetof(CUlaunchAttribute, value));
static_assert(sizeof(LaunchConfig) == sizeof(CUlaunchConfig));
static_assert(offsetof(LaunchConfig, threads) == offsetof(CUlaunchConfig, blockDimX));
static_assert(offsetof(LaunchConfig, dynamicSharedBytes) ==
              offsetof(CUlaunchConfig, sharedMemBytes));
static_assert(offsetof(LaunchConfig, stream) == offsetof(CUlaunchConfig, hStream));
static_assert(offsetof(LaunchConfig, attributes) == offsetof(CUlaunchConfig, attrs));
static_assert(offsetof(LaunchConfig, attributeCount) == offsetof(CUlaunchConfig, numAttrs));

#if CUDA_VERSION >= 12050
static_assert(std::is_same_v<Erase<decltype(&::cuStreamGetCtx_v2)>::Type,
                             decltype(Calls::streamGetContexts)>);
#endif

#define KILN_CUDA_CALL(member, symbol, parameters)                                                 \
  static_assert(std::is_same_v<Erase<decltype(&::symbol)>::Type, decltype(Calls::member)>);
#define KILN_CUDA_CONSTANT(name, original, value) static_assert((name) == (original));
#include "runtime/device/cuda/DriverCalls.def"

} // namespace
} // namespace kiln::runtime::cuda

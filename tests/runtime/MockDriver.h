// A stand-in for libcuda. It runs no kernel, but keeps the driver's rules and records each launch.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

struct CUctx_st {
  int device;
};

struct CUstream_st {
  bool capturing = false;
};

namespace mock {

/// The compute capability of each GPU.
inline constexpr std::array kCapabilities = {90, 87, 75, 121, 90};
/// The first and the last differ in nothing else.
inline constexpr std::array kSmCounts = {132, 16, 40, 48, 114};
inline constexpr int kSharedBytes = 200 << 10; ///< The most that a block may ask for.

struct Allocation {
  size_t size;
  CUmemorytype type;
  int device;
  CUcontext context; ///< Null for memory from a pool.
};

struct Launch {
  std::string ptx;
  std::array<unsigned, 3> grid;
  unsigned threads;
  CUstream stream;
  CUcontext context;
  std::vector<uint64_t> parameters;
  unsigned dynamicSharedBytes;
  /// Zero for a launch that is not through `cuLaunchKernelEx`.
  std::array<unsigned, 3> cluster = {};
};

struct State {
  std::array<CUctx_st, 5> primaries = {{{0}, {1}, {2}, {3}, {4}}};
  std::map<CUdeviceptr, Allocation> memory;
  std::vector<Launch> launches;
  CUstream_st stream; ///< The only one that tests capture on.
  int loaded = 0;     ///< Libraries.
  int slowCalls = 0;  ///< Those that compile, load, allocate or wait.
  CUresult nextLaunch = CUDA_SUCCESS;
  /// Calls that a real driver would refuse, or that would spoil a capture.
  std::vector<std::string> violations;
};

[[gnu::visibility("default")]] State &state();

} // namespace mock

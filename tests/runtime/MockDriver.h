// A stand-in for libcuda. It runs no kernel, but keeps the driver's rules and records each launch.
//
// A process may choose its hardware before it first calls the driver: MOCK_GPUS lists compute
// capabilities, as in "75,90", each with its SMs and shared memory if they matter, as in
// "90:132:232448". MOCK_CUDA is the driver's version, as in "12000". MOCK_TRACE prints each launch.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

struct CUctx_st {
  int device;
  CUcontext primary = nullptr; ///< Of a green context, which shares its memory.
};

struct CUstream_st {
  CUcontext context = nullptr;
  bool capturing = false;
};

namespace mock {

inline constexpr int kSharedBytes = 200 << 10;

struct Gpu {
  int capability;
  int smCount;
  int sharedBytes = kSharedBytes; ///< The most that a block may ask for.
};

struct Allocation {
  size_t size;
  CUmemorytype type;
  int device;
  CUcontext context; ///< Null for memory from a pool.
};

struct Launch {
  std::string ptx; ///< Empty for a cubin that the driver did not make.
  int capability;  ///< That the code is for.
  std::array<unsigned, 3> grid;
  unsigned threads;
  CUstream stream;
  CUcontext context;
  std::vector<uint64_t> parameters;
  unsigned dynamicSharedBytes;
  /// Zero for a launch that is not through `cuLaunchKernelEx`.
  std::array<unsigned, 3> cluster = {};
};

/// A call that puts work on a default stream or waits for it, and the context that it was made in.
using Step = std::pair<std::string, CUcontext>;

/// A stream was made to wait for another. A null one is the default stream of its context.
struct Wait {
  std::pair<CUstream, CUcontext> later;
  std::pair<CUstream, CUcontext> earlier;
  size_t launchesBefore;

  bool operator==(const Wait &) const = default;
};

struct State {
  /// The first and the last differ only in their SMs.
  std::vector<Gpu> gpus = {{90, 132}, {87, 16}, {75, 40}, {121, 48}, {90, 114}};
  int cudaVersion = 13000;
  bool refusesCubins = false; ///< As a driver that is older than their assembler does.
  std::deque<CUctx_st> primaries;
  std::map<CUdeviceptr, Allocation> memory;
  std::vector<Launch> launches;
  std::vector<Step> steps;
  std::vector<Wait> waits;
  CUstream_st stream; ///< Of the first primary context, and the only one that tests capture on.
  int loaded = 0;     ///< Libraries.
  int events = 0;
  int slowCalls = 0; ///< Those that compile, load, allocate or wait.
  CUresult nextLaunch = CUDA_SUCCESS;
  /// Calls that a real driver would refuse, or that would spoil a capture.
  std::vector<std::string> violations;
};

[[gnu::visibility("default")]] State &state();

} // namespace mock

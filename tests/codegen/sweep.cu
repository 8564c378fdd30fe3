// Runs every cast from f32, every f32 function and a division over all 2^32 inputs on a GPU, and
// compares a sample of each with the CPU's bits. docs/numerics.md says how to build it.

#include "tests/codegen/Elementwise.h"
#include "tests/codegen/Reference.h"

#include <cstdio>

using namespace kiln;
using namespace kiln::test;

namespace {

constexpr size_t kChunk = size_t{1} << 28, kSample = size_t{1} << 25;
constexpr unsigned kBlock = 256;
constexpr uint32_t kScatter = 0x9E3779B9; // Odd, so its multiples visit every pattern.

/// The worst error's bits, above those of its input.
__managed__ unsigned long long worst;
__managed__ unsigned long long differences;

__device__ size_t position() { return size_t{blockIdx.x} * kBlock + threadIdx.x; }

__device__ uint64_t bitsAt(const void *data, size_t bytes) {
  uint64_t bits = 0;
  for (size_t i = 0; i < bytes; ++i)
    bits |= uint64_t{static_cast<const uint8_t *>(data)[position() * bytes + i]} << (8 * i);
  return bits;
}

/// Each eight adjacent patterns in `a` share a divisor in `b`, and every mantissa comes up there.
__global__ void fill(uint32_t *a, uint32_t *b, uint32_t first) {
  const uint32_t index = first + position(), group = index / 8 * kScatter;
  a[position()] = group << 3 | index % 8;
  b[position()] = (index / 8 & 0x7FFFFF) | (group >> 24) << 23;
}

template <typename Judge>
__global__ void judgeAll(const float *a, const float *b, const void *y, size_t bytes, Judge judge) {
  const float x = a[position()];
  const auto error = static_cast<float>(judge(x, b[position()], bitsAt(y, bytes)));
  const unsigned long long entry = uint64_t{__float_as_uint(error)} << 32 | __float_as_uint(x);
  if (error != 0 && entry > worst)
    atomicMax(&worst, entry);
}

__global__ void compareAll(const void *one, const void *other, size_t bytes, DType dtype) {
  if (!areSame(valueOf(bitsAt(one, bytes), dtype), valueOf(bitsAt(other, bytes), dtype)) ||
      (!encodingOf(dtype).exponentBits && bitsAt(one, bytes) != bitsAt(other, bytes)))
    atomicAdd(&differences, 1);
}

void finish() {
  if (const cudaError_t status = cudaDeviceSynchronize(); status != cudaSuccess)
    throw std::runtime_error(cudaGetErrorString(status));
}

class Sweep {
public:
  /// `judge` gives a result's error in last places.
  template <typename Judge>
  void run(const Formula &formula, double allowed, Judge judge) {
    const Kernel kernel = elementwiseKernel({DType::F32, DType::F32}, {formula});
    const size_t bytes = sizeOf(formula.dtype);
    const auto launch = [&](const Side &side, size_t count) {
      kernel.launch({Tensor(side.a, DType::F32, {count}), Tensor(side.b, DType::F32, {count}),
                     Tensor(side.y, formula.dtype, {count})});
    };
    worst = differences = 0;
    for (uint64_t first = 0; first >> 32 == 0; first += kChunk) {
      fill<<<kChunk / kBlock, kBlock>>>(as<uint32_t>(gpu.a), as<uint32_t>(gpu.b), first);
      launch(gpu, kChunk);
      judgeAll<<<kChunk / kBlock, kBlock>>>(as<float>(gpu.a), as<float>(gpu.b), gpu.y.data(), bytes,
                                            judge);
    }

    gpu.a.read(cpu.a.data(), kSample * sizeof(float));
    gpu.b.read(cpu.b.data(), kSample * sizeof(float));
    launch(cpu, kSample);
    gpu.a.write(cpu.y.data(), kSample * bytes);
    compareAll<<<kSample / kBlock, kBlock>>>(gpu.a.data(), gpu.y.data(), bytes, formula.dtype);
    finish();

    float found[2];
    std::memcpy(found, &worst, sizeof found);
    const bool passes = found[1] <= allowed && differences == 0;
    std::printf("%-4s %.3f ulp at %-16a %llu of %zu differ from the CPU  %s\n",
                passes ? "ok" : "FAIL", found[1], found[0], differences, kSample,
                formula.expression.c_str());
    failures += !passes;
  }

  int failures = 0;

private:
  struct Side {
    Side(Device device, size_t count)
        : a(device, count * sizeof(float)), b(device, count * sizeof(float)),
          y(device, count * sizeof(double)) {}
    Buffer a, b, y;
  };

  template <typename T>
  static T *as(const Buffer &buffer) {
    return static_cast<T *>(buffer.data());
  }

  Side gpu{Device::cuda(), kChunk}, cpu{Device::cpu(), kSample};
};

__device__ double unlessSame(Real result, Real expected) {
  return areSame(result, expected) ? 0 : INFINITY;
}

} // namespace

int main() {
  Sweep sweep;
  for (size_t i = 0; i < kFunctionNames.size(); ++i) {
    const auto function = static_cast<Function>(i);
    sweep.run({DType::F32, kFunctionNames[i] + std::string("(a)")}, allowedUlps(function),
              [=] __device__(float x, float, uint64_t y) {
                return ulpsOff(function, x, __uint_as_float(y));
              });
  }
  for (DType to : kTypes) {
    sweep.run(castTo(to), 0, [=] __device__(float x, float, uint64_t y) {
      return to == DType::F4E2M1 && y % 17 != 0 ? INFINITY
                                                : unlessSame(valueOf(y, to), castOf(x, to));
    });
  }
  sweep.run({DType::F32, "f32(f4e2m1(a))"}, 0, [] __device__(float x, float, uint64_t y) {
    return unlessSame(__uint_as_float(y), castOf(x, DType::F4E2M1));
  });
  sweep.run({DType::I8, "i8(round_away(a))"}, 0, [] __device__(float x, float, uint64_t y) {
    return unlessSame(valueOf(y, DType::I8), castOf(round(double{x}), DType::I8));
  });
  for (const Formula &quotient : {kSharedQuotient, Formula{DType::F32, "a / b"}}) {
    sweep.run(quotient, 0, [] __device__(float x, float divisor, uint64_t y) {
      return unlessSame(__uint_as_float(y), __fdiv_rn(x, divisor));
    });
  }
  sweep.run({DType::F32, "sqrt(a)"}, 0, [] __device__(float x, float, uint64_t y) {
    return unlessSame(__uint_as_float(y), __fsqrt_rn(x));
  });
  return sweep.failures != 0;
}

// An engine with no compiler: its kernels are built into it, and it links only libkiln_runtime.
// With WITH_JIT defined, the same program compiles them from source, and prints the same checksums.
#include <kiln/kiln.h>

#ifndef WITH_JIT
#include "logprob.kilnb.h"
#include "matmul.kilnb.h"
#endif

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <random>

namespace {

using kiln::DType;
using kiln::Tensor;

#ifdef WITH_JIT
kiln::Module openLogprob() { return kiln::Module::fromLibrary("logprob"); }
kiln::Module openMatmul() { return kiln::Module::fromFile(MATMUL_SOURCE); }
#else
kiln::Module openLogprob() { return kiln::Module::fromBundle(logprob_data, logprob_size); }
kiln::Module openMatmul() { return kiln::Module::fromBundle(matmul_data, matmul_size); }
#endif

/// Of either sign, from 1/8 to 2.
kiln::Buffer randomBf16(kiln::Device gpu, int64_t count) {
  std::minstd_rand random(static_cast<unsigned>(count));
  std::vector<uint16_t> values(count);
  for (uint16_t &value : values)
    value = static_cast<uint16_t>(0x3E00 | (random() & 0x81FF));
  kiln::Buffer buffer(gpu, values.size() * sizeof(uint16_t));
  buffer.write(values.data(), buffer.size());
  return buffer;
}

size_t checksumOf(const kiln::Buffer &buffer) {
  std::string bytes(buffer.size(), 0);
  buffer.read(bytes.data(), bytes.size());
  return std::hash<std::string>()(bytes);
}

/// Opens the kernel and launches it once, and then times it.
void measure(kiln::Module (*open)(), const std::string &name, const std::string &shape,
             kiln::Arguments arguments, const kiln::Buffer &result) {
  const kiln::Device gpu = result.device();
  gpu.synchronize();
  const auto start = std::chrono::steady_clock::now();
  const kiln::Kernel kernel = open().kernel(name);
  kernel.launch(arguments);
  const std::chrono::duration<double, std::milli> first = std::chrono::steady_clock::now() - start;

  constexpr int kLaunches = 10;
  std::vector<double> seconds(15);
  for (double &run : seconds) {
    run = gpu.time([&] {
      for (int launch = 0; launch < kLaunches; ++launch)
        kernel.launch(arguments);
    });
  }
  std::sort(seconds.begin(), seconds.end());
  std::printf("%-8s %-15s checksum %016zx, first launch %.2f ms, then %.2f us\n", name.c_str(),
              shape.c_str(), checksumOf(result), first.count(),
              seconds[seconds.size() / 2] / kLaunches * 1e6);
}

void runLogprob(kiln::Device gpu, int64_t rows, int64_t vocabulary) {
  const kiln::Buffer logits = randomBf16(gpu, rows * vocabulary);
  const kiln::Buffer targets(gpu, sizeof(int64_t) * rows); // Each is token 0.
  const kiln::Buffer logprobs(gpu, sizeof(float) * rows);
  const kiln::Buffer logZ(gpu, sizeof(float) * rows);
  measure(openLogprob, "forward", std::to_string(rows) + "x" + std::to_string(vocabulary),
          {Tensor(logits, DType::BF16, {rows, vocabulary}), Tensor(targets, DType::I64, {rows}),
           Tensor(logprobs, DType::F32, {rows}), Tensor(logZ, DType::F32, {rows})},
          logprobs);
}

void runMatmul(kiln::Device gpu, int64_t m, int64_t n, int64_t k) {
  const kiln::Buffer a = randomBf16(gpu, m * k);
  const kiln::Buffer b = randomBf16(gpu, k * n);
  const kiln::Buffer c(gpu, sizeof(uint16_t) * m * n);
  measure(openMatmul, "matmul",
          std::to_string(m) + "x" + std::to_string(n) + "x" + std::to_string(k),
          {Tensor(a, DType::BF16, {m, k}), Tensor(b, DType::BF16, {k, n}),
           Tensor(c, DType::BF16, {m, n})},
          c);
}

} // namespace

int main() try {
  const kiln::Device gpu = kiln::Device::best();
  if (!gpu.isCuda()) {
    std::printf("there is no GPU: %s\n", kiln::whyNoCuda().c_str());
    return 0;
  }
  runLogprob(gpu, 512, 151936);
  runLogprob(gpu, 511, 50257);
  runLogprob(gpu, 1, 151936);
  runMatmul(gpu, 4096, 4096, 4096);
  runMatmul(gpu, 1000, 1000, 1000);
  runMatmul(gpu, 2047, 2049, 1023);
  return 0;
} catch (const kiln::Error &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

// Runs a library kernel on batches of 1 to 100 rows, from one compile.
#include <kiln/kiln.h>

#include <cmath>
#include <iostream>

constexpr int kMostRows = 100;
constexpr int kVocabulary = 1000;

int main() try {
  const kiln::Kernel forward = kiln::Module::fromLibrary("logprob").kernel("forward");

  // Buffers start as zeros: every token is as likely as any other, and each target is token 0.
  const kiln::Device device = kiln::Device::best();
  const kiln::Buffer logits(device, sizeof(uint16_t) * kMostRows * kVocabulary);
  const kiln::Buffer targets(device, sizeof(int64_t) * kMostRows);
  const kiln::Buffer logprobs(device, sizeof(float) * kMostRows);
  const kiln::Buffer logZ(device, sizeof(float) * kMostRows);

  for (int rows = 1; rows <= kMostRows; ++rows) {
    forward.launch({{"logits", kiln::Tensor(logits, kiln::DType::BF16, {rows, kVocabulary})},
                    {"target", kiln::Tensor(targets, kiln::DType::I64, {rows})},
                    {"logprob", kiln::Tensor(logprobs, kiln::DType::F32, {rows})},
                    {"log_z", kiln::Tensor(logZ, kiln::DType::F32, {rows})}});
    float last = 0;
    logprobs.read(&last, sizeof last, sizeof last * (rows - 1));
    if (!(std::abs(last + std::log(kVocabulary)) < 1e-5)) {
      std::cerr << "row " << rows << " has logprob " << last << "\n";
      return 1;
    }
  }

  const kiln::CacheStatistics cache = kiln::cacheStatistics();
  std::cout << kMostRows << " batch sizes on " << device.name() << ": " << cache.compiles
            << " compiled, " << cache.diskHits << " loaded from disk\n";
  return cache.compiles + cache.diskHits == 1 ? 0 : 1;
} catch (const kiln::Error &error) {
  std::cerr << error.what() << "\n";
  return 1;
}

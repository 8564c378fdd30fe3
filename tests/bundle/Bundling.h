// Makes bundles through the C ABI, for tests that link the full library.
#pragma once

#include "tests/runtime/Support.h"

namespace kiln::test {

struct Bundled {
  std::string bytes;
  std::string warnings;

  Module open() const { return Module::fromBundle(bytes.data(), bytes.size()); }
};

inline Bundled bundle(const Module &module, Arguments definitions = {},
                      const std::vector<const char *> &targets = {},
                      const std::vector<const char *> &kernels = {},
                      const char *schedule = nullptr) {
  const kiln_bundle_options options{sizeof options, kernels.data(), kernels.size(),
                                    targets.data(), targets.size(), schedule};
  const detail::CArguments list(definitions);
  kiln_bytes bytes{};
  std::string warnings =
      detail::bytesFrom(kiln_module_bundle, module.raw(), list.data, list.size, &options, &bytes);
  return {detail::take(bytes), std::move(warnings)};
}

inline constexpr const char *kProductSource = R"(
kernel product(a: bf16[M, K], b: bf16[K, N], out c: f32[M, N]):
    grid(cdiv(M, 128), cdiv(N, 256))
    rows = program_id(0) * 128 + arange(128)[:, None]
    cols = program_id(1) * 256 + arange(256)[None, :]
    total = zeros([128, 256], f32)
    for start in range(0, K, 64):
        k = start + arange(64)
        total = dot(load(a[rows, k[None, :]]), load(b[k[:, None], cols]), total)
    store(c[rows, cols], total)
)";

} // namespace kiln::test

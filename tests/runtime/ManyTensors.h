// A kernel with more parameters than PTX took before 8.1.
#pragma once

#include "tests/runtime/Support.h"

namespace kiln::test {

/// Adds up the last elements of 130 tensors of rank 4. They view 0, 1, 2 and so on, the `i`th from
/// `i`.
class ManyTensors {
public:
  static constexpr int kCount = 130;

  explicit ManyTensors(Device device) : values(ramp(kCount + 64), device), total(1, device) {}

  /// With `columnStride` 1, the last stride of each tensor is compiled in.
  void launch(int64_t columnStride) const {
    std::vector<Argument> arguments = {total.view({})};
    for (int i = 0; i < kCount; ++i)
      arguments.emplace_back(values.view({2, 2, 2, 2}, {27, 9, 3, columnStride}, i));
    kernel.launch(arguments);
  }

  Array<float> values;
  Array<float> total;

private:
  static std::string source() {
    std::string parameters;
    std::string sums;
    for (int i = 0; i < kCount; ++i) {
      parameters += ", x" + std::to_string(i) + ": f32[A, B, C, D]";
      sums += "    sum += load(x" + std::to_string(i) + "[1, 1, 1, 1])\n";
    }
    return "kernel many(out total: f32[]" + parameters + "):\n    grid(1)\n    sum = 0.0\n" + sums +
           "    store(total[()], sum)\n";
  }

  Kernel kernel = kernelFrom(source());
};

} // namespace kiln::test

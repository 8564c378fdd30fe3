// Finds which element of a strided view lies at an address.
#pragma once

#include "runtime/device/cpu/CpuCode.h"

#include <optional>

namespace kiln::runtime::cpu {

class ElementIndex {
public:
  explicit ElementIndex(const CheckedTensor &tensor);

  /// Whether these bytes lie between the view's first byte and its last.
  bool spans(uint64_t address, uint64_t bytes) const;

  // These are for a view that is written, and so has no two elements in one place.

  int64_t size() const { return elements; }
  /// The row-major number of the element that starts at `address`.
  std::optional<int64_t> find(uint64_t address) const;
  /// Such as "y[3, 17]".
  std::string describe(int64_t element) const;

private:
  struct Axis {
    int64_t extent;
    int64_t step; ///< In bytes, made positive.
    bool isReversed;
    int64_t weight; ///< In the row-major number.
  };

  void listOffsets();

  const CheckedTensor &tensor;
  int64_t elements = 1;
  uint64_t lowest = 0;
  uint64_t spanBytes = 0;
  std::vector<Axis> axes; ///< Longest step first.
  /// Offsets with their elements, sorted. Only where axes interleave, so that division won't do.
  std::vector<std::pair<uint64_t, int64_t>> offsets;
};

} // namespace kiln::runtime::cpu

// Tensors with several leading axes, seen as the rows that a kernel takes.
#pragma once

#include <kiln/kiln.h>

#include <optional>
#include <vector>

namespace kiln::python {

/// It holds the shapes and strides of the views that it gives.
class RowMerger {
public:
  explicit RowMerger(int32_t axes) : axes(axes) {}

  /// With its first axes as one, or as it is if it has too few. None if its strides forbid that,
  /// or it has no rows.
  std::optional<Tensor> merge(const Tensor &tensor);

private:
  int32_t axes;
  std::vector<std::vector<int64_t>> layouts;
};

} // namespace kiln::python

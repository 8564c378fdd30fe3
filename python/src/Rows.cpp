#include "Rows.h"

#include <algorithm>

namespace kiln::python {

std::optional<Tensor> RowMerger::merge(const Tensor &tensor) {
  kiln_tensor raw = tensor.raw();
  if (axes == 1 || raw.rank < axes)
    return tensor;
  int64_t rows = 1, stride = raw.strides ? raw.strides[axes - 1] : 0;
  for (int32_t axis = axes - 1; axis >= 0; --axis) {
    if (raw.strides && raw.shape[axis] != 1) {
      stride = rows == 1 ? raw.strides[axis] : stride;
      if (raw.strides[axis] != stride * rows)
        return std::nullopt;
    }
    rows *= raw.shape[axis];
  }
  if (rows == 0)
    return std::nullopt;

  const size_t rank = raw.rank - axes + 1;
  std::vector<int64_t> &layout = layouts.emplace_back(2 * rank);
  int64_t *shape = layout.data(), *strides = shape + rank;
  shape[0] = rows;
  std::copy(raw.shape + axes, raw.shape + raw.rank, shape + 1);
  if (raw.strides) {
    strides[0] = stride;
    std::copy(raw.strides + axes, raw.strides + raw.rank, strides + 1);
    raw.strides = strides;
  }
  raw.shape = shape;
  raw.rank = static_cast<int32_t>(rank);
  return Tensor(raw);
}

} // namespace kiln::python

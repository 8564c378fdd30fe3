#include "runtime/launch/Maps.h"

namespace kiln::runtime {

const Plan::Tensor *bindMaps(const Plan &plan, const RawCall &call, BoundMaps &maps) {
  for (const support::TensorMap &map : plan.variant->interface.maps) {
    const Plan::Tensor *tensor = std::ranges::find(plan.tensors, *call.handle.findSlot(map.tensor),
                                                   &Plan::Tensor::parameter);
    const View view(tensor->in(call));
    const std::optional<support::BoundMap> bound = map.bind(view.address, view.shape, view.strides);
    if (!bound)
      return tensor;
    maps.push_back(*bound);
  }
  return nullptr;
}

} // namespace kiln::runtime

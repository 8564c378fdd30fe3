// What an operation tells the search for layouts. The .td file beside this one specifies it.
#pragma once

#include "lowering/analysis/LayoutSearch.h"

#include "lowering/analysis/LayoutOpInterface.h.inc"

namespace kiln::lowering {

/// Whether `op` must have the interface.
bool bearsOnLayouts(mlir::Operation *op);

/// The base of a model whose operation takes and gives the layouts of its tiles' groups.
template <typename Model>
class GroupedLayouts : public LayoutOpInterface::FallbackModel<Model> {
public:
  static Layout demand(mlir::Operation *, mlir::OpOperand &use, const LayoutChoice &choice) {
    return choice.of(use);
  }
  static Layout supply(mlir::Operation *, mlir::Value result, const LayoutChoice &choice) {
    return choice.of(result);
  }

private:
  GroupedLayouts() = default;
  friend Model;
};

} // namespace kiln::lowering

// Proves that a launch touches every element of a tensor, which gives a floor for its traffic.
#pragma once

#include <string>
#include <vector>

namespace kiln::ir {
class KernelOp;
} // namespace kiln::ir

namespace kiln::lowering {

/// The names of the tensors of which every launch reads, or writes, every element.
struct WholeTensors {
  std::vector<std::string> read;
  std::vector<std::string> written;
};

/// Takes a kernel with explicit masks. It can prove something only of tensors whose extents are
/// constants, and claims nothing where an index, a mask or a loop's length depends on data.
WholeTensors findWholeTensors(ir::KernelOp kernel);

} // namespace kiln::lowering

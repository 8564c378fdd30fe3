// Makes the tensor that a VALUE on the command line stands for.
#pragma once

#include "tools/kiln/CommandLine.h"
#include "tools/kiln/Element.h"

namespace kiln::tool {

/// From a file, `randn:` or `zeros:`. Random numbers depend on `seed`, the name and the element's
/// index alone.
HostTensor loadTensor(const Assignment &given, uint64_t seed);

/// With every element `number`, which must suit the dtype.
HostTensor filledTensor(const std::string &name, const tensorfile::TensorType &type, Number number);

} // namespace kiln::tool

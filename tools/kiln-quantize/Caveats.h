// What Transformers is known to get wrong in a compressed-tensors folder that is right.
#pragma once

#include "tools/kiln-quantize/ModelConfig.h"
#include "tools/kiln-quantize/Plan.h"

namespace kiln::quantize {

/// Adds a remark to the plan for each that applies.
void addTransformersCaveats(Plan &plan, const StoredTypes &tensors, const ModelConfig &config);

} // namespace kiln::quantize

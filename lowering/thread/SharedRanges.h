// The two halves of a merged store, as the instructions of one thread: threads put their pieces
// side by side in a buffer, and then copy it out.
#pragma once

#include "lowering/thread/Distributor.h"

namespace kiln::lowering {

void lowerSharedScatter(Distributor &thread, ir::SharedScatterOp op);
void lowerSharedCopy(Distributor &thread, ir::SharedCopyOp op);

} // namespace kiln::lowering

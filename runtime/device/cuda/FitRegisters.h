// Steers how many registers the assembler spends, by the size of block that the PTX states.
#pragma once

#include "runtime/device/cuda/Assemble.h"

namespace kiln::runtime::cuda {

using Assembler = llvm::function_ref<llvm::Expected<Cubin>(const std::string &ptx)>;

/// Only the driver's linker hands back a cubin. It compiles relocatable code, for which a stated
/// size means "one block an SM will do", and that can treble the registers. So a size is stated
/// only where the code needs the limit. Most code is assembled once, and none more than three
/// times. `ptxas` is steered alike, so that a bundle's cubin is near the one that the JIT would
/// get.
llvm::Expected<Cubin> fitRegisters(const std::string &ptx, Assembler assemble);

/// How many warps an SM holds at once, if each thread has this many registers.
unsigned warpsHeld(const support::Machine &machine, unsigned registers);

} // namespace kiln::runtime::cuda

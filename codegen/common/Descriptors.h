// The 64-bit descriptors by which `wgmma` finds an operand in shared memory.
//
//     bits  0 to 13   its address
//          16 to 29   from a panel to the next
//          32 to 45   from 8 lines to the next 8
//          62 to 63   1, 2 or 3 for lines of 128, 64 or 32 bytes
//
// The first three count 16 bytes. Only a transposed operand reaches a second panel.
#pragma once

#include "codegen/math/ScalarBuilder.h"
#include "dialect/Types.h"

namespace kiln::codegen {

/// What an `i32` address in shared memory adds to the low word of a descriptor.
inline Value *addressInDescriptor(ScalarBuilder &b, Value *address) {
  return b.CreateAnd(b.CreateLShr(address, 4), 0x3fff);
}

/// Of one instruction's part of an operand that starts at address 0.
inline uint64_t descriptorOf(ir::PanelsAttr panels, size_t instruction) {
  const uint64_t panel = panels.getTransposed() ? panels.getPanel() / 16 : 1;
  const uint64_t lines = 8 * panels.getLine() / 16, swizzle = 8 - llvm::Log2_32(panels.getLine());
  return panels.getOffsets()[instruction] / 16 | panel << 16 | lines << 32 | swizzle << 62;
}

} // namespace kiln::codegen

// What the CPU and the GPUs have in common: names, memory, waiting and timing.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

#include <kiln/kiln_c.h>
#include <string>

namespace kiln::runtime {

/// Of what `allocate` gives.
inline constexpr size_t kAlignment = 256;

/// "cpu" or "cuda:0".
std::string labelOf(kiln_device device);
/// The maker's name for it.
llvm::Expected<std::string> nameOf(kiln_device device);

/// On a GPU, these use the default stream of its primary context.
llvm::Expected<void *> allocate(kiln_device device, size_t size);
void release(kiln_device device, void *memory);
llvm::Error copy(kiln_device device, void *to, const void *from, size_t size);
llvm::Error zero(kiln_device device, void *memory, size_t size);
llvm::Error synchronize(kiln_device device);
/// In seconds.
llvm::Expected<double> timeOn(kiln_device device, llvm::function_ref<llvm::Error()> work);

} // namespace kiln::runtime

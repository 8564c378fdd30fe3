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
/// Refuses a kind of device that there is not.
llvm::Error checkKind(kiln_device device);
/// The maker's name for it.
llvm::Expected<std::string> nameOf(kiln_device device);

/// On a GPU, these use the default stream of the current context if that is on the GPU, and else of
/// the primary one.
llvm::Expected<void *> allocate(kiln_device device, size_t size);
void release(kiln_device device, void *memory);
llvm::Error copy(kiln_device device, void *to, const void *from, size_t size);
llvm::Error zero(kiln_device device, void *memory, size_t size);
llvm::Error synchronize(kiln_device device);
/// In seconds.
llvm::Expected<double> timeOn(kiln_device device, llvm::function_ref<llvm::Error()> work);

/// Runs `work` in a GPU's primary context, whose memory outlives any context of the caller's. Where
/// one of those is current, `work` follows and precedes what is on its default stream.
llvm::Error inPrimaryContext(kiln_device device, llvm::function_ref<llvm::Error()> work);
/// Where a context of the caller's is current, waits for the primary one's default stream. A launch
/// goes there if the caller's context cannot reach its tensors.
llvm::Error awaitPrimaryContext(kiln_device device);

} // namespace kiln::runtime

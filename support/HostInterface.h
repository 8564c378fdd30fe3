// What host code and the CPU device that runs it agree on. Needs no LLVM.
#pragma once

#include "support/LaunchShape.h"

#include <array>
#include <cstddef>
#include <cstdint>

namespace kiln::support::host {

struct Unit;

/// A place in a kernel where a thread gives up control.
struct Pause {
  enum class Kind : uint32_t { Shuffle, Barrier, ClusterBarrier, End, Unit };

  const char *position; ///< "file:line:column"
  Kind kind;
  const Unit *unit = nullptr; ///< See HostUnits.h.
};

/// One block, as its threads see it.
struct Block {
  const uint64_t *arguments = nullptr;
  std::array<uint32_t, 3> id = {};
  uint32_t slotThreads = 0; ///< A block's threads are numbered slot by slot.
  uint32_t slots = 0;
  uint32_t rank = 0; ///< In its program's cluster.
  uint32_t ranks = 0;
  uint32_t sharedBytes = 0;
  std::byte *shared = nullptr;
  std::array<std::byte *, kMaxCluster> peers = {}; ///< The `shared` of each rank.
  /// The running warp's. A shuffle writes `outgoing[word][lane]`, pauses, and reads `incoming`. The
  /// two are swapped in between, since a lane reaches its next shuffle before the lane that runs
  /// after it has read this one.
  uint32_t *outgoing = nullptr;
  uint32_t *incoming = nullptr;
  uint32_t pause = 0;    ///< Which of `Kernel::pauses` the thread that ran last has reached.
  int32_t untilPoll = 0; ///< Each trip of a loop takes 1 from it, and calls `kPoll` below 0.
  /// An access whose predicate is false comes here, which spares it a branch.
  alignas(16) std::array<std::byte, 16> sink = {};
};

/// The symbol that an object exports, named `kKernelSymbol`.
struct Kernel {
  /// Where threads never meet, `resume` is null and this runs one to its end. Else each thread is
  /// a coroutine, which this makes and returns.
  void *(*start)(Block *, uint32_t thread);
  /// Runs a thread to its next pause.
  void (*resume)(void *coroutine);
  const char *position;
  const Pause *pauses;
  LaunchShape launch;
  uint32_t shuffleWords; ///< The most that a thread sends at once.
  uint32_t checked;
};

inline constexpr const char *kKernelSymbol = "kiln$kernel";

/// A place in a checked kernel that calls one of the functions below.
struct Site {
  enum class Kind : uint32_t {
    // Of instructions and of notes. A note of no tensor marks an iteration; see `kiln.note`.
    Load,
    Store,
    // Of instructions. One atomic of the source may take several, of different kinds.
    Atomic,
    // Of notes.
    AtomicAdd,
    AtomicMin,
    AtomicMax,
    // Of asserts.
    Assert,
    AssertWithSigned,
    AssertWithUnsigned,
  };

  const char *position;
  const char *text; ///< A tensor's name, empty for shared memory; or an assert's message.
  Kind kind;
  uint32_t count; ///< The bytes of an instruction, or the addresses of a note.
};

/// A function that the device gives to host code.
template <typename Signature>
struct Import {
  const char *name;
};

/// Memory for a coroutine, aligned to 16 bytes. A block's threads all ask for one size.
inline constexpr Import<void *(Block *, uint32_t thread, uint64_t bytes)> kAllocate{
    "kiln$allocate"};
/// Renews `Block::untilPoll`. It does not return if the launch is to stop.
inline constexpr Import<void(Block *)> kPoll{"kiln$poll"};
inline constexpr Import<void(const char *format, ...)> kPrint{"kiln$print"};

/// A GPU's `ex2`, `lg2` and `rcp`, with `.approx.ftz.f32`.
inline constexpr Import<float(float)> kExp2{"kiln$ex2"}, kLog2{"kiln$lg2"}, kReciprocal{"kiln$rcp"};

/// A function that tests what a thread does at a site, and does not return if it finds a fault.
template <typename... Details>
using Check = Import<void(Block *, uint32_t thread, const Site *, Details...)>;

/// Comes before a memory instruction, whether or not it is active.
inline constexpr Check<uint64_t /*address*/, uint32_t /*isActive*/> kCheckAccess{
    "kiln$check_access"};
inline constexpr Check<const uint64_t * /*addresses*/> kCheckNote{"kiln$check_note"};
inline constexpr Check<uint64_t /*value*/, uint32_t /*holds*/> kCheckAssert{"kiln$check_assert"};

} // namespace kiln::support::host

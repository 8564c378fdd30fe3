// What host code and the CPU device that runs it agree on. Needs no LLVM.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace kiln::support::host {

/// Why a thread gave up control.
enum class Pause : uint32_t { Shuffle, Barrier, End };

/// One program, as all of its threads see it.
struct Program {
  const uint64_t *arguments = nullptr;
  std::array<uint32_t, 3> block = {};
  std::byte *shared = nullptr;
  /// A shuffle writes `outgoing[word][lane]`, pauses, and reads `incoming`. The two are swapped in
  /// between, since a lane reaches its next shuffle before the lane after it has read this one.
  uint32_t *outgoing = nullptr;
  uint32_t *incoming = nullptr;
  Pause pause = Pause::End;
  /// An access whose predicate is false comes here, which spares it a branch.
  alignas(16) std::array<std::byte, 16> sink = {};
};

/// The symbol that an object exports, named `kKernelSymbol`.
struct Kernel {
  /// Where threads never meet, `resume` is null and this runs one to its end. Else each thread is
  /// a coroutine, which this makes and returns.
  void *(*start)(Program *, uint32_t thread);
  /// Runs a thread to its next pause.
  void (*resume)(void *coroutine);
  const char *position; ///< "file:line:column"
  uint32_t threads;
  uint32_t sharedBytes;
  uint32_t shuffleWords; ///< The most that a thread sends at once.
  uint32_t checked;
};

inline constexpr const char *kKernelSymbol = "kiln$kernel";

/// A place in a checked kernel that calls one of the functions below.
struct Site {
  enum class Kind : uint32_t {
    // Of notes, in the order of `ir::Effect`. Accesses use the first three, for any atomic.
    Load,
    Store,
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
  uint32_t count; ///< The bytes of an access, or the addresses of a note.
};

/// A function that the device gives to host code.
template <typename Signature>
struct Import {
  const char *name;
};

/// Memory for a coroutine, aligned to 16 bytes. A program's threads ask in order, for one size.
inline constexpr Import<void *(Program *, uint32_t thread, uint64_t bytes)> kAllocate{
    "kiln$allocate"};
inline constexpr Import<void(const char *format, ...)> kPrint{"kiln$print"};

// These do not return if they find a fault. Each is called whether or not `active` is set.

/// Comes before an access.
inline constexpr Import<void(Program *, const Site *, uint64_t address, uint32_t active)>
    kCheckAccess{"kiln$check_access"};
inline constexpr Import<void(Program *, const Site *, const uint64_t *addresses)> kCheckNote{
    "kiln$check_note"};
inline constexpr Import<void(Program *, const Site *, uint64_t value, uint32_t holds)> kCheckAssert{
    "kiln$check_assert"};

} // namespace kiln::support::host

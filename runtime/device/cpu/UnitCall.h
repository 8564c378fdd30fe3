// One warp's run of an instruction of the tensor cores or the copy engines.
#pragma once

#include "support/HostUnits.h"

namespace kiln::runtime::cpu {

using Unit = support::host::Unit;

/// A fault leaves by `longjmp`, so whoever holds one of these has nothing on the stack to destroy.
struct UnitCall {
  const Unit &unit;
  support::host::Block &block;
  uint32_t firstThread;
  uint32_t *words;

  unsigned warp() const { return firstThread / support::kWarpSize; }

  uint32_t &word(size_t number, unsigned lane) const {
    return words[number * support::kWarpSize + lane];
  }
  /// Of a word on which all lanes must agree.
  uint32_t uniform(size_t number) const;
  /// Of two such words.
  uint64_t uniformPair(size_t first) const {
    return uniform(first) | uint64_t{uniform(first + 1)} << 32;
  }

  /// Some bytes that must be there, and aligned.
  std::byte *shared(uint32_t address, uint32_t bytes, uint32_t alignment) const;
  /// Tells a checked run that a lane reads what the instruction's site describes.
  void noteRead(unsigned lane, uint64_t address) const;
  /// Ends the launch with a `CompilerBug` unless `holds`. `fault` is a literal.
  void expect(bool holds, const char *fault) const;
};

/// Where the hardware keeps the byte at `address`, among lines of this length.
inline uint32_t swizzle(uint32_t address, uint32_t lineBytes) {
  return address ^ (address >> 3 & (lineBytes - support::kMaxAccessBytes));
}

} // namespace kiln::runtime::cpu

// Strings of bits, and linear maps between them. Each kind of string is a type of its own, so that
// an element's index cannot be taken for a register's number, a thread's, or an offset.
#pragma once

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/bit.h"

namespace kiln::lowering {

/// One value in `Space`, or equally a set of its bits. A single bit is a set of one.
template <typename Space>
class Bits {
public:
  constexpr Bits() = default;
  constexpr explicit Bits(unsigned value) : bits(value) {}

  static constexpr Bits at(unsigned position) { return Bits(1U << position); }
  /// The lowest `count` bits.
  static constexpr Bits first(unsigned count) { return Bits((1U << count) - 1); }
  static constexpr Bits any() { return Bits(~0U); }
  /// Every value of `count` bits, rising.
  static auto values(unsigned count) {
    return llvm::map_range(llvm::seq(1U << count), [](unsigned value) { return Bits(value); });
  }

  constexpr unsigned value() const { return bits; }
  constexpr explicit operator bool() const { return bits != 0; }
  unsigned count() const { return llvm::popcount(bits); }
  /// Of the lowest bit.
  unsigned position() const { return llvm::countr_zero(bits); }
  Bits lowest() const { return Bits(bits & -bits); }
  Bits highest() const { return Bits(llvm::bit_floor(bits)); }

  /// Each bit alone, lowest first.
  llvm::SmallVector<Bits, 16> each() const {
    llvm::SmallVector<Bits, 16> singles;
    for (Bits rest = *this; rest; rest ^= rest.lowest())
      singles.push_back(rest.lowest());
    return singles;
  }

  /// Every value that has no bits but these, rising.
  llvm::SmallVector<Bits, 4> subsets() const {
    llvm::SmallVector<Bits, 4> all{Bits()};
    while (all.back() != *this)
      all.emplace_back((all.back().bits - bits) & bits);
    return all;
  }

  constexpr Bits operator~() const { return Bits(~bits); }
  constexpr Bits operator&(Bits other) const { return Bits(bits & other.bits); }
  constexpr Bits operator|(Bits other) const { return Bits(bits | other.bits); }
  constexpr Bits operator^(Bits other) const { return Bits(bits ^ other.bits); }
  constexpr Bits &operator&=(Bits other) { return *this = *this & other; }
  constexpr Bits &operator|=(Bits other) { return *this = *this | other; }
  constexpr Bits &operator^=(Bits other) { return *this = *this ^ other; }
  constexpr auto operator<=>(const Bits &) const = default;

private:
  unsigned bits = 0;
};

using IndexBits = Bits<struct IndexSpace>;       ///< Of an element's flat row-major index.
using RegisterBits = Bits<struct RegisterSpace>; ///< Of a register's number within a thread.
using ThreadBits = Bits<struct ThreadSpace>;     ///< Of a thread's number: its lane, then its warp.
using RunBits = Bits<struct RunSpace>;           ///< Of an element's place in one instruction.
using OffsetBits = Bits<struct OffsetSpace>;     ///< Of an offset into a buffer, in bytes.

/// A linear map: entry `i` is the image of bit `i`, and images combine by XOR.
template <typename From, typename To>
class BitMap : public llvm::SmallVector<To, 16> {
public:
  using llvm::SmallVector<To, 16>::SmallVector;

  static BitMap identity(unsigned bits) { return dropping(bits, From()); }

  /// Deletes the bits of `dropped` from a string of `bits` bits, and closes the gaps.
  static BitMap dropping(unsigned bits, From dropped) {
    BitMap map;
    for (unsigned position = 0, kept = 0; position < bits; ++position)
      map.push_back(dropped & From::at(position) ? To() : To::at(kept++));
    return map;
  }

  To operator()(From input) const {
    To output;
    for (input &= inputs(); input; input ^= input.lowest())
      output ^= (*this)[input.position()];
    return output;
  }

  From inputs() const { return From::first(this->size()); }

  /// Every bit that some output has set.
  To reach() const {
    To outputs;
    for (To image : *this)
      outputs |= image;
    return outputs;
  }

  /// The input bits whose images meet `outputs`. This undoes the map only if each image is 0 or a
  /// bit of its own, as in a `Layout`. It does not undo a swizzle.
  From preimage(To outputs) const {
    From found;
    for (unsigned position = 0; position < this->size(); ++position)
      if ((*this)[position] & outputs)
        found |= From::at(position);
    return found;
  }

  /// The input bits whose image is 0.
  From ignored() const { return inputs() & ~preimage(To::any()); }

  /// `preimage`, as a map from outputs of `bits` bits.
  BitMap<To, From> inverse(unsigned bits) const {
    BitMap<To, From> map;
    for (unsigned position = 0; position < bits; ++position)
      map.push_back(preimage(To::at(position)));
    return map;
  }

  /// This map, followed by `next`.
  template <typename Next>
  BitMap<From, Next> then(const BitMap<To, Next> &next) const {
    BitMap<From, Next> map;
    for (To image : *this)
      map.push_back(next(image));
    return map;
  }
};

/// From the indices of one tile to those of another.
using IndexMap = BitMap<IndexBits, IndexBits>;
/// The elements that one instruction moves, in the order of memory.
using Run = BitMap<RunBits, IndexBits>;
/// Single index bits, in some order.
using BitOrder = llvm::SmallVector<IndexBits, 16>;

} // namespace kiln::lowering

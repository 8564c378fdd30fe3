// The language's arithmetic on single elements, written from its definition.
#pragma once

#include <cstdint>
#include <string>

namespace kiln::fuzz {

enum class Element {
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F32,
  F64,
  F16,
  BF16,
  F8E4M3,
  F8E5M2,
  F4E2M1,
};

/// An element's encoding, with zeros above its width.
using Bits = uint64_t;
/// Holds every value of every element type exactly.
using Exact = long double;
/// Holds every value of every integer type, and their differences.
using Wide = __int128;

const char *spelling(Element type);
/// In bits; 1 for `bool`.
int widthOf(Element type);
inline int bytesOf(Element type) { return (widthOf(type) + 7) / 8; }
inline bool isInteger(Element type) { return type >= Element::I8 && type <= Element::U64; }
inline bool isSigned(Element type) { return type >= Element::I8 && type <= Element::I64; }
inline bool isFloat(Element type) { return type >= Element::F32; }
inline bool isStorage(Element type) { return type >= Element::F16; }

/// Keeps the bits that `type` has.
Bits wrap(Element type, uint64_t bits);
/// Of an integer or a `bool`. A `u64` wraps.
int64_t toInt64(Element type, Bits bits);
Wide widen(Element type, Bits bits);
Exact decode(Element type, Bits bits);
/// Rounds, truncates or saturates as a cast from a float does.
Bits encode(Element type, Exact value);
Bits convert(Element from, Element to, Bits bits);
bool isNan(Element type, Bits bits);
/// What `bitcast` sees.
Bits visibleBits(Element type, Bits bits);

/// Takes up to three operands. `type` is that of the last.
using ElementFunction = Bits (*)(Element type, Bits, Bits, Bits);
/// The operator or built-in of this spelling, or null if the language does not fix its bits.
/// Negation is "neg".
ElementFunction exactFunction(const std::string &name, Element type);

} // namespace kiln::fuzz

// The public numbers of the element types, which never change, and the compiler's own, which may.
#pragma once

#include "support/DType.h"

#include <array>
#include <kiln/kiln_c.h>
#include <optional>

namespace kiln::runtime {

constexpr kiln_dtype toPublic(support::DType dtype) {
  using enum support::DType;
  // clang-format off
  switch (dtype) {
  case Bool:   return KILN_BOOL;
  case I8:     return KILN_I8;
  case I16:    return KILN_I16;
  case I32:    return KILN_I32;
  case I64:    return KILN_I64;
  case U8:     return KILN_U8;
  case U16:    return KILN_U16;
  case U32:    return KILN_U32;
  case U64:    return KILN_U64;
  case F16:    return KILN_F16;
  case BF16:   return KILN_BF16;
  case F32:    return KILN_F32;
  case F64:    return KILN_F64;
  case F8E4M3: return KILN_F8E4M3;
  case F8E5M2: return KILN_F8E5M2;
  case F4E2M1: return KILN_F4E2M1;
  }
  // clang-format on
  return KILN_NO_DTYPE;
}

/// The inverse, by public number.
inline constexpr auto kInternalDTypes = [] {
  std::array<std::optional<support::DType>, support::kAllDTypes.size() + 1> table{};
  for (support::DType dtype : support::kAllDTypes)
    table.at(toPublic(dtype)) = dtype;
  return table;
}();

inline bool isDType(kiln_dtype dtype) {
  return dtype > KILN_NO_DTYPE && dtype < std::ssize(kInternalDTypes) && kInternalDTypes[dtype];
}

/// Takes a number that `isDType`.
inline support::DType toInternal(kiln_dtype dtype) { return *kInternalDTypes[dtype]; }

} // namespace kiln::runtime

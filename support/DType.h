// The language's element types.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/ErrorHandling.h"

#include <array>
#include <cstdint>
#include <optional>

namespace kiln::support {

enum class DType : uint8_t {
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F16,
  BF16,
  F32,
  F64,
  F8E4M3,
  F8E5M2,
  F4E2M1,
};

inline constexpr std::array kAllDTypes = {DType::Bool, DType::I8,     DType::I16,    DType::I32,
                                          DType::I64,  DType::U8,     DType::U16,    DType::U32,
                                          DType::U64,  DType::F16,    DType::BF16,   DType::F32,
                                          DType::F64,  DType::F8E4M3, DType::F8E5M2, DType::F4E2M1};

struct DTypeTraits {
  enum class Kind : uint8_t { Bool, Signed, Unsigned, Float, Storage };

  llvm::StringLiteral name;
  Kind kind;
  unsigned bits;
};

constexpr DTypeTraits traitsOf(DType dtype) {
  using enum DTypeTraits::Kind;
  // clang-format off
  switch (dtype) {
  case DType::Bool:   return {"bool", Bool, 1};
  case DType::I8:     return {"i8", Signed, 8};
  case DType::I16:    return {"i16", Signed, 16};
  case DType::I32:    return {"i32", Signed, 32};
  case DType::I64:    return {"i64", Signed, 64};
  case DType::U8:     return {"u8", Unsigned, 8};
  case DType::U16:    return {"u16", Unsigned, 16};
  case DType::U32:    return {"u32", Unsigned, 32};
  case DType::U64:    return {"u64", Unsigned, 64};
  case DType::F16:    return {"f16", Storage, 16};
  case DType::BF16:   return {"bf16", Storage, 16};
  case DType::F32:    return {"f32", Float, 32};
  case DType::F64:    return {"f64", Float, 64};
  case DType::F8E4M3: return {"f8e4m3", Storage, 8};
  case DType::F8E5M2: return {"f8e5m2", Storage, 8};
  case DType::F4E2M1: return {"f4e2m1", Storage, 4};
  }
  // clang-format on
  llvm_unreachable("not an element type");
}

/// The spelling in source, such as "bf16".
constexpr llvm::StringRef nameOf(DType dtype) { return traitsOf(dtype).name; }
std::optional<DType> parseDType(llvm::StringRef name);

/// 1 for `bool`, 4 for `f4e2m1`.
constexpr unsigned bitWidth(DType dtype) { return traitsOf(dtype).bits; }
/// The size in memory, where `bool` and `f4e2m1` take a whole byte.
constexpr unsigned byteSize(DType dtype) { return (bitWidth(dtype) + 7) / 8; }

constexpr bool isSigned(DType dtype) { return traitsOf(dtype).kind == DTypeTraits::Kind::Signed; }
constexpr bool isUnsigned(DType dtype) {
  return traitsOf(dtype).kind == DTypeTraits::Kind::Unsigned;
}
/// `bool` is not an integer.
constexpr bool isInteger(DType dtype) { return isSigned(dtype) || isUnsigned(dtype); }
/// Whether this is a float that must be cast before arithmetic.
constexpr bool isStorage(DType dtype) { return traitsOf(dtype).kind == DTypeTraits::Kind::Storage; }
constexpr bool isFloat(DType dtype) {
  return traitsOf(dtype).kind == DTypeTraits::Kind::Float || isStorage(dtype);
}

/// The integer type of 8, 16, 32 or 64 bits. There is none of any other width.
constexpr std::optional<DType> integerOf(unsigned bits, bool isSigned) {
  switch (bits) {
  case 8:
    return isSigned ? DType::I8 : DType::U8;
  case 16:
    return isSigned ? DType::I16 : DType::U16;
  case 32:
    return isSigned ? DType::I32 : DType::U32;
  case 64:
    return isSigned ? DType::I64 : DType::U64;
  default:
    return std::nullopt;
  }
}

} // namespace kiln::support

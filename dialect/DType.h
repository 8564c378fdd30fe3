// The language's element types, for code that needs no MLIR.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <array>
#include <cstdint>
#include <optional>

namespace kiln::ir {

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

/// The spelling in source, such as "bf16".
llvm::StringRef nameOf(DType dtype);
std::optional<DType> parseDType(llvm::StringRef name);

/// 1 for `bool`, 4 for `f4e2m1`.
unsigned bitWidth(DType dtype);
/// The size in memory, where `bool` and `f4e2m1` take a whole byte.
inline unsigned byteSize(DType dtype) { return (bitWidth(dtype) + 7) / 8; }

constexpr bool isSigned(DType dtype) { return dtype >= DType::I8 && dtype <= DType::I64; }
constexpr bool isUnsigned(DType dtype) { return dtype >= DType::U8 && dtype <= DType::U64; }
/// `bool` is not an integer.
constexpr bool isInteger(DType dtype) { return isSigned(dtype) || isUnsigned(dtype); }
constexpr bool isFloat(DType dtype) { return dtype >= DType::F16; }
/// Whether this is a float that must be cast before arithmetic.
constexpr bool isStorage(DType dtype) {
  return isFloat(dtype) && dtype != DType::F32 && dtype != DType::F64;
}

} // namespace kiln::ir

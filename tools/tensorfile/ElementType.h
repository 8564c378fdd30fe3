// How the file formats spell each element type.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <kiln/kiln.h>

#include <algorithm>
#include <array>

namespace kiln::tensorfile {

struct ElementType {
  DType dtype;
  unsigned size;
  llvm::StringRef safetensors;
  llvm::StringRef npy; ///< Without the byte order. Empty where .npy cannot name the type.
};

// NumPy has no narrow floats but f16. The others are spelt as the ml_dtypes package saves them.
inline constexpr std::array<ElementType, 15> kElementTypes = {{
    {DType::Bool, 1, "BOOL", "b1"},
    {DType::I8, 1, "I8", "i1"},
    {DType::I16, 2, "I16", "i2"},
    {DType::I32, 4, "I32", "i4"},
    {DType::I64, 8, "I64", "i8"},
    {DType::U8, 1, "U8", "u1"},
    {DType::U16, 2, "U16", "u2"},
    {DType::U32, 4, "U32", "u4"},
    {DType::U64, 8, "U64", "u8"},
    {DType::F16, 2, "F16", "f2"},
    {DType::BF16, 2, "BF16", "V2"},
    {DType::F32, 4, "F32", "f4"},
    {DType::F64, 8, "F64", "f8"},
    {DType::F8E4M3, 1, "F8_E4M3", ""},
    {DType::F8E5M2, 1, "F8_E5M2", "f1"},
}};

/// The type whose `field` is `value`, or null.
template <typename Field>
const ElementType *findElementType(Field ElementType::*field, Field value) {
  const auto *found = std::ranges::find(kElementTypes, value, field);
  return found == kElementTypes.end() ? nullptr : found;
}

/// Throws `std::invalid_argument` for a type that no tensor can have.
inline const ElementType &elementTypeOf(DType dtype) {
  if (const ElementType *type = findElementType(&ElementType::dtype, dtype))
    return *type;
  throw std::invalid_argument("f4e2m1 is a type of tiles, not of tensors");
}

} // namespace kiln::tensorfile

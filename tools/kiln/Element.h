// Single numbers: from the command line, into a tensor, and out of one.
#pragma once

#include "tools/tensorfile/HostTensor.h"

#include "llvm/ADT/StringRef.h"

#include <variant>

namespace kiln::tool {

using tensorfile::HostTensor;

/// Unsigned only above the largest `int64_t`.
using Number = std::variant<bool, int64_t, uint64_t, double>;

bool isFloat(DType dtype);

/// Takes the language's literals, with a sign, and also `true` and `false`.
std::optional<Number> parseNumber(llvm::StringRef text);
double toReal(Number number);
/// With the fewest digits that tell it from the other `f64` values, or `f32` values if `dtype` is
/// narrower.
std::string formatNumber(Number number, DType dtype);

/// The bits of the language's cast of `value` to `dtype`.
uint64_t castBits(double value, DType dtype);
/// The same, but empty if `dtype` is not a float and cannot hold `number` exactly.
std::optional<uint64_t> convertedBits(Number number, DType dtype);

Number numberFromBits(uint64_t bits, DType dtype);
Number elementOf(const HostTensor &tensor, size_t index);

/// Such as "f32[3, 4]".
std::string formatType(const tensorfile::TensorType &type);

} // namespace kiln::tool

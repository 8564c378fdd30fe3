// What is true of each kind of unary and binary operation.
#pragma once

#include "dialect/Types.h"

namespace kiln::ir {

/// The element types that an operation takes.
struct Domain {
  llvm::StringLiteral description;
  bool (*contains)(DType);
};

inline constexpr Domain kArithmetic{"no storage type", [](DType t) { return !isStorage(t); }};
inline constexpr Domain kNumbers{"integers, f32 or f64",
                                 [](DType t) { return t != DType::Bool && !isStorage(t); }};
inline constexpr Domain kBits{"integers or i1", [](DType t) { return !isFloat(t); }};
inline constexpr Domain kIntegers{"integers", isInteger};
inline constexpr Domain kFloats{"f32 or f64", [](DType t) { return isFloat(t) && !isStorage(t); }};
inline constexpr Domain kSingle{"f32", [](DType t) { return t == DType::F32; }};

/// About how much code an operation becomes.
enum class Effort : uint8_t { Instruction, Division, Function };

struct KindTraits {
  Domain domain;
  Effort effort = Effort::Instruction;
  /// Whether its bits may differ between targets.
  bool isInexact = false;
};

KindTraits traitsOf(UnaryKind kind);
KindTraits traitsOf(BinaryKind kind);

} // namespace kiln::ir

// No switch here has a default, so a new kind does not compile until it is described.

#include "dialect/Kinds.h"

namespace kiln::ir {

KindTraits traitsOf(UnaryKind kind) {
  using enum UnaryKind;
  switch (kind) {
  case Neg:
  case Abs:
    return {kNumbers};
  case Not:
    return {kBits};
  case Popcount:
  case Clz:
    return {kIntegers};
  case Floor:
  case Ceil:
  case Trunc:
  case RoundEven:
  case RoundAway:
    return {kFloats};
  case Sqrt:
    return {kFloats, Effort::Function};
  case Rsqrt:
  case Exp:
  case Expm1:
  case Log:
  case Log2:
  case Log1p:
  case Tanh:
  case Sigmoid:
  case Erf:
  case Sin:
  case Cos:
    return {kSingle, Effort::Function};
  case Exp2:
  case ApproxExp2:
  case ApproxLog2:
    return {kSingle};
  case ApproxTanh:
    return {.domain = kSingle, .isInexact = true};
  }
  llvm_unreachable("not a unary kind");
}

KindTraits traitsOf(BinaryKind kind) {
  using enum BinaryKind;
  switch (kind) {
  case Add:
  case Sub:
  case Mul:
    return {kNumbers};
  case Min:
  case Max:
    return {kArithmetic};
  case And:
  case Or:
  case Xor:
    return {kBits};
  case FloorDiv:
  case Mod:
    return {kIntegers, Effort::Division};
  case Shl:
  case Shr:
  case MulHi:
    return {kIntegers};
  case Div:
    return {kFloats, Effort::Division};
  case CopySign:
    return {kFloats};
  case ApproxDiv:
    return {kSingle};
  }
  llvm_unreachable("not a binary kind");
}

} // namespace kiln::ir

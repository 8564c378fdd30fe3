// Keeps constants away from the hardware's approximations.
#pragma once

namespace llvm {
class Module;
} // namespace llvm

namespace kiln::codegen {

/// Replaces each `placeholder::kHide` with an equal value that ptxas cannot prove constant.
///
/// ptxas folds `ex2`, `lg2` and `rcp` of a constant to the correctly rounded value, which is not
/// the hardware's. It finds constants that LLVM does not, so no analysis here could clear an
/// operand. Instead every operand is made to depend on an *opaque* constant, which a thread works
/// out from its launch. That is free where the last steps to the operand have room for one:
///
/// | Step                            | Becomes, with the opaque constant in brackets |
/// |---------------------------------|-----------------------------------------------|
/// | `a * b`                         | `fma(a, b, [-0])`                             |
/// | `a + b`, `a - b`                | `fma(a, [1], b)`, `fma(-b, [1], a)`           |
/// | `fma(a, 2, b)`, `maximum(a, 2)` | `fma(a, [2], b)`, `maximum(a, [2])`           |
///
/// Any other operand, such as a value just loaded, costs one `x + [-0]`. This must follow LLVM's
/// passes, so that it sees the last steps as they will be.
void hideOperands(llvm::Module &module);

} // namespace kiln::codegen

// The built-in functions. Each group is a table in a file of its own under builtins/.
#pragma once

#include "kernels_dsl/frontend/check/Context.h"

namespace kiln::frontend {

struct BuiltinCall {
  Context &context;
  llvm::StringRef name; ///< As it is written at the call.
  llvm::StringRef text;
  /// One for each parameter. An optional one that was left out is `None`.
  std::vector<Operand> arguments;

  const Operand &operator[](size_t index) const { return arguments[index]; }
  ir::TileBuilder &builder() const { return *context.builder; }
};

struct Builtin {
  static constexpr llvm::StringLiteral kAnyNumber = "...";

  llvm::StringLiteral name;
  /// Names with spaces between them. An optional one ends in `?`.
  llvm::StringLiteral parameters;
  llvm::Expected<Value> (*handler)(const BuiltinCall &);
};

/// Null if there is none.
const Builtin *findBuiltin(llvm::StringRef name);
llvm::SmallVector<llvm::StringRef> builtinNames();

/// The narrowest unsigned type that holds the bits of `dtype`.
support::DType carrierOf(support::DType dtype);

llvm::ArrayRef<Builtin> bitcastBuiltins();
llvm::ArrayRef<Builtin> elementwiseBuiltins();
llvm::ArrayRef<Builtin> memoryBuiltins();
llvm::ArrayRef<Builtin> programBuiltins();
llvm::ArrayRef<Builtin> reductionBuiltins();
llvm::ArrayRef<Builtin> sortingBuiltins();
llvm::ArrayRef<Builtin> tileBuiltins();

} // namespace kiln::frontend

// What a kernel declares: its types, parameters and extents. Needs no MLIR.
#pragma once

#include "support/DType.h"

#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace kiln::frontend {

namespace ast {
struct Expr;
} // namespace ast

/// The value of a `const` parameter, or of a scalar's default.
using Constant = std::variant<bool, int64_t, double>;

/// An extent or a default as it was written. `Kernel` evaluates it.
struct Formula {
  std::string text;
  const ast::Expr *syntax = nullptr;
  /// The extent names and `const` parameters that it reads.
  std::vector<std::string> names;
};

/// One axis of a tensor parameter.
struct Axis {
  enum class Kind : uint8_t {
    Extent,   ///< A bare extent name, `formula.text`, which takes its value from the tensor.
    Const,    ///< A bare `const` parameter, `formula.text`, which does too.
    Computed, ///< Anything else, literals included. The tensor must agree with it.
  };

  Kind kind = Kind::Computed;
  Formula formula;
};

struct TypeParameter {
  std::string name;
  std::vector<support::DType> choices; ///< The first is the default.
};

struct Parameter {
  enum class Kind : uint8_t { Tensor, Scalar, Const };
  enum class Access : uint8_t { In, Out, InOut };

  std::string name;
  Kind kind = Kind::Tensor;
  Access access = Access::In;
  bool optional = false;
  /// Empty where `typeParameter` gives it, and for a `const` that has its default's type.
  std::optional<support::DType> dtype;
  std::string typeParameter;
  std::vector<Axis> shape;
  std::optional<Formula> defaultValue;
  std::string text; ///< The whole declaration, such as "out y: T[M, V]".
};

/// `inplace(output, input)`, as indices of parameters.
struct InplacePair {
  unsigned output = 0;
  unsigned input = 0;
};

struct Signature {
  std::string name;
  std::string doc;
  std::vector<TypeParameter> typeParameters;
  std::vector<Parameter> parameters;
  /// The extent names, in order of first appearance. No `const` is among them.
  std::vector<std::string> extents;
  std::vector<InplacePair> inplace;

  const Parameter *findParameter(llvm::StringRef name) const;
  const TypeParameter *findTypeParameter(llvm::StringRef name) const;
};

} // namespace kiln::frontend

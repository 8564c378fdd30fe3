// What a kernel declares: its types, parameters and extents.
#pragma once

#include "support/DType.h"

#include <optional>
#include <string>
#include <vector>

namespace kiln::support {

/// What a kernel may do with a tensor.
enum class Access : uint8_t { In, Out, InOut };

/// An extent or a default as it was written. Its meaning is a `LoweredFormula`.
struct Formula {
  std::string text;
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
  std::vector<DType> choices; ///< The first is the default.
};

struct Parameter {
  enum class Kind : uint8_t { Tensor, Scalar, Const };

  std::string name;
  Kind kind = Kind::Tensor;
  Access access = Access::In;
  bool optional = false;
  /// Empty where `typeParameter` gives it, and for a `const` that has its default's type.
  std::optional<DType> dtype;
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

  unsigned indexOf(const Parameter &parameter) const { return &parameter - parameters.data(); }
  const Parameter *findParameter(llvm::StringRef name) const;
  const TypeParameter *findTypeParameter(llvm::StringRef name) const;
};

} // namespace kiln::support

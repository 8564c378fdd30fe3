// The arguments of a call, by position or by name. A part of <kiln/kiln.h>.
#pragma once

#include <kiln/detail/tensor.h>

#include <initializer_list>

namespace kiln {
namespace detail {
class CArguments;
}

/// Holds the position of a parameter that is left out.
inline constexpr struct Absent {
} absent;
/// Says that an optional parameter is present, to the calls that need no values.
inline constexpr struct Present {
} present;

/// A tensor, a number or a dtype, with a name or without: `x`, `0.5`, `{"scale", 0.5}`. A name is
/// that of a parameter, a type parameter, an extent, or a constant of the kernel's file.
class Argument {
public:
  Argument(Absent) {}
  Argument(Present) { raw.kind = KILN_ARGUMENT_PRESENT; }
  Argument(const Tensor &value) : tensor(value) { raw.kind = KILN_ARGUMENT_TENSOR; }
  Argument(DType value) {
    raw.kind = KILN_ARGUMENT_DTYPE;
    raw.value.dtype = static_cast<kiln_dtype>(value);
  }
  template <typename Number, typename = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Argument(Number value) {
    if constexpr (std::is_floating_point_v<Number>) {
      raw.kind = KILN_ARGUMENT_REAL;
      raw.value.real = static_cast<double>(value);
    } else if constexpr (std::is_signed_v<Number>) {
      raw.kind = KILN_ARGUMENT_INTEGER;
      raw.value.integer = +value;
    } else {
      raw.kind = std::is_same_v<Number, bool> ? KILN_ARGUMENT_BOOL : KILN_ARGUMENT_UNSIGNED;
      raw.value.unsigned_integer = value;
    }
  }

  /// A `const char *` name is borrowed, and a `std::string` is kept.
  template <typename Value, typename = std::enable_if_t<std::is_convertible_v<Value, Argument>>>
  Argument(const char *name, const Value &value) : Argument(value) {
    raw.name = name;
    keptName.clear();
  }
  template <typename Value, typename = std::enable_if_t<std::is_convertible_v<Value, Argument>>>
  Argument(std::string name, const Value &value) : Argument(value) {
    keptName = std::move(name);
  }

private:
  friend class detail::CArguments;

  kiln_argument raw{};
  std::optional<Tensor> tensor;
  std::string keptName;
};

/// The arguments of one call: a braced list or a vector, which it borrows. Those without a name
/// come first.
class Arguments {
public:
  Arguments() = default;
  Arguments(std::initializer_list<Argument> list) : Arguments(list.begin(), list.size()) {}
  Arguments(const std::vector<Argument> &list) : Arguments(list.data(), list.size()) {}
  explicit Arguments(const Argument *first, size_t count) : first(first), count(count) {}

private:
  friend class detail::CArguments;

  const Argument *first = nullptr;
  size_t count = 0;
};

namespace detail {

/// `Arguments` as the C ABI takes them, on the stack unless there are very many.
class CArguments {
public:
  explicit CArguments(Arguments arguments) : size(arguments.count) {
    kiln_tensor *views = fewViews.data();
    if (size > kFew) {
      many.resize(size);
      manyViews.resize(size);
      data = many.data();
      views = manyViews.data();
    }
    for (size_t i = 0; i < size; ++i) {
      const Argument &argument = arguments.first[i];
      data[i] = argument.raw;
      if (!argument.keptName.empty())
        data[i].name = argument.keptName.c_str();
      if (argument.tensor)
        data[i].value.tensor = &(views[i] = argument.tensor->raw());
    }
  }
  CArguments(const CArguments &) = delete;
  CArguments &operator=(const CArguments &) = delete;

private:
  static constexpr size_t kFew = 32;
  std::array<kiln_argument, kFew> few;
  std::array<kiln_tensor, kFew> fewViews;
  std::vector<kiln_argument> many;
  std::vector<kiln_tensor> manyViews;

public:
  kiln_argument *data = few.data();
  size_t size;
};

} // namespace detail
} // namespace kiln

// What an expression stands for while a kernel is checked.
#pragma once

#include "support/Specialization.h"

#include "mlir/IR/Value.h"
#include "llvm/ADT/APInt.h"

#include <memory>
#include <variant>

namespace kiln::frontend {

namespace ast {
struct DefDecl;
struct RecordDecl;
} // namespace ast
struct Builtin;
struct Group;
struct SourceFile;
struct Tensor;
class Value;

using Shape = llvm::SmallVector<int64_t, 5>;
using Values = llvm::SmallVector<Value, 0>;

/// Every constant integer is signed and this wide, which holds the product of any two.
inline constexpr unsigned kIntegerWidth = 264;

/// A call of a function that never gives a value has this result too. But only a test for `None`
/// may look at that, so that it is not taken for a value, or for an argument that was left out.
struct None {
  llvm::StringRef resultOf = {}; ///< The name of such a function.
  bool operator==(const None &) const { return true; }
};

/// A scalar parameter as a default sees it: it is there, but has no value before the launch.
struct Pending {
  llvm::StringRef name;
  bool operator==(const Pending &) const = default;
};

/// An optional parameter that was not given, or an extent that only such parameters have.
struct Absent {
  llvm::StringRef name;
  bool operator==(const Absent &) const = default;
};

struct Function {
  const ast::DefDecl *syntax;
  const SourceFile *file;
  bool operator==(const Function &) const = default;
};

template <typename T, typename Variant>
inline constexpr bool kIsAlternative = false;
template <typename T, typename... Alternatives>
inline constexpr bool kIsAlternative<T, std::variant<Alternatives...>> =
    (std::is_same_v<T, Alternatives> || ...);
template <typename T, typename Variant>
concept AlternativeOf = kIsAlternative<T, Variant>;

/// Only an `mlir::Value`, which is a typed scalar or a tile, exists at run time.
class Value {
public:
  using Variant =
      std::variant<None, bool, llvm::APInt, double, llvm::StringRef, support::DType, mlir::Value,
                   const Tensor *, Absent, Pending, Function, const Builtin *,
                   const ast::RecordDecl *, const SourceFile *, std::shared_ptr<const Group>>;

  /// `None`.
  Value();
  template <AlternativeOf<Variant> T>
  Value(T content) : content(std::in_place_type<T>, std::move(content)) {}
  // Out of line, as a variant's are long.
  Value(const Value &);
  Value(Value &&) noexcept;
  Value &operator=(const Value &);
  Value &operator=(Value &&) noexcept;
  ~Value();

  static Value integer(int64_t number);
  static Value group(Values items, const Tensor *tensor = nullptr,
                     const ast::RecordDecl *record = nullptr);

  template <typename T>
  const T *as() const {
    return std::get_if<T>(&content);
  }
  /// Null for anything known at compile time.
  mlir::Value typed() const { return as<mlir::Value>() ? *as<mlir::Value>() : mlir::Value(); }
  const Group *asGroup() const;
  /// The items of a tuple, which may be a record.
  const Values *asTuple() const;
  /// What names this tuple's items. Null for a plain tuple, and for any other value.
  const ast::RecordDecl *record() const;

  bool isNone() const { return as<None>(); }
  /// Whether this is an untyped constant.
  bool isNumber() const { return as<bool>() || as<llvm::APInt>() || as<double>(); }
  size_t weight() const;

  /// Whether the two are the same constant, bit for bit, or the same run-time value.
  bool isSame(const Value &other) const;

private:
  Variant content;
};

/// A tuple; or, with a tensor, the indices of `tensor[i, j]`, which a load or a store will take.
struct Group {
  Values items;
  const Tensor *tensor = nullptr;
  const ast::RecordDecl *record = nullptr; ///< Names the items of a tuple that is a record.
  size_t weight = 1;                       ///< Counts itself and all that it holds, however deep.
  unsigned depth = 1;
};

struct Tensor {
  const support::Parameter *parameter;
  support::DType dtype;
  mlir::Value view; ///< Null while only constants are evaluated, and so is `shape`.
  Value shape;
};

/// A value, with the source that gave it.
struct Operand {
  Value value;
  llvm::StringRef text;
};

Value valueOf(const support::Constant &constant);

support::DType dtypeOf(mlir::Value value);
/// Empty for a scalar.
llvm::ArrayRef<int64_t> shapeOf(mlir::Value value);

/// Appends the run-time values within `value`, in order.
void appendTyped(const Value &value, llvm::SmallVectorImpl<mlir::Value> &typed);
/// A copy of `value` in which `replace` has been applied to all but the groups, in order.
Value mapLeaves(const Value &value, llvm::function_ref<Value(const Value &)> replace);
/// A copy of `value` whose run-time values are taken from the front of `typed`.
Value replaceTyped(const Value &value, llvm::ArrayRef<mlir::Value> &typed);

/// A constant as it would be written.
std::string spell(const Value &constant);
std::string spell(llvm::ArrayRef<int64_t> shape);
/// Such as "clamp(v, low, high)", cut short if it is long.
std::string spellCall(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> parameters);
/// Such as "a tile f32[4, 32]" or "the constant 3".
std::string describe(const Value &value);

} // namespace kiln::frontend

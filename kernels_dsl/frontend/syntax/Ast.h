// The syntax tree. Every `llvm::StringRef` in it points into the source, and so is a place too.
#pragma once

#include "llvm/ADT/APInt.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/ErrorHandling.h"

#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace kiln::frontend::ast {

enum class Operator : uint8_t {
  Or,
  And,
  Not,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  Is,
  IsNot,
  In,
  NotIn,
  BitOr,
  BitXor,
  BitAnd,
  ShiftLeft,
  ShiftRight,
  Add,
  Subtract,
  Multiply,
  MatrixMultiply,
  Divide,
  FloorDivide,
  Modulo,
  Negate,
  Plus,
  Invert,
  Power,
};

/// Operators that are checked alike.
enum class Family : uint8_t {
  Logical,
  Comparison,
  Bitwise,
  Shift,
  Division,
  Arithmetic, ///< `+`, `-`, `*` and `@`.
  Power,
  Prefix,
};

constexpr Family familyOf(Operator op) {
  using enum Operator;
  // clang-format off
  switch (op) {
  case Or: case And:                            return Family::Logical;
  case Equal: case NotEqual:
  case Less: case LessEqual:
  case Greater: case GreaterEqual:
  case Is: case IsNot: case In: case NotIn:     return Family::Comparison;
  case BitOr: case BitXor: case BitAnd:         return Family::Bitwise;
  case ShiftLeft: case ShiftRight:              return Family::Shift;
  case Divide: case FloorDivide: case Modulo:   return Family::Division;
  case Add: case Subtract:
  case Multiply: case MatrixMultiply:           return Family::Arithmetic;
  case Power:                                   return Family::Power;
  case Not: case Invert:
  case Negate: case Plus:                       return Family::Prefix;
  }
  // clang-format on
  llvm_unreachable("not an operator");
}

constexpr bool isLogical(Operator op) { return familyOf(op) == Family::Logical; }
constexpr bool isComparison(Operator op) { return familyOf(op) == Family::Comparison; }

/// The source from the start of `first` to the end of `last`.
inline llvm::StringRef spanning(llvm::StringRef first, llvm::StringRef last) {
  return {first.begin(), static_cast<size_t>(last.end() - first.begin())};
}

struct Expr;
using ExprPtr = std::unique_ptr<Expr>;

struct Name {
  llvm::StringRef name;
};

/// `std::monostate` is `None`.
struct Literal {
  std::variant<std::monostate, bool, llvm::APInt, double, std::string> value;
};

/// In round brackets, square ones or none.
struct Tuple {
  std::vector<ExprPtr> items;
};

struct Unary {
  Operator op;
  llvm::StringRef symbol;
  ExprPtr operand;
};

struct Link {
  Operator op;
  llvm::StringRef symbol;
  ExprPtr operand;
};

/// Operators of one precedence, as in `a + b - c`. It is flat, so a long sum is not deep.
struct Chain {
  ExprPtr first;
  std::vector<Link> links;
};

struct Conditional {
  ExprPtr condition;
  ExprPtr ifTrue;
  ExprPtr ifFalse;
};

struct Argument {
  llvm::StringRef keyword; ///< Empty for a positional one.
  ExprPtr value;
};

struct Call {
  ExprPtr callee;
  std::vector<Argument> arguments;
};

/// Any part may be null.
struct Slice {
  ExprPtr start;
  ExprPtr stop;
  ExprPtr step;
};

struct Subscript {
  ExprPtr base;
  std::vector<ExprPtr> indices;
};

struct Member {
  ExprPtr base;
  llvm::StringRef name;
};

struct Expr {
  llvm::StringRef text;
  std::variant<Name, Literal, Tuple, Unary, Chain, Conditional, Call, Slice, Subscript, Member>
      node;

  template <typename Node>
  const Node *as() const {
    return std::get_if<Node>(&node);
  }
};

enum class Names : uint8_t {
  All,
  Operands, ///< Not the `f` of `f(x)`, nor the `m` of `m.x`.
};

/// Calls `visit` on the names in `expr`, which may be an assignment's target, from left to right.
void forEachName(const Expr &expr, Names which, llvm::function_ref<void(llvm::StringRef)> visit);

struct Stmt;
using Block = std::vector<Stmt>;

/// `a = b = value`. `a += b` is parsed as `a = a + b`.
struct Assign {
  std::vector<ExprPtr> targets;
  ExprPtr value;
};

struct Evaluate {
  ExprPtr value;
};

struct Branch {
  ExprPtr condition;
  Block body;
};

struct If {
  std::vector<Branch> branches;
  Block otherwise;
};

struct While {
  ExprPtr condition;
  Block body;
};

struct For {
  llvm::StringRef variable;
  ExprPtr sequence;
  Block body;
};

struct Break {};
struct Continue {};
struct Pass {};

struct Return {
  ExprPtr value; ///< May be null.
};

/// `assert`, or the header's `require`.
struct Assert {
  bool isRequire;
  ExprPtr condition;
  ExprPtr message; ///< May be null.
};

/// The header's statements that look like calls.
struct Directive {
  enum class Kind : uint8_t { Grid, Inplace, Schedule };

  Kind kind;
  std::vector<Argument> arguments;
};

struct Stmt {
  llvm::StringRef text; ///< Of one that has a block, only the keyword.
  std::variant<Assign, Evaluate, If, While, For, Break, Continue, Pass, Return, Assert, Directive>
      node;

  template <typename Node>
  const Node *as() const {
    return std::get_if<Node>(&node);
  }
};

struct Import {
  llvm::StringRef text;
  llvm::StringRef name;
  bool isLibrary = false;
};

struct ConstDecl {
  llvm::StringRef name;
  ExprPtr value;
};

struct RecordDecl {
  llvm::StringRef name;
  std::vector<llvm::StringRef> fields;
};

struct DefParameter {
  llvm::StringRef name;
  ExprPtr defaultValue; ///< May be null.
};

struct DefDecl {
  llvm::StringRef name;
  std::vector<DefParameter> parameters;
  Block body;
  bool returnsValue = false; ///< Whether any `return` in it has an expression.
};

struct TypeParameter {
  llvm::StringRef name;
  std::vector<llvm::StringRef> choices;
};

struct KernelParameter {
  llvm::StringRef text;
  llvm::StringRef qualifier; ///< `out`, `inout`, `const` or empty.
  llvm::StringRef name;
  llvm::StringRef type; ///< A `const` may have none.
  bool isTensor = false;
  bool isOptional = false;
  std::vector<ExprPtr> shape;
  ExprPtr defaultValue; ///< May be null.
};

struct KernelDecl {
  llvm::StringRef name;
  std::string doc;
  std::vector<TypeParameter> typeParameters;
  std::vector<KernelParameter> parameters;
  Block header; ///< Its last statement is `grid`.
  Block body;
};

struct File {
  std::string doc;
  std::vector<Import> imports;
  std::vector<ConstDecl> constants;
  std::vector<RecordDecl> records;
  std::vector<DefDecl> defs;
  std::vector<KernelDecl> kernels;
};

} // namespace kiln::frontend::ast

#include "tests/random/Program.h"

#include <algorithm>
#include <numeric>

namespace kiln::fuzz {

using enum Expr::Kind;

int64_t countOf(const Dims &shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

Dims broadcastShapes(const Dims &a, const Dims &b) {
  Dims result = a.empty() ? b : a;
  for (size_t axis = 0; axis < b.size(); ++axis)
    result.at(axis) = std::max(result.at(axis), b[axis]);
  return result;
}

Expr literal(Element type, Bits bits) {
  return {Literal, {type}, "", {}, {static_cast<int64_t>(bits)}};
}
Expr integer(int64_t value, Element type) {
  return literal(type, convert(Element::I64, type, value));
}
Expr named(const std::string &name, const Type &type) { return {Name, type, name}; }
Expr arange(int64_t size) { return {Arange, {Element::I64, {size}}}; }

Expr op(const std::string &function, std::vector<Expr> operands) {
  static const std::set<std::string> kPredicates = {
      "==", "!=", "<", "<=", ">", ">=", "is_nan", "is_finite"};
  Type type{kPredicates.contains(function) ? Element::Bool : operands.back().type.element};
  for (const Expr &operand : operands)
    type.shape = broadcastShapes(type.shape, operand.type.shape);
  return {Elementwise, type, function, std::move(operands)};
}

Expr op(const std::string &function, Expr a, int64_t b) {
  if (a.kind == Literal && a.type.element == Element::I64) {
    Expr folded = op(function, {a, integer(b)});
    return literal(folded.type.element,
                   exactFunction(function, Element::I64)(Element::I64, a.numbers[0], b, 0));
  }
  Expr second = integer(b, a.type.element);
  return op(function, {std::move(a), std::move(second)});
}

static Expr retype(Expr::Kind kind, Expr value, const Type &type) {
  if (value.type == type)
    return value;
  return {kind, type, "", {std::move(value)}};
}

Expr cast(Expr value, Element to) {
  Type type{to, value.type.shape};
  return retype(Cast, std::move(value), type);
}

Expr broadcast(Expr value, const Dims &shape) {
  Type type{value.type.element, shape};
  return retype(Broadcast, std::move(value), type);
}

Expr reshape(Expr value, const Dims &shape) {
  if (value.type.shape.empty())
    return broadcast(std::move(value), shape);
  if (shape.empty())
    return slice(reshape(std::move(value), {1}), 0, 0, 1, false);
  Type type{value.type.element, shape};
  return retype(Reshape, std::move(value), type);
}

Expr slice(Expr value, int64_t axis, int64_t start, int64_t size, bool keepAxis) {
  Type type = value.type;
  type.shape[axis] = size;
  if (!keepAxis)
    type.shape.erase(type.shape.begin() + axis);
  return {Slice, type, "", {std::move(value)}, {axis, start}};
}

Expr transpose(Expr value, const Dims &order) {
  Type type{value.type.element};
  for (int64_t axis : order)
    type.shape.push_back(value.type.shape[axis]);
  return {Transpose, type, "", {std::move(value)}, order};
}

Element resultOfDot(Element operands) { return isFloat(operands) ? Element::F32 : Element::I32; }

Expr dot(Expr a, Expr b, Expr start) {
  Type type{resultOfDot(a.type.element), {a.type.shape[0], b.type.shape[1]}};
  return {Dot, type, "dot", {std::move(a), std::move(b), std::move(start)}};
}

const TensorParameter &Program::tensor(const std::string &name) const {
  return *std::ranges::find(tensors, name, &TensorParameter::name);
}

void forEachExpr(const Expr &root, const std::function<void(const Expr &)> &visit) {
  visit(root);
  for (const Expr &operand : root.operands)
    forEachExpr(operand, visit);
}

void forEachExpr(const Block &block, const std::function<void(const Expr &)> &visit) {
  for (const Statement &statement : block) {
    for (const Expr &value : statement.values)
      forEachExpr(value, visit);
    forEachExpr(statement.body, visit);
    forEachExpr(statement.orElse, visit);
  }
}

std::set<std::string> namesIn(const Block &block) {
  std::set<std::string> names;
  forEachExpr(block, [&](const Expr &expr) {
    if (expr.kind == Name || expr.kind == Constant || expr.kind == Has)
      names.insert(expr.name);
    else if (expr.kind == Access)
      names.insert(expr.tensor);
  });
  return names;
}

void pruneParameters(Program &program) {
  auto namesOf = [](const std::vector<Expr> &list) {
    return namesIn({{Statement::Kind::Return, {}, list}});
  };
  std::set<std::string> used = namesIn(program.body), inShapes;
  for (TensorParameter &tensor : program.tensors)
    if (!used.contains(tensor.inplaceOf)) {
      tensor.inplaceOf.clear();
      tensor.aliased = false;
    }
  std::erase_if(program.tensors, [&](const auto &tensor) { return !used.contains(tensor.name); });

  for (const TensorParameter &tensor : program.tensors)
    inShapes.merge(namesOf(tensor.extents));
  used.merge(namesOf(program.grid));
  used.merge(namesOf(program.requirements));
  std::erase_if(program.scalars, [&](const ScalarParameter &scalar) {
    return !used.contains(scalar.name) && !inShapes.contains(scalar.name);
  });
  for (ScalarParameter &scalar : program.scalars)
    if (scalar.isExtent() && !inShapes.contains(scalar.name))
      scalar.role = ScalarParameter::Role::RunTime;
}

} // namespace kiln::fuzz

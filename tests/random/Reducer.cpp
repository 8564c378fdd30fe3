#include "tests/random/Reducer.h"

#include <ranges>
#include <utility>

namespace kiln::fuzz {
namespace {

/// Edits the program in place, and undoes each edit that loses the fault.
class Reducer {
public:
  Reducer(Program &program, const std::function<bool(const Program &)> &keepsFault)
      : program(program), keepsFault(keepsFault) {}

  /// Says whether anything changed.
  bool round() {
    changed = false;
    removeStatements(program.body);
    for (size_t i = program.requirements.size(); i-- > 0;)
      attempt(program.requirements, spliced(program.requirements, i, {}));
    if (program.typeParameter)
      attempt(program.typeParameter, {});
    simplify(program.body);
    simplifyLaunch();
    pruneParameters(program);
    return changed;
  }

private:
  template <typename T>
  bool attempt(T &part, T replacement) {
    std::swap(part, replacement);
    Program candidate = program;
    pruneParameters(candidate);
    if (!keepsFault(candidate)) {
      std::swap(part, replacement);
      return false;
    }
    return changed = true;
  }

  template <typename T>
  static std::vector<T> spliced(std::vector<T> list, size_t at, const std::vector<T> &replacement) {
    list.insert(list.erase(list.begin() + at), replacement.begin(), replacement.end());
    return list;
  }

  /// Later statements go first, which frees the values that they read.
  void removeStatements(Block &block) {
    using enum Statement::Kind;
    for (size_t i = block.size(); i-- > 0;) {
      Statement statement = block[i];
      if (attempt(block, spliced(block, i, {})))
        continue;
      Block unwrapped = statement.body;
      if (statement.kind == For || statement.kind == Unroll)
        unwrapped.insert(unwrapped.begin(),
                         {Assign, statement.names, {cast(statement.values[0], Element::I64)}});
      if (statement.kind == Call && !unwrapped.empty() && unwrapped.back().kind == Return) {
        unwrapped.back() = {Assign, statement.names, unwrapped.back().values};
        unwrapped.resize(unwrapped.size() - statement.names.empty(), {Assign});
      }
      if ((!unwrapped.empty() && attempt(block, spliced(block, i, unwrapped))) ||
          (!statement.orElse.empty() && attempt(block, spliced(block, i, statement.orElse))))
        continue;
      removeStatements(block[i].body);
      removeStatements(block[i].orElse);
    }
  }

  void simplify(Block &block) {
    for (Statement &statement : std::views::reverse(block)) {
      bool isOneValue = statement.kind != Statement::Kind::Write &&
                        statement.names.size() <= statement.values.size();
      for (Expr &value : statement.values)
        isOneValue ? simplify(value) : simplifyOperands(value);
      simplify(statement.body);
      simplify(statement.orElse);
    }
  }

  static int sizeOf(const Expr &expr) {
    int size = 0;
    forEachExpr(expr, [&](const Expr &part) { size += part.kind == Expr::Kind::Access ? 3 : 1; });
    return size;
  }

  /// Smaller expressions of the same type.
  static std::vector<Expr> replacementsFor(const Expr &expr) {
    const auto &[element, shape] = expr.type;
    std::vector<Expr> replacements{broadcast(integer(1, element), shape)};
    if (!shape.empty())
      replacements.push_back(cast(reshape(arange(countOf(shape)), shape), element));
    for (const Expr &operand : expr.operands)
      if (operand && countOf(operand.type.shape) == countOf(shape))
        replacements.push_back(cast(reshape(operand, shape), element));
    std::erase_if(replacements, [&](const Expr &other) { return sizeOf(other) >= sizeOf(expr); });
    return replacements;
  }

  void simplify(Expr &expr) {
    for (const Expr &replacement : replacementsFor(expr))
      if (attempt(expr, replacement))
        return simplify(expr);
    simplifyOperands(expr);
  }

  void simplifyOperands(Expr &expr) {
    if (expr.kind == Expr::Kind::Access) {
      if (expr.mask())
        attempt(expr.operands[expr.indexCount()], {});
      if (expr.name == "load" && expr.payload())
        attempt(expr.operands.back(), {});
    }
    if (expr.kind == Expr::Kind::Dot && expr.operands.back())
      attempt(expr.operands.back(), {});
    for (Expr &operand : expr.operands)
      simplify(operand);
  }

  void simplifyLaunch() {
    pruneParameters(program);
    for (Expr &size : program.grid)
      if (size.kind != Expr::Kind::Literal || size.numbers[0] > 1)
        attempt(size, integer(1));
    for (TensorParameter &tensor : program.tensors) {
      for (Dims *list : {&tensor.view.order, &tensor.view.steps})
        if (!list->empty())
          attempt(*list, {});
      for (int64_t *number : {&tensor.view.padding, &tensor.view.offset})
        if (*number != 0)
          attempt(*number, {});
    }
    for (int *field : {&program.unroll, &program.stages, &program.cluster, &program.pack})
      if (*field != 1)
        attempt(*field, 1);
    for (std::string *extra : {&program.otherTarget, &program.tidiedFirst})
      if (!extra->empty())
        attempt(*extra, {});
    if (program.checked)
      attempt(program.checked, false);
    while (program.warps > 1 && attempt(program.warps, program.warps / 2)) {
    }
  }

  Program &program;
  const std::function<bool(const Program &)> &keepsFault;
  bool changed = false;
};

} // namespace

Program reduce(Program program, const std::function<bool(const Program &)> &keepsFault) {
  for (Reducer reducer(program, keepsFault); reducer.round();) {
  }
  return program;
}

} // namespace kiln::fuzz

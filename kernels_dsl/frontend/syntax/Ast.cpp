#include "kernels_dsl/frontend/syntax/Ast.h"

namespace kiln::frontend::ast {
namespace {

struct NameFinder {
  Names which;
  llvm::function_ref<void(llvm::StringRef)> visit;

  void enter(const ExprPtr &expr) const {
    if (expr)
      std::visit(*this, expr->node);
  }
  void enter(const std::vector<ExprPtr> &exprs) const {
    for (const ExprPtr &expr : exprs)
      enter(expr);
  }
  void enterHead(const ExprPtr &expr) const {
    if (which == Names::All || !expr->as<Name>())
      enter(expr);
  }
  template <typename... Children>
  void enterAll(const Children &...children) const {
    (enter(children), ...);
  }

  void operator()(const Name &node) const { visit(node.name); }
  void operator()(const Literal &) const {}
  void operator()(const Tuple &node) const { enter(node.items); }
  void operator()(const Unary &node) const { enter(node.operand); }
  void operator()(const Chain &node) const {
    enter(node.first);
    for (const Link &link : node.links)
      enter(link.operand);
  }
  void operator()(const Conditional &node) const {
    enterAll(node.ifTrue, node.condition, node.ifFalse);
  }
  void operator()(const Call &node) const {
    enterHead(node.callee);
    for (const Argument &argument : node.arguments)
      enter(argument.value);
  }
  void operator()(const Slice &node) const { enterAll(node.start, node.stop, node.step); }
  void operator()(const Subscript &node) const { enterAll(node.base, node.indices); }
  void operator()(const Member &node) const { enterHead(node.base); }
};

} // namespace

void forEachName(const Expr &expr, Names which, llvm::function_ref<void(llvm::StringRef)> visit) {
  std::visit(NameFinder{which, visit}, expr.node);
}

} // namespace kiln::frontend::ast

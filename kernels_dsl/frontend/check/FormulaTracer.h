// Walks the parts of a formula that read an open name, such as an extent, and has a
// `FormulaBuilder` emit their steps. Every other part it leaves to the checker.
#pragma once

#include "kernels_dsl/frontend/check/Expression.h"
#include "kernels_dsl/frontend/check/FormulaBuilder.h"

#include <map>
#include <variant>

namespace kiln::frontend {

/// A value that is known now, or one that a step computes.
using Term = std::variant<Value, Register>;

llvm::Expected<Register> toRegister(FormulaBuilder &builder, const Term &term);

/// Any error means only that the formula gets no steps.
class FormulaTracer {
public:
  FormulaTracer(Context &context, FormulaBuilder &builder) : context(context), builder(builder) {}

  /// Makes a name of the current frame open.
  void bind(llvm::StringRef name, Register value) { variables[name] = value; }
  llvm::Expected<Term> trace(const ast::Expr &expr);

private:
  /// Empty for a name whose values on two paths cannot be merged.
  using Variables = std::map<llvm::StringRef, std::optional<Term>>;
  using Traced = llvm::Expected<Term>;
  using Side = llvm::function_ref<Traced()>;

  /// One inlined call.
  struct Activation {
    std::optional<Term> result;
    bool hasReturned = false; ///< On every path that reaches the current statement.
  };

  bool isOpen(const ast::Expr &expr) const;
  Traced evaluateKnown(const ast::Expr &expr);
  Traced traceCondition(const ast::Expr &expr);
  Traced traceChain(const ast::Chain &chain);
  Traced traceComparisons(const ast::Expr &syntax, const Term &left,
                          llvm::ArrayRef<ast::Link> links);
  Traced apply(const ast::Expr &first, const ast::Link &link, const Term &a, const Term &b);
  Traced choose(const Term &condition, Side ifTrue, Side ifFalse);
  Traced merge(Register condition, const Term &ifTrue, const Term &ifFalse);

  Traced traceCall(const ast::Call &call, llvm::StringRef text);
  Traced inlineDef(const Function &function, const ast::Call &call, llvm::ArrayRef<Term> arguments,
                   llvm::StringRef text);
  llvm::Error run(const ast::Block &block, Activation &activation);
  llvm::Error run(const ast::Stmt &statement, Activation &activation);
  llvm::Error runBranches(llvm::ArrayRef<ast::Branch> branches, const ast::Block &otherwise,
                          Activation &activation);
  llvm::Error runLoop(const ast::For &loop, Activation &activation);
  Variables merge(Register condition, Variables ifTrue, Variables ifFalse);

  Context &context;
  FormulaBuilder &builder;
  /// The kernel's open names; or, within a call, all of its variables.
  Variables variables;
};

} // namespace kiln::frontend

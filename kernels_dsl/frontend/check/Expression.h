// Evaluates expressions. Each kind has a file of its own.
#pragma once

#include "kernels_dsl/frontend/check/Context.h"

namespace kiln::frontend {

llvm::Expected<Operand> evaluateOperand(Context &context, const ast::Expr &expr);
/// A scalar `bool`, constant or not.
llvm::Expected<Value> evaluateCondition(Context &context, const ast::Expr &expr);
/// Refuses one that is past the limits. With `record`, there is an item for each of its fields.
llvm::Expected<Value> makeTuple(Context &context, llvm::StringRef place, Values items,
                                const ast::RecordDecl *record = nullptr);

// Name.cpp
llvm::Expected<Value> evaluate(Context &context, const ast::Name &node, llvm::StringRef text);
llvm::Expected<Value> evaluate(Context &context, const ast::Member &node, llvm::StringRef text);
llvm::Expected<Value> evaluateConstant(Context &context, const SourceFile &file,
                                       const ast::ConstDecl &constant, llvm::StringRef use);

// Operator.cpp
llvm::Expected<Value> evaluate(Context &context, const ast::Unary &node, llvm::StringRef text);
llvm::Expected<Value> evaluate(Context &context, const ast::Chain &node, llvm::StringRef text);
/// Any operator of two values but `and`, `or` and the comparisons.
llvm::Expected<Value> applyOperator(Context &context, const ast::Link &link, const Operand &lhs,
                                    const Operand &rhs);

// Comparison.cpp
/// `left` is the syntax of `lhs`.
llvm::Expected<Value> compare(Context &context, const ast::Expr &left, const ast::Link &link,
                              const Operand &lhs, const Operand &rhs);

// ShortCircuit.cpp
llvm::Expected<Value> evaluate(Context &context, const ast::Conditional &node,
                               llvm::StringRef text);
llvm::Expected<Value> evaluateLogical(Context &context, const ast::Chain &node);
llvm::Expected<Value> evaluateComparisons(Context &context, const ast::Chain &node,
                                          llvm::StringRef text);

// Subscript.cpp
llvm::Expected<Value> evaluate(Context &context, const ast::Subscript &node, llvm::StringRef text);

// Call.cpp
/// What a `def` gives where it ends with no value.
Value emptyResultOf(const ast::DefDecl &def);
struct CallArgument {
  llvm::StringRef keyword;
  Operand operand;
};
llvm::Expected<Value> evaluate(Context &context, const ast::Call &node, llvm::StringRef text);
llvm::Expected<Value> call(Context &context, const Operand &callee,
                           llvm::ArrayRef<CallArgument> arguments, llvm::StringRef text);

} // namespace kiln::frontend

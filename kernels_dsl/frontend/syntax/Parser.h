// A recursive-descent parser. Its rules are in ParseDeclaration, ParseStatement and
// ParseExpression.
#pragma once

#include "kernels_dsl/frontend/source/Diagnostics.h"
#include "kernels_dsl/frontend/syntax/Ast.h"
#include "kernels_dsl/frontend/syntax/Lexer.h"
#include "support/Try.h"

namespace kiln::frontend {

/// The tree points into `source`. Parsing stops at the first error.
llvm::Expected<ast::File> parse(const Source &source);

class Parser {
public:
  Parser(const Source &source, std::vector<Token> tokens)
      : source(source), tokens(std::move(tokens)) {}

  llvm::Expected<ast::File> parseFile();

private:
  using Parsed = llvm::Expected<ast::ExprPtr>;

  const Token &peek(size_t ahead = 0) const {
    return tokens[std::min(position + ahead, tokens.size() - 1)];
  }
  llvm::StringRef advance() { return tokens[position++].text; }
  bool accept(llvm::StringRef spelling);
  bool accept(Token::Kind kind);
  llvm::Error expect(llvm::StringRef spelling);
  llvm::Expected<llvm::StringRef> expectName(llvm::StringRef what);
  llvm::Error expectEndOfLine();
  /// An error at the next token, where `what` should have been.
  llvm::Error unexpected(llvm::StringRef what) const;
  /// The source from `start` to the end of the last token taken.
  llvm::StringRef since(llvm::StringRef start) const {
    return ast::spanning(start, tokens[position - 1].text);
  }
  template <typename Node>
  ast::ExprPtr finish(llvm::StringRef start, Node node) const {
    return std::make_unique<ast::Expr>(ast::Expr{since(start), std::move(node)});
  }
  /// Items with commas between them, and perhaps after, up to and including `closing`.
  llvm::Error parseList(llvm::StringRef closing, llvm::function_ref<llvm::Error()> parseItem);
  /// Goes one level deeper. The caller restores `depth`.
  llvm::Error descend();

  llvm::Expected<ast::Import> parseImport();
  llvm::Expected<ast::ConstDecl> parseConst();
  llvm::Expected<ast::RecordDecl> parseRecord();
  llvm::Expected<ast::DefDecl> parseDef();
  llvm::Expected<ast::KernelDecl> parseKernel();
  llvm::Expected<ast::TypeParameter> parseTypeParameter();
  llvm::Expected<ast::KernelParameter> parseKernelParameter();
  llvm::Error splitHeader(ast::KernelDecl &kernel, ast::Block statements) const;
  llvm::Error checkHeader(llvm::ArrayRef<ast::Stmt> statements, bool isNested) const;

  llvm::Expected<ast::Block> parseBlock();
  llvm::Expected<ast::Block> parseLoopBody();
  llvm::Error parseLine(ast::Block &block);
  llvm::Error parseSimpleStatements(ast::Block &block);
  bool atRequire() const;
  llvm::Expected<ast::Stmt> parseSimpleStatement();
  llvm::Expected<ast::Stmt> parseIf();
  llvm::Expected<ast::Stmt> parseWhile();
  llvm::Expected<ast::Stmt> parseFor();
  llvm::Expected<ast::Stmt> parseAssert();
  llvm::Expected<ast::Stmt> parseDirective(ast::Directive::Kind kind);
  llvm::Expected<ast::Stmt> parseAssignment();
  llvm::Error checkTarget(const ast::Expr &target) const;

  bool atExpression(size_t ahead = 0) const;
  /// The operator of `+=` and its kin, if one comes next.
  std::optional<ast::Operator> peekAugmented() const;
  /// An expression, or a tuple with no brackets.
  Parsed parseExpressions();
  Parsed parseExpression();
  Parsed parseOperators(unsigned lowest);
  Parsed parsePrefix(unsigned lowest);
  Parsed parsePostfix();
  Parsed parseAtom();
  Parsed parseBracketed();
  Parsed parseIndex();
  llvm::Expected<std::string> parseStrings();
  llvm::Error parseItems(llvm::StringRef closing, std::vector<ast::ExprPtr> &items);
  llvm::Expected<std::vector<ast::Argument>> parseArguments();

  const Source &source;
  std::vector<Token> tokens;
  size_t position = 0;
  unsigned depth = 0;
  bool inLoop = false;
  bool inHeader = false;
  bool sawReturnedValue = false;
};

} // namespace kiln::frontend

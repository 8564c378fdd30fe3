// Blocks and statements.

#include "kernels_dsl/frontend/syntax/Parser.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/SaveAndRestore.h"

namespace kiln::frontend {
namespace {

using Kind = Token::Kind;

constexpr llvm::StringLiteral kDeclarations[] = {"import", "const", "record", "def", "kernel"};

/// They are ordinary names here, but two names in a row can only be a try at the statement.
constexpr llvm::StringLiteral kPythonStatements[] = {"class",    "del",   "from", "global",
                                                     "nonlocal", "raise", "with", "yield"};

} // namespace

llvm::Expected<ast::Block> Parser::parseBlock() {
  llvm::SaveAndRestore level(depth);
  KILN_TRY(expect(":"));
  ast::Block block;
  if (!accept(Kind::Newline)) {
    KILN_TRY(descend());
    KILN_TRY(parseSimpleStatements(block));
    return block;
  }
  if (!accept(Kind::Indent))
    return unexpected("an indented block");
  KILN_TRY(descend());
  while (!accept(Kind::Dedent))
    KILN_TRY(parseLine(block));
  return block;
}

llvm::Expected<ast::Block> Parser::parseLoopBody() {
  llvm::SaveAndRestore loop(inLoop, true);
  return parseBlock();
}

llvm::Error Parser::parseLine(ast::Block &block) {
  if (peek().is("if"))
    block.push_back(KILN_TRY(parseIf()));
  else if (peek().is("while"))
    block.push_back(KILN_TRY(parseWhile()));
  else if (peek().is("for"))
    block.push_back(KILN_TRY(parseFor()));
  else
    return parseSimpleStatements(block);
  return llvm::Error::success();
}

llvm::Error Parser::parseSimpleStatements(ast::Block &block) {
  do
    block.push_back(KILN_TRY(parseSimpleStatement()));
  while (accept(";") && peek().kind != Kind::Newline);
  return expectEndOfLine();
}

/// Outside a header, `require (...)` may be a call, unless a message follows it.
bool Parser::atRequire() const {
  if (!peek().is("require") || !atExpression(1))
    return false;
  if (inHeader || peek(1).kind != Kind::Symbol)
    return true;
  size_t end = 1;
  while (peek(end).kind != Kind::Newline && !peek(end).is(";"))
    ++end;
  return peek(end - 1).kind == Kind::String;
}

llvm::Expected<ast::Stmt> Parser::parseSimpleStatement() {
  llvm::StringRef word = peek().text;
  if (accept("pass"))
    return ast::Stmt{word, ast::Pass{}};
  if (accept("break") || accept("continue")) {
    if (!inLoop)
      return diagnose(source, word, Diag::JumpOutsideLoop, {word});
    return word == "break" ? ast::Stmt{word, ast::Break{}} : ast::Stmt{word, ast::Continue{}};
  }
  if (accept("return")) {
    ast::Return node;
    if (atExpression())
      node.value = KILN_TRY(parseExpressions());
    sawReturnedValue |= node.value != nullptr;
    return ast::Stmt{since(word), std::move(node)};
  }
  if (word == "assert" || atRequire())
    return parseAssert();
  if (inHeader && peek(1).is("(")) {
    if (word == "grid")
      return parseDirective(ast::Directive::Kind::Grid);
    if (word == "inplace")
      return parseDirective(ast::Directive::Kind::Inplace);
    if (word == "schedule")
      return parseDirective(ast::Directive::Kind::Schedule);
  }

  if (peek(1).kind == Kind::Name) {
    if (llvm::is_contained(kDeclarations, word))
      return diagnose(source, word, Diag::NestedDeclaration, {word});
    if (llvm::is_contained(kPythonStatements, word))
      return diagnose(source, word, Diag::PythonOnly, {word, ""});
  }
  if (!atExpression())
    return unexpected("a statement");
  return parseAssignment();
}

llvm::Expected<ast::Stmt> Parser::parseIf() {
  llvm::StringRef keyword = advance();
  ast::If node;
  do {
    ast::Branch &branch = node.branches.emplace_back();
    branch.condition = KILN_TRY(parseExpression());
    branch.body = KILN_TRY(parseBlock());
  } while (accept("elif"));
  if (accept("else"))
    node.otherwise = KILN_TRY(parseBlock());
  return ast::Stmt{keyword, std::move(node)};
}

llvm::Expected<ast::Stmt> Parser::parseWhile() {
  llvm::StringRef keyword = advance();
  ast::While node;
  node.condition = KILN_TRY(parseExpression());
  node.body = KILN_TRY(parseLoopBody());
  return ast::Stmt{keyword, std::move(node)};
}

llvm::Expected<ast::Stmt> Parser::parseFor() {
  llvm::StringRef keyword = advance();
  ast::For node;
  node.variable = KILN_TRY(expectName("the name of the loop's variable"));
  KILN_TRY(expect("in"));
  node.sequence = KILN_TRY(parseExpression());
  node.body = KILN_TRY(parseLoopBody());
  return ast::Stmt{keyword, std::move(node)};
}

llvm::Expected<ast::Stmt> Parser::parseAssert() {
  llvm::StringRef keyword = advance();
  ast::Assert node{keyword == "require", nullptr, nullptr};
  node.condition = KILN_TRY(parseExpression());
  if (accept(","))
    node.message = KILN_TRY(parseExpression());
  return ast::Stmt{since(keyword), std::move(node)};
}

llvm::Expected<ast::Stmt> Parser::parseDirective(ast::Directive::Kind kind) {
  llvm::StringRef word = advance();
  inHeader = kind != ast::Directive::Kind::Grid;
  std::vector<ast::Argument> arguments = KILN_TRY(parseArguments());
  return ast::Stmt{since(word), ast::Directive{kind, std::move(arguments)}};
}

llvm::Expected<ast::Stmt> Parser::parseAssignment() {
  llvm::StringRef start = peek().text;
  ast::ExprPtr value = KILN_TRY(parseExpressions());
  ast::Assign node;
  if (std::optional<ast::Operator> op = peekAugmented()) {
    KILN_TRY(checkTarget(*value));
    if (!value->as<ast::Name>())
      return unexpected("'=' after a tuple of names");
    node.targets.push_back(std::make_unique<ast::Expr>(ast::Expr{start, *value->as<ast::Name>()}));
    llvm::StringRef symbol = advance().drop_back();
    ast::ExprPtr operand = KILN_TRY(parseExpressions());
    ast::Chain chain{std::move(value), {}};
    chain.links.push_back({*op, symbol, std::move(operand)});
    value = finish(start, std::move(chain));
  } else {
    while (accept("=")) {
      KILN_TRY(checkTarget(*value));
      node.targets.push_back(std::move(value));
      value = KILN_TRY(parseExpressions());
    }
  }
  if (node.targets.empty())
    return ast::Stmt{since(start), ast::Evaluate{std::move(value)}};
  node.value = std::move(value);
  return ast::Stmt{since(start), std::move(node)};
}

llvm::Error Parser::checkTarget(const ast::Expr &target) const {
  if (const auto *tuple = target.as<ast::Tuple>()) {
    for (const ast::ExprPtr &item : tuple->items)
      KILN_TRY(checkTarget(*item));
  } else if (target.as<ast::Subscript>()) {
    return diagnose(source, target.text, Diag::AssignToElement, {excerpt(target.text)});
  } else if (target.as<ast::Member>()) {
    return diagnose(source, target.text, Diag::AssignToMember, {excerpt(target.text)});
  } else if (!target.as<ast::Name>()) {
    return diagnose(source, target.text, Diag::AssignToExpression, {excerpt(target.text)});
  }
  return llvm::Error::success();
}

} // namespace kiln::frontend

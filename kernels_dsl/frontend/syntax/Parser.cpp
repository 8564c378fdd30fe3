#include "kernels_dsl/frontend/syntax/Parser.h"

#include "kernels_dsl/frontend/source/Limits.h"

namespace kiln::frontend {
namespace {

std::string describe(const Token &token) {
  switch (token.kind) {
  case Token::Kind::Newline:
    return "the end of the line";
  case Token::Kind::Indent:
    return "an indented line";
  case Token::Kind::Dedent:
    return "the end of the block";
  case Token::Kind::End:
    return "the end of the file";
  case Token::Kind::String:
    return "a string";
  default:
    return "'" + excerpt(token.text) + "'";
  }
}

} // namespace

llvm::Expected<ast::File> parse(const Source &source) {
  std::vector<Token> tokens = KILN_TRY(lex(source));
  return Parser(source, std::move(tokens)).parseFile();
}

bool Parser::accept(llvm::StringRef spelling) {
  bool matches = peek().is(spelling);
  position += matches;
  return matches;
}

bool Parser::accept(Token::Kind kind) {
  bool matches = peek().kind == kind;
  position += matches;
  return matches;
}

llvm::Error Parser::expect(llvm::StringRef spelling) {
  return accept(spelling) ? llvm::Error::success() : unexpected("'" + spelling.str() + "'");
}

llvm::Expected<llvm::StringRef> Parser::expectName(llvm::StringRef what) {
  if (peek().kind != Token::Kind::Name)
    return unexpected(what);
  return advance();
}

llvm::Error Parser::expectEndOfLine() {
  return accept(Token::Kind::Newline) ? llvm::Error::success() : unexpected("the end of the line");
}

llvm::Error Parser::unexpected(llvm::StringRef what) const {
  return diagnose(source, peek().text, Diag::Expected, {what, describe(peek())});
}

llvm::Error Parser::parseList(llvm::StringRef closing,
                              llvm::function_ref<llvm::Error()> parseItem) {
  while (!accept(closing)) {
    KILN_TRY(parseItem());
    if (!accept(",") && !peek().is(closing))
      return unexpected("',' or '" + closing.str() + "'");
  }
  return llvm::Error::success();
}

llvm::Error Parser::descend() {
  if (++depth > kMaxNesting)
    return diagnose(source, peek().text, Diag::NestedTooDeep, {kMaxNesting});
  return llvm::Error::success();
}

} // namespace kiln::frontend

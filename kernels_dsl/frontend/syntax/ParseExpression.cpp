// Expressions, with Python's precedence.

#include "kernels_dsl/frontend/syntax/Literals.h"
#include "kernels_dsl/frontend/syntax/Parser.h"

#include "llvm/Support/SaveAndRestore.h"

namespace kiln::frontend {
namespace {

using ast::Operator;
using Kind = Token::Kind;

enum Precedence : unsigned {
  kOr,
  kAnd,
  kNot,
  kComparison,
  kBitOr,
  kBitXor,
  kBitAnd,
  kShift,
  kSum,
  kProduct,
  kSign,
  kPower,
};

struct Spelling {
  llvm::StringLiteral first;
  Operator op;
  Precedence precedence;
  llvm::StringLiteral second = "";
};

constexpr Spelling kInfix[] = {
    {"+", Operator::Add, kSum},
    {"-", Operator::Subtract, kSum},
    {"*", Operator::Multiply, kProduct},
    {"@", Operator::MatrixMultiply, kProduct},
    {"/", Operator::Divide, kProduct},
    {"//", Operator::FloorDivide, kProduct},
    {"%", Operator::Modulo, kProduct},
    {"**", Operator::Power, kPower},
    {"<<", Operator::ShiftLeft, kShift},
    {">>", Operator::ShiftRight, kShift},
    {"&", Operator::BitAnd, kBitAnd},
    {"^", Operator::BitXor, kBitXor},
    {"|", Operator::BitOr, kBitOr},
    {"==", Operator::Equal, kComparison},
    {"!=", Operator::NotEqual, kComparison},
    {"<", Operator::Less, kComparison},
    {"<=", Operator::LessEqual, kComparison},
    {">", Operator::Greater, kComparison},
    {">=", Operator::GreaterEqual, kComparison},
    {"is", Operator::IsNot, kComparison, "not"},
    {"is", Operator::Is, kComparison},
    {"not", Operator::NotIn, kComparison, "in"},
    {"in", Operator::In, kComparison},
    {"and", Operator::And, kAnd},
    {"or", Operator::Or, kOr},
};

constexpr Spelling kPrefix[] = {
    {"-", Operator::Negate, kSign},
    {"+", Operator::Plus, kSign},
    {"~", Operator::Invert, kSign},
    {"not", Operator::Not, kNot},
};

const Spelling *lookUp(llvm::ArrayRef<Spelling> table, llvm::StringRef first,
                       llvm::StringRef second = {}) {
  for (const Spelling &spelling : table)
    if (spelling.first == first && (spelling.second.empty() || spelling.second == second))
      return &spelling;
  return nullptr;
}

} // namespace

bool Parser::atExpression(size_t ahead) const {
  const Token &token = peek(ahead);
  return token.kind == Kind::Name || token.kind == Kind::Integer || token.kind == Kind::Float ||
         token.kind == Kind::String || token.is("(") || token.is("[") || token.is("True") ||
         token.is("False") || token.is("None") || lookUp(kPrefix, token.text);
}

std::optional<Operator> Parser::peekAugmented() const {
  llvm::StringRef symbol = peek().text;
  const Spelling *spelling = symbol.consume_back("=") ? lookUp(kInfix, symbol) : nullptr;
  if (!spelling || spelling->precedence <= kComparison)
    return std::nullopt;
  return spelling->op;
}

Parser::Parsed Parser::parseExpressions() {
  llvm::StringRef start = peek().text;
  ast::ExprPtr first = KILN_TRY(parseExpression());
  if (!peek().is(","))
    return first;
  ast::Tuple tuple;
  tuple.items.push_back(std::move(first));
  while (accept(",") && atExpression())
    tuple.items.push_back(KILN_TRY(parseExpression()));
  return finish(start, std::move(tuple));
}

Parser::Parsed Parser::parseExpression() {
  llvm::StringRef start = peek().text;
  ast::ExprPtr value = KILN_TRY(parseOperators(kOr));
  if (!accept("if"))
    return value;
  llvm::SaveAndRestore level(depth);
  KILN_TRY(descend());
  ast::ExprPtr condition = KILN_TRY(parseOperators(kOr));
  KILN_TRY(expect("else"));
  ast::ExprPtr otherwise = KILN_TRY(parseExpression());
  return finish(start,
                ast::Conditional{std::move(condition), std::move(value), std::move(otherwise)});
}

Parser::Parsed Parser::parseOperators(unsigned lowest) {
  llvm::StringRef start = peek().text;
  ast::ExprPtr left = KILN_TRY(parsePrefix(lowest));
  auto peekInfix = [&] { return lookUp(kInfix, peek().text, peek(1).text); };
  for (const Spelling *next = peekInfix(); next && next->precedence >= lowest;) {
    Precedence precedence = next->precedence;
    // `**` groups to the right, and its exponent may have a sign.
    unsigned operandPrecedence = precedence == kPower ? kSign : precedence + 1;
    llvm::SaveAndRestore level(depth);
    if (precedence == kPower)
      KILN_TRY(descend());

    ast::Chain chain{std::move(left), {}};
    for (; next && next->precedence == precedence; next = peekInfix()) {
      llvm::StringRef symbol = advance();
      if (!next->second.empty())
        symbol = ast::spanning(symbol, advance());
      ast::ExprPtr operand = KILN_TRY(parseOperators(operandPrecedence));
      chain.links.push_back({next->op, symbol, std::move(operand)});
    }
    left = finish(start, std::move(chain));
  }
  return left;
}

Parser::Parsed Parser::parsePrefix(unsigned lowest) {
  const Spelling *prefix = lookUp(kPrefix, peek().text);
  if (!prefix || prefix->precedence < lowest)
    return parsePostfix();
  llvm::SaveAndRestore level(depth);
  KILN_TRY(descend());
  llvm::StringRef symbol = advance();
  ast::ExprPtr operand = KILN_TRY(parseOperators(prefix->precedence));
  return finish(symbol, ast::Unary{prefix->op, symbol, std::move(operand)});
}

Parser::Parsed Parser::parsePostfix() {
  llvm::StringRef start = peek().text;
  ast::ExprPtr base = KILN_TRY(parseAtom());
  llvm::SaveAndRestore level(depth);
  while (peek().is("(") || peek().is("[") || peek().is(".")) {
    KILN_TRY(descend());
    if (peek().is("(")) {
      std::vector<ast::Argument> arguments = KILN_TRY(parseArguments());
      base = finish(start, ast::Call{std::move(base), std::move(arguments)});
    } else if (accept(".")) {
      llvm::StringRef name = KILN_TRY(expectName("a name after '.'"));
      base = finish(start, ast::Member{std::move(base), name});
    } else {
      advance();
      if (peek().is("]"))
        return unexpected("an index, or '()' for a tensor of rank 0");
      ast::Subscript subscript{std::move(base), {}};
      KILN_TRY(parseList("]", [&]() -> llvm::Error {
        subscript.indices.push_back(KILN_TRY(parseIndex()));
        return llvm::Error::success();
      }));
      base = finish(start, std::move(subscript));
    }
  }
  return base;
}

Parser::Parsed Parser::parseAtom() {
  llvm::StringRef start = peek().text;
  if (peek().is("lambda") && (peek(1).kind == Kind::Name || peek(1).is(":")))
    return diagnose(source, start, Diag::PythonOnly, {start, "; write a 'def'"});
  if (accept(Kind::Name))
    return finish(start, ast::Name{start});
  if (peek().is("(") || peek().is("["))
    return parseBracketed();

  ast::Literal literal;
  if (accept(Kind::Integer))
    literal.value = KILN_TRY(readInteger(source, start));
  else if (accept(Kind::Float))
    literal.value = KILN_TRY(readFloat(source, start));
  else if (peek().kind == Kind::String)
    literal.value = KILN_TRY(parseStrings());
  else if (accept("True") || accept("False"))
    literal.value = start == "True";
  else if (!accept("None"))
    return unexpected("an expression");
  return finish(start, std::move(literal));
}

Parser::Parsed Parser::parseBracketed() {
  llvm::SaveAndRestore level(depth);
  KILN_TRY(descend());
  llvm::StringRef opening = advance();
  ast::Tuple tuple;
  KILN_TRY(parseItems(opening == "(" ? ")" : "]", tuple.items));
  if (opening == "[" || tuple.items.size() != 1 || tokens[position - 2].is(","))
    return finish(opening, std::move(tuple));
  tuple.items.front()->text = since(opening);
  return std::move(tuple.items.front());
}

Parser::Parsed Parser::parseIndex() {
  llvm::StringRef start = peek().text;
  ast::Slice slice;
  if (!peek().is(":"))
    slice.start = KILN_TRY(parseExpression());
  if (!accept(":"))
    return std::move(slice.start);
  if (atExpression())
    slice.stop = KILN_TRY(parseExpression());
  if (accept(":") && atExpression())
    slice.step = KILN_TRY(parseExpression());
  return finish(start, std::move(slice));
}

llvm::Expected<std::string> Parser::parseStrings() {
  std::string joined;
  while (peek().kind == Kind::String)
    joined += KILN_TRY(readString(source, advance()));
  return joined;
}

llvm::Error Parser::parseItems(llvm::StringRef closing, std::vector<ast::ExprPtr> &items) {
  return parseList(closing, [&]() -> llvm::Error {
    items.push_back(KILN_TRY(parseExpression()));
    return llvm::Error::success();
  });
}

llvm::Expected<std::vector<ast::Argument>> Parser::parseArguments() {
  KILN_TRY(expect("("));
  std::vector<ast::Argument> arguments;
  KILN_TRY(parseList(")", [&]() -> llvm::Error {
    llvm::StringRef keyword;
    if (peek().kind == Kind::Name && peek(1).is("=")) {
      keyword = advance();
      advance();
    }
    ast::ExprPtr value = KILN_TRY(parseExpression());
    if (keyword.empty() && !arguments.empty() && !arguments.back().keyword.empty())
      return diagnose(source, value->text, Diag::PositionalAfterKeyword,
                      {excerpt(value->text), arguments.back().keyword});
    arguments.push_back({keyword, std::move(value)});
    return llvm::Error::success();
  }));
  return arguments;
}

} // namespace kiln::frontend

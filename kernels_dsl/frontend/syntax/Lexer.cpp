#include "kernels_dsl/frontend/syntax/Lexer.h"

#include "kernels_dsl/frontend/source/Diagnostics.h"
#include "support/Try.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

namespace kiln::frontend {
namespace {

using Kind = Token::Kind;

/// `kernel`, `const`, `out`, `inout` and the header's words are names outside their places.
constexpr llvm::StringLiteral kKeywords[] = {
    "False", "None", "True",   "and", "assert", "break", "continue", "def",  "elif",   "else",
    "for",   "if",   "import", "in",  "is",     "not",   "or",       "pass", "return", "while"};

/// A symbol comes before its prefixes.
constexpr llvm::StringLiteral kLongSymbols[] = {"**=", "//=", "<<=", ">>=", "**", "//", "<<", ">>",
                                                "<=",  ">=",  "==",  "!=",  "+=", "-=", "*=", "/=",
                                                "%=",  "&=",  "|=",  "^=",  "@=", "->"};
constexpr llvm::StringLiteral kShortSymbols = "+-*/%&|^~<>=@.,:;?()[]";

bool isNameCharacter(char c) { return llvm::isAlnum(c) || c == '_'; }

/// Measured with tabs of 8 columns and of 1. As in Python, the two must agree on every comparison.
struct Indentation {
  unsigned wide = 0;
  unsigned narrow = 0;
};

class Lexer {
public:
  explicit Lexer(const Source &source) : source(source), rest(source.text()) {}

  llvm::Expected<std::vector<Token>> run() {
    while (!rest.empty())
      KILN_TRY(lexLine());
    llvm::StringRef end = source.text().rtrim().take_back(0);
    tokens.insert(tokens.end(), levels.size() - 1, {Kind::Dedent, end});
    tokens.push_back({Kind::End, end});
    return std::move(tokens);
  }

private:
  /// The null character after the text makes one step past its end safe.
  char peek(size_t ahead = 0) const { return rest.data()[ahead]; }

  void emit(Kind kind, size_t length) {
    tokens.push_back({kind, rest.take_front(length)});
    rest = rest.drop_front(length);
  }

  void skipBlanksAndComment() {
    rest = rest.ltrim(" \t\f");
    if (peek() == '#')
      rest = rest.substr(rest.find('\n'));
  }

  /// One logical line, which brackets and backslashes may spread over several.
  llvm::Error lexLine() {
    llvm::StringRef margin = rest.take_front(rest.find_first_not_of(" \t\f"));
    skipBlanksAndComment();
    if (rest.empty() || rest.consume_front("\n"))
      return llvm::Error::success();
    KILN_TRY(indent(margin));

    while (!rest.empty() && (peek() != '\n' || !brackets.empty())) {
      if (!rest.consume_front("\n") && !rest.consume_front("\\\n"))
        KILN_TRY(lexToken());
      skipBlanksAndComment();
    }
    if (!brackets.empty())
      return diagnose(source, brackets.back(), Diag::UnclosedBracket, {brackets.back()});
    emit(Kind::Newline, 0);
    return llvm::Error::success();
  }

  llvm::Error indent(llvm::StringRef margin) {
    Indentation level;
    for (char c : margin) {
      if (c == '\f')
        level = {};
      else
        level = {c == '\t' ? (level.wide / 8 + 1) * 8 : level.wide + 1, level.narrow + 1};
    }

    if (level.wide > levels.back().wide) {
      if (level.narrow <= levels.back().narrow)
        return diagnose(source, margin, Diag::MixedTabs);
      levels.push_back(level);
      emit(Kind::Indent, 0);
    }
    while (level.wide < levels.back().wide) {
      levels.pop_back();
      emit(Kind::Dedent, 0);
    }
    if (level.wide != levels.back().wide)
      return diagnose(source, rest.take_front(0), Diag::UnmatchedDedent);
    if (level.narrow != levels.back().narrow)
      return diagnose(source, margin, Diag::MixedTabs);
    return llvm::Error::success();
  }

  llvm::Error lexToken() {
    if (llvm::isDigit(peek()) || (peek() == '.' && llvm::isDigit(peek(1)))) {
      lexNumber();
      return llvm::Error::success();
    }
    llvm::StringRef word = rest.take_while(isNameCharacter);
    if (peek(word.size()) == '"' || peek(word.size()) == '\'') {
      if (word.empty() || word.equals_insensitive("r"))
        return lexString(word.size());
      if (word.equals_insensitive("f"))
        return diagnose(source, word, Diag::FormatString);
    }
    if (word.empty())
      return lexSymbol();
    emit(llvm::is_contained(kKeywords, word) ? Kind::Keyword : Kind::Name, word.size());
    return llvm::Error::success();
  }

  /// Takes trailing letters too, so that `1.0f` is one bad number and not two good tokens.
  void lexNumber() {
    bool isHex = rest.starts_with_insensitive("0x");
    auto isExponent = [&](char c) { return !isHex && llvm::toLower(c) == 'e'; };
    bool isFloat = false;
    size_t length = 0;
    for (char previous = 0;; previous = peek(length++)) {
      char c = peek(length);
      if (c == '.' || isExponent(c))
        isFloat = true;
      else if (!isNameCharacter(c) && !(isExponent(previous) && (c == '+' || c == '-')))
        break;
    }
    emit(isFloat ? Kind::Float : Kind::Integer, length);
  }

  llvm::Error lexString(size_t prefix) {
    bool isTriple = peek(prefix + 1) == peek(prefix) && peek(prefix + 2) == peek(prefix);
    llvm::StringRef quotes = rest.substr(prefix, isTriple ? 3 : 1);
    for (size_t i = prefix + quotes.size(); i < rest.size() && (isTriple || rest[i] != '\n');
         i += rest[i] == '\\' ? 2 : 1) {
      if (rest.substr(i).starts_with(quotes)) {
        emit(Kind::String, i + quotes.size());
        return llvm::Error::success();
      }
    }
    return diagnose(source, quotes, Diag::UnclosedString);
  }

  llvm::Error lexSymbol() {
    for (llvm::StringRef symbol : kLongSymbols) {
      if (symbol.front() == peek() && rest.starts_with(symbol)) {
        emit(Kind::Symbol, symbol.size());
        return llvm::Error::success();
      }
    }
    if (!kShortSymbols.contains(peek()))
      return refuseCharacter();

    llvm::StringRef symbol = rest.take_front();
    if (symbol == "(" || symbol == "[") {
      brackets.push_back(symbol);
    } else if (symbol == ")" || symbol == "]") {
      if (brackets.empty())
        return diagnose(source, symbol, Diag::UnopenedBracket, {symbol});
      llvm::StringRef opening = brackets.pop_back_val();
      if ((opening == "(") != (symbol == ")"))
        return diagnose(source, symbol, Diag::MismatchedBracket,
                        {symbol, opening, source.locate(opening).line});
    }
    emit(Kind::Symbol, 1);
    return llvm::Error::success();
  }

  llvm::Error refuseCharacter() {
    llvm::StringRef place = rest.take_front();
    if (llvm::isPrint(peek()))
      return diagnose(source, place, Diag::UnexpectedCharacter, {place});
    const llvm::UTF8 *cursor = rest.bytes_begin();
    llvm::UTF32 point = 0;
    if (llvm::convertUTF8Sequence(&cursor, rest.bytes_end(), &point, llvm::strictConversion) !=
        llvm::conversionOK)
      return diagnose(source, place, Diag::InvalidUtf8, {llvm::toHex(place)});
    return diagnose(source, place, Diag::ForeignCharacter,
                    {llvm::utohexstr(point, /*LowerCase=*/false, point > 0xFFFF ? 0 : 4)});
  }

  const Source &source;
  llvm::StringRef rest;
  std::vector<Token> tokens;
  llvm::SmallVector<Indentation> levels{Indentation{}};
  llvm::SmallVector<llvm::StringRef> brackets;
};

} // namespace

llvm::Expected<std::vector<Token>> lex(const Source &source) { return Lexer(source).run(); }

} // namespace kiln::frontend

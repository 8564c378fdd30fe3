#include "kernels_dsl/frontend/syntax/Literals.h"

#include "kernels_dsl/frontend/source/Diagnostics.h"
#include "kernels_dsl/frontend/source/Limits.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/JSON.h"

#include <charconv>
#include <limits>

namespace kiln::frontend {
namespace {

/// Moves a run of digits, which single underscores may separate, from `text` to `digits`.
bool takeDigits(llvm::StringRef &text, unsigned radix, std::string &digits) {
  auto isDigit = [&](size_t i) { return i < text.size() && llvm::hexDigitValue(text[i]) < radix; };
  if (!isDigit(0))
    return false;
  while (isDigit(0) || (text.starts_with("_") && isDigit(1))) {
    if (text.front() != '_')
      digits += text.front();
    text = text.drop_front();
  }
  return true;
}

/// Reads the code of `\x41`, `\u0041`, `\U00000041` or `\101`, given what follows the backslash.
std::optional<unsigned> takeCharacterCode(llvm::StringRef &text) {
  size_t length = text.front() == 'x' ? 2 : text.front() == 'u' ? 4 : text.front() == 'U' ? 8 : 0;
  bool isOctal = length == 0;
  llvm::StringRef digits =
      isOctal ? text.take_front(3).take_while([](char c) { return c >= '0' && c <= '7'; })
              : text.substr(1, length);
  text = text.substr(digits.size() + !isOctal);
  unsigned code = 0;
  if (digits.size() < length || digits.getAsInteger(isOctal ? 8 : 16, code) || code == 0)
    return std::nullopt;
  return code;
}

/// Appends the meaning of the escape whose backslash came just before `text`.
bool takeEscape(llvm::StringRef &text, std::string &result) {
  constexpr llvm::StringLiteral kLetters = "\\'\"abfnrtv", kMeanings = "\\'\"\a\b\f\n\r\t\v";
  if (text.consume_front("\n"))
    return true;
  if (size_t index = kLetters.find(text.front()); index != llvm::StringRef::npos) {
    result += kMeanings[index];
    text = text.drop_front();
    return true;
  }
  if (!llvm::StringRef("xuU01234567").contains(text.front())) {
    result += '\\';
    return true;
  }
  std::optional<unsigned> code = takeCharacterCode(text);
  char buffer[UNI_MAX_UTF8_BYTES_PER_CODE_POINT];
  char *end = buffer;
  if (!code || !llvm::ConvertCodePointToUTF8(*code, end))
    return false;
  result.append(buffer, end);
  return true;
}

} // namespace

llvm::Expected<llvm::APInt> readInteger(const Source &source, llvm::StringRef token) {
  llvm::StringRef rest = token;
  unsigned radix = rest.consume_front_insensitive("0x")   ? 16
                   : rest.consume_front_insensitive("0o") ? 8
                   : rest.consume_front_insensitive("0b") ? 2
                                                          : 10;
  if (radix != 10)
    rest.consume_front("_");
  std::string digits;
  if (!takeDigits(rest, radix, digits) || !rest.empty())
    return diagnose(source, token, Diag::MalformedNumber, {excerpt(token)});

  llvm::StringRef significant = llvm::StringRef(digits).ltrim('0');
  if (significant.empty())
    return llvm::APInt::getZero(kMaxConstantBits);
  if (radix == 10 && digits.front() == '0')
    return diagnose(source, token, Diag::LeadingZero, {excerpt(token)});
  llvm::APInt value;
  if (significant.size() > kMaxConstantBits || significant.getAsInteger(radix, value) ||
      value.getActiveBits() > kMaxConstantBits)
    return diagnose(source, token, Diag::ConstantTooLarge, {excerpt(token), kMaxConstantBits});
  return value.zextOrTrunc(kMaxConstantBits);
}

llvm::Expected<double> readFloat(const Source &source, llvm::StringRef token) {
  llvm::StringRef rest = token;
  std::string plain;
  takeDigits(rest, 10, plain);
  if (rest.consume_front(".")) {
    plain += '.';
    takeDigits(rest, 10, plain);
  }
  bool isComplete = true;
  bool isTiny = false;
  if (rest.consume_front_insensitive("e")) {
    isTiny = rest.consume_front("-");
    if (!isTiny)
      rest.consume_front("+");
    plain += isTiny ? "e-" : "e";
    isComplete = takeDigits(rest, 10, plain);
  } else {
    isTiny = llvm::StringRef(plain).ltrim('0').starts_with(".");
  }
  if (!isComplete || !rest.empty())
    return diagnose(source, token, Diag::MalformedNumber, {excerpt(token)});

  double value = 0;
  if (std::from_chars(plain.data(), plain.data() + plain.size(), value).ec != std::errc())
    return isTiny ? 0.0 : std::numeric_limits<double>::infinity();
  return value;
}

llvm::Expected<std::string> readString(const Source &source, llvm::StringRef token) {
  bool isRaw = token.consume_front_insensitive("r");
  size_t quotes = token.size() >= 6 && token[1] == token[0] ? 3 : 1;
  llvm::StringRef rest = token.drop_front(quotes).drop_back(quotes);
  std::string result;
  while (!rest.empty()) {
    llvm::StringRef start = rest.take_front(2);
    rest = rest.drop_front();
    if (isRaw || start.front() != '\\')
      result += start.front();
    else if (!takeEscape(rest, result))
      return diagnose(source, start, Diag::MalformedEscape, {start});
  }
  return llvm::json::isUTF8(result) ? result : llvm::json::fixUTF8(result);
}

} // namespace kiln::frontend

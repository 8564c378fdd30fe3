// Splits source text into tokens, with Python's layout rules.
#pragma once

#include "kernels_dsl/frontend/source/Source.h"

#include <vector>

namespace kiln::frontend {

struct Token {
  enum class Kind : uint8_t {
    Name,
    Keyword,
    Integer,
    Float,
    String,
    Symbol,
    Newline,
    Indent,
    Dedent,
    End,
  };

  Kind kind;
  llvm::StringRef text;

  /// No literal or layout token is spelt like a word or a symbol.
  bool is(llvm::StringRef spelling) const { return text == spelling; }
};

/// Brackets are balanced in the result, every statement ends in `Newline`, and the last is `End`.
/// A number's token may still be malformed: Literals.h reads it.
llvm::Expected<std::vector<Token>> lex(const Source &source);

} // namespace kiln::frontend

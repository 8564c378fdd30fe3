// Builds the errors that the front end reports. Diagnostics.def has their names and texts.
#pragma once

#include "support/DType.h"
#include "support/Suggest.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <concepts>
#include <string>

namespace kiln::frontend {

class Source;

enum class Diag : uint8_t {
#define KILN_DIAGNOSTIC(name, text) name,
#include "kernels_dsl/frontend/source/Diagnostics.def"
};

/// What stands for `{0}`, `{1}`... in a diagnostic's text.
struct Word {
  Word(std::string text) : text(std::move(text)) {}
  Word(llvm::StringRef text) : text(text) {}
  Word(const char *text) : text(text) {}
  Word(support::DType dtype) : text(support::nameOf(dtype)) {}
  template <std::integral T>
  Word(T number) : text(std::to_string(number)) {}

  std::string text;
};
using Words = llvm::ArrayRef<Word>;

/// A second place that bears on an error, such as a call that led to it.
struct Note {
  const Source *source;
  llvm::StringRef place;
  std::string text;
};

/// A diagnostic's text alone.
std::string fillIn(Diag diag, Words words);

/// A `SourceError` that shows `place`, which lies in `source`.
llvm::Error diagnose(const Source &source, llvm::StringRef place, Diag diag, Words words = {},
                     llvm::ArrayRef<Note> notes = {});
/// A `SourceError` about a file as a whole.
llvm::Error diagnoseFile(llvm::StringRef path, Diag diag, Words words = {});
/// A plain error about what the caller asked for, which has no place in a file.
llvm::Error diagnoseRequest(Diag diag, Words words = {});

/// Source text with no comments, and one space for each line break.
std::string oneLine(llvm::StringRef text);
/// The first line of source text, cut short if it is long.
std::string excerpt(llvm::StringRef text);

using support::suggest;

} // namespace kiln::frontend

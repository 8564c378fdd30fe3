#include "kernels_dsl/frontend/source/Diagnostics.h"

#include "kernels_dsl/frontend/source/Source.h"
#include "kernels_dsl/frontend/source/SourceError.h"

#include "llvm/ADT/StringExtras.h"

#include <algorithm>

namespace kiln::frontend {
namespace {

constexpr llvm::StringLiteral kTexts[] = {
#define KILN_DIAGNOSTIC(name, text) text,
#include "kernels_dsl/frontend/source/Diagnostics.def"
};

/// How much of a line is shown on each side of the caret, and of an expression in a message.
constexpr size_t kLineReach = 120;
constexpr size_t kExcerptBytes = 60;

/// The start of the character that holds byte `offset`.
size_t characterStart(llvm::StringRef text, size_t offset) {
  while (offset > 0 && offset < text.size() && (text[offset] & 0xC0) == 0x80)
    --offset;
  return offset;
}

/// Tabs become one space, so that the caret lines up; other controls would upset a terminal.
std::string printable(llvm::StringRef text) {
  std::string result(text);
  std::replace_if(result.begin(), result.end(), [](unsigned char byte) { return byte < ' '; }, ' ');
  return result;
}

std::string render(const Source &source, llvm::StringRef place, llvm::StringRef message) {
  Source::Position position = source.locate(place);
  llvm::StringRef line = source.line(position.line);
  size_t caret = position.column - 1;
  size_t first = characterStart(line, caret - std::min(caret, kLineReach));
  size_t last = std::min(line.size(), characterStart(line, caret + kLineReach));

  std::string lead = (first > 0 ? "..." : "") + printable(line.slice(first, caret));
  llvm::StringRef rest = line.slice(caret, last);
  size_t marked = std::max<size_t>(countCharacters(rest.take_front(place.size())), 1);
  return source.describe(place) + ": " + message.str() + "\n" + lead + printable(rest) +
         (last < line.size() ? "...\n" : "\n") + std::string(countCharacters(lead), ' ') + "^" +
         std::string(marked - 1, '~');
}

} // namespace

std::string fillIn(Diag diag, Words words) {
  std::string message;
  llvm::StringRef rest = kTexts[static_cast<size_t>(diag)];
  while (!rest.empty()) {
    auto [before, after] = rest.split('{');
    message += before;
    if (!after.empty())
      message += words[after.front() - '0'].text;
    rest = after.substr(2);
  }
  return message;
}

llvm::Error diagnose(const Source &source, llvm::StringRef place, Diag diag, Words words,
                     llvm::ArrayRef<Note> notes) {
  std::string text = render(source, place, "error: " + fillIn(diag, words));
  for (const Note &note : notes)
    text += "\n" + render(*note.source, note.place, "note: " + note.text);
  return llvm::make_error<SourceError>(diag, std::move(text));
}

llvm::Error diagnoseFile(llvm::StringRef path, Diag diag, Words words) {
  return llvm::make_error<SourceError>(diag, path.str() + ": error: " + fillIn(diag, words));
}

llvm::Error diagnoseRequest(Diag diag, Words words) {
  return llvm::createStringError(fillIn(diag, words));
}

std::string oneLine(llvm::StringRef text) {
  llvm::SmallVector<llvm::StringRef> lines;
  text.split(lines, '\n');
  for (llvm::StringRef &line : lines)
    line = line.split('#').first.trim();
  return llvm::join(lines, " ");
}

std::string excerpt(llvm::StringRef text) {
  size_t length = std::min(text.find('\n'), characterStart(text, kExcerptBytes));
  return printable(text.take_front(length)) + (length < text.size() ? "..." : "");
}

} // namespace kiln::frontend

#include "kernels_dsl/frontend/source/Source.h"

#include "kernels_dsl/frontend/source/Diagnostics.h"
#include "kernels_dsl/frontend/source/Limits.h"
#include "support/Try.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"

namespace kiln::frontend {
namespace {

/// Stops soon after the limit, so that an endless device or a huge file costs nothing.
llvm::Expected<std::string> readBounded(llvm::sys::fs::file_t file) {
  std::string bytes;
  std::array<char, 16384> chunk;
  while (bytes.size() <= kMaxSourceBytes) {
    llvm::Expected<size_t> count = llvm::sys::fs::readNativeFile(file, chunk);
    if (!count)
      return count.takeError();
    if (*count == 0)
      break;
    bytes.append(chunk.data(), *count);
  }
  return bytes;
}

} // namespace

llvm::Expected<std::unique_ptr<Source>> Source::decode(llvm::StringRef bytes,
                                                       llvm::StringRef path) {
  if (bytes.size() > kMaxSourceBytes)
    return diagnoseFile(path, Diag::SourceTooLarge, {kMaxSourceBytes});

  std::string converted;
  llvm::ArrayRef<char> raw(bytes.data(), bytes.size());
  if (llvm::hasUTF16ByteOrderMark(raw)) {
    std::vector<char> aligned = raw.vec();
    if (!llvm::convertUTF16ToUTF8String(aligned, converted))
      return diagnoseFile(path, Diag::BrokenUtf16);
    bytes = converted;
  }
  bytes.consume_front("\xEF\xBB\xBF");
  if (bytes.contains('\0'))
    return diagnoseFile(path, Diag::NullBytes);
  return std::make_unique<Source>(path, bytes);
}

llvm::Expected<std::unique_ptr<Source>> Source::read(llvm::StringRef path) {
  llvm::Expected<llvm::sys::fs::file_t> file = llvm::sys::fs::openNativeFileForRead(path);
  if (!file)
    return diagnoseFile(path, Diag::Unreadable, {llvm::toString(file.takeError())});
  llvm::Expected<std::string> bytes = readBounded(*file);
  std::error_code closing = llvm::sys::fs::closeFile(*file);
  if (!bytes)
    return diagnoseFile(path, Diag::Unreadable, {llvm::toString(bytes.takeError())});
  if (closing)
    return diagnoseFile(path, Diag::Unreadable, {closing.message()});
  std::unique_ptr<Source> source = KILN_TRY(decode(*bytes, path));
  source->fromFile = true;
  return source;
}

Source::Source(llvm::StringRef path, llvm::StringRef utf8) : name(path), lineStarts{0} {
  contents.reserve(utf8.size());
  for (size_t i = 0; i < utf8.size(); ++i) {
    if (utf8.substr(i).starts_with("\r\n"))
      continue;
    contents.push_back(utf8[i] == '\r' ? '\n' : utf8[i]);
    if (contents.back() == '\n')
      lineStarts.push_back(contents.size());
  }
}

Source::Position Source::locate(llvm::StringRef place) const {
  auto offset = static_cast<uint32_t>(place.data() - contents.data());
  auto next = llvm::upper_bound(lineStarts, offset);
  return {static_cast<unsigned>(next - lineStarts.begin()), offset - next[-1] + 1};
}

std::string Source::describe(llvm::StringRef place) const {
  Position position = locate(place);
  size_t column = countCharacters(line(position.line).take_front(position.column - 1)) + 1;
  return name + ":" + std::to_string(position.line) + ":" + std::to_string(column);
}

llvm::StringRef Source::line(unsigned number) const {
  if (number == 0 || number > lineStarts.size())
    return {};
  return text().substr(lineStarts[number - 1]).split('\n').first;
}

size_t countCharacters(llvm::StringRef text) {
  return llvm::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

} // namespace kiln::frontend

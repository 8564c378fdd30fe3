// A checksum and compression would turn back nearly every input. So one that starts as a bundle
// does is given the right checksum, and any other is taken as a bundle's sections, one to a line.
#include "tests/bundle/Exercise.h"

#include "llvm/ADT/StringExtras.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  using kiln::runtime::BundleFile;
  std::string bytes(reinterpret_cast<const char *>(data), size);
  if (bytes.starts_with("KILN")) {
    BundleFile::seal(bytes);
  } else {
    std::vector<std::string> sections;
    for (llvm::StringRef line : llvm::split(bytes, '\n'))
      sections.emplace_back(line);
    bytes = llvm::cantFail(BundleFile::pack(sections));
  }
  llvm::consumeError(kiln::runtime::test::exercise(bytes).takeError());
  return 0;
}

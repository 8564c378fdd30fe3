// A checksum and compression would turn back nearly every input. So one that starts as a bundle
// does is given the right checksum, and any other is taken as a bundle's sections, one to a line.
#include "tests/bundle/Exercise.h"

#include "llvm/ADT/StringExtras.h"

#include <random>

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

extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

/// A change of bytes seldom leaves valid JSON, so most often one word takes the place of another.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  std::string text(reinterpret_cast<const char *>(data), size);
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(text, words, "{}[],:\n");
  std::minstd_rand random(seed);
  if (words.empty() || random() % 4 == 0)
    return LLVMFuzzerMutate(data, size, room);

  const llvm::StringRef old = words[random() % words.size()];
  const std::string others[] = {
      words[random() % words.size()].str(),
      std::to_string(random() % 12),
      std::to_string((uint64_t{1} << random() % 64) - random() % 2),
      "-1",
      "null",
      '"' + kiln::support::nameOf(kiln::runtime::toInternal(1 + random() % KILN_F4E2M1)).str() +
          '"',
      '"' +
          kiln::support::traitsOf(
              static_cast<kiln::support::Opcode>(
                  random() % (static_cast<unsigned>(kiln::support::Opcode::Ge) + 1)))
              .name.str() +
          '"'};
  text.replace(old.data() - text.data(), old.size(), others[random() % std::size(others)]);
  return text.copy(reinterpret_cast<char *>(data), room);
}

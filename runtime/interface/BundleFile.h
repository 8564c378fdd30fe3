// The container of a bundle: a version, a checksum, and sections that are unpacked one at a time.
// docs/bundles.md gives its layout.
#pragma once

#include "runtime/interface/KeptBytes.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace kiln::runtime {

/// It covers the container, all that Bundle.h stores in it, and how a launch reads those data. A
/// change that an earlier reader would misread needs a new number, and old numbers stay readable.
inline constexpr uint32_t kBundleVersion = 1;

/// Immutable, and so safe from any thread.
class BundleFile {
public:
  /// Checks the version, the size and the checksum. `name` stands for the bundle in messages.
  static llvm::Expected<BundleFile> open(KeptBytes contents, std::string name);
  static llvm::Expected<BundleFile> read(const std::string &path);
  /// The inverse of `open`.
  static llvm::Expected<std::string> pack(llvm::ArrayRef<std::string> sections);

  /// Whether a regular file starts as a bundle does.
  static bool isAt(const std::string &path);
  /// Gives bytes that have a whole header the checksum that they should have.
  static void seal(std::string &bytes);

  llvm::Expected<std::string> section(size_t index) const;

  const std::string &name() const { return label; }
  /// In hexadecimal.
  std::string checksum() const;
  /// The error for contents that no Kiln would have written.
  llvm::Error damaged(const llvm::Twine &how) const;

private:
  struct Section {
    size_t offset, packedSize, size;
  };

  BundleFile(KeptBytes contents, std::string name)
      : bytes(contents.bytes), owner(std::move(contents.owner)), label(std::move(name)) {}

  llvm::Error checkHeader() const;
  llvm::Error readTable();

  llvm::StringRef bytes;
  std::shared_ptr<const void> owner;
  std::string label;
  std::vector<Section> sections;
};

} // namespace kiln::runtime

#include "runtime/interface/BundleFile.h"

#include "runtime/interface/Failure.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Compression.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/xxhash.h"

#include <array>
#include <cstring>

namespace kiln::runtime {
namespace {

namespace zstd = llvm::compression::zstd;
using llvm::support::ulittle32_t;
using llvm::support::ulittle64_t;

constexpr llvm::StringLiteral kMagic = "KILNBNDL";
/// Far more than any kernel's code, and a bound on what a wrong table can make a reader allocate.
constexpr size_t kLargestSection = 256 << 20;

using Checksum = std::array<ulittle64_t, 2>;

struct Header {
  std::array<char, kMagic.size()> magic;
  ulittle32_t version;
  Checksum checksum; ///< Of all that follows it.
  ulittle32_t sectionCount;
  ulittle64_t fileSize;
};
static_assert(sizeof(Header) == 40 && alignof(Header) == 1);

/// One for each section follows the header.
struct TableEntry {
  ulittle32_t packedSize, size;
};

template <typename Record>
Record readAt(llvm::StringRef bytes, size_t offset) {
  Record record;
  std::memcpy(&record, bytes.data() + offset, sizeof record);
  return record;
}

template <typename Record>
void writeAt(std::string &bytes, size_t offset, const Record &record) {
  std::memcpy(&bytes[offset], &record, sizeof record);
}

Checksum checksumOf(llvm::StringRef bytes) {
  const llvm::XXH128_hash_t hash = llvm::xxh3_128bits(
      llvm::arrayRefFromStringRef(bytes.drop_front(offsetof(Header, sectionCount))));
  return {ulittle64_t(hash.low64), ulittle64_t(hash.high64)};
}

llvm::Error unreadable(llvm::StringRef name, const llvm::Twine &why) {
  return llvm::make_error<Failure>(KILN_ERROR_SOURCE, name + ": error: " + why);
}

llvm::Error notABundle(llvm::StringRef name) {
  return unreadable(name, "this is not a bundle, since it does not start with '" + kMagic +
                              "'; `kiln bundle` makes one");
}

llvm::Error requireZstd() {
  return zstd::isAvailable()
             ? llvm::Error::success()
             : systemFailure("bundles need zstd, but this Kiln was built on an LLVM that lacks it");
}

} // namespace

llvm::Expected<BundleFile> BundleFile::open(KeptBytes contents, std::string name) {
  KILN_TRY(requireZstd());
  BundleFile file(std::move(contents), std::move(name));
  KILN_TRY(file.checkHeader());
  KILN_TRY(file.readTable());
  return file;
}

llvm::Expected<BundleFile> BundleFile::read(const std::string &path) {
  if (path.starts_with(kMagic) && path.size() > kMagic.size() && path[kMagic.size()] < ' ')
    return refuse("the path is a bundle's contents; give those with their size, as bytes");
  llvm::sys::fs::file_status status;
  if (const std::error_code code = llvm::sys::fs::status(path, status))
    return unreadable(path, "cannot read the bundle: " + code.message());
  if (!is_regular_file(status))
    return unreadable(path, "cannot read the bundle: it is not a regular file");
  // Read and not mapped: a mapped file that is cut short would kill the process. And only its
  // start at first, since the wrong file may be a model of many gigabytes.
  auto file = llvm::MemoryBuffer::getFileSlice(path, kMagic.size(), 0, /*IsVolatile=*/true);
  if (file && status.getSize() >= kMagic.size() && (*file)->getBuffer() != kMagic)
    return notABundle(path);
  if (file)
    file = llvm::MemoryBuffer::getFileSlice(path, status.getSize(), 0, /*IsVolatile=*/true);
  if (!file)
    return unreadable(path, "cannot read the bundle: " + file.getError().message());
  const llvm::StringRef bytes = (*file)->getBuffer();
  return open({bytes, std::move(*file)}, path);
}

bool BundleFile::isAt(const std::string &path) {
  if (!llvm::sys::fs::is_regular_file(path))
    return false;
  const auto start = llvm::MemoryBuffer::getFileSlice(path, kMagic.size(), 0, /*IsVolatile=*/true);
  return start && (*start)->getBuffer() == kMagic;
}

llvm::Error BundleFile::checkHeader() const {
  if (!kMagic.starts_with(bytes.take_front(kMagic.size())))
    return notABundle(label);
  if (bytes.size() < sizeof(Header))
    return damaged(llvm::formatv("it has only {0} bytes, and its header alone takes {1}",
                                 bytes.size(), sizeof(Header)));
  const auto header = readAt<Header>(bytes, 0);
  if (header.version > kBundleVersion)
    return unreadable(label, llvm::formatv("the bundle has format version {0}, but Kiln {1} reads "
                                           "up to version {2}; use a later Kiln, or make the "
                                           "bundle again with this one",
                                           header.version.value(), KILN_VERSION, kBundleVersion));
  if (header.version == 0)
    return damaged("its format version is 0");
  if (header.fileSize != bytes.size())
    return damaged(llvm::formatv("it has {0} bytes, but its header says {1}", bytes.size(),
                                 header.fileSize.value()));
  if (header.checksum != checksumOf(bytes))
    return damaged("its checksum does not match its contents");
  return llvm::Error::success();
}

llvm::Error BundleFile::readTable() {
  const size_t count = readAt<Header>(bytes, 0).sectionCount;
  size_t offset = sizeof(Header) + count * sizeof(TableEntry);
  for (size_t index = 0; index < count && offset <= bytes.size(); ++index) {
    const auto entry = readAt<TableEntry>(bytes, sizeof(Header) + index * sizeof(TableEntry));
    sections.push_back({offset, entry.packedSize, entry.size});
    offset += entry.packedSize;
  }
  return offset == bytes.size() ? llvm::Error::success()
                                : damaged("its sections do not add up to its size");
}

llvm::Expected<std::string> BundleFile::section(size_t index) const {
  if (index >= sections.size())
    return damaged("it has no section " + llvm::Twine(index));
  const auto [offset, packedSize, size] = sections[index];
  if (size > kLargestSection)
    return damaged(llvm::formatv("section {0} claims {1} bytes", index, size));
  std::string contents(size, 0);
  size_t unpacked = size;
  if (llvm::Error error =
          zstd::decompress(llvm::arrayRefFromStringRef(bytes).slice(offset, packedSize),
                           reinterpret_cast<uint8_t *>(contents.data()), unpacked))
    return damaged("cannot unpack section " + llvm::Twine(index) + ": " +
                   llvm::toString(std::move(error)));
  if (unpacked != size)
    return damaged(llvm::formatv("section {0} has {1} bytes, not {2}", index, unpacked, size));
  return contents;
}

llvm::Expected<std::string> BundleFile::pack(llvm::ArrayRef<std::string> sections) {
  KILN_TRY(requireZstd());
  std::string bytes(sizeof(Header) + sections.size() * sizeof(TableEntry), 0);
  llvm::SmallVector<uint8_t, 0> packed;
  for (auto [index, section] : llvm::enumerate(sections)) {
    if (section.size() > kLargestSection)
      return refuse(llvm::formatv("a part of the bundle takes {0} bytes, but the limit is {1}",
                                  section.size(), kLargestSection));
    zstd::compress(llvm::arrayRefFromStringRef(section), packed, zstd::BestSizeCompression);
    writeAt(bytes, sizeof(Header) + index * sizeof(TableEntry),
            TableEntry{ulittle32_t(packed.size()), ulittle32_t(section.size())});
    bytes += llvm::toStringRef(packed);
  }
  Header header{
      {}, ulittle32_t(kBundleVersion), {}, ulittle32_t(sections.size()), ulittle64_t(bytes.size())};
  llvm::copy(kMagic, header.magic.begin());
  writeAt(bytes, 0, header);
  seal(bytes);
  return bytes;
}

void BundleFile::seal(std::string &bytes) {
  if (bytes.size() >= sizeof(Header))
    writeAt(bytes, offsetof(Header, checksum), checksumOf(bytes));
}

std::string BundleFile::checksum() const {
  return llvm::toHex(bytes.substr(offsetof(Header, checksum), sizeof(Checksum)));
}

llvm::Error BundleFile::damaged(const llvm::Twine &how) const {
  return unreadable(label, "the bundle is damaged: " + how);
}

} // namespace kiln::runtime

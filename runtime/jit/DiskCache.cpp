#include "runtime/jit/DiskCache.h"

#include "runtime/interface/Failure.h"
#include "runtime/interface/LoadedFile.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace kiln::runtime {
namespace {

namespace fs = llvm::sys::fs;

constexpr llvm::StringLiteral kEntrySuffix = ".kiln-cache";
constexpr llvm::StringLiteral kPartSuffix = ".kiln-part";
constexpr size_t kDigestSize = 32; // Hex digits.
constexpr uint64_t kDefaultMebibytes = 256;
/// A part this old was left by a writer that died.
constexpr std::chrono::minutes kAbandonedAfter{10};

/// The linker's hash of the binary that holds this code, which changes with any part of Kiln.
llvm::StringRef buildId() {
  const LoadedFile file = *LoadedFile::at(reinterpret_cast<const void *>(&buildId));
  llvm::StringRef id;
  for (const LoadedFile::Segment &segment : file.segments) {
    const llvm::StringRef notes = segment.p_type == PT_NOTE ? file.bytesOf(segment) : "";
    for (const char *at = notes.begin(); at < notes.end();) {
      const auto *note = reinterpret_cast<const ElfW(Nhdr) *>(at);
      const char *content = at + sizeof *note + llvm::alignTo(note->n_namesz, 4);
      if (note->n_type == NT_GNU_BUILD_ID)
        id = {content, note->n_descsz};
      at = content + llvm::alignTo(note->n_descsz, 4);
    }
  }
  return id;
}

/// With no value it names the entry. With one it is the checksum, which so covers the key too.
std::string digest(llvm::StringRef key, llvm::StringRef value = {}) {
  llvm::BLAKE3 hash;
  hash.update(buildId());
  hash.update(key);
  hash.update(value);
  return llvm::toHex(hash.final<kDigestSize / 2>(), /*LowerCase=*/true);
}

std::string folderFromEnvironment() {
  if (const char *chosen = std::getenv("KILN_CACHE_DIR"))
    return chosen;
  // The XDG specification says to ignore a path that is not absolute.
  const char *cacheHome = std::getenv("XDG_CACHE_HOME");
  if (cacheHome && llvm::sys::path::is_absolute(cacheHome))
    return std::string(cacheHome) + "/kiln";
  llvm::SmallString<128> home;
  if (!llvm::sys::path::home_directory(home) || home.empty())
    return {};
  return (home + "/.cache/kiln").str();
}

struct File {
  std::string path;
  uint64_t size;
  llvm::sys::TimePoint<> used;
};

/// Other processes may add and remove files meanwhile.
std::vector<File> listFiles(const std::string &folder, llvm::StringRef suffix) {
  std::vector<File> files;
  if (folder.empty())
    return files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (!llvm::StringRef(entry->path()).ends_with(suffix))
      continue;
    if (llvm::ErrorOr<fs::basic_file_status> status = entry->status())
      files.push_back({entry->path(), status->getSize(), status->getLastModificationTime()});
  }
  return files;
}

bool writeAndClose(int descriptor, llvm::StringRef checksum, llvm::StringRef value) {
  llvm::raw_fd_ostream file(descriptor, /*shouldClose=*/true);
  file << checksum << value;
  file.close();
  bool written = !file.has_error();
  file.clear_error();
  return written;
}

} // namespace

uint64_t numberFromEnvironment(const char *name, uint64_t otherwise) {
  uint64_t number = 0;
  return llvm::StringRef(std::getenv(name)).getAsInteger(10, number) ? otherwise : number;
}

DiskCache::DiskCache()
    : folder(folderFromEnvironment()),
      byteLimit(llvm::SaturatingMultiply<uint64_t>(
          numberFromEnvironment("KILN_CACHE_MIB", kDefaultMebibytes), 1 << 20)) {}

std::string DiskCache::pathOf(llvm::StringRef key) const {
  return folder + "/" + digest(key) + kEntrySuffix.str();
}

DiskCache::Found DiskCache::read(llvm::StringRef key) const {
  if (folder.empty())
    return {};
  std::string path = pathOf(key);
  // Read and not mapped: a mapped file that is cut short would kill the process.
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/true,
                                          /*IsVolatile=*/true);
  if (!file)
    return {};
  llvm::StringRef value = (*file)->getBuffer().substr(kDigestSize);
  if (value.empty() || (*file)->getBuffer().take_front(kDigestSize) != digest(key, value))
    return {Found::State::Damaged, {}};
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return {Found::State::Hit, value.str()};
}

void DiskCache::write(llvm::StringRef key, llvm::StringRef value) const {
  // Private to its owner, because the CPU runs the code in it.
  if (folder.empty() || value.size() + kDigestSize > byteLimit ||
      fs::create_directories(folder, /*IgnoreExisting=*/true, fs::owner_all))
    return;
  std::string path = pathOf(key);
  std::string part = path + ".XXXXXX" + kPartSuffix.str();
  int descriptor = mkostemps(part.data(), kPartSuffix.size(), O_CLOEXEC);
  if (descriptor < 0)
    return;
  // There is no fsync: the checksum catches an entry that a power cut tore.
  if (!writeAndClose(descriptor, digest(key, value), value) || fs::rename(part, path))
    unlink(part.c_str());
  trim();
}

void DiskCache::trim() const {
  for (const File &part : listFiles(folder, kPartSuffix))
    if (std::chrono::system_clock::now() - part.used > kAbandonedAfter)
      unlink(part.path.c_str());

  std::vector<File> entries = listFiles(folder, kEntrySuffix);
  llvm::sort(entries, [](const File &a, const File &b) { return a.used > b.used; });
  Usage kept;
  for (const File &entry : entries) {
    kept.bytes += entry.size;
    if (++kept.entries > kMaxEntries || kept.bytes > byteLimit)
      unlink(entry.path.c_str());
  }
}

DiskCache::Usage DiskCache::usage() const {
  Usage usage;
  for (const File &entry : listFiles(folder, kEntrySuffix)) {
    ++usage.entries;
    usage.bytes += entry.size;
  }
  return usage;
}

llvm::Error DiskCache::clear() const {
  for (llvm::StringRef suffix : {kEntrySuffix, kPartSuffix})
    for (const File &file : listFiles(folder, suffix))
      if (std::error_code error = fs::remove(file.path))
        return systemFailure("cannot remove " + file.path + ": " + error.message());
  return llvm::Error::success();
}

} // namespace kiln::runtime

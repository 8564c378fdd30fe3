#include "tools/tensorfile/Inputs.h"

#include "tools/tensorfile/FileError.h"

#include <fcntl.h>
#include <unistd.h>
#include <vector>

namespace kiln::tensorfile {
namespace {

struct Input {
  std::string path;
  struct stat status;
  bool isInUse;
};

bool isWatching = false;
std::vector<Input> inputs;

} // namespace

bool isOpenOn(int descriptor, const struct stat &file) {
  struct stat open = {};
  return ::fstat(descriptor, &open) == 0 && isSameFile(open, file);
}

bool hasChanged(const struct stat &before, const struct stat &after) {
  return before.st_size != after.st_size || before.st_mtim.tv_sec != after.st_mtim.tv_sec ||
         before.st_mtim.tv_nsec != after.st_mtim.tv_nsec;
}

void watchInputs() { isWatching = true; }

void noteInput(const std::string &path, Reading reading) {
  // A terminal is rightly both read and written.
  struct stat status = {};
  if (!isWatching || ::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
    return;
  if (isOpenOn(STDERR_FILENO, status)) {
    // The message itself would damage the file, so the exit status must do.
    ::dup2(::open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
    throw FileError(path, "it is an input, but standard error leads to it");
  }
  if (isOpenOn(STDOUT_FILENO, status))
    throw FileError(path, "it is an input, but standard output leads to it");
  inputs.push_back({path, status, reading == Reading::Mapped});
}

const std::string *findInput(const struct stat &file) {
  for (const Input &input : inputs)
    if (isSameFile(input.status, file))
      return &input.path;
  return nullptr;
}

const std::string *findChangedInput() {
  // If another file has taken the name, the one that is mapped is as it was.
  for (const Input &input : inputs)
    if (struct stat now = {}; input.isInUse && ::stat(input.path.c_str(), &now) == 0 &&
                              isSameFile(input.status, now) && hasChanged(input.status, now))
      return &input.path;
  return nullptr;
}

void finishReading() {
  if (const std::string *path = findChangedInput())
    throw FileError(*path, kChanged);
  for (Input &input : inputs)
    input.isInUse = false;
}

} // namespace kiln::tensorfile

// The files that this process has read, so that it writes over none, and sees if one changes.
// Only the main thread calls these. Failures are a `FileError`.
#pragma once

#include <string>
#include <string_view>
#include <sys/stat.h>

namespace kiln::tensorfile {

/// By identity, so links and other spellings of a path make no difference.
inline bool isSameFile(const struct stat &a, const struct stat &b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}
bool isOpenOn(int descriptor, const struct stat &file);

/// Whether a file's contents have been written between two looks at it.
bool hasChanged(const struct stat &before, const struct stat &after);
inline constexpr std::string_view kChanged = "it was cut short or changed during the run";

enum class Reading {
  Whole,  ///< It is in memory already, so a later change does no harm.
  Mapped, ///< It is read as it is used.
};

/// Nothing is noted before this.
void watchInputs();
/// Fails if standard output or standard error leads to the file.
void noteInput(const std::string &path, Reading reading);

/// The path by which `file` was read, or null if it is no input.
const std::string *findInput(const struct stat &file);
/// The path of a mapped input that has changed, or null. It is safe in a signal handler.
const std::string *findChangedInput();
/// Fails if a mapped input has changed. From here on, those noted so far may.
void finishReading();

} // namespace kiln::tensorfile

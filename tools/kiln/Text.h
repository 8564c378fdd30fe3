// The tool's errors, and the pieces that its messages and tables are made of.
#pragma once

#include "tools/tensorfile/FileError.h"

#include "llvm/ADT/StringRef.h"

#include <stdexcept>
#include <string>
#include <vector>

namespace kiln::tool {

enum ExitStatus : int { kSuccess = 0, kUserError = 1, kWrongUsage = 2, kCompilerBug = 70 };

/// The command line has the wrong form, whatever the kernel and the files hold.
struct UsageError : std::runtime_error {
  using runtime_error::runtime_error;
};

/// A value or a name does not suit the kernel.
struct ArgumentError : std::runtime_error {
  using runtime_error::runtime_error;
};

ExitStatus statusFor(const std::exception &error);
/// Prints `error` to stderr, and gives that status.
ExitStatus reportError(const std::exception &error);

using tensorfile::quote;

/// Such as "1 byte" or "2 bytes".
std::string counted(uint64_t count, llvm::StringRef noun);

/// What to add to a message about an unknown `name`: the nearest of `known` if one is near, else
/// the first few, which `plural` names.
std::string hintFor(llvm::StringRef name, const std::vector<std::string> &known,
                    llvm::StringRef plural);

/// To three digits, in a unit that suits: "12.3 us", "1.50 MB".
std::string formatSeconds(double seconds);
std::string formatBytes(double bytes);

/// Prints rows to stdout in aligned columns.
using Table = std::vector<std::vector<std::string>>;
void printTable(const Table &rows, unsigned indent = 0);

} // namespace kiln::tool

// Splits a command's words into options and operands, and writes its help.
#pragma once

#include "tools/kiln/Text.h"

#include <optional>
#include <span>

namespace kiln::tool {

class CommandLine;

struct Option {
  llvm::StringRef name;  ///< With its dashes.
  llvm::StringRef value; ///< What the help calls it; empty for a switch.
  llvm::StringRef help;
  llvm::StringRef alias = {};
};

struct Command {
  llvm::StringRef name;
  llvm::StringRef operands; ///< As the help shows them.
  size_t fewestOperands = 0;
  size_t mostOperands = 0;
  llvm::StringRef summary;
  llvm::StringRef details;
  std::vector<const Option *> options;
  ExitStatus (*run)(const CommandLine &) = nullptr;

  void printHelp() const;
};

struct Assignment {
  std::string name;
  std::string value;
};

/// Everything here throws `UsageError`.
class CommandLine {
public:
  CommandLine(const Command &command, std::span<const llvm::StringRef> words);

  const std::vector<std::string> &operands() const { return positional; }

  bool has(const Option &option) const { return !all(option).empty(); }
  std::vector<std::string> all(const Option &option) const;
  /// Of an option that may be repeated, and takes several values with commas between them.
  std::vector<std::string> list(const Option &option) const;
  /// Of an option that may be given once.
  std::optional<std::string> text(const Option &option) const;
  std::optional<int64_t> integer(const Option &option, int64_t least, int64_t most) const;
  /// Of an option that takes NAME=VALUE, and may be repeated.
  std::vector<Assignment> assignments(const Option &option) const;

  /// Splits NAME=VALUE.
  static Assignment splitAssignment(llvm::StringRef word);
  static std::vector<std::string> splitList(llvm::StringRef text, const Option &option);

private:
  std::vector<std::string> positional;
  std::vector<std::pair<const Option *, std::string>> given;
};

} // namespace kiln::tool

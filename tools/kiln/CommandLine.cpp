#include "tools/kiln/CommandLine.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/raw_ostream.h"

namespace kiln::tool {
namespace {

using llvm::StringRef;

std::string usageOf(const Command &command) {
  return "usage: kiln " + command.name.str() + " " + command.operands.str() +
         (command.options.empty() ? "" : " [OPTION...]");
}

const Option &findOption(const Command &command, StringRef name, StringRef word) {
  std::vector<std::string> known;
  for (const Option *option : command.options) {
    if (name == option->name || name == option->alias)
      return *option;
    known.push_back(option->name.str());
  }
  const StringRef seen = word.split('=').first;
  throw UsageError("kiln " + command.name.str() + " has no option " + quote(seen) +
                   hintFor(seen, known, "options"));
}

} // namespace

void Command::printHelp() const {
  llvm::outs() << usageOf(*this) << "\n\n" << summary << ".\n";
  if (!options.empty())
    llvm::outs() << "\n";
  Table rows;
  for (const Option *option : options)
    rows.push_back({option->name.str() + " " + option->value.str(), option->help.str()});
  printTable(rows, 2);
  llvm::outs() << details;
}

CommandLine::CommandLine(const Command &command, std::span<const StringRef> words) {
  bool optionsEnded = false;
  for (size_t at = 0; at < words.size(); ++at) {
    const StringRef word = words[at];
    if (optionsEnded || !word.starts_with("-")) {
      positional.push_back(word.str());
      continue;
    }
    if (word == "--") {
      optionsEnded = true;
      continue;
    }

    // The value may be in the same word: --warps=8, -DN=4.
    const bool isShort = word.starts_with("-D") || word == "-o";
    const StringRef name = isShort ? word.take_front(2) : word.split('=').first;
    const Option &option = findOption(command, name, word);
    const bool isAttached = word.size() > name.size();
    if (option.value.empty() && isAttached)
      throw UsageError(quote(word) + " gives a value, but " + name.str() + " takes none");
    if (option.value.empty() || isAttached)
      given.emplace_back(&option, word.substr(name.size() + !isShort));
    else if (at + 1 < words.size() && !words[at + 1].starts_with("--"))
      given.emplace_back(&option, words[++at]);
    else
      throw UsageError(quote(name) + " lacks its value, " + option.value.str());
  }

  if (positional.size() < command.fewestOperands)
    throw UsageError("too few arguments\n" + usageOf(command));
  if (positional.size() > command.mostOperands)
    throw UsageError("unexpected argument " + quote(positional[command.mostOperands]) + "\n" +
                     usageOf(command));
}

std::vector<std::string> CommandLine::all(const Option &option) const {
  std::vector<std::string> values;
  for (const auto &[which, value] : given)
    if (which == &option)
      values.push_back(value);
  return values;
}

std::vector<std::string> CommandLine::list(const Option &option) const {
  std::vector<std::string> values;
  for (const std::string &text : all(option))
    llvm::append_range(values, splitList(text, option));
  return values;
}

std::optional<std::string> CommandLine::text(const Option &option) const {
  const std::vector<std::string> values = all(option);
  if (values.empty())
    return std::nullopt;
  if (values.size() > 1)
    throw UsageError(quote(option.name) + " is given twice");
  if (values.front().empty())
    throw UsageError(quote(option.name) + " has an empty value");
  return values.front();
}

std::optional<int64_t> CommandLine::integer(const Option &option, int64_t least,
                                            int64_t most) const {
  const std::optional<std::string> digits = text(option);
  if (!digits)
    return std::nullopt;
  int64_t value = 0;
  if (StringRef(*digits).getAsInteger(10, value) || value < least || value > most)
    throw UsageError(option.name.str() + " is " + quote(*digits) + ", not an integer from " +
                     std::to_string(least) + " to " + std::to_string(most));
  return value;
}

std::vector<Assignment> CommandLine::assignments(const Option &option) const {
  std::vector<Assignment> result;
  for (const std::string &word : all(option))
    result.push_back(splitAssignment(word));
  return result;
}

std::vector<std::string> CommandLine::splitList(StringRef text, const Option &option) {
  std::vector<std::string> values;
  for (StringRef value : llvm::split(text, ','))
    if (values.emplace_back(value.trim()).empty())
      throw UsageError(quote(option.name) + " has an empty value" +
                       (text.empty() ? "" : " in " + quote(text)));
  return values;
}

Assignment CommandLine::splitAssignment(StringRef word) {
  const auto [name, value] = word.split('=');
  if (name.empty() || value.empty())
    throw UsageError(quote(word) + " is not of the form NAME=VALUE");
  return {name.str(), value.str()};
}

} // namespace kiln::tool

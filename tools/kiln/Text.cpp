#include "tools/kiln/Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/raw_ostream.h"

#include <kiln/kiln.h>

#include <algorithm>
#include <span>

namespace kiln::tool {
namespace {

/// Each of `units` is 1000 times the one before.
std::string formatScaled(double amount, std::span<const char *const> units) {
  size_t unit = 0;
  for (; amount >= 999.5 && unit + 1 < units.size(); ++unit)
    amount /= 1000;
  const int decimals = unit == 0 || amount >= 99.95 ? 0 : amount >= 9.995 ? 1 : 2;
  std::string text;
  llvm::raw_string_ostream(text) << llvm::format("%.*f %s", decimals, amount, units[unit]);
  return text;
}

} // namespace

ExitStatus reportError(const std::exception &error) {
  const llvm::StringRef message = llvm::StringRef(error.what()).rtrim('\n');
  const bool hasLocation = message.split('\n').first.contains(": error: ");
  llvm::outs().flush();
  llvm::errs() << (hasLocation ? "" : "kiln: error: ") << message << "\n";
  return statusFor(error);
}

ExitStatus statusFor(const std::exception &error) {
  if (dynamic_cast<const UsageError *>(&error))
    return kWrongUsage;
  const auto *fromKiln = dynamic_cast<const Error *>(&error);
  return fromKiln && fromKiln->status() == Status::Bug ? kCompilerBug : kUserError;
}

std::string counted(uint64_t count, llvm::StringRef noun) {
  return std::to_string(count) + " " + noun.str() + (count == 1 ? "" : "s");
}

std::string hintFor(llvm::StringRef name, const std::vector<std::string> &known,
                    llvm::StringRef plural) {
  if (known.empty())
    return "; there are no " + plural.str();
  const auto distance = [&](llvm::StringRef other) {
    return other.edit_distance_insensitive(name);
  };
  const std::string &nearest = *std::ranges::min_element(known, {}, distance);
  if (distance(nearest) <= (name.ltrim('-').size() + 2) / 3 && distance(nearest) < name.size())
    return "; did you mean " + quote(nearest) + "?";

  constexpr size_t kMostListed = 12;
  const size_t listed = std::min(known.size(), kMostListed);
  return "; the " + plural.str() + " are " +
         llvm::join(known.begin(), known.begin() + listed, ", ") +
         (listed < known.size() ? " and " + std::to_string(known.size() - listed) + " more" : "");
}

std::string formatSeconds(double seconds) {
  return formatScaled(seconds * 1e9, std::array{"ns", "us", "ms", "s"});
}

std::string formatBytes(double bytes) {
  return formatScaled(bytes, std::array{"B", "kB", "MB", "GB", "TB"});
}

void printTable(const Table &rows, unsigned indent) {
  std::vector<size_t> widths;
  for (const auto &row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  for (const auto &row : rows) {
    std::string line(indent, ' ');
    for (size_t column = 0; column < row.size(); ++column)
      line += row[column] + std::string(widths[column] - row[column].size() + 2, ' ');
    llvm::outs() << llvm::StringRef(line).rtrim() << "\n";
  }
}

} // namespace kiln::tool

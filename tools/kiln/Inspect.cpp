// `kiln inspect`.
#include "tools/kiln/Commands.h"
#include "tools/kiln/Json.h"
#include "tools/kiln/KernelSource.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

#include <map>

namespace kiln::tool {
namespace {

using llvm::StringRef;
using llvm::json::Object;
using Row = Table::value_type;

std::string placeOf(StringRef file, int64_t line) {
  return llvm::sys::path::filename(file).str() + ":" + std::to_string(line);
}

/// Prints a row for each entry under `key`, which opens with its place in the source. Entries that
/// read the same, as those of an unrolled loop do, share a row.
void printSection(const Object &report, StringRef key, StringRef title,
                  Row (*describe)(const Object &)) {
  std::multimap<std::pair<std::string, int64_t>, Row> byPlace;
  for (const Object &entry : objectsOf(report, key))
    byPlace.emplace(std::pair(textOf(entry, "file"), entry.getInteger("line").value_or(0)),
                    describe(entry));
  Table rows;
  std::map<Row, size_t> counts;
  for (auto &[place, row] : byPlace) {
    row.insert(row.begin(), placeOf(place.first, place.second));
    if (counts[row]++ == 0)
      rows.push_back(std::move(row));
  }
  for (Row &row : rows)
    if (const size_t count = counts[row]; count > 1)
      row.front() += " (x" + std::to_string(count) + ")";
  llvm::outs() << "\n" << title << (rows.empty() ? ": none\n" : "\n");
  printTable(rows, 2);
}

std::string joinStrings(const Object &object, StringRef key, StringRef separator) {
  std::vector<StringRef> strings;
  if (const llvm::json::Array *array = object.getArray(key))
    for (const llvm::json::Value &item : *array)
      strings.push_back(item.getAsString().value_or(""));
  return llvm::join(strings, separator);
}

Row describeAccess(const Object &access) {
  return {textOf(access, "operation") + " " + textOf(access, "tensor"),
          counted(access.getInteger("bytes").value_or(0), "byte"),
          std::string(isSet(access, "masked") ? "masked" : "no mask") +
              (isSet(access, "in_tail") ? ", in the tail" : ""),
          textOf(access, "note")};
}

Row describeExchange(const Object &exchange) {
  const char *usually = isSet(exchange, "in_loop") ? "in a loop" : "";
  return {textOf(exchange, "operation"),
          counted(exchange.getInteger("shuffles").value_or(0), "shuffle"),
          counted(exchange.getInteger("barriers").value_or(0), "barrier"),
          isSet(exchange, "in_tail") ? "in the tail" : usually};
}

void printResources(const Object &report) {
  const std::string registers = textOf(report, "registers");
  printTable({{"warps", textOf(report, "warps")},
              {"shared memory", textOf(report, "shared_bytes") + " bytes"},
              {"registers", registers.empty() ? "unknown without the driver or ptxas" : registers},
              {"spills", registers.empty() ? "unknown" : textOf(report, "spill_bytes") + " bytes"},
              {"PTX", formatBytes(report.getInteger("ptx_bytes").value_or(0))},
              {"same bits", isSet(report, "same_bits")
                                ? "yes"
                                : "no, it uses " + joinStrings(report, "inexact_builtins", ", ")}},
             2);
}

void printStages(const Object &report) {
  Table rows;
  double total = 0;
  for (const Object &stage : objectsOf(report, "stages")) {
    const double seconds = stage.getNumber("milliseconds").value_or(0) / 1000;
    rows.push_back({textOf(stage, "name"), formatSeconds(seconds)});
    total += seconds;
  }
  rows.push_back({"total", formatSeconds(total)});
  llvm::outs() << "\nCompile time\n";
  printTable(rows, 2);
}

} // namespace

ExitStatus inspect(const CommandLine &line) {
  const ChosenKernel chosen = ChosenKernel::from(line);
  Object report = parseReport(chosen.compile(line, Emit::Report));
  if (line.has(kJson)) {
    if (!line.has(kPtx))
      report.erase("annotated_ptx");
    printJson(std::move(report));
    return kSuccess;
  }

  llvm::outs() << chosen.name << " for " << textOf(report, "target") << "\n";
  printResources(report);
  printSection(report, "accesses", "Loads and stores", describeAccess);
  printSection(report, "exchanges", "Layout conversions, reductions and barriers",
               describeExchange);
  if (const std::string assumed = joinStrings(report, "assumptions", "\n  "); !assumed.empty())
    llvm::outs() << "\nAssumptions\n  " << assumed << "\n";
  printStages(report);
  if (line.has(kPtx))
    llvm::outs() << "\n" << textOf(report, "annotated_ptx");
  else
    llvm::outs() << "\nAdd --ptx to see the PTX, interleaved with the source.\n";
  return kSuccess;
}

} // namespace kiln::tool

// `kiln inspect`.
#include "tools/kiln/Call.h"
#include "tools/kiln/Commands.h"
#include "tools/kiln/Json.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

#include "llvm/Support/FormatVariadic.h"
#include <map>

namespace kiln::tool {
namespace {

using llvm::StringRef;
using llvm::json::Object;
using Row = Table::value_type;

std::string placeOf(StringRef file, int64_t line) {
  return llvm::sys::path::filename(file).str() + ":" + std::to_string(line);
}

/// Prints the rows of each entry under `key`, after its place in the source. Entries that read the
/// same, as those of an unrolled loop do, share their rows.
void printSection(const Object &report, StringRef key, StringRef title,
                  Table (*describe)(const Object &)) {
  std::multimap<std::pair<std::string, int64_t>, Table> byPlace;
  for (const Object &entry : objectsOf(report, key))
    byPlace.emplace(std::pair(textOf(entry, "file"), entry.getInteger("line").value_or(0)),
                    describe(entry));
  std::vector<Table> entries;
  std::map<Table, size_t> counts;
  for (auto &[place, entry] : byPlace) {
    for (Row &row : entry)
      row.insert(row.begin(), &row == &entry.front() ? placeOf(place.first, place.second) : "");
    if (counts[entry]++ == 0)
      entries.push_back(std::move(entry));
  }
  Table rows;
  for (Table &entry : entries) {
    if (const size_t count = counts[entry]; count > 1)
      entry.front().front() += " (x" + std::to_string(count) + ")";
    llvm::append_range(rows, entry);
  }
  llvm::outs() << "\n" << title << (rows.empty() ? ": none\n" : "\n");
  printTable(rows, 2);
}

Table describeAccess(const Object &access) {
  Table rows = {{textOf(access, "operation") + " " + textOf(access, "tensor"),
                 counted(access.getInteger("bytes").value_or(0), "byte"),
                 std::string(isSet(access, "masked") ? "masked" : "no mask") +
                     (isSet(access, "in_tail") ? ", in the tail" : ""),
                 textOf(access, "note")}};
  if (const std::string remedy = textOf(access, "remedy"); !remedy.empty())
    rows.push_back({"", "", "", "try: " + remedy});
  return rows;
}

Table describeExchange(const Object &exchange) {
  const char *usually = isSet(exchange, "in_loop") ? "in a loop" : "";
  return {{textOf(exchange, "operation"),
           counted(exchange.getInteger("shuffles").value_or(0), "shuffle"),
           counted(exchange.getInteger("barriers").value_or(0), "barrier"),
           isSet(exchange, "in_tail") ? "in the tail" : usually}};
}

Table describeProduct(const Object &product) {
  const auto sizeOf = [&](size_t axis) {
    return (*product.getArray("shape"))[axis].getAsInteger().value_or(0);
  };
  Table rows = {{llvm::formatv("{0}[{1}, {3}] @ [{3}, {2}]", textOf(product, "dtype"), sizeOf(0),
                               sizeOf(1), sizeOf(2)),
                 textOf(product, "instruction"), textOf(product, "note")}};
  for (const Object &operand : objectsOf(product, "operands")) {
    const int64_t stages = operand.getInteger("stages").value_or(1);
    const std::string note = textOf(operand, "note");
    rows.push_back(
        {rows.size() == 1 ? "first operand" : "second operand",
         textOf(operand, "path") + (stages > 1 ? ", " + counted(stages, "stage") : ""),
         note.empty() ? "" : (stages > 1 ? "not by the TMA: " : "not fetched ahead: ") + note});
  }
  return rows;
}

void printProducts(const Object &report) {
  if (report.getArray("products")->empty())
    return;
  printSection(report, "products", "Matrix products", describeProduct);
  if (const int64_t height = report.getInteger("band_height").value_or(0))
    llvm::outs() << "  Programs run in bands of " << counted(height, "row")
                 << ", to share operands in L2.\n";
}

std::string describeSchedule(const Object &schedule) {
  std::vector<std::string> fixed, open;
  for (const std::string field : kScheduleFields) {
    if (schedule.getInteger(field) == 0)
      open.push_back(field);
    else
      fixed.push_back(field + "=" + textOf(schedule, field));
  }
  return llvm::join(fixed, ", ") +
         (open.empty() ? "" : "; " + llvm::join(open, ", ") + " chosen at each launch");
}

std::string describeBlock(const Object *launch) {
  if (!launch)
    return "chosen at each launch";
  std::vector<std::string> sizes;
  for (const llvm::json::Value &size : *launch->getArray("block"))
    sizes.push_back(std::to_string(size.getAsInteger().value_or(0)));
  const std::string threads = "(" + llvm::join(sizes, ", ") + ") threads";
  if (launch->getInteger("cluster") > 1)
    return threads + ", in clusters of " + textOf(*launch, "cluster") + " that each run a program";
  if (launch->getInteger("persistent_blocks") > 0)
    return threads + "; up to " + textOf(*launch, "persistent_blocks") +
           " blocks each run one program after another";
  return threads + ", for " + counted(launch->getInteger("pack").value_or(1), "program");
}

void printResources(const Object &report) {
  const std::string registers = textOf(report, "registers");
  const Object *launch = report.getObject("launch");
  const bool isDynamic = launch && launch->getInteger("dynamic_shared_bytes") > 0;
  printTable({{"schedule", describeSchedule(*report.getObject("schedule"))},
              {"block", describeBlock(launch)},
              {"shared memory",
               launch ? textOf(report, "shared_bytes") + (isDynamic ? " bytes, dynamic" : " bytes")
                      : "chosen at each launch"},
              {"registers", registers.empty() ? "unknown without the driver or ptxas" : registers},
              {"spills", registers.empty() ? "unknown" : textOf(report, "spill_bytes") + " bytes"},
              {"PTX", formatBytes(report.getInteger("ptx_bytes").value_or(0))},
              {"same bits",
               isSet(report, "same_bits")
                   ? "yes"
                   : "no, it uses " + llvm::join(stringsOf(report, "inexact_builtins"), ", ")}},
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

/// The kernel's name and the runtime's report: on a call if there are values, else on what
/// `kiln compile` assumes.
std::pair<std::string, Object> compileReport(const CommandLine &line) {
  if (line.operands().size() == 1 && !line.has(kInputs) && !line.has(kDevice)) {
    const ChosenKernel chosen = ChosenKernel::from(line);
    return {chosen.name, parseReport(chosen.compile(line, Emit::Report))};
  }
  for (const Option *option : {&kWith, &kGeneric})
    if (line.has(*option))
      throw UsageError(option->name.str() + " cannot go with values, which decide that themselves");
  const Call call(line);
  const CompileOptions options = {Emit::Report, line.text(kTarget).value_or("")};
  return {call.chosen().name, parseReport(call.chosen().kernel.compile(call.arguments(), options))};
}

} // namespace

ExitStatus inspect(const CommandLine &line) {
  auto [name, report] = compileReport(line);
  for (const std::string &warning : stringsOf(report, "warnings"))
    llvm::errs() << "kiln: warning: " << warning << "\n";
  if (line.has(kJson)) {
    if (!line.has(kPtx))
      report.erase("annotated_ptx");
    printJson(std::move(report));
    return kSuccess;
  }

  llvm::outs() << name << " for " << textOf(report, "target") << "\n";
  printResources(report);
  printProducts(report);
  printSection(report, "accesses", "Loads and stores", describeAccess);
  printSection(report, "exchanges", "Layout conversions, reductions and barriers",
               describeExchange);
  if (const std::string assumed = llvm::join(stringsOf(report, "assumptions"), "\n  ");
      !assumed.empty())
    llvm::outs() << "\nAssumptions\n  " << assumed << "\n";
  printStages(report);
  if (line.has(kPtx))
    llvm::outs() << "\n" << textOf(report, "annotated_ptx");
  else
    llvm::outs() << "\nAdd --ptx to see the PTX, interleaved with the source.\n";
  return kSuccess;
}

} // namespace kiln::tool

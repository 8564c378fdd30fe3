// `kiln bench` and `tune`.
#include "tools/kiln/Call.h"
#include "tools/kiln/Commands.h"
#include "tools/kiln/Json.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include "tools/kiln/Bundle.h"
#include <cmath>

namespace kiln::tool {
namespace {

namespace json = llvm::json;

constexpr int64_t kFlushRows = 16384;
constexpr int64_t kFlushColumns = 4096;
/// Several times any GPU's L2 cache.
constexpr size_t kFlushBytes = kFlushRows * kFlushColumns * sizeof(uint32_t);

/// Tensors that may be touched in part still count whole, up to a twentieth of the other traffic.
constexpr uint64_t kNegligibleRatio = 20;

constexpr const char *kReadEverything = R"(
kernel read_everything(x: u32[M, N], out largest: u32[M], const N: i64):
    grid(M)
    row = program_id(0)
    store(largest[row], max(load(x[row, arange(N)])))
)";

/// Times work with none of its data in the device's cache.
class Stopwatch {
public:
  Stopwatch(Device device, int64_t runs)
      : filler(device, kFlushBytes), largest(device, kFlushRows * sizeof(uint32_t)), runs(runs) {
    // Writing would leave dirty lines in L2, and the timed work would pay to evict them.
    if (device.isCuda())
      readFiller = Module::fromString(kReadEverything)
                       .kernel()
                       .prepare({Tensor(filler, DType::U32, {kFlushRows, kFlushColumns}),
                                 Tensor(largest, DType::U32, {kFlushRows})});
  }

  /// In ascending order. An untimed run comes first.
  std::vector<double> time(llvm::function_ref<void()> work) {
    work();
    std::vector<double> seconds(runs);
    for (double &run : seconds) {
      if (readFiller)
        readFiller->launch();
      else
        filler.zero();
      run = filler.device().time(work);
    }
    std::ranges::sort(seconds);
    return seconds;
  }

private:
  Buffer filler;
  Buffer largest;
  std::optional<Prepared> readFiller;
  int64_t runs;
};

double medianOf(const std::vector<double> &sorted) {
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

/// Bytes read and written each second, in a copy of `size` bytes.
double copyBandwidth(Stopwatch &stopwatch, Device device, size_t size) {
  Buffer from(device, size), to(device, size);
  from.zero(); // Host pages that were never written would all be one page.
  return 2.0 * size / medianOf(stopwatch.time([&] { to.write(from.data(), size); }));
}

/// The least that a launch moves: each input read once, and each output written once.
struct Traffic {
  std::optional<uint64_t> bytes;
  std::string doubt = {}; ///< Why that is unknown.
};

Traffic leastTraffic(Call &call) {
  // With every extent compiled in, the compiler can prove which tensors are touched whole.
  const ChosenKernel &chosen = call.chosen();
  const Kernel fixed =
      chosen.module.kernel(chosen.kernel.name(), {.fixedExtents = chosen.kernel.extentNames()});
  const json::Object report = parseReport(fixed.compile(call.arguments(), {Emit::Report, "cpu"}));

  uint64_t proved = 0, unproved = 0, largest = 0;
  std::string doubted;
  for (const Operand &operand : call.operands()) {
    const auto count = [&](llvm::StringRef key) {
      const uint64_t bytes = operand.host.bytes().size();
      const bool isWhole = llvm::is_contained(stringsOf(report, key), operand.parameter.name);
      (isWhole ? proved : unproved) += bytes;
      if (!isWhole && bytes > largest)
        std::tie(largest, doubted) = std::pair(bytes, operand.parameter.name);
    };
    if (operand.parameter.kind != Parameter::Kind::Out)
      count("reads_all_of");
    if (operand.isWritten())
      count("writes_all_of");
  }
  if (unproved > proved / kNegligibleRatio)
    return {std::nullopt, "the kernel may touch only part of " + quote(doubted)};
  return {proved + unproved};
}

std::string formatBandwidth(double bytesPerSecond) {
  const double tenths = std::round(bytesPerSecond / 1e8);
  return formatNumber(tenths / 10, DType::F32) + " GB/s";
}

} // namespace

ExitStatus bench(const CommandLine &line) {
  const int64_t runs = line.integer(kRuns, 1, 1'000'000).value_or(15);
  const std::optional<int64_t> givenBytes = line.integer(kBytes, 0, INT64_MAX);
  Call call(line);
  const Prepared prepared = call.chosen().kernel.prepare(call.arguments());
  Stopwatch stopwatch(call.device(), runs);
  const std::vector<double> times = stopwatch.time([&] { prepared.launch(); });

  const size_t copyBytes = call.device().isCuda() ? size_t{1} << 30 : kFlushBytes / 2;
  const double copy = copyBandwidth(stopwatch, call.device(), copyBytes);
  const double seconds = medianOf(times);
  const auto [bytes, doubt] =
      givenBytes ? Traffic{*givenBytes}
      : namesBundle(line.operands().front())
          ? Traffic{std::nullopt, "only a kernel's source shows what it touches"}
          : leastTraffic(call);
  const double bandwidth = bytes.value_or(0) == 0 ? 0 : *bytes / seconds;
  const auto ifKnown = [isKnown = bytes.has_value()](double figure) {
    return isKnown ? json::Value(figure) : nullptr;
  };

  if (line.has(kJson)) {
    printJson(json::Object{{"kernel", call.chosen().name},
                           {"device", call.describeDevice()},
                           {"runs", runs},
                           {"seconds", seconds},
                           {"min_seconds", times.front()},
                           {"max_seconds", times.back()},
                           {"bytes", bytes},
                           {"bytes_per_second", ifKnown(bandwidth)},
                           {"copy_bytes_per_second", copy},
                           {"share_of_copy", ifKnown(bandwidth / copy)}});
    return kSuccess;
  }
  llvm::outs() << call.chosen().name << " on " << call.describeDevice() << "\n";
  Table rows = {{"time", formatSeconds(seconds),
                 "median of " + std::to_string(runs) + ", from " + formatSeconds(times.front()) +
                     " to " + formatSeconds(times.back())}};
  if (bytes)
    rows.push_back({"bandwidth", formatBandwidth(bandwidth),
                    formatBytes(*bytes) + (givenBytes ? ", as given" : " of least traffic")});
  else
    rows.push_back({"bandwidth", "unknown", doubt + "; give its traffic with --bytes N"});
  rows.push_back({"copy", formatBandwidth(copy), std::to_string(copyBytes >> 20) + " MiB"});
  if (bytes)
    rows.push_back({"share of copy", std::to_string(std::lround(100 * bandwidth / copy)) + "%"});
  printTable(rows, 2);
  return kSuccess;
}

ExitStatus tune(const CommandLine &line) {
  const Call call(line);
  const json::Object report = parseReport(call.chosen().kernel.tune(call.arguments()));
  if (line.has(kJson)) {
    printJson(json::Object(report));
    return kSuccess;
  }
  llvm::outs() << call.chosen().name << " on " << call.describeDevice() << "\n";
  const int64_t best = report.getInteger("best").value_or(0);
  Table rows(1);
  llvm::append_range(rows.front(), kScheduleFields);
  llvm::append_values(rows.front(), "time", "bits");
  bool hasOpenField = false;
  for (const json::Object &trial : objectsOf(report, "trials")) {
    const int64_t index = std::ssize(rows) - 1;
    Table::value_type &row = rows.emplace_back();
    for (const char *field : kScheduleFields) {
      const bool isOpen = trial.getInteger(field) == 0;
      row.push_back(isOpen ? "-" : textOf(trial, field));
      hasOpenField |= isOpen;
    }
    row.push_back(formatSeconds(trial.getNumber("seconds").value_or(0)));
    row.emplace_back(isSet(trial, "same_bits") ? "same" : "different");
    row.emplace_back(index == best ? "best" : index == 0 ? "was in use" : "");
  }
  printTable(rows, 2);
  if (hasOpenField)
    llvm::outs() << "A field marked - is chosen at each launch.\n";
  llvm::outs() << (best == 0 ? "The best schedule is already in use."
                             : "Later launches of this shape class use the best schedule.")
               << " To fix it in the kernel's header:\n    schedule(" << textOf(report, "schedule")
               << ")\n";
  return kSuccess;
}

} // namespace kiln::tool

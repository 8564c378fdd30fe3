// `kiln bench` and `tune`.
#include "tools/kiln/Call.h"
#include "tools/kiln/Commands.h"
#include "tools/kiln/Json.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include <cmath>

namespace kiln::tool {
namespace {

namespace json = llvm::json;

constexpr int64_t kFlushRows = 16384;
constexpr int64_t kFlushColumns = 4096;
/// Several times any GPU's L2 cache.
constexpr size_t kFlushBytes = kFlushRows * kFlushColumns * sizeof(uint32_t);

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

/// Each input read once and each output written once.
uint64_t leastTraffic(const std::vector<Operand> &operands) {
  uint64_t bytes = 0;
  for (const Operand &operand : operands)
    bytes +=
        operand.host.bytes().size() * (operand.parameter.kind == Parameter::Kind::InOut ? 2 : 1);
  return bytes;
}

std::string formatBandwidth(double bytesPerSecond) {
  const double tenths = std::round(bytesPerSecond / 1e8);
  return formatNumber(tenths / 10, DType::F32) + " GB/s";
}

} // namespace

ExitStatus bench(const CommandLine &line) {
  const int64_t runs = line.integer(kRuns, 1, 1'000'000).value_or(15);
  Call call(line);
  const Prepared prepared = call.chosen().kernel.prepare(call.arguments());
  Stopwatch stopwatch(call.device(), runs);
  const std::vector<double> times = stopwatch.time([&] { prepared.launch(); });

  const size_t copyBytes = call.device().isCuda() ? size_t{1} << 30 : kFlushBytes / 2;
  const double copy = copyBandwidth(stopwatch, call.device(), copyBytes);
  const double seconds = medianOf(times);
  const uint64_t bytes = leastTraffic(call.operands());
  const double bandwidth = bytes == 0 ? 0 : bytes / seconds;

  if (line.has(kJson)) {
    printJson(json::Object{{"kernel", call.chosen().name},
                           {"device", call.describeDevice()},
                           {"runs", runs},
                           {"seconds", seconds},
                           {"min_seconds", times.front()},
                           {"max_seconds", times.back()},
                           {"bytes", bytes},
                           {"bytes_per_second", bandwidth},
                           {"copy_bytes_per_second", copy},
                           {"share_of_copy", bandwidth / copy}});
    return kSuccess;
  }
  llvm::outs() << call.chosen().name << " on " << call.describeDevice() << "\n";
  printTable({{"time", formatSeconds(seconds),
               "median of " + std::to_string(runs) + ", from " + formatSeconds(times.front()) +
                   " to " + formatSeconds(times.back())},
              {"bandwidth", formatBandwidth(bandwidth), formatBytes(bytes) + " of least traffic"},
              {"copy", formatBandwidth(copy), std::to_string(copyBytes >> 20) + " MiB"},
              {"share of copy", std::to_string(std::lround(100 * bandwidth / copy)) + "%"}},
             2);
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
  Table rows = {{"warps", "unroll", "prefetch", "time", "bits"}};
  for (const json::Object &trial : objectsOf(report, "trials")) {
    const int64_t index = std::ssize(rows) - 1;
    rows.push_back({textOf(trial, "warps"), textOf(trial, "unroll"),
                    isSet(trial, "prefetch") ? "yes" : "no",
                    formatSeconds(trial.getNumber("seconds").value_or(0)),
                    isSet(trial, "same_bits") ? "same" : "different",
                    index == best ? "best"
                    : index == 0  ? "was in use"
                                  : ""});
  }
  printTable(rows, 2);
  llvm::outs() << (best == 0 ? "The best schedule is already in use.\n"
                             : "Later launches of this shape class use the best schedule.\n");
  return kSuccess;
}

} // namespace kiln::tool

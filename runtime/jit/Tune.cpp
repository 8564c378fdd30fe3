#include "runtime/jit/Tune.h"

#include "kernels_dsl/frontend/source/SourceError.h"
#include "runtime/device/Device.h"
#include "runtime/device/Target.h"
#include "runtime/interface/Failure.h"
#include "runtime/interface/StopCheck.h"
#include "runtime/jit/CodeCache.h"
#include "runtime/launch/Launch.h"
#include "runtime/launch/Placement.h"
#include "support/Stopwatch.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/xxhash.h"

#include <deque>
#include <set>
#include <utility>

namespace kiln::runtime {
namespace {

constexpr size_t kFewestRuns = 3;
constexpr size_t kMostRuns = 15;
constexpr double kSecondsForRuns = 0.1;
/// A schedule must beat the current one by more than the noise.
constexpr double kWorthwhile = 0.98;
constexpr double kPromising = 1.5;
/// More than any GPU's L2 cache.
constexpr size_t kFlushBytes = size_t{256} << 20;
constexpr size_t kChunkBytes = size_t{16} << 20;

/// The call's arguments, with a copy in place of each tensor that the kernel writes.
class Sandbox {
public:
  explicit Sandbox(kiln_device device) : device(device) {}
  Sandbox(const Sandbox &) = delete;
  Sandbox &operator=(const Sandbox &) = delete;
  ~Sandbox() {
    for (void *block : blocks)
      release(device, block);
  }

  llvm::Error fill(const Plan &plan, const Call &call) {
    for (const Plan::Tensor &tensor : plan.tensors)
      if (tensor.written && !tensor.span.empty())
        KILN_TRY(addCopy(static_cast<char *>(tensor.in(call).data), tensor.span));
    for (const kiln_argument &argument : call.arguments)
      addArgument(argument);
    return device.kind == KILN_CPU ? llvm::Error::success() : newBlock(kFlushBytes, flushBlock);
  }

  /// Restores the copies, and empties the GPU's cache.
  llvm::Error reset() const {
    for (const Copy &entry : copies)
      KILN_TRY(copy(device, entry.data + entry.span.begin, entry.original + entry.span.begin,
                    entry.size()));
    return flushBlock ? zero(device, flushBlock, kFlushBytes) : llvm::Error::success();
  }

  /// Hashes of all that the kernel may have written.
  llvm::Expected<std::vector<uint64_t>> fingerprint() const {
    std::vector<uint64_t> hashes;
    std::vector<uint8_t> chunk;
    for (const Copy &entry : copies) {
      for (size_t offset = 0; offset < entry.size(); offset += kChunkBytes) {
        chunk.resize(std::min(kChunkBytes, entry.size() - offset));
        KILN_TRY(copy(device, chunk.data(), entry.data + entry.span.begin + offset, chunk.size()));
        hashes.push_back(llvm::xxh3_64bits(chunk));
      }
    }
    return hashes;
  }

  std::vector<kiln_argument> arguments;

private:
  struct Copy {
    char *original;
    char *data;
    Span span;

    size_t size() const { return span.end - span.begin; }
  };

  llvm::Error newBlock(size_t size, void *&block) {
    KILN_TRY(allocate(device, size).moveInto(block));
    blocks.push_back(block);
    return llvm::Error::success();
  }

  llvm::Error addCopy(char *original, Span span) {
    void *block = nullptr;
    KILN_TRY(newBlock(span.end - span.begin + kAlignment, block));
    // The copy is aligned as its original is, so that it is in the same shape class.
    const size_t skew = reinterpret_cast<uintptr_t>(original + span.begin) % kAlignment;
    copies.push_back({original, static_cast<char *>(block) + skew - span.begin, span});
    return llvm::Error::success();
  }

  /// An input at an output's address is the same view, in place, and moves with it.
  void addArgument(kiln_argument argument) {
    if (argument.kind == KILN_ARGUMENT_TENSOR) {
      kiln_tensor &tensor = tensors.emplace_back(*argument.value.tensor);
      for (const Copy &entry : copies)
        if (entry.original == argument.value.tensor->data)
          tensor.data = entry.data;
      argument.value.tensor = &tensor;
    }
    arguments.push_back(argument);
  }

  kiln_device device;
  std::vector<void *> blocks;
  void *flushBlock = nullptr;
  std::vector<Copy> copies;
  std::deque<kiln_tensor> tensors;
};

struct Timing {
  std::shared_ptr<const Variant> variant;
  double seconds = 0; ///< The median.
  bool sameBits = true;

  const support::Schedule &schedule() const { return variant->interface.schedule; }
};

/// Every schedule that gives each of `fields` one of its choices.
std::vector<support::Schedule> combinationsOf(llvm::ArrayRef<support::ScheduleField> fields) {
  std::vector<support::Schedule> schedules(1);
  for (const support::ScheduleField &field : fields)
    for (support::Schedule schedule : std::exchange(schedules, {}))
      for (unsigned choice : field.choices()) {
        schedule.*field.member = choice;
        schedules.push_back(schedule);
      }
  return schedules;
}

llvm::Error ignoreTooFewWarps(llvm::Error error) {
  return llvm::handleErrors(std::move(error), [](std::unique_ptr<frontend::SourceError> fault) {
    return fault->needsMoreWarps() ? llvm::Error::success() : llvm::Error(std::move(fault));
  });
}

/// The first field of a schedule, the warp count, matters most. So this tries each of its choices
/// alone, and then every combination of the other fields with those that came near the best.
class Search {
public:
  Search(const KernelHandle &handle, const Sandbox &sandbox) : handle(handle), sandbox(sandbox) {}

  llvm::Error run() {
    KILN_TRY(attempt({}));
    const llvm::ArrayRef<support::ScheduleField> fields = support::kScheduleFields;
    for (const support::Schedule &schedule : combinationsOf(fields.take_front()))
      KILN_TRY(ignoreTooFewWarps(attempt(schedule)));

    unsigned support::Schedule::*const first = fields.front().member;
    std::set<unsigned> promising;
    for (const Timing &timing : trials)
      if (timing.seconds < kPromising * best().seconds)
        promising.insert(timing.schedule().*first);
    for (unsigned choice : promising) {
      for (support::Schedule schedule : combinationsOf(fields.drop_front())) {
        schedule.*first = choice;
        if (llvm::none_of(trials,
                          [&](const Timing &timing) { return timing.schedule() == schedule; }))
          KILN_TRY(attempt(schedule));
      }
    }
    return llvm::Error::success();
  }

  const Timing &current() const { return trials.front(); }

  const Timing &best() const {
    const Timing *best = &current();
    for (const Timing &timing : trials)
      if (timing.sameBits &&
          timing.seconds < std::min(best->seconds, kWorthwhile * current().seconds))
        best = &timing;
    return *best;
  }

  std::vector<Timing> trials;

private:
  llvm::Error attempt(support::Schedule schedule) {
    if (isAskedToStop())
      return stopped();
    const KernelHandle scheduled = handle.with(schedule);
    Call call(scheduled);
    KILN_TRY(call.match(sandbox.arguments));
    const Plan plan = KILN_TRY(makePlan(call, nullptr));
    if (llvm::any_of(trials, [&](const Timing &earlier) {
          return earlier.variant->interface.launch == plan.variant->interface.launch &&
                 earlier.variant->code == plan.variant->code;
        }))
      return llvm::Error::success();

    const double seconds = KILN_TRY(medianSeconds(plan, call));
    const std::vector<uint64_t> fingerprint = KILN_TRY(sandbox.fingerprint());
    if (trials.empty())
      expected = fingerprint;
    trials.push_back({plan.variant, seconds, fingerprint == expected});
    return llvm::Error::success();
  }

  llvm::Expected<double> medianSeconds(const Plan &plan, const Call &call) const {
    std::vector<double> times;
    auto work = [&] { return runtime::run(plan, call, nullptr); };
    for (const support::Stopwatch spent;
         times.size() < kFewestRuns ||
         (times.size() < kMostRuns && spent.seconds() < kSecondsForRuns);) {
      if (isAskedToStop())
        return stopped();
      KILN_TRY(sandbox.reset());
      times.push_back(KILN_TRY(timeOn(plan.device, work)));
    }
    llvm::sort(times);
    return times[times.size() / 2];
  }

  const KernelHandle &handle;
  const Sandbox &sandbox;
  std::vector<uint64_t> expected;
};

llvm::json::Object describe(const Timing &timing) {
  llvm::json::Object fields{{"seconds", timing.seconds},
                            {"same_bits", timing.sameBits},
                            {"prefetch", timing.schedule().stages > 1}};
  for (const support::ScheduleField &field : support::kScheduleFields)
    fields[field.name] = timing.schedule().*field.member;
  return fields;
}

} // namespace

llvm::Expected<std::string> tune(const JitSource &source, const Call &call) {
  const KernelHandle unscheduled = call.handle.with({});
  Call original(unscheduled);
  KILN_TRY(original.match(call.arguments));
  const Plan plan = KILN_TRY(makePlan(original, nullptr));
  const kiln_device device = plan.device;

  // The copies, the trials and their timing all belong in the context that a launch would use.
  Placement placement;
  KILN_TRY(placement.enter(plan, original, nullptr));
  Sandbox sandbox(device);
  KILN_TRY(synchronize(device));
  KILN_TRY(sandbox.fill(plan, original));
  Search search(unscheduled, sandbox);
  KILN_TRY(search.run());
  if (&search.best() != &search.current()) {
    const VariantInterface &code = plan.variant->interface;
    const support::Target target = KILN_TRY(targetOf(device));
    const Request request{{code.specialization, code.guards, unscheduled.schedule(), target},
                          source};
    CodeCache::instance().replace(request, search.best().variant);
  }

  llvm::json::Array trials;
  for (const Timing &timing : search.trials)
    trials.push_back(describe(timing));
  const llvm::json::Value report =
      llvm::json::Object{{"kernel", llvm::json::fixUTF8(source.interface().label())},
                         {"device", labelOf(device)},
                         {"best", &search.best() - search.trials.data()},
                         {"trials", std::move(trials)}};
  return llvm::formatv("{0:2}\n", report).str();
}

} // namespace kiln::runtime

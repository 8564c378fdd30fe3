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

#include "support/DoesNotFit.h"
#include <deque>

namespace kiln::runtime {
namespace {

constexpr size_t kFewestRuns = 3;
constexpr size_t kMostRuns = 15;
constexpr double kSecondsForRuns = 0.1;
/// A schedule must beat the best so far by more than the noise.
constexpr double kWorthwhile = 0.98;
/// And by much more to fix a field that each launch would choose, since it then holds for every
/// batch size, and only one is timed.
constexpr double kWorthFixing = 0.9;
constexpr unsigned kMostRounds = 2;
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
  support::Schedule asked;
  std::shared_ptr<const Variant> variant;
  double seconds = 0; ///< The median.
  bool sameBits = true;

  /// What lowering did. A field of 0 is left to each launch.
  const support::Schedule &schedule() const { return variant->interface.schedule; }
};

/// Whether `schedule` fixes a field that `other` leaves to each launch.
bool fixesMore(const support::Schedule &schedule, const support::Schedule &other) {
  return other.orElse(schedule) != other;
}

llvm::Error ignoreWhatDoesNotFit(llvm::Error error) {
  return llvm::handleErrors(
      std::move(error), [](const support::DoesNotFit &) {},
      [](std::unique_ptr<frontend::SourceError> fault) {
        return fault->needsMoreWarps() ? llvm::Error::success() : llvm::Error(std::move(fault));
      });
}

/// Coordinate descent: each field in turn takes each of its choices, beside what the best trial so
/// far asked for. A field that has gained nothing stays open, so lowering suits it to the others.
class Search {
public:
  Search(const KernelHandle &handle, const Sandbox &sandbox) : handle(handle), sandbox(sandbox) {}

  llvm::Error run(const support::Schedule &inUse) {
    KILN_TRY(attempt(inUse).takeError());
    for (unsigned round = 0; round < kMostRounds; ++round) {
      const size_t before = bestIndex;
      for (const support::ScheduleField &field : support::kScheduleFields)
        KILN_TRY(vary(field));
      if (bestIndex == before)
        break;
    }
    return llvm::Error::success();
  }

  const Timing &best() const { return trials[bestIndex]; }

  std::vector<Timing> trials;
  size_t bestIndex = 0;

private:
  llvm::Error vary(const support::ScheduleField &field) {
    support::Schedule asked = best().asked;
    for (unsigned choice : field.choices()) {
      asked.*field.member = choice;
      llvm::Expected<const Timing &> timing = attempt(asked);
      if (!timing) {
        KILN_TRY(ignoreWhatDoesNotFit(timing.takeError()));
        continue;
      }
      // Where lowering did less than was asked, there is no use in asking for more.
      if (timing->schedule().*field.member < choice)
        break;
    }
    return llvm::Error::success();
  }

  /// The trial that had the same code and launched it alike, if there has been one.
  const Timing *findTwin(const Variant &variant) const {
    const support::Schedule &schedule = variant.interface.schedule;
    const auto found = llvm::find_if(trials, [&](const Timing &trial) {
      return !fixesMore(schedule, trial.schedule()) && !fixesMore(trial.schedule(), schedule) &&
             trial.variant->interface.launch == variant.interface.launch &&
             trial.variant->code == variant.code;
    });
    return found == trials.end() ? nullptr : &*found;
  }

  /// Times a schedule, unless it comes to one that was timed already.
  llvm::Expected<const Timing &> attempt(const support::Schedule &asked) {
    if (isAskedToStop())
      return stopped();
    const KernelHandle scheduled = handle.with(asked);
    Call call(scheduled);
    KILN_TRY(call.match(sandbox.arguments));
    const Plan plan = KILN_TRY(makePlan(call, nullptr));
    if (const Timing *twin = findTwin(*plan.variant))
      return *twin;

    const double seconds = KILN_TRY(medianSeconds(plan, call));
    const std::vector<uint64_t> fingerprint = KILN_TRY(sandbox.fingerprint());
    if (trials.empty())
      expected = fingerprint;
    const Timing &timing =
        trials.emplace_back(asked, plan.variant, seconds, fingerprint == expected);
    const double margin =
        fixesMore(timing.schedule(), best().schedule()) ? kWorthFixing : kWorthwhile;
    if (timing.sameBits && seconds < margin * best().seconds)
      bestIndex = trials.size() - 1;
    return timing;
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
  const VariantInterface &code = plan.variant->interface;
  const support::Target target = KILN_TRY(targetOf(device));
  const Request request{{code.specialization, code.guards, unscheduled.schedule(), target}, source};
  Search search(unscheduled, sandbox);
  KILN_TRY(search.run(CodeCache::instance().scheduleOf(request)));
  const Timing &best = search.best();
  if (search.bestIndex != 0)
    CodeCache::instance().keepTuned(request, best.asked, best.variant);

  llvm::json::Array trials;
  for (const Timing &timing : search.trials)
    trials.push_back(describe(timing));
  const llvm::json::Value report =
      llvm::json::Object{{"kernel", llvm::json::fixUTF8(source.interface().label())},
                         {"device", labelOf(device)},
                         {"best", search.bestIndex},
                         {"schedule", best.schedule().text()},
                         {"trials", std::move(trials)}};
  return llvm::formatv("{0:2}\n", report).str();
}

} // namespace kiln::runtime

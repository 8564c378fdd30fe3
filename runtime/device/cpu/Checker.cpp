#include "runtime/device/cpu/Checker.h"

#include "support/Arguments.h"
#include "support/CompilerBug.h"

#include "llvm/Support/FormatVariadic.h"

using llvm::formatv;

namespace kiln::runtime {
namespace {

using Access = CheckedTensor::Access;
using support::host::Pause;
using Kind = support::host::Site::Kind;

llvm::StringRef nameOf(Kind kind) {
  static constexpr std::array kNames = {"load", "store", "atomic add", "atomic min", "atomic max"};
  return kNames.at(static_cast<size_t>(kind));
}

} // namespace

Checker::Checker(const Launch &launch, llvm::ArrayRef<CheckedTensor> views)
    : launch(launch), sharedBytes(launch.kernel.sharedBytes) {
  worker.checker = this;
  for (const CheckedTensor &view : views)
    tensors.push_back({view, ElementIndex(view)});
  // The launch has refused any overlap with an output other than the very same view.
  for (Tensor &tensor : tensors) {
    const auto owner = llvm::find_if(tensors, [&](const Tensor &other) {
      return other.view.access != Access::In && other.index.size() > 0 &&
             other.view.data == tensor.view.data;
    });
    if (owner != tensors.end() && tensor.index.size() > 0)
      tensor.owner = &*owner;
  }
}

llvm::Expected<std::vector<std::string>> Checker::run() {
  for (Tensor &tensor : tensors) {
    if (tensor.owner != &tensor)
      continue;
    // The system backs zeroed memory only where it is touched.
    tensor.histories.reset(
        static_cast<History *>(std::calloc(tensor.index.size(), sizeof(History))));
    if (!tensor.histories)
      return llvm::createStringError(formatv("not enough memory to check the {0} elements of '{1}'",
                                             tensor.index.size(), tensor.view.name));
  }
  if (runPrograms())
    return findUnwritten();
  if (isBug)
    return llvm::make_error<support::CompilerBug>(failure);
  return llvm::createStringError(failure);
}

/// A failure jumps back here, over frames that have nothing to destroy. To go on could mean a wild
/// access, or a loop that an `assert` was meant to prevent.
bool Checker::runPrograms() {
  if (setjmp(stop))
    return false;
  for (program = 0; program < launch.programs(); ++program) {
    notesPassed.assign(launch.kernel.threads, 0);
    ++phase;
    worker.run(launch, program, program + 1);
  }
  return true;
}

template <typename Check>
void Checker::stopUnless(Program *program, Check check) {
  Checker *checker = static_cast<Worker *>(program)->checker;
  if (checker && !check(*checker))
    std::longjmp(checker->stop, 1);
}

void Checker::onAccess(Program *program, const Site *site, uint64_t address, uint32_t isActive) {
  stopUnless(program, [&](Checker &checker) {
    return !isActive || (*site->text ? checker.checkTensorAccess(*site, address)
                                     : checker.checkSharedAccess(*site, address));
  });
}

void Checker::onNote(Program *program, const Site *site, const uint64_t *addresses) {
  stopUnless(program, [&](Checker &checker) { return checker.checkNote(*site, addresses); });
}

void Checker::onAssert(Program *program, const Site *site, uint64_t value, uint32_t holds) {
  stopUnless(program, [&](Checker &checker) {
    if (holds)
      return true;
    if (site->kind == Kind::Assert)
      return checker.fail(*site,
                          llvm::Twine("assertion failed") + (*site->text ? ": " : "") + site->text);
    const std::string number = site->kind == Kind::AssertWithSigned
                                   ? std::to_string(static_cast<int64_t>(value))
                                   : std::to_string(value);
    return checker.fail(*site, llvm::StringRef(site->text).rtrim() + " " + number);
  });
}

/// A warp's lanes must pause together, and its program's warps must agree on barriers.
void Checker::observePause() {
  stopUnless(&worker, [&](Checker &) {
    if (worker.runningThread % support::kWarpSize == 0)
      warpPause = worker.pause;
    if (worker.runningThread == 0)
      programPause = worker.pause;
    return (worker.pause == warpPause &&
            (warpPause == Pause::Shuffle || warpPause == programPause)) ||
           failAsBug(launch.kernel.position, "misses a shuffle or a barrier that others reach");
  });
}

bool Checker::checkTensorAccess(const Site &site, uint64_t address) {
  const Tensor *tensor = sites[numberOf(site)].tensor;
  const auto bug = [&](llvm::StringRef problem) {
    const auto offset = static_cast<int64_t>(
        address - reinterpret_cast<uintptr_t>(tensor ? tensor->view.data : nullptr));
    return failAsBug(site.position, formatv("{0} {1} bytes at byte {2} of '{3}', {4}",
                                            site.kind == Kind::Load ? "reads" : "writes",
                                            site.count, offset, site.text, problem));
  };
  if (!tensor)
    return bug("which is absent");
  if (!tensor->index.spans(address, site.count))
    return bug("outside its span");
  if (address % site.count != 0)
    return bug("which is misaligned");
  if (site.kind == Kind::Load)
    return true;
  if (tensor->view.access == Access::In)
    return bug("which may only be read");
  for (uint32_t byte = 0; byte < site.count; byte += support::byteSize(tensor->view.dtype))
    if (!tensor->index.find(address + byte))
      return bug("between its elements");
  return true;
}

bool Checker::checkSharedAccess(const Site &site, uint64_t offset) {
  const bool writes = site.kind != Kind::Load;
  const auto bug = [&](const llvm::Twine &problem) {
    return failAsBug(site.position,
                     formatv("{0} {1} bytes at byte {2} of shared memory, {3}",
                             writes ? "writes" : "reads", site.count, offset, problem));
  };
  if (offset + site.count > sharedBytes.size())
    return bug("which has " + llvm::Twine(sharedBytes.size()));
  if (offset % site.count != 0)
    return bug("which is misaligned");

  const auto thread = static_cast<uint16_t>(worker.runningThread);
  const auto isOther = [&](uint16_t user) { return user != SharedByte::kNobody && user != thread; };
  for (SharedByte &byte : llvm::MutableArrayRef(sharedBytes).slice(offset, site.count)) {
    if (byte.phase != phase)
      byte = {phase};
    if (isOther(byte.writer))
      return bug("which thread " + llvm::Twine(byte.writer) + " wrote with no barrier between");
    if (writes && isOther(byte.reader))
      return bug("which another thread read with no barrier between");
    if (writes)
      byte.writer = thread;
    else
      byte.reader = isOther(byte.reader) ? SharedByte::kSeveral : thread;
  }
  return true;
}

bool Checker::checkNote(const Site &site, const uint64_t *addresses) {
  ++notesPassed[worker.runningThread];
  const uint32_t number = numberOf(site);
  Tensor *tensor = sites[number].tensor;
  if (!tensor || !tensor->owner)
    return true;
  if (site.kind == Kind::Store && !tensor->firstStore)
    tensor->firstStore = &site;
  for (uint64_t address : llvm::ArrayRef(addresses, site.count)) {
    if (!address)
      continue;
    const std::optional<int64_t> element = tensor->owner->index.find(address);
    if (!element)
      return failAsBug(site.position, formatv("notes an element that '{0}' lacks", site.text));
    if (!checkElement(number, *element))
      return false;
  }
  return true;
}

bool Checker::checkElement(uint32_t siteNumber, int64_t element) {
  const auto [site, tensor] = sites[siteNumber];
  History &history = tensor->owner->histories[element];
  const auto subject = [&] { return tensor->index.describe(element); };
  const auto kindOf = [&](uint32_t number) { return sites[number].site->kind; };

  if (history.latest && history.program != program) {
    const bool isShareable = site->kind != Kind::Store && kindOf(history.latest) == site->kind;
    const uint32_t rival = isShareable ? history.earlier : history.latest;
    if (!rival)
      return true;
    const Site &other = *sites[rival].site;
    const std::string alias =
        sites[rival].tensor == tensor ? "" : formatv(" of '{0}'", other.text).str();
    return fail(*site, formatv("this {0} of {1} races with the {2}{3} at {4} by {5}",
                               nameOf(site->kind), subject(), nameOf(other.kind), alias,
                               other.position, describeProgram(history.program)));
  }

  if (site->kind == Kind::Store) {
    const uint32_t store = notesPassed[worker.runningThread];
    if (history.store == store)
      return fail(*site, "two elements of this store race for " + subject());
    history.store = store;
  }
  if (history.latest && kindOf(history.latest) != site->kind)
    history.earlier = history.latest;
  history.latest = siteNumber;
  history.program = program;
  return true;
}

bool Checker::fail(const Site &site, const llvm::Twine &what) {
  failure = formatv("{0}: error: in {1}: {2}", site.position, describeProgram(program), what);
  return false;
}

bool Checker::failAsBug(const char *position, const llvm::Twine &what) {
  failure = formatv("{0}: thread {1} of {2} {3}", position, worker.runningThread,
                    describeProgram(program), what);
  isBug = true;
  return false;
}

uint32_t Checker::numberOf(const Site &site) {
  const auto [entry, isNew] = siteNumbers.try_emplace(&site, sites.size());
  if (isNew) {
    const auto tensor =
        llvm::find_if(tensors, [&](const Tensor &other) { return other.view.name == site.text; });
    sites.push_back({&site, tensor == tensors.end() ? nullptr : &*tensor});
  }
  return entry->second;
}

std::string Checker::describeProgram(int64_t number) const {
  const auto [x, y, z] = launch.programId(number);
  if (launch.grid[2] > 1)
    return formatv("program ({0}, {1}, {2})", x, y, z);
  if (launch.grid[1] > 1)
    return formatv("program ({0}, {1})", x, y);
  return formatv("program {0}", x);
}

std::vector<std::string> Checker::findUnwritten() const {
  const auto writes = [&](uint32_t number) {
    return number && sites[number].site->kind != Kind::Load;
  };
  std::vector<std::string> warnings;
  for (const Tensor &tensor : tensors) {
    if (tensor.view.access != Access::Out || !tensor.owner)
      continue;
    int64_t count = 0, first = 0;
    for (int64_t element = 0; element < tensor.index.size(); ++element) {
      const History &history = tensor.owner->histories[element];
      if (!writes(history.latest) && !writes(history.earlier) && count++ == 0)
        first = element;
    }
    if (count)
      warnings.push_back(formatv(
          "{0}: warning: no program wrote {1} of the {2} elements of '{3}'; the first is {4}",
          tensor.firstStore ? tensor.firstStore->position : launch.kernel.position, count,
          tensor.index.size(), tensor.view.name, tensor.index.describe(first)));
  }
  return warnings;
}

} // namespace kiln::runtime

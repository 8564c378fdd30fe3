#include "runtime/device/cpu/TensorChecker.h"

#include "support/Try.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

using llvm::formatv;

namespace kiln::runtime::cpu {
namespace {

using Access = CheckedTensor::Access;
using Kind = support::host::Site::Kind;

llvm::Error lackOfMemory(int64_t elements, llvm::StringRef tensor) {
  return llvm::createStringError(
      formatv("not enough memory to check the {0} elements of '{1}'", elements, tensor));
}

} // namespace

TensorChecker::TensorChecker(const Reporter &reporter, llvm::ArrayRef<CheckedTensor> views)
    : reporter(reporter) {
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

llvm::Error TensorChecker::allocate() {
  for (Tensor &tensor : tensors) {
    if (tensor.owner != &tensor)
      continue;
    // The system backs zeroed memory only where it is touched.
    tensor.histories.reset(
        static_cast<History *>(std::calloc(tensor.index.size(), sizeof(History))));
    if (!tensor.histories)
      return lackOfMemory(tensor.index.size(), tensor.view.name);
  }
  return llvm::Error::success();
}

void TensorChecker::beginProgram() {
  const support::LaunchShape &shape = reporter.job.kernel.launch;
  progresses.assign(size_t{shape.cluster} * shape.threads, {});
  visitCount = 0;
}

llvm::Error TensorChecker::checkInstruction(const Touch &touch, uint64_t address) {
  const Site &site = *touch.site;
  const Tensor *tensor = sites[numberOf(site)].tensor;
  const auto bug = [&](llvm::StringRef problem) {
    const auto offset = static_cast<int64_t>(
        address - reinterpret_cast<uintptr_t>(tensor ? tensor->view.data : nullptr));
    return reporter.bug(
        touch, formatv("{0} bytes at byte {1} of '{2}'", site.count, offset, site.text), problem);
  };
  if (!tensor)
    return bug("which is absent");
  if (!tensor->index.spans(address, site.count))
    return bug("outside its span");
  if (address % site.count != 0)
    return bug("which is misaligned");
  if (site.kind == Kind::Load)
    return llvm::Error::success();
  if (tensor->view.access == Access::In)
    return bug("which may only be read");
  for (uint32_t byte = 0; byte < site.count; byte += support::byteSize(tensor->view.dtype)) {
    const std::optional<int64_t> element = tensor->index.find(address + byte);
    if (!element)
      return bug("between its elements");
    if (site.kind == Kind::Store)
      KILN_TRY(checkThreads(touch, *tensor, *element));
  }
  return llvm::Error::success();
}

llvm::Error TensorChecker::checkNote(const Touch &touch, const uint64_t *addresses) {
  const Site &site = *touch.site;
  Progress &progress = progresses[touch.block * reporter.job.kernel.launch.threads + touch.thread];
  const uint64_t note = ++progress.notes;
  if (!*site.text) {
    progress.iteration = addresses[0];
    progress.loops += progress.iteration == 0 ? 1 : 0;
    return llvm::Error::success();
  }
  const uint32_t number = numberOf(site);
  Tensor *tensor = sites[number].tensor;
  if (!tensor || !tensor->owner)
    return llvm::Error::success();
  if (site.kind == Kind::Store && !tensor->firstStore)
    tensor->firstStore = &site;
  for (uint64_t address : llvm::ArrayRef(addresses, site.count)) {
    if (!address)
      continue;
    const std::optional<int64_t> element = tensor->owner->index.find(address);
    if (!element)
      return reporter.bug(touch, "an element", formatv("which '{0}' lacks", site.text));
    // A store's note comes before its instructions, so a repeat is laid at the author's door.
    KILN_TRY(checkPrograms(number, *element));
    KILN_TRY(checkIterations(number, *element, progress));
    KILN_TRY(site.kind == Kind::Store ? checkRepeat(site, note, *tensor, *element)
                                      : checkThreads(touch, *tensor, *element));
  }
  return llvm::Error::success();
}

uint32_t TensorChecker::findRival(Claim &claim, uint32_t by, uint32_t siteNumber) const {
  const auto kindOf = [&](uint32_t number) { return sites[number].site->kind; };
  if (claim.latest && claim.by != by)
    return commute(kindOf(claim.latest), kindOf(siteNumber)) ? claim.earlier : claim.latest;
  if (claim.latest && kindOf(claim.latest) != kindOf(siteNumber))
    claim.earlier = claim.latest;
  claim.latest = siteNumber;
  claim.by = by;
  return 0;
}

llvm::Error TensorChecker::reportRace(uint32_t siteNumber, int64_t element, uint32_t rival,
                                      const llvm::Twine &by) const {
  const auto [site, tensor] = sites[siteNumber];
  const Site &other = *sites[rival].site;
  const std::string alias =
      sites[rival].tensor == tensor ? "" : formatv(" of '{0}'", other.text).str();
  return reporter.fault(*site, formatv("this {0} of {1} races with the {2}{3} at {4} by {5}",
                                       wordingOf(*site).noun, tensor->index.describe(element),
                                       wordingOf(other).noun, alias, other.position, by));
}

llvm::Error TensorChecker::checkPrograms(uint32_t siteNumber, int64_t element) {
  Claim &claim = sites[siteNumber].tensor->owner->histories[element].ofPrograms;
  if (const uint32_t rival = findRival(claim, reporter.program, siteNumber))
    return reportRace(siteNumber, element, rival, reporter.job.describeProgram(claim.by));
  return llvm::Error::success();
}

llvm::Error TensorChecker::checkIterations(uint32_t siteNumber, int64_t element,
                                           const Progress &progress) {
  if (!progress.iteration)
    return llvm::Error::success();
  llvm::Expected<Visit &> found = visit(*sites[siteNumber].tensor, element);
  if (!found)
    return found.takeError();
  Claim &claim = found->ofIterations;
  if (std::exchange(found->loop, progress.loops) != progress.loops)
    claim = {};
  if (const uint32_t rival = findRival(claim, progress.iteration - 1, siteNumber))
    return reportRace(siteNumber, element, rival,
                      "iteration " + llvm::Twine(claim.by) + " of the same 'spread' loop");
  return llvm::Error::success();
}

llvm::Error TensorChecker::checkThreads(const Touch &touch, const Tensor &tensor, int64_t element) {
  llvm::Expected<Visit &> found = visit(tensor, element);
  if (!found)
    return found.takeError();
  if (const Touch *rival = found->trail.add(touch))
    return reporter.race(touch, tensor.index.describe(element), *rival);
  return llvm::Error::success();
}

llvm::Error TensorChecker::checkRepeat(const Site &store, uint64_t note, const Tensor &tensor,
                                       int64_t element) {
  llvm::Expected<Visit &> found = visit(tensor, element);
  if (!found)
    return found.takeError();
  if (std::exchange(found->store, note) == note)
    return reporter.fault(store,
                          "two elements of this store race for " + tensor.index.describe(element));
  return llvm::Error::success();
}

/// `visits` is a sparse set, which takes no time to empty.
llvm::Expected<TensorChecker::Visit &> TensorChecker::visit(const Tensor &tensor, int64_t element) {
  History &history = tensor.owner->histories[element];
  if (history.visit < visitCount && visits[history.visit].history == &history)
    return visits[history.visit];

  if (visitCount == visitCapacity) {
    const size_t capacity = 2 * visitCapacity + 1;
    void *grown =
        capacity <= UINT32_MAX ? std::realloc(visits.get(), capacity * sizeof(Visit)) : nullptr;
    if (!grown)
      return lackOfMemory(tensor.index.size(), tensor.view.name);
    std::ignore = visits.release();
    visits.reset(static_cast<Visit *>(grown));
    visitCapacity = capacity;
  }
  history.visit = visitCount++;
  return visits[history.visit] = {&history, 0, {}, 0, {}};
}

uint32_t TensorChecker::numberOf(const Site &site) {
  const auto [entry, isNew] = siteNumbers.try_emplace(&site, sites.size());
  if (isNew) {
    const auto tensor =
        llvm::find_if(tensors, [&](const Tensor &other) { return other.view.name == site.text; });
    sites.push_back({&site, tensor == tensors.end() ? nullptr : &*tensor});
  }
  return entry->second;
}

std::vector<std::string> TensorChecker::findUnwritten() const {
  const auto writes = [&](uint32_t number) {
    return number && sites[number].site->kind != Kind::Load;
  };
  std::vector<std::string> warnings;
  for (const Tensor &tensor : tensors) {
    if (tensor.view.access != Access::Out || !tensor.owner)
      continue;
    int64_t count = 0, first = 0;
    for (int64_t element = 0; element < tensor.index.size(); ++element) {
      const Claim &claim = tensor.owner->histories[element].ofPrograms;
      if (!writes(claim.latest) && !writes(claim.earlier) && count++ == 0)
        first = element;
    }
    if (count)
      warnings.push_back(formatv(
          "{0}: warning: no program wrote {1} of the {2} elements of '{3}'; the first is {4}",
          tensor.firstStore ? tensor.firstStore->position : reporter.job.kernel.position, count,
          tensor.index.size(), tensor.view.name, tensor.index.describe(first)));
  }
  return warnings;
}

} // namespace kiln::runtime::cpu

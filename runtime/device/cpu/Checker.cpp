#include "runtime/device/cpu/Checker.h"

#include "support/Try.h"

#include "llvm/Support/FormatVariadic.h"

namespace kiln::runtime::cpu {

Checker::Checker(const Job &job, llvm::ArrayRef<CheckedTensor> tensors)
    : reporter{job}, tensors(reporter, tensors),
      sharedTrails(size_t{job.kernel.launch.cluster} * job.kernel.launch.sharedBytes),
      worker(this) {}

llvm::Expected<std::vector<std::string>> Checker::run() {
  KILN_TRY(tensors.allocate());
  KILN_TRY(runPrograms());
  return tensors.findUnwritten();
}

/// A failure jumps back here, over frames that have nothing to destroy. To go on could mean a wild
/// access, or a loop that an `assert` was meant to prevent.
llvm::Error Checker::runPrograms() {
  if (setjmp(stop))
    return std::move(*failure);
  const Job &job = reporter.job;
  for (; reporter.program < job.programs(); ++reporter.program) {
    tensors.beginProgram();
    KILN_TRY(worker.run(job, reporter.program, reporter.program + 1));
  }
  return llvm::Error::success();
}

template <typename Check>
void Checker::stopUnless(support::host::Block *block, uint32_t thread, const Site *site,
                         Check check) {
  const auto &running = static_cast<const Block &>(*block);
  Checker *checker = running.checker;
  if (!checker)
    return;
  if (llvm::Error error = check(*checker, {site, running.barrier.phase, running.rank, thread}))
    checker->failure.emplace(std::move(error));
  if (checker->failure)
    std::longjmp(checker->stop, 1);
}

void Checker::onAccess(support::host::Block *block, uint32_t thread, const Site *site,
                       uint64_t address, uint32_t isActive) {
  if (isActive)
    stopUnless(block, thread, site, [&](Checker &checker, const Touch &touch) {
      return *site->text ? checker.tensors.checkInstruction(touch, address)
                         : checker.checkShared(touch, address);
    });
}

void Checker::onNote(support::host::Block *block, uint32_t thread, const Site *site,
                     const uint64_t *addresses) {
  stopUnless(block, thread, site, [&](Checker &checker, const Touch &touch) {
    return checker.tensors.checkNote(touch, addresses);
  });
}

void Checker::onAssert(support::host::Block *block, uint32_t thread, const Site *site,
                       uint64_t value, uint32_t holds) {
  if (!holds)
    stopUnless(block, thread, site, [&](Checker &checker, const Touch &) {
      const llvm::StringRef text = site->text;
      if (site->kind == Site::Kind::Assert)
        return checker.reporter.fault(*site, llvm::Twine("assertion failed") +
                                                 (text.empty() ? "" : ": ") + text);
      const std::string number = site->kind == Site::Kind::AssertWithSigned
                                     ? std::to_string(static_cast<int64_t>(value))
                                     : std::to_string(value);
      return checker.reporter.fault(*site, text.rtrim() + " " + number);
    });
}

/// A new program starts a new phase, so the trails that the last one left do no harm.
llvm::Error Checker::checkShared(const Touch &touch, uint64_t offset) {
  const size_t size = reporter.job.kernel.launch.sharedBytes, bytes = touch.site->count;
  const auto subject = [&] {
    return llvm::formatv("{0} bytes at byte {1} of shared memory", bytes, offset).str();
  };
  if (offset + bytes > size)
    return reporter.bug(touch, subject(), "which has " + llvm::Twine(size));
  if (offset % bytes != 0)
    return reporter.bug(touch, subject(), "which is misaligned");
  for (Trail &trail : llvm::MutableArrayRef(sharedTrails).slice(touch.block * size + offset, bytes))
    if (const Touch *rival = trail.add(touch))
      return reporter.race(touch, subject(), *rival);
  return llvm::Error::success();
}

} // namespace kiln::runtime::cpu

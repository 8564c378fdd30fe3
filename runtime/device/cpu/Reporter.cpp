#include "runtime/device/cpu/Reporter.h"

#include "support/CompilerBug.h"

#include "llvm/Support/FormatVariadic.h"

using llvm::formatv;

namespace kiln::runtime::cpu {
namespace {

using support::host::Site;

std::string describeThread(const Job &job, const Touch &touch) {
  return "thread " + std::to_string(touch.thread) + job.describeBlock(touch.block);
}

} // namespace

Wording wordingOf(const Site &access) {
  switch (access.kind) {
  case Site::Kind::Load:
    return {"load", "reads", "read"};
  case Site::Kind::Store:
    return {"store", "writes", "wrote"};
  case Site::Kind::Atomic:
    return {"atomic", "updates", "updated"};
  case Site::Kind::AtomicAdd:
    return {"atomic add", "adds to", "added to"};
  case Site::Kind::AtomicMin:
    return {"atomic min", "lowers", "lowered"};
  case Site::Kind::AtomicMax:
    return {"atomic max", "raises", "raised"};
  case Site::Kind::Assert:
  case Site::Kind::AssertWithSigned:
  case Site::Kind::AssertWithUnsigned:
    break;
  }
  llvm_unreachable("not an access");
}

llvm::Error Reporter::fault(const Site &site, const llvm::Twine &what) const {
  return llvm::createStringError(
      formatv("{0}: error: in {1}: {2}", site.position, job.describeProgram(program), what));
}

llvm::Error Reporter::bug(const Touch &touch, const llvm::Twine &subject,
                          const llvm::Twine &problem) const {
  return llvm::make_error<support::CompilerBug>(
      formatv("{0}: {1} of {2} {3} {4}, {5}", touch.site->position, describeThread(job, touch),
              job.describeProgram(program), wordingOf(*touch.site).present, subject, problem));
}

llvm::Error Reporter::race(const Touch &touch, const llvm::Twine &subject,
                           const Touch &rival) const {
  const Site &other = *rival.site;
  const std::string alias = llvm::StringRef(other.text) == touch.site->text
                                ? ""
                                : formatv(" through '{0}'", other.text).str();
  return bug(touch, subject,
             formatv("which {0} {1}{2} at {3} with no barrier between", describeThread(job, rival),
                     wordingOf(other).past, alias, other.position));
}

} // namespace kiln::runtime::cpu

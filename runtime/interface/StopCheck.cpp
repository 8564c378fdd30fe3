#include "runtime/interface/StopCheck.h"

#include "runtime/interface/Failure.h"

#include <utility>

namespace kiln::runtime {
namespace {

thread_local kiln_stop_check current = nullptr;

} // namespace

kiln_stop_check exchangeStopCheck(kiln_stop_check check) { return std::exchange(current, check); }

bool isAskedToStop() { return current && current() != 0; }

llvm::Error stopped() {
  return llvm::make_error<Failure>(KILN_ERROR_STOPPED, "the call was stopped before its end");
}

} // namespace kiln::runtime

#include "runtime/device/cpu/CpuKernel.h"

#include "runtime/device/cpu/Checker.h"
#include "runtime/device/cpu/LinkedObject.h"
#include "runtime/device/cpu/Spread.h"
#include "support/CompilerBug.h"
#include "support/FloatMode.h"

namespace kiln::runtime {

struct CpuKernel::Loaded {
  cpu::LinkedObject object;
  std::atomic<int64_t> programNanoseconds = 0;
};

CpuKernel::CpuKernel(std::unique_ptr<Loaded> loaded) : loaded(std::move(loaded)) {}

CpuKernel::~CpuKernel() = default;

llvm::Expected<std::unique_ptr<CpuKernel>> CpuKernel::load(llvm::StringRef object) {
  auto loaded = std::make_unique<Loaded>();
  if (llvm::Error error = loaded->object.link(object))
    return error;
  return std::unique_ptr<CpuKernel>(new CpuKernel(std::move(loaded)));
}

llvm::Error CpuKernel::run(const Grid &grid, const uint64_t *arguments, uint64_t seed) const {
  return run(grid, loaded->object.kernel().launch, arguments, seed);
}

llvm::Error CpuKernel::run(const Grid &grid, const support::LaunchShape &shape,
                           const uint64_t *arguments, uint64_t seed) const {
  support::host::Kernel kernel = loaded->object.kernel();
  kernel.launch = shape;
  return cpu::spread({kernel, grid, arguments, seed}, loaded->programNanoseconds);
}

llvm::Expected<std::vector<std::string>>
CpuKernel::runChecked(const Grid &grid, const uint64_t *arguments,
                      llvm::ArrayRef<CheckedTensor> tensors, std::optional<uint64_t> seed) const {
  const cpu::Job job{loaded->object.kernel(), grid, arguments, seed};
  if (!job.kernel.checked)
    return llvm::make_error<support::CompilerBug>("a checked run was given unchecked code");
  const support::DefaultFloatMode mode;
  return cpu::Checker(job, tensors).run();
}

} // namespace kiln::runtime

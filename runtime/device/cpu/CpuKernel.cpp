#include "runtime/device/cpu/CpuKernel.h"

#include "runtime/device/cpu/Checker.h"
#include "runtime/device/cpu/LinkedObject.h"
#include "runtime/device/cpu/Spread.h"
#include "support/CompilerBug.h"

namespace kiln::runtime {

struct CpuKernel::Loaded {
  LinkedObject object;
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

void CpuKernel::run(const Grid &grid, const uint64_t *arguments) const {
  spread({loaded->object.kernel(), grid, arguments}, loaded->programNanoseconds);
}

llvm::Expected<std::vector<std::string>>
CpuKernel::runChecked(const Grid &grid, const uint64_t *arguments,
                      llvm::ArrayRef<CheckedTensor> tensors) const {
  const Launch launch{loaded->object.kernel(), grid, arguments};
  if (!launch.kernel.checked)
    return llvm::make_error<support::CompilerBug>("a checked run was given unchecked code");
  const DefaultFloatMode mode;
  return Checker(launch, tensors).run();
}

} // namespace kiln::runtime

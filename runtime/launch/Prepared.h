// A launch whose code is compiled, loaded and pinned.
#pragma once

#include "runtime/launch/Launch.h"
#include "runtime/launch/PlanCache.h"

#include <deque>

namespace kiln::runtime {

/// Its launches never compile or wait, and allocate only to report an error.
class Prepared {
public:
  explicit Prepared(KernelHandle handle) : handle(std::move(handle)), original(this->handle) {}

  /// Takes arguments that `Call::match` has passed, and keeps copies of them.
  llvm::Error prepare(llvm::ArrayRef<kiln_argument> arguments);

  /// With the arguments that it was prepared with.
  llvm::Error launch(void *stream) const;
  /// With any arguments that its code covers.
  llvm::Error launch(llvm::ArrayRef<kiln_argument> arguments, void *stream) const;

private:
  struct KeptTensor {
    kiln_tensor tensor;
    std::vector<int64_t> shape;
    std::vector<int64_t> strides;
  };

  void keep(llvm::ArrayRef<kiln_argument> arguments);
  llvm::Error checkSameProgram(const Call &call, const Deduction &deduction) const;
  llvm::Expected<std::optional<uint64_t>> reevaluate(const support::Formula &written,
                                                     const support::LoweredFormula &formula,
                                                     const Deduction &deduction) const;
  llvm::Error checkFormulas(const Call &call, const Deduction &deduction) const;
  llvm::Error updateDefaults(const Call &call, const Deduction &deduction, Plan &plan) const;
  llvm::Error replan(const Call &call, Plan &plan) const;

  KernelHandle handle;
  std::vector<kiln_argument> keptArguments;
  std::deque<std::string> keptNames;
  std::deque<KeptTensor> keptTensors;
  Call original;
  std::optional<PlanKey> key;
  Deduction originalDeduction;
  std::optional<Binding> originalBinding;
  Plan originalPlan;
};

} // namespace kiln::runtime

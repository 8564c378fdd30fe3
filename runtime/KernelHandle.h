// A kernel with the options that it was asked for with, and what launches look up about it.
#pragma once

#include "kernels_dsl/frontend/Module.h"
#include "support/Schedule.h"

#include <array>

namespace kiln::runtime {

using support::Schedule;

/// Immutable, and so safe from any thread.
class KernelHandle {
public:
  static llvm::Expected<KernelHandle> make(std::shared_ptr<const frontend::Module> module,
                                           llvm::StringRef name, Schedule schedule,
                                           std::set<std::string, std::less<>> fixedExtents);

  KernelHandle with(Schedule other) const { return {owner, *source, other, fixedExtents}; }

  const frontend::Kernel &kernel() const { return *source; }
  const frontend::Signature &signature() const { return source->signature(); }
  const Schedule &schedule() const { return chosen; }
  bool isFixed(llvm::StringRef extent) const { return fixedExtents.contains(extent); }

  /// Equal for equal sources and options, so that handles made apart share their launch plans.
  const std::array<uint64_t, 2> &id() const { return identity; }

  /// Whatever an argument can name has a slot: the parameters, the type parameters, the extents.
  llvm::ArrayRef<llvm::StringRef> slotNames() const { return names; }
  std::optional<unsigned> findSlot(llvm::StringRef name) const;
  llvm::Error unknownName(llvm::StringRef name) const;
  unsigned firstTypeSlot() const { return signature().parameters.size(); }
  unsigned firstExtentSlot() const { return firstTypeSlot() + signature().typeParameters.size(); }

  bool isScalar(unsigned slot) const {
    return slot < firstTypeSlot() &&
           signature().parameters[slot].kind == frontend::Parameter::Kind::Scalar;
  }

private:
  KernelHandle(std::shared_ptr<const frontend::Module> module, const frontend::Kernel &kernel,
               Schedule schedule, std::set<std::string, std::less<>> fixedExtents);

  std::shared_ptr<const frontend::Module> owner;
  const frontend::Kernel *source;
  Schedule chosen;
  std::set<std::string, std::less<>> fixedExtents;
  std::array<uint64_t, 2> identity{};
  std::vector<llvm::StringRef> names;
};

/// Such as "logprob.forward".
std::string labelOf(const frontend::Kernel &kernel);

} // namespace kiln::runtime

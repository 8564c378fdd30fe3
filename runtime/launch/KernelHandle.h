// A kernel with the options that it was asked for with, and what launches look up about it.
#pragma once

#include "runtime/launch/VariantSource.h"

#include <array>
#include <memory>
#include <set>

namespace kiln::runtime {

/// Immutable, and so safe from any thread.
class KernelHandle {
public:
  static llvm::Expected<KernelHandle> make(std::shared_ptr<const VariantSource> source,
                                           support::Schedule schedule,
                                           std::set<std::string, std::less<>> fixedExtents);

  KernelHandle with(support::Schedule other) const { return {owner, other, fixedExtents}; }
  KernelHandle withFixed(std::set<std::string, std::less<>> extents) const {
    return {owner, chosen, std::move(extents)};
  }

  const VariantSource &source() const { return *owner; }
  const support::Signature &signature() const { return owner->interface().signature; }
  const support::Schedule &schedule() const { return chosen; }
  bool isFixed(llvm::StringRef extent) const { return fixedExtents.contains(extent); }

  /// Equal for equal sources and options, so that handles made apart share their launch plans.
  const std::array<uint64_t, 2> &id() const { return identity; }

  /// Whatever an argument can name has a slot: the parameters, the type parameters, the extents.
  llvm::ArrayRef<llvm::StringRef> slotNames() const { return names; }
  std::optional<unsigned> findSlot(llvm::StringRef name) const;
  bool hasFileConstant(llvm::StringRef name) const;
  /// Whether an argument may have this name.
  bool takes(llvm::StringRef name) const { return findSlot(name) || hasFileConstant(name); }
  llvm::Error unknownName(llvm::StringRef name) const;
  unsigned firstTypeSlot() const { return signature().parameters.size(); }
  unsigned firstExtentSlot() const { return firstTypeSlot() + signature().typeParameters.size(); }

  /// Of any tensor parameter.
  size_t largestRank() const { return mostAxes; }

  bool isScalar(unsigned slot) const {
    return slot < firstTypeSlot() &&
           signature().parameters[slot].kind == support::Parameter::Kind::Scalar;
  }

private:
  KernelHandle(std::shared_ptr<const VariantSource> source, support::Schedule schedule,
               std::set<std::string, std::less<>> fixedExtents);

  std::shared_ptr<const VariantSource> owner;
  support::Schedule chosen;
  std::set<std::string, std::less<>> fixedExtents;
  std::array<uint64_t, 2> identity{};
  std::vector<llvm::StringRef> names;
  size_t mostAxes = 0;
};

} // namespace kiln::runtime

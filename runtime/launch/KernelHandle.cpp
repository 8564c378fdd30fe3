#include "runtime/launch/KernelHandle.h"

#include "runtime/interface/Failure.h"
#include "support/Suggest.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

namespace kiln::runtime {

llvm::Expected<KernelHandle> KernelHandle::make(std::shared_ptr<const VariantSource> source,
                                                support::Schedule schedule,
                                                std::set<std::string, std::less<>> fixedExtents) {
  const support::Signature &signature = source->interface().signature;
  KILN_TRY(withStatus(KILN_ERROR_ARGUMENT, schedule.validate()));
  for (const std::string &extent : fixedExtents) {
    const support::Parameter *parameter = signature.findParameter(extent);
    bool isConstant = parameter && parameter->kind == support::Parameter::Kind::Const;
    if (!isConstant && !llvm::is_contained(signature.extents, extent))
      return refuse(llvm::formatv("kernel '{0}' has no extent '{1}'; its extents are: {2}",
                                  signature.name, extent, llvm::join(signature.extents, ", ")));
  }
  return KernelHandle(std::move(source), schedule, std::move(fixedExtents));
}

KernelHandle::KernelHandle(std::shared_ptr<const VariantSource> source, support::Schedule schedule,
                           std::set<std::string, std::less<>> fixedExtents)
    : owner(std::move(source)), chosen(schedule), fixedExtents(std::move(fixedExtents)) {
  std::string text = llvm::formatv("{0} {1} {2} {3}", owner->interface().digest, signature().name,
                                   schedule.text(), llvm::join(this->fixedExtents, " "));
  llvm::XXH128_hash_t hash = llvm::xxh3_128bits(llvm::arrayRefFromStringRef(text));
  identity = {hash.low64, hash.high64};

  for (const support::Parameter &parameter : signature().parameters) {
    names.emplace_back(parameter.name);
    mostAxes = std::max(mostAxes, parameter.shape.size());
  }
  for (const support::TypeParameter &type : signature().typeParameters)
    names.emplace_back(type.name);
  for (const std::string &extent : signature().extents)
    names.emplace_back(extent);
}

std::optional<unsigned> KernelHandle::findSlot(llvm::StringRef name) const {
  for (unsigned slot = 0; slot < names.size(); ++slot)
    if (names[slot] == name)
      return slot;
  return std::nullopt;
}

bool KernelHandle::hasFileConstant(llvm::StringRef name) const {
  return llvm::is_contained(owner->interface().fileConstants, name);
}

llvm::Error KernelHandle::unknownName(llvm::StringRef name) const {
  std::string hint = support::suggest(name, names);
  if (hint.empty() && !names.empty())
    hint = "; it has " + llvm::join(names, ", ");
  return refuse(llvm::formatv("kernel '{0}' has no parameter, extent or constant '{1}'{2}",
                              signature().name, name, hint));
}

} // namespace kiln::runtime

#include "runtime/KernelHandle.h"

#include "kernels_dsl/frontend/Diagnostics.h"
#include "runtime/Failure.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

namespace kiln::runtime {

llvm::Expected<KernelHandle> KernelHandle::make(std::shared_ptr<const frontend::Module> module,
                                                llvm::StringRef name, Schedule schedule,
                                                std::set<std::string, std::less<>> fixedExtents) {
  llvm::Expected<const frontend::Kernel *> found = module->findKernel(name);
  if (!found)
    return found.takeError();
  const frontend::Signature &signature = (*found)->signature();
  KILN_TRY(withStatus(KILN_ERROR_ARGUMENT, schedule.validate()));
  for (const std::string &extent : fixedExtents) {
    const frontend::Parameter *parameter = signature.findParameter(extent);
    bool isConstant = parameter && parameter->kind == frontend::Parameter::Kind::Const;
    if (!isConstant && !llvm::is_contained(signature.extents, extent))
      return refuse(llvm::formatv("kernel '{0}' has no extent '{1}'; its extents are: {2}",
                                  signature.name, extent, llvm::join(signature.extents, ", ")));
  }
  return KernelHandle(std::move(module), **found, schedule, std::move(fixedExtents));
}

KernelHandle::KernelHandle(std::shared_ptr<const frontend::Module> module,
                           const frontend::Kernel &kernel, Schedule schedule,
                           std::set<std::string, std::less<>> fixedExtents)
    : owner(std::move(module)), source(&kernel), chosen(schedule),
      fixedExtents(std::move(fixedExtents)) {
  std::string text = llvm::formatv("{0} {1} {2} {3}", owner->digest(), signature().name,
                                   schedule.text(), llvm::join(this->fixedExtents, " "));
  llvm::XXH128_hash_t hash = llvm::xxh3_128bits(llvm::arrayRefFromStringRef(text));
  identity = {hash.low64, hash.high64};

  for (const frontend::Parameter &parameter : signature().parameters)
    names.emplace_back(parameter.name);
  for (const frontend::TypeParameter &type : signature().typeParameters)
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

llvm::Error KernelHandle::unknownName(llvm::StringRef name) const {
  std::string hint = frontend::suggest(name, names);
  if (hint.empty() && !names.empty())
    hint = "; it has " + llvm::join(names, ", ");
  return refuse(llvm::formatv("kernel '{0}' has no parameter, extent or constant '{1}'{2}",
                              signature().name, name, hint));
}

std::string labelOf(const frontend::Kernel &kernel) {
  return kernel.module().name().str() + "." + kernel.signature().name;
}

} // namespace kiln::runtime

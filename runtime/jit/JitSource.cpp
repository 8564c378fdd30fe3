#include "runtime/jit/JitSource.h"

#include "kernels_dsl/frontend/LowerFormulas.h"
#include "kernels_dsl/frontend/Module.h"
#include "runtime/jit/CodeCache.h"
#include "support/ForkGuard.h"
#include "support/Try.h"

namespace kiln::runtime {
namespace {

constexpr size_t kMostLowered = 64;

KernelInterface interfaceOf(const frontend::Kernel &kernel) {
  const frontend::Module &module = kernel.module();
  return {module.name().str(), module.digest().str(), kernel.signature(), module.constantNames(),
          module.sourcePaths()};
}

} // namespace

JitSource::JitSource(std::shared_ptr<const frontend::Module> module, const frontend::Kernel &kernel)
    : VariantSource(interfaceOf(kernel)), owner(std::move(module)), parsed(kernel) {}

llvm::Expected<std::shared_ptr<const support::Formulas>>
JitSource::formulas(const support::Specialization &given) const {
  support::ForkGuard guard;
  {
    std::lock_guard lock(mutex);
    for (const Lowered &entry : lowered)
      if (entry.given == given)
        return entry.formulas;
  }
  auto formulas =
      std::make_shared<const support::Formulas>(KILN_TRY(frontend::lowerFormulas(parsed, given)));
  std::lock_guard lock(mutex);
  lowered.push_front({given, formulas});
  if (lowered.size() > kMostLowered)
    lowered.pop_back();
  return formulas;
}

llvm::Expected<std::shared_ptr<const Variant>> JitSource::find(const VariantRequest &request,
                                                               AcceptHeader accept) const {
  return CodeCache::instance().get({request, *this}, accept);
}

const support::Parameter &JitSource::declared(const support::Parameter &parameter) const {
  return parsed.signature().parameters[interface().signature.indexOf(parameter)];
}

llvm::Expected<int64_t> JitSource::sizeOf(const support::Parameter &tensor, size_t axis,
                                          const support::Specialization &specialization,
                                          const support::Extents &extents) const {
  return parsed.sizeOf(declared(tensor), axis, specialization, extents);
}

llvm::Expected<uint64_t> JitSource::defaultOf(const support::Parameter &scalar,
                                              const support::Specialization &specialization,
                                              const support::Extents &extents) const {
  return parsed.defaultOf(declared(scalar), specialization, extents);
}

llvm::Expected<support::Constant> JitSource::constant(llvm::StringRef name,
                                                      const support::Specialization &specialization,
                                                      const support::Extents &extents) const {
  return parsed.constant(name, specialization, extents);
}

} // namespace kiln::runtime

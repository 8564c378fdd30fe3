#include "runtime/jit/SourceModule.h"

#include "kernels_dsl/frontend/Module.h"
#include "runtime/interface/Failure.h"
#include "support/ForkGuard.h"

#include "llvm/Support/Path.h"

namespace kiln::runtime {

llvm::Expected<SourceModule> SourceModule::fromFile(llvm::StringRef path) {
  support::ForkGuard guard;
  return SourceModule(KILN_TRY(frontend::Module::fromFile(path)));
}

llvm::Expected<SourceModule> SourceModule::fromSource(llvm::StringRef text, llvm::StringRef path) {
  support::ForkGuard guard;
  llvm::StringRef folder = llvm::sys::path::parent_path(path);
  if (folder.empty() && path.ends_with(".kiln"))
    folder = ".";
  return SourceModule(KILN_TRY(frontend::Module::fromSource(text, path, folder)));
}

llvm::Expected<SourceModule> SourceModule::fromLibrary(llvm::StringRef name) {
  support::ForkGuard guard;
  return SourceModule(KILN_TRY(frontend::Module::fromLibrary(name)));
}

const std::vector<std::string> &SourceModule::libraryNames() {
  support::ForkGuard guard;
  static const auto &names = *new std::vector(frontend::Module::libraryNames());
  return names;
}

const char *SourceModule::filePath(size_t index) const {
  const llvm::ArrayRef<std::string> paths = parsed->filePaths();
  return index < paths.size() ? paths[index].c_str() : nullptr;
}

const char *SourceModule::kernelName(size_t index) const {
  const llvm::ArrayRef<frontend::Kernel> kernels = parsed->kernels();
  return index < kernels.size() ? kernels[index].signature().name.c_str() : nullptr;
}

llvm::Expected<std::shared_ptr<const JitSource>> SourceModule::kernel(llvm::StringRef name) const {
  return std::make_shared<const JitSource>(parsed, *KILN_TRY(parsed->findKernel(name)));
}

llvm::Expected<std::vector<KernelHandle>>
SourceModule::handlesFor(llvm::ArrayRef<const char *> names,
                         llvm::ArrayRef<kiln_argument> definitions,
                         support::Schedule schedule) const {
  std::vector<const frontend::Kernel *> named;
  for (const char *name : names)
    named.push_back(KILN_TRY(parsed->findKernel(name)));
  std::vector<KernelHandle> handles;
  for (const frontend::Kernel &kernel : parsed->kernels())
    if (names.empty() || llvm::is_contained(named, &kernel))
      handles.push_back(
          KILN_TRY(KernelHandle::make(std::make_shared<JitSource>(parsed, kernel), schedule, {})));
  for (const kiln_argument &definition : definitions) {
    if (!definition.name)
      return refuse("a definition needs a name");
    auto takesIt = [&](const KernelHandle &handle) { return handle.takes(definition.name); };
    if (!parsed->hasConstant(definition.name) && llvm::none_of(handles, takesIt))
      return handles.size() == 1
                 ? handles.front().unknownName(definition.name)
                 : refuse((names.empty() ? "no kernel of '" : "no chosen kernel of '") +
                          parsed->name() + "' has a parameter, extent or constant '" +
                          definition.name + "'");
  }
  return handles;
}

} // namespace kiln::runtime

#include "runtime/interface/KeptBytes.h"

#include "runtime/interface/LoadedFile.h"
#include "support/ForkGuard.h"

#include <dlfcn.h>

namespace kiln::runtime {

KeptBytes KeptBytes::of(llvm::StringRef bytes) {
  support::ForkGuard guard;
  const std::optional<LoadedFile> file = LoadedFile::at(bytes.data());
  const bool areConstant =
      file && (file->holder->p_flags & PF_W) == 0 &&
      bytes.size() <= static_cast<size_t>(file->bytesOf(*file->holder).end() - bytes.data());
  if (areConstant)
    if (void *handle = dlopen(*file->name ? file->name : nullptr, RTLD_LAZY | RTLD_NOLOAD))
      return {bytes, std::shared_ptr<void>(handle, dlclose)};
  auto copy = std::make_shared<const std::string>(bytes);
  return {*copy, copy};
}

} // namespace kiln::runtime

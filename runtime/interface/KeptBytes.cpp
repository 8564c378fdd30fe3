#include "runtime/interface/KeptBytes.h"

#include "support/ForkGuard.h"

#include "llvm/ADT/ArrayRef.h"

#include <dlfcn.h>
#include <link.h>
#include <optional>

namespace kiln::runtime {
namespace {

/// The name of the loaded file that has all of `bytes` in a read-only segment. The program's is "".
std::optional<std::string> fileWithConstant(llvm::StringRef bytes) {
  struct Search {
    llvm::StringRef bytes;
    std::optional<std::string> name;
  } search{bytes, std::nullopt};
  auto visit = [](dl_phdr_info *object, size_t, void *data) -> int {
    auto &[wanted, name] = *static_cast<Search *>(data);
    for (const ElfW(Phdr) &segment : llvm::ArrayRef(object->dlpi_phdr, object->dlpi_phnum)) {
      const uintptr_t offset =
          reinterpret_cast<uintptr_t>(wanted.data()) - object->dlpi_addr - segment.p_vaddr;
      if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) == 0 && offset < segment.p_memsz &&
          wanted.size() <= segment.p_memsz - offset)
        name = object->dlpi_name;
    }
    return name.has_value();
  };
  dl_iterate_phdr(visit, &search);
  return search.name;
}

} // namespace

KeptBytes KeptBytes::of(llvm::StringRef bytes) {
  support::ForkGuard guard;
  if (const std::optional<std::string> file = fileWithConstant(bytes))
    if (void *handle = dlopen(file->empty() ? nullptr : file->c_str(), RTLD_LAZY | RTLD_NOLOAD))
      return {bytes, std::shared_ptr<void>(handle, dlclose)};
  auto copy = std::make_shared<const std::string>(bytes);
  return {*copy, copy};
}

} // namespace kiln::runtime

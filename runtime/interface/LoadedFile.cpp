#include "runtime/interface/LoadedFile.h"

namespace kiln::runtime {

std::optional<LoadedFile> LoadedFile::at(const void *address) {
  struct Search {
    uintptr_t address;
    std::optional<LoadedFile> found;
  } search{reinterpret_cast<uintptr_t>(address), std::nullopt};
  auto visit = [](dl_phdr_info *object, size_t, void *data) -> int {
    auto &[wanted, found] = *static_cast<Search *>(data);
    const llvm::ArrayRef segments(object->dlpi_phdr, object->dlpi_phnum);
    for (const Segment &segment : segments)
      if (segment.p_type == PT_LOAD &&
          wanted - object->dlpi_addr - segment.p_vaddr < segment.p_memsz)
        found = {object->dlpi_name, object->dlpi_addr, segments, &segment};
    return found.has_value();
  };
  dl_iterate_phdr(visit, &search);
  return search.found;
}

} // namespace kiln::runtime

// `kiln cache`.
#include "tools/kiln/Commands.h"

#include "llvm/Support/raw_ostream.h"

#include <kiln/kiln.h>

namespace kiln::tool {

ExitStatus cache(const CommandLine &line) {
  const std::string &action = line.operands().front();
  if (action != "info" && action != "clear")
    throw UsageError("kiln cache has no action " + quote(action) +
                     hintFor(action, {"info", "clear"}, "actions"));

  const CacheInfo before = cacheInfo();
  if (before.folder.empty()) {
    llvm::outs() << "the disk cache is off\n";
  } else if (action == "info") {
    printTable({{"folder", before.folder},
                {"entries", std::to_string(before.entries)},
                {"size", formatBytes(before.bytes)},
                {"limit", formatBytes(before.byteLimit)}});
  } else {
    clearCache();
    llvm::outs() << "removed " << before.entries << (before.entries == 1 ? " entry" : " entries")
                 << " (" << formatBytes(before.bytes) << ") from " << before.folder << "\n";
  }
  return kSuccess;
}

} // namespace kiln::tool

#include "support/LaunchShape.h"

#include "llvm/Support/JSON.h"

namespace kiln::support {

llvm::json::Value toJSON(const LaunchShape &shape) {
  return llvm::json::Object{{"threads", shape.threads},
                            {"shared_bytes", shape.sharedBytes},
                            {"cluster", shape.cluster},
                            {"pack", shape.pack},
                            {"slots", shape.slots},
                            {"asks_for_shared", shape.asksForShared},
                            {"persistent_blocks", shape.persistentBlocks}};
}

bool fromJSON(const llvm::json::Value &json, LaunchShape &shape, llvm::json::Path path) {
  llvm::json::ObjectMapper fields(json, path);
  return fields && fields.map("threads", shape.threads) &&
         fields.map("shared_bytes", shape.sharedBytes) && fields.map("cluster", shape.cluster) &&
         fields.map("pack", shape.pack) && fields.map("slots", shape.slots) &&
         fields.map("asks_for_shared", shape.asksForShared) &&
         fields.map("persistent_blocks", shape.persistentBlocks);
}

} // namespace kiln::support

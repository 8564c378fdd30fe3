#include "support/TensorMap.h"

#include "support/Json.h"
#include "support/Limits.h"

namespace kiln::support {

std::optional<BoundMap> TensorMap::bind(uint64_t address, llvm::ArrayRef<int64_t> shape,
                                        llvm::ArrayRef<int64_t> strides) const {
  constexpr int64_t kStrideLimit = int64_t{1} << 40;
  BoundMap bound{address, static_cast<uint32_t>(axes.size()), elementBytes};
  bound.box = {columns, rows, 1, 1, 1};
  for (auto [place, axis] : llvm::enumerate(axes)) {
    // The stride of an axis with one element may be anything.
    const int64_t stride = shape[axis] == 1 ? kMaxAccessBytes / elementBytes : strides[axis];
    if (shape[axis] < 1 || shape[axis] > kMaxMapExtent || stride < 0 ||
        stride >= kStrideLimit / elementBytes)
      return std::nullopt;
    bound.extents[place] = shape[axis];
    bound.strides[place] = (place == 0 ? 1 : stride) * elementBytes;
  }
  return bound;
}

llvm::json::Value toJSON(const TensorMap &map) {
  return llvm::json::Object{{"tensor", map.tensor},
                            {"element_bytes", map.elementBytes},
                            {"axes", map.axes},
                            {"columns", map.columns},
                            {"rows", map.rows}};
}

bool fromJSON(const llvm::json::Value &json, TensorMap &map, llvm::json::Path path) {
  llvm::json::ObjectMapper fields(json, path);
  const auto isAxis = [&](unsigned axis) { return axis < map.axes.size(); };
  return fields && fields.map("tensor", map.tensor) &&
         fields.map("element_bytes", map.elementBytes) && fields.map("axes", map.axes) &&
         fields.map("columns", map.columns) && fields.map("rows", map.rows) &&
         expect(map.elementBytes > 0 && map.axes.size() <= kMaxMapRank &&
                    llvm::all_of(map.axes, isAxis),
                path, "a tensor map has no elements, or an axis that there is not");
}

} // namespace kiln::support

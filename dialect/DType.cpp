#include "dialect/DType.h"

namespace kiln::ir {
namespace {

struct Description {
  llvm::StringLiteral name;
  unsigned bits;
};

constexpr std::array<Description, kAllDTypes.size()> kDescriptions = {{
    {"bool", 1},
    {"i8", 8},
    {"i16", 16},
    {"i32", 32},
    {"i64", 64},
    {"u8", 8},
    {"u16", 16},
    {"u32", 32},
    {"u64", 64},
    {"f16", 16},
    {"bf16", 16},
    {"f32", 32},
    {"f64", 64},
    {"f8e4m3", 8},
    {"f8e5m2", 8},
    {"f4e2m1", 4},
}};

} // namespace

llvm::StringRef nameOf(DType dtype) { return kDescriptions[static_cast<size_t>(dtype)].name; }

std::optional<DType> parseDType(llvm::StringRef name) {
  for (DType dtype : kAllDTypes)
    if (nameOf(dtype) == name)
      return dtype;
  return std::nullopt;
}

unsigned bitWidth(DType dtype) { return kDescriptions[static_cast<size_t>(dtype)].bits; }

} // namespace kiln::ir

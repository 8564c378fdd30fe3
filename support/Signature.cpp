#include "support/Signature.h"

#include "llvm/ADT/STLExtras.h"

namespace kiln::support {
namespace {

template <typename Item>
const Item *findByName(const std::vector<Item> &items, llvm::StringRef name) {
  auto found = llvm::find_if(items, [&](const Item &item) { return item.name == name; });
  return found == items.end() ? nullptr : &*found;
}

} // namespace

const Parameter *Signature::findParameter(llvm::StringRef wanted) const {
  return findByName(parameters, wanted);
}

const TypeParameter *Signature::findTypeParameter(llvm::StringRef wanted) const {
  return findByName(typeParameters, wanted);
}

} // namespace kiln::support

// The dotted names of PyTorch's modules and tensors.
#pragma once

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringExtras.h"

namespace kiln::quantize {

using llvm::StringRef;

/// Each is a view into the name that was split.
using Components = llvm::SmallVector<StringRef, 8>;

inline Components componentsOf(StringRef path) {
  Components components;
  path.split(components, '.');
  return components;
}

inline bool isNumber(StringRef component) {
  return !component.empty() && llvm::all_of(component, llvm::isDigit);
}

/// "a.b" for "a.b.c", and "" for "a".
inline StringRef parentOf(StringRef path) {
  return path.contains('.') ? path.rsplit('.').first : "";
}

/// "c" for "a.b.c".
inline StringRef leafOf(StringRef path) { return path.substr(path.rfind('.') + 1); }

/// The start of `path`, to the end of one of its components.
inline StringRef pathThrough(StringRef path, StringRef component) {
  return path.take_front(component.end() - path.begin());
}

/// "model.layers.3" for "model.layers.3.mlp.experts.7.w1". Empty outside the numbered layers.
inline StringRef layerOf(StringRef path) {
  StringRef previous;
  for (StringRef component : componentsOf(path)) {
    if (isNumber(component) && previous != "experts")
      return pathThrough(path, component);
    previous = component;
  }
  return "";
}

/// "model.layers.3.mlp.experts" for "model.layers.3.mlp.experts.7.w1". Empty outside any.
inline StringRef expertsOf(StringRef path) {
  for (StringRef component : componentsOf(path))
    if (component == "experts")
      return pathThrough(path, component);
  return "";
}

} // namespace kiln::quantize

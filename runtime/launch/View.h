// The bytes that a tensor covers, and whether two tensors share any. Nothing here allocates.
#pragma once

#include "runtime/interface/DTypes.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <kiln/kiln_c.h>
#include <string>

namespace kiln::runtime {

/// Such as "[4, 32]".
std::string formatShape(llvm::ArrayRef<int64_t> shape);

/// Byte offsets from a tensor's address: it lies within [begin, end).
struct Span {
  int64_t begin = 0;
  int64_t end = 0;

  bool empty() const { return begin == end; }
};

/// A `kiln_tensor` with a valid dtype and extents, and with its strides spelt out.
struct View {
  /// A span stays below this, so that sums of a few offsets cannot wrap.
  static constexpr int64_t kSpanLimit = int64_t{1} << 60;

  explicit View(const kiln_tensor &tensor);

  bool empty() const;
  /// None if it would reach `kSpanLimit`. The functions below need views that have one.
  std::optional<Span> span() const;

  uintptr_t address;
  int64_t elementSize;
  llvm::ArrayRef<int64_t> shape;
  llvm::SmallVector<int64_t, 8> strides;
};

/// `Unknown` is rare: the exact question is NP-hard, so the search has a budget.
enum class Overlap : uint8_t { No, Yes, Unknown };

/// Whether two different indices reach one element.
Overlap overlapsItself(const View &view);
/// Whether some byte belongs to an element of each.
Overlap overlap(const View &a, const View &b);
/// Whether each index reaches the same bytes in both.
bool isSameView(const View &a, const View &b);

} // namespace kiln::runtime

#include "runtime/launch/View.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace kiln::runtime {
namespace {

/// Decides whether `sum(step * x) == target` has a solution in integers `0 <= x <= most`.
/// Two views share a byte exactly when such an equation, over both views' indices, has one.
class Equation {
public:
  explicit Equation(int64_t target) : target(target) {}

  /// Adds `step * x` for `x` in [least, most].
  void add(int64_t step, int64_t least, int64_t most) {
    target -= step * (step < 0 ? most : least);
    if (step != 0 && most > least)
      terms.push_back({std::abs(step), most - least});
  }

  Overlap solve() {
    merge();
    std::reverse(terms.begin(), terms.end());
    int64_t reach = 0;
    for (Term &term : llvm::reverse(terms)) {
      term.laterReach = reach;
      reach += term.step * term.most;
    }
    return target < 0 || target > reach ? Overlap::No : search(terms, target);
  }

private:
  struct Term {
    int64_t step = 0;
    int64_t most = 0;
    int64_t laterReach = 0; ///< The largest sum of the terms after this one.
  };

  /// Sorts by step, and joins each term to a finer one that fills its gaps, as a row's elements do.
  void merge() {
    llvm::sort(terms, [](const Term &a, const Term &b) { return a.step < b.step; });
    size_t kept = 0;
    for (Term term : terms) {
      auto fillsGaps = [&](const Term &finer) {
        return term.step % finer.step == 0 && term.step / finer.step <= finer.most + 1;
      };
      Term *finer = std::find_if(terms.begin(), terms.begin() + kept, fillsGaps);
      if (finer == terms.begin() + kept)
        terms[kept++] = term;
      else
        finer->most += term.step / finer->step * term.most;
    }
    terms.truncate(kept);
  }

  /// `remaining` is within the reach of `rest`, whose steps descend.
  Overlap search(llvm::ArrayRef<Term> rest, int64_t remaining) {
    if (remaining == 0)
      return Overlap::Yes;
    // The first few terms sum to a multiple of their gcd: the others must make up the remainder.
    int64_t divisor = 0;
    for (const Term &term : rest) {
      divisor = std::gcd(divisor, term.step);
      if (remaining % divisor > term.laterReach)
        return Overlap::No;
    }
    const Term &first = rest.front();
    for (int64_t x = std::min(first.most, remaining / first.step);
         x >= 0 && remaining - x * first.step <= first.laterReach; --x) {
      if (--budget < 0)
        return Overlap::Unknown;
      if (Overlap found = search(rest.drop_front(), remaining - x * first.step);
          found != Overlap::No)
        return found;
    }
    return Overlap::No;
  }

  llvm::SmallVector<Term, 18> terms;
  int64_t target;
  int64_t budget = 1 << 20;
};

/// Adds `sign` times the offset of any byte of `view`.
void addBytes(Equation &equation, const View &view, int64_t sign) {
  equation.add(sign, 0, view.elementSize - 1);
  for (auto [extent, stride] : llvm::zip(view.shape, view.strides))
    if (extent > 1)
      equation.add(sign * stride * view.elementSize, 0, extent - 1);
}

} // namespace

std::string formatShape(llvm::ArrayRef<int64_t> shape) {
  return llvm::formatv("[{0:$[, ]}]", llvm::make_range(shape.begin(), shape.end()));
}

View::View(const kiln_tensor &tensor)
    : address(reinterpret_cast<uintptr_t>(tensor.data)),
      elementSize(support::byteSize(toInternal(tensor.dtype))), shape(tensor.shape, tensor.rank) {
  if (tensor.strides) {
    strides.assign(tensor.strides, tensor.strides + tensor.rank);
    return;
  }
  strides.resize(shape.size());
  int64_t dense = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = dense;
    if (llvm::MulOverflow(dense, shape[axis], dense))
      dense = kSpanLimit;
  }
}

bool View::empty() const { return llvm::is_contained(shape, 0); }

std::optional<Span> View::span() const {
  if (empty())
    return Span{};
  Span span{0, elementSize};
  for (auto [extent, stride] : llvm::zip(shape, strides)) {
    int64_t reach = 0;
    if (llvm::MulOverflow(extent - 1, stride, reach) ||
        llvm::MulOverflow(reach, elementSize, reach) || reach >= kSpanLimit || reach <= -kSpanLimit)
      return std::nullopt;
    (reach < 0 ? span.begin : span.end) += reach;
    if (span.end - span.begin >= kSpanLimit)
      return std::nullopt;
  }
  return span;
}

Overlap overlapsItself(const View &view) {
  if (view.empty())
    return Overlap::No;
  // Look for a difference of indices whose offset is 0, and whose first non-zero axis is `first`.
  for (size_t first = 0; first < view.shape.size(); ++first) {
    if (view.shape[first] == 1)
      continue;
    Equation equation(0);
    equation.add(view.strides[first], 1, view.shape[first] - 1);
    for (size_t axis = first + 1; axis < view.shape.size(); ++axis)
      if (view.shape[axis] > 1)
        equation.add(view.strides[axis], 1 - view.shape[axis], view.shape[axis] - 1);
    if (Overlap found = equation.solve(); found != Overlap::No)
      return found;
  }
  return Overlap::No;
}

Overlap overlap(const View &a, const View &b) {
  auto distance = static_cast<int64_t>(b.address - a.address);
  if (a.empty() || b.empty() || distance > 2 * View::kSpanLimit || distance < -2 * View::kSpanLimit)
    return Overlap::No;
  Equation equation(distance);
  addBytes(equation, a, 1);
  addBytes(equation, b, -1);
  return equation.solve();
}

bool isSameView(const View &a, const View &b) {
  if (a.address != b.address || a.elementSize != b.elementSize || a.shape != b.shape)
    return false;
  for (size_t axis = 0; axis < a.shape.size(); ++axis)
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis])
      return false;
  return true;
}

} // namespace kiln::runtime

// All of a launch that its exact shape decides, worked out once.
#pragma once

#include "runtime/launch/Binding.h"
#include "runtime/launch/Variant.h"
#include "runtime/launch/View.h"

namespace kiln::runtime {

/// One for each `support::Argument`.
using ArgumentValues = llvm::SmallVector<uint64_t, 80>;

struct Plan {
  struct Tensor {
    unsigned parameter;
    unsigned argument; ///< Of its address.
    bool written;
    unsigned position = 0; ///< Among the call's arguments.
    Span span = {};

    const kiln_tensor &in(const RawCall &call) const {
      return *call.arguments[position].value.tensor;
    }
  };

  struct Scalar {
    unsigned parameter;
    unsigned argument;
    support::DType dtype;
    std::optional<uint64_t> defaultBits = {};
    std::optional<unsigned> position = {};
  };

  /// Finds the place of each parameter among `arguments`, and then fits the plan to the call.
  llvm::Error layOut(const Call &call, const Binding &binding,
                     llvm::ArrayRef<support::Argument> arguments);

  /// Checks the addresses, spans and overlaps of a call's tensors, and takes the call's values.
  /// Like the three below, it allocates only to report an error.
  llvm::Error fit(const Call &call);

  /// Writes a call's addresses and scalars, and says whether any scalar is not as in `values`.
  llvm::Expected<bool> fillIn(const RawCall &call, ArgumentValues &into) const;

  /// Whether a call has the very addresses that the plan was fitted to, and so its overlaps.
  bool hasAddressesOf(const RawCall &call) const {
    return llvm::all_of(tensors, [&](const Tensor &tensor) {
      return values[tensor.argument] == reinterpret_cast<uintptr_t>(tensor.in(call).data);
    });
  }

  /// Sets the grid, or refuses a false `require`.
  llvm::Error evaluate(const support::Header &header);

  /// Sets the grid and the shape, from the variant.
  llvm::Error evaluate(const VariantSource &source);

  kiln_device device{};
  llvm::SmallVector<Tensor, 16> tensors;
  llvm::SmallVector<Scalar, 16> scalars;
  /// With the addresses and scalars of the call that it was made for, which gave `grid`.
  ArgumentValues values;
  support::Grid grid{};
  support::LaunchShape shape;
  std::shared_ptr<const Variant> variant;

private:
  llvm::Error fitTensor(const Call &call, Tensor &tensor);
};

/// Refuses an output that shares an element with another argument, unless `inplace` allows it.
llvm::Error checkOverlaps(const Plan &plan, const RawCall &call);

} // namespace kiln::runtime

// Reads a kernel's types, constants and extents off the arguments of one call.
#pragma once

#include "runtime/Call.h"

namespace kiln::runtime {

/// What the arguments themselves say, slot by slot, before any default is filled in.
class Deduction {
public:
  /// Checks that every mention of a name agrees. It allocates only to report an error.
  llvm::Error deduce(const Call &call);

  /// For a type parameter, its `kiln_dtype`.
  const std::optional<frontend::Constant> &valueOf(unsigned slot) const {
    return slots[slot].value;
  }

private:
  struct Slot {
    std::optional<frontend::Constant> value;
    std::optional<unsigned> source; ///< The tensor that gave it, unless the caller did.
  };

  llvm::Error takeGiven(const Call &call, unsigned slot);
  llvm::Error takeDType(const Call &call, unsigned parameter);
  llvm::Error takeShape(const Call &call, unsigned parameter);
  std::string sourceOf(const Call &call, unsigned slot) const;

  llvm::SmallVector<Slot, 40> slots;
};

struct Binding {
  frontend::Specialization specialization;
  frontend::Extents extents;
};

/// Whether a call must give every extent that a default reads, or may leave them to be guessed.
enum class Missing : uint8_t { Refuse, Guess };

llvm::Expected<Binding> bind(const Call &call, Missing missing);

/// The extents of a tensor parameter that is present.
llvm::Error shapeOf(const frontend::Kernel &kernel, const frontend::Parameter &parameter,
                    const Binding &binding, llvm::MutableArrayRef<int64_t> shape);

/// Refuses a tensor whose extent on an axis is not what its formula, such as `K // 32`, came to.
llvm::Error checkAxis(const frontend::Parameter &parameter, const kiln_tensor &tensor, size_t axis,
                      int64_t wanted);

/// The error for an extent that nothing gives a value.
llvm::Error missingExtent(llvm::StringRef name);

} // namespace kiln::runtime

// Reads a kernel's types, constants and extents off the arguments of one call.
#pragma once

#include "runtime/launch/Call.h"

namespace kiln::runtime {

/// What the arguments themselves say, slot by slot, before any default is filled in.
class Deduction {
public:
  /// Checks that every mention of a name agrees. It allocates only to report an error.
  llvm::Error deduce(const Call &call);

  /// For a type parameter, its `kiln_dtype`.
  const std::optional<support::Constant> &valueOf(unsigned slot) const { return slots[slot].value; }

private:
  struct Slot {
    std::optional<support::Constant> value;
    std::optional<unsigned> source; ///< The tensor that gave it, unless the caller did.
  };

  llvm::Error takeGiven(const Call &call, unsigned slot);
  llvm::Error takeDType(const Call &call, unsigned parameter);
  llvm::Error takeShape(const Call &call, unsigned parameter);
  std::string sourceOf(const Call &call, unsigned slot) const;

  llvm::SmallVector<Slot, 40> slots;
};

/// What a call chooses, with nothing filled in.
struct Choices {
  support::Specialization given;
  support::Extents extents;
};

llvm::Expected<Choices> choicesOf(const Call &call);

/// A call's choices with every default filled in, and the values of the formulas under them. It
/// borrows the call's source of variants.
class Binding {
public:
  /// Also checks each computed axis, such as `K // 32`, of the tensors that were given.
  static llvm::Expected<Binding> of(const Call &call);
  static llvm::Expected<Binding> of(const Call &call, Choices choices);

  const support::Formulas::OfParameter &formulasOf(const support::Parameter &parameter) const;
  llvm::Expected<int64_t> sizeOf(const support::Parameter &tensor, size_t axis) const;
  /// The extents of a tensor parameter that is present.
  llvm::Error shapeOf(const support::Parameter &tensor, llvm::MutableArrayRef<int64_t> shape) const;
  /// The default of a scalar that has one, as the bits of its dtype.
  llvm::Expected<uint64_t> defaultOf(const support::Parameter &scalar) const;
  /// The value of a `const` parameter, or of a constant of the kernel's file.
  llvm::Expected<support::Constant> constant(llvm::StringRef name) const;

  support::Specialization specialization;
  support::Extents extents;

private:
  Binding(const VariantSource &source, std::shared_ptr<const support::Formulas> formulas,
          support::Extents extents)
      : specialization(formulas->chosen), extents(std::move(extents)), source(&source),
        formulas(std::move(formulas)) {}

  llvm::Error fillInConstants();

  const VariantSource *source;
  std::shared_ptr<const support::Formulas> formulas;
};

/// Refuses a tensor whose extent on an axis is not what its formula, such as `K // 32`, came to.
llvm::Error checkAxis(const support::Parameter &parameter, const kiln_tensor &tensor, size_t axis,
                      int64_t wanted);

/// What code with this value of a `const` assumes of its default, such as "next_pow2(N) == 256".
std::string describeDefault(const support::Parameter &constant, const support::Constant &value);

/// The bits of a scalar that a formula's steps gave.
uint64_t scalarBits(const support::LoweredFormula &formula, uint64_t result);

/// The error for an extent that nothing gives a value.
llvm::Error missingExtent(llvm::StringRef name);

} // namespace kiln::runtime

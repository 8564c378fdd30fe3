// One call's arguments, matched to a kernel's parameters. It allocates only to report an error.
#pragma once

#include "runtime/launch/KernelHandle.h"

#include "llvm/ADT/SmallVector.h"

#include <kiln/kiln_c.h>

namespace kiln::runtime {

inline constexpr uint64_t kKnownTensorFlags = KILN_TENSOR_READ_ONLY;

/// A call as it arrives, which is all that the launch of a known shape needs. It borrows both.
struct RawCall {
  const KernelHandle &handle;
  llvm::ArrayRef<kiln_argument> arguments;
};

class Call : public RawCall {
public:
  explicit Call(const KernelHandle &handle)
      : RawCall{handle, {}}, slots(handle.slotNames().size()) {}

  /// Puts each argument in its slot, and checks that it is the kind of thing that belongs there.
  llvm::Error match(llvm::ArrayRef<kiln_argument> given);

  /// Checks that there is a value for everything that a launch needs one for.
  llvm::Error requireValues() const;

  /// Null unless a tensor was given for the parameter.
  const kiln_tensor *tensor(unsigned parameter) const {
    const kiln_argument *argument = slots[parameter];
    return argument && argument->kind == KILN_ARGUMENT_TENSOR ? argument->value.tensor : nullptr;
  }

  /// Whether the parameter is required, or else was given.
  bool has(unsigned parameter) const {
    return slots[parameter] || !handle.signature().parameters[parameter].optional;
  }

  /// Where among the arguments a slot's is, if it was given.
  std::optional<unsigned> positionOf(unsigned slot) const {
    return slots[slot] ? std::optional(slots[slot] - arguments.data()) : std::nullopt;
  }

  /// That of the first tensor that is on a GPU, else the CPU.
  kiln_device device() const;

  /// Null for what was not given.
  llvm::SmallVector<const kiln_argument *, 40> slots;
  /// The arguments that replace a `const` of the kernel's file.
  llvm::SmallVector<const kiln_argument *, 8> fileConstants;

private:
  llvm::Error checkKind(unsigned slot, const kiln_argument &argument) const;
  llvm::Error addFileConstant(const kiln_argument &argument);
};

inline bool isNumber(const kiln_argument &argument) {
  return argument.kind == KILN_ARGUMENT_BOOL || argument.kind == KILN_ARGUMENT_INTEGER ||
         argument.kind == KILN_ARGUMENT_UNSIGNED || argument.kind == KILN_ARGUMENT_REAL;
}

/// Of a number or a dtype.
inline uint64_t valueBits(const kiln_argument &argument) {
  return argument.kind == KILN_ARGUMENT_DTYPE ? argument.value.dtype
                                              : argument.value.unsigned_integer;
}

/// Such as "a tensor", "2.5" or "bf16".
std::string describe(const kiln_argument &argument);

} // namespace kiln::runtime

// The scalars that one thread holds of a tile.
#pragma once

#include "lowering/layout/Layout.h"

#include "mlir/IR/Value.h"

namespace kiln::lowering {

using Values = llvm::SmallVector<mlir::Value, 4>;

/// Something for each register of a thread, found by the register's number alone.
template <typename T>
class ByRegister : public llvm::SmallVector<T, 4> {
public:
  using Base = llvm::SmallVector<T, 4>;
  using Base::Base;
  ByRegister() = default;
  ByRegister(Base items) : Base(std::move(items)) {}

  T &operator[](RegisterBits number) { return Base::operator[](number.value()); }
  const T &operator[](RegisterBits number) const { return Base::operator[](number.value()); }
};

/// One thread's elements of one tile. A scalar has one register.
using Registers = ByRegister<mlir::Value>;
/// For each register, the element of each of several tiles.
using Tuples = ByRegister<Values>;

/// One thread's share of some tiles that have the same layout. Most operations have one tile; a
/// reduction of tuples has several, and moves them together.
struct Fragment {
  Layout layout;
  Tuples registers = {};

  /// The register that holds an element, given the register-held bits of its index.
  const Values &at(IndexBits index) const { return registers[layout.registers.preimage(index)]; }
};

/// The registers of the run that starts at `first`, in the order of memory.
inline llvm::SmallVector<RegisterBits, 16> registersOfRun(const Layout &layout, const Run &run,
                                                          RegisterBits first) {
  llvm::SmallVector<RegisterBits, 16> numbers;
  for (RunBits position : RunBits::values(run.size()))
    numbers.push_back(first | layout.registers.preimage(run(position)));
  return numbers;
}

inline Values valuesOf(const Registers &registers, llvm::ArrayRef<RegisterBits> run) {
  return llvm::map_to_vector<4>(run, [&](RegisterBits number) { return registers[number]; });
}

} // namespace kiln::lowering

// The variables of one inlined call, and the hidden ones that say how control has left it.
#pragma once

#include "kernels_dsl/frontend/check/Value.h"
#include "kernels_dsl/frontend/source/Diagnostics.h"
#include "kernels_dsl/frontend/source/Limits.h"

#include "llvm/ADT/MapVector.h"

#include <bitset>

namespace kiln::frontend {

/// One bit for each depth of run-time region.
using LoopSet = std::bitset<kMaxNesting + 1>;

/// Why a name has no value. That is an error only if the name is used.
struct Fault {
  Diag diag;
  llvm::StringRef cause; ///< The loop or branch.
  Value first = {};
  Value second = {};
};

struct Binding {
  enum class State : uint8_t {
    Unset,
    Bound,
    Faulty,
    Missing, ///< A jump's copy of an unset variable.
  };

  Binding() = default;
  Binding(Value value) : state(State::Bound), value(std::move(value)) {}
  Binding(Fault fault)
      : state(State::Faulty), fault(std::make_shared<const Fault>(std::move(fault))) {}

  bool isBound() const { return state == State::Bound; }
  bool isUnset() const { return state == State::Unset; }

  State state = State::Unset;
  Value value;
  std::shared_ptr<const Fault> fault;
  /// The loops in which this may still be the value that the iteration began with.
  LoopSet carriedBy;
};

using Slot = unsigned;
using Changes = llvm::SmallMapVector<Slot, Binding, 4>;

/// `scf` has no jumps, so `break`, `continue` and `return` set flags, and put what they pass on in
/// slots of their own. Branches and loops then treat all slots much alike.
class Scope {
public:
  enum class Role : uint8_t {
    Variable, ///< Means nothing on a path that has jumped.
    Flag,
    Copy,   ///< A variable as a jump saw it. Means nothing on a path that has not set it.
    Result, ///< Likewise; and a constant on one path takes the type that the other has.
  };

  /// True on a path that has not jumped.
  static constexpr Slot kRunning = 0;
  /// True on a path that has not returned.
  static constexpr Slot kStaying = 1;
  static constexpr Slot kReturned = 2;

  Scope();

  Slot add(Role role);
  Slot slotOf(llvm::StringRef name);
  std::optional<Slot> find(llvm::StringRef name) const;
  Role roleOf(Slot slot) const { return entries[slot].role; }
  /// The names that have values.
  llvm::SmallVector<llvm::StringRef> names() const;

  const Binding &operator[](Slot slot) const { return entries[slot].binding; }
  void set(Slot slot, Binding binding);
  void assign(llvm::StringRef name, Value value) { set(slotOf(name), std::move(value)); }
  /// The value of a flag, if it is known.
  std::optional<bool> known(Slot flag) const;

  /// The loops whose carried value of this variable the program has used.
  LoopSet &usedFrom(Slot slot) { return entries[slot].usedFrom; }

  /// Runs `body`, undoes what it set, and returns that.
  llvm::Expected<Changes> tentatively(llvm::function_ref<llvm::Error()> body);

private:
  struct Entry {
    Role role;
    Binding binding = {};
    LoopSet usedFrom = {};
  };

  std::vector<Entry> entries;
  llvm::MapVector<llvm::StringRef, Slot> byName;
  std::vector<std::pair<Slot, Binding>> undo;
  unsigned tentative = 0;
};

} // namespace kiln::frontend

// Steers around what LLVM 22's GPU back end and ptxas 13.0 turn into wrong code.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace kiln::codegen {

/// Rewrites some conversions, shifts and selections. This must follow LLVM's passes, which turn
/// other code into these, and would undo the rewrites.
void guardInstructions(llvm::Module &module);

/// Has the back end do without two instructions.
/// - ptxas fuses a 32-bit `mul.hi`, as in a division by a constant, into a 64-bit subtraction, and
///   then borrows where 0 is taken. `mul.wide` gives the same half.
/// - ptxas takes an integer `abs` to be positive, though the lowest value wraps, and its negation
///   to be negative, though it can be 0. `max` of a value and its negation is safe.
void withholdInstructions(llvm::Module &module, llvm::TargetMachine &machine);

/// Rewrites the few instructions that ptxas would fuse or fold wrongly with those before them. The
/// back end makes such pairs from much else, so only its output shows them all.
std::string mendPtx(llvm::StringRef ptx);

} // namespace kiln::codegen

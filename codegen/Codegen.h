// From a per-thread program to PTX or to code for this machine. Safe to call from any thread.
#pragma once

#include "codegen/common/Output.h"
#include "support/Arguments.h"
#include "support/LaunchShape.h"
#include "support/Target.h"

#include "llvm/Support/Error.h"

#include "support/TensorMap.h"
#include <string>
#include <vector>

namespace mlir {
class ModuleOp;
} // namespace mlir

namespace kiln::codegen {

/// Compiled code, and what it takes to launch it.
struct Artifact {
  std::string contents;
  std::string entry; ///< The kernel's name, respelt where PTX would not take it.
  /// What a launch passes, in order. Each is a PTX parameter of its type's size in memory.
  std::vector<support::Argument> arguments;
  support::LaunchShape launch;
  std::vector<support::TensorMap> maps = {}; ///< Passed after the arguments.
  /// The target's, or sm_90a where the code uses what only that has.
  support::InstructionSet isa = {};

  /// Whether the parameters take more than the 4,096 bytes that PTX allows before 8.1.
  bool hasLongParameters() const;
};

/// Reads a module that holds one `kiln.kernel` in the per-thread form.
llvm::Expected<Artifact> generate(mlir::ModuleOp module, const support::Target &target,
                                  Output output = Output::Native);

/// Names this machine's processor and its features.
const std::string &hostKey();

} // namespace kiln::codegen

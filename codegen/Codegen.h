// From a per-thread program to PTX or to code for this machine. Safe to call from any thread.
#pragma once

#include "dialect/Arguments.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <optional>
#include <string>
#include <vector>

namespace mlir {
class ModuleOp;
} // namespace mlir

namespace kiln::codegen {

/// Compiled code, and what it takes to launch it.
struct Code {
  std::string contents; ///< PTX, LLVM IR or an object file.
  std::string entry;    ///< The kernel's name, respelt where PTX would not take it.
  /// What a launch passes, in order. Each is a PTX parameter of its type's size in memory.
  std::vector<ir::Argument> arguments;
  unsigned warps = 0;
  unsigned sharedBytes = 0; ///< Static: a launch asks for none.
};

/// The GPUs that PTX can be written for, oldest first: 90 is sm_90. Later GPUs run it too.
llvm::ArrayRef<unsigned> gpuArchitectures();

// Each of these reads a module that holds one `kiln.kernel` in the per-thread form.

/// PTX of the lowest version that will do, with the source's line numbers.
llvm::Expected<Code> emitPtx(mlir::ModuleOp module, unsigned architecture);

/// An object file for `runtime::CpuKernel`, good on any machine with the same `hostKey`.
llvm::Expected<Code> emitHostObject(mlir::ModuleOp module);

/// The optimised LLVM IR, as text, for a GPU or else for the host.
llvm::Expected<Code> emitLlvm(mlir::ModuleOp module, std::optional<unsigned> architecture);

/// Names this machine's processor and its features.
const std::string &hostKey();

} // namespace kiln::codegen

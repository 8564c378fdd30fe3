// LLVM's share of the work, which both back ends ask for in the same way.
#pragma once

#include "llvm/IR/PassManager.h"
#include "llvm/Support/Error.h"
#include "llvm/Target/TargetMachine.h"

#include <memory>
#include <string>

namespace kiln::codegen {

struct Processor {
  std::string triple, name, features;
};

/// Makes LLVM's back end for a processor, and gives the module its triple and data layout.
llvm::Expected<std::unique_ptr<llvm::TargetMachine>>
aimAt(const Processor &processor, llvm::CodeGenOptLevel level, llvm::Module &module);

/// Removes dead and repeated code. Then runs `further`, except on a function that is still very
/// long, since most of LLVM's passes can take quadratic time.
void optimise(llvm::Module &module, llvm::TargetMachine &machine,
              llvm::FunctionPassManager further);

std::string textOf(const llvm::Module &module);

/// Runs LLVM's back end without the passes that `skipped` names. A name that it never asks about is
/// a `CompilerBug`, so that a pass which LLVM renames cannot come back unnoticed.
llvm::Expected<std::string> writeCode(llvm::Module &module, llvm::TargetMachine &machine,
                                      llvm::CodeGenFileType type,
                                      llvm::ArrayRef<llvm::StringRef> skipped = {});

} // namespace kiln::codegen

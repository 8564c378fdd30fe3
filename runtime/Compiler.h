// Runs the compiler's stages in order. This is the runtime's only door to MLIR.
#pragma once

#include "codegen/Codegen.h"
#include "kernels_dsl/frontend/Header.h"
#include "kernels_dsl/frontend/Kernel.h"
#include "lowering/passes/Report.h"
#include "support/Schedule.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace kiln::runtime {

/// Everything that decides the code.
struct Request {
  const frontend::Kernel &kernel;
  const frontend::Specialization &specialization;
  llvm::ArrayRef<support::Argument> arguments;
  llvm::ArrayRef<support::Assumption> assumptions;
  const support::Schedule &schedule;
  const support::Target &target;
};

enum class Product : uint8_t { Ir, Layout, Thread, Llvm, Code };

struct Compiled {
  frontend::Header header;
  codegen::Artifact code;  ///< Before `Product::Llvm`, only its contents: the IR as text.
  lowering::Report report; ///< With the time of every stage.
};

/// `accept` sees the header before any lowering, and can stop a compile whose launch would be
/// refused. The lowering may so rely on assumptions that agree with every `require`.
llvm::Expected<Compiled> compile(const Request &request, Product product,
                                 llvm::function_ref<llvm::Error(const frontend::Header &)> accept);

/// Reports any fault in the kernel's body.
llvm::Error checkBody(const frontend::Kernel &kernel,
                      const frontend::Specialization &specialization,
                      const support::Schedule &schedule);

} // namespace kiln::runtime

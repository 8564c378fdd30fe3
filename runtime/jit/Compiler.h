// Runs the compiler's stages in order.
#pragma once

#include "codegen/Codegen.h"
#include "lowering/passes/Report.h"
#include "runtime/jit/Request.h"

namespace kiln::runtime {

enum class Product : uint8_t { Ir, Layout, Thread, Llvm, Code };

struct Compiled {
  support::Header header;
  codegen::Artifact code;  ///< Before `Product::Llvm`, only its contents: the IR as text.
  lowering::Report report; ///< With the time of every stage.
};

/// `accept` sees the header before any lowering, and can stop a compile whose launch would be
/// refused. The lowering may so rely on assumptions that agree with every `require`.
llvm::Expected<Compiled> compile(const Request &request, Product product, AcceptHeader accept);

/// Reports any fault in the kernel's body.
llvm::Error checkBody(const frontend::Kernel &kernel, const support::Specialization &specialization,
                      const support::Schedule &schedule);

} // namespace kiln::runtime

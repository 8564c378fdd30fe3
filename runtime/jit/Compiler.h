// Runs the compiler's stages in order.
#pragma once

#include "codegen/Codegen.h"
#include "lowering/passes/Report.h"
#include "runtime/jit/Request.h"

namespace kiln::runtime {

enum class Product : uint8_t { Ir, Layout, Thread, Llvm, Code };

enum class Purpose : uint8_t {
  Launch,  ///< The code is cached, so a GPU's line information has paths that hold in any folder.
  Output,  ///< Someone else launches the code. It has the paths that the caller gave.
  Bundle,  ///< The code of a launch, with the caller's paths.
  Explain, ///< The code of a launch, with the caller's paths, and a report of each access.
};

struct Compiled {
  support::Header header;
  codegen::Artifact code;  ///< Before `Product::Llvm`, only its contents: the IR as text.
  lowering::Report report; ///< With the time of every stage.
};

/// `accept` sees the header before any lowering, and can stop a compile whose launch would be
/// refused. The lowering may so rely on assumptions that agree with every `require`.
llvm::Expected<Compiled> compile(const Request &request, Product product, AcceptHeader accept,
                                 Purpose purpose);

/// What the front end alone knows of one specialisation.
struct Outline {
  support::Header header;
  bool hasProducts = false; ///< Whether the body has a `dot`.
};

/// Reports any fault in the kernel's body.
llvm::Expected<Outline> checkBody(const frontend::Kernel &kernel,
                                  const support::Specialization &specialization,
                                  const support::Schedule &schedule);

} // namespace kiln::runtime

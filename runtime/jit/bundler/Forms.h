// Compiles one shape class for one of a bundle's targets, in as many forms as its GPUs need.
#pragma once

#include "runtime/device/cuda/Assemble.h"
#include "runtime/jit/Request.h"

namespace kiln::runtime {

struct Form {
  VariantInterface interface;
  support::InstructionSet isa;
  std::string ptx;
  std::optional<cuda::Cubin> cubin = {};
};

struct Forms {
  std::vector<Form> all;
  std::vector<std::string> warnings;
};

/// The first is what the JIT compiles for the target's usual card. One more serves cards with
/// another count of SMs, if the first keeps a block on each. Another serves later GPUs, if the
/// first uses instructions or shared memory that they may lack, and the target does not end in 'a'.
llvm::Expected<Forms> compileForms(const Request &request);

} // namespace kiln::runtime

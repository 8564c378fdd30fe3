#include "lowering/analysis/Work.h"

#include "dialect/Kinds.h"
#include "dialect/Ops.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

unsigned instructionsFor(Effort effort) {
  switch (effort) {
  case Effort::Instruction:
    return 1;
  case Effort::Division:
    return 8;
  case Effort::Function:
    return 14;
  }
  llvm_unreachable("not an effort");
}

} // namespace

unsigned instructionsPerElement(Operation *op) {
  if (auto unary = dyn_cast<UnaryOp>(op))
    return instructionsFor(traitsOf(unary.getKind()).effort);
  // A division by a constant is a multiplication.
  if (auto binary = dyn_cast<BinaryOp>(op); binary && !constantOf(binary.getRhs()))
    return instructionsFor(traitsOf(binary.getKind()).effort);
  return op->hasTrait<PerElement>() ? 1 : 0;
}

} // namespace kiln::lowering

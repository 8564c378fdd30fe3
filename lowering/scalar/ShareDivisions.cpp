#include "lowering/scalar/Passes.h"

#include "lowering/scalar/Rewriter.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Below this many divisions by one value, sharing its reciprocal does not pay for the range test.
constexpr size_t kFewestShared = 3;
/// Above this many, the numerators that the slow way keeps alive crowd the registers.
constexpr size_t kMostShared = 16;
/// A division moves up past fewer operations than this, since its quotient then holds a register.
constexpr size_t kFarthestMove = 256;

struct Division {
  BinaryOp op;
  size_t position; ///< In its block.
  bool isShared = false;
};

bool isKnownBefore(Value value, Operation *op) {
  Operation *source = value.getDefiningOp();
  return !source || source->getBlock() != op->getBlock() || source->isBeforeInBlock(op);
}

/// Whether a value is cast from a type that has no magnitude between 0 and `kTiny`.
bool cannotBeTiny(Value value) {
  const Value source = sourceOfCast(value);
  auto type = source ? dyn_cast<FloatType>(source.getType()) : FloatType();
  return type &&
         APFloat::getSmallest(type.getFloatSemantics()).convertToDouble() >= DivideAllOp::kTiny;
}

/// Does the first of some divisions by one value together with later ones, if there are enough.
void shareWithLater(Rewriter &rewriter, MutableArrayRef<Division> divisions) {
  Division &first = divisions.front();
  SmallVector<Division *, kMostShared> group;
  for (Division &other : divisions) {
    if (group.size() == kMostShared || other.position - first.position >= kFarthestMove)
      break;
    if (!other.isShared && isKnownBefore(other.op.getLhs(), first.op))
      group.push_back(&other);
  }
  if (group.size() < kFewestShared)
    return;

  const auto numerators =
      llvm::map_to_vector(group, [](Division *each) -> Value { return each->op.getLhs(); });
  rewriter.moveTo(first.op);
  const Value noneTiny =
      llvm::all_of(numerators, cannotBeTiny) ? rewriter.constant(DType::Bool, 1) : Value();
  auto shared = DivideAllOp::create(rewriter, ValueRange(numerators).getTypes(), numerators,
                                    first.op.getRhs(), noneTiny);
  for (auto [division, quotient] : llvm::zip_equal(group, shared.getQuotients())) {
    rewriter.replace(division->op, quotient);
    division->isShared = true;
  }
}

void shareInBlock(Rewriter &rewriter, Block &block) {
  llvm::MapVector<Value, SmallVector<Division>> byDivisor;
  for (auto [position, op] : llvm::enumerate(block)) {
    if (auto binary = dyn_cast<BinaryOp>(op);
        binary && binary.getKind() == BinaryKind::Div && binary.getType().isF32())
      byDivisor[binary.getRhs()].push_back({binary, position});
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        shareInBlock(rewriter, inner);
  }
  for (auto &[divisor, divisions] : byDivisor)
    for (MutableArrayRef<Division> rest = divisions; !rest.empty(); rest = rest.drop_front())
      if (!rest.front().isShared)
        shareWithLater(rewriter, rest);
}

} // namespace

void shareDivisions(KernelOp kernel) {
  Rewriter rewriter(kernel);
  shareInBlock(rewriter, *kernel.getBody());
}

} // namespace kiln::lowering

#include "codegen/common/Placeholders.h"

#include "llvm/IR/PatternMatch.h"

using namespace llvm;

namespace kiln::codegen {
namespace {

/// Registers have 32 bits, so it saves masks to redo in those the last few operations that made the
/// value. Only operations whose low bits ignore the higher ones qualify.
Value *inLowBits(ScalarBuilder &b, Value *part, unsigned depth = 3) {
  if (auto *cut = dyn_cast<TruncInst>(part); cut && cut->getSrcTy()->isIntegerTy(32))
    return cut->getOperand(0);
  auto *op = dyn_cast<BinaryOperator>(part);
  if (!op || depth == 0 ||
      !(op->isBitwiseLogicOp() ||
        (op->getOpcode() == Instruction::Shl && isa<Constant>(op->getOperand(1)))))
    return b.CreateZExt(part, b.getInt32Ty());
  Value *first = inLowBits(b, op->getOperand(0), depth - 1);
  return b.CreateBinOp(op->getOpcode(), first, inLowBits(b, op->getOperand(1), depth - 1));
}

} // namespace

void replacePlaceholder(ScalarBuilder &b, StringRef name,
                        function_ref<Value *(ArrayRef<Value *>)> build) {
  Function *placeholder = b.module.getFunction(name);
  if (!placeholder)
    return;
  for (User *user : make_early_inc_range(placeholder->users())) {
    auto *call = cast<CallInst>(user);
    b.SetInsertPoint(call);
    call->replaceAllUsesWith(build(Values(call->args())));
    call->eraseFromParent();
  }
  placeholder->eraseFromParent();
}

PlaceInWord findInWord(ScalarBuilder &b, Value *part) {
  using namespace PatternMatch;
  Value *word = nullptr, *unshifted = nullptr;
  uint64_t shift = 0;
  if (!match(part, m_Trunc(m_Value(word))) || !word->getType()->isIntegerTy(32))
    return {inLowBits(b, part), 0};
  if (match(word, m_LShr(m_Value(unshifted), m_ConstantInt(shift))) && shift < 32 &&
      shift % part->getType()->getIntegerBitWidth() == 0)
    return {unshifted, static_cast<unsigned>(shift / 8)};
  return {word, 0};
}

} // namespace kiln::codegen

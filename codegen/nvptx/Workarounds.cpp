#include "codegen/nvptx/Workarounds.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/CodeGen/TargetLowering.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace kiln::codegen {
namespace {

/// Names the setter of a back end's table of instructions, which is protected.
struct InstructionTable : TargetLoweringBase {
  static void remove(const TargetLoweringBase &table, ArrayRef<unsigned> operations, MVT type) {
    void (TargetLoweringBase::*const set)(ArrayRef<unsigned>, MVT, LegalizeAction) =
        &InstructionTable::setOperationAction;
    (const_cast<TargetLoweringBase &>(table).*set)(operations, type, Expand);
  }
};

/// If the word came from extending a byte's sign, ptxas would make one signed conversion of the
/// two.
void guardConversion(UIToFPInst &conversion) {
  if (conversion.hasNonNeg() || !conversion.getSrcTy()->isIntegerTy(32))
    return;
  IRBuilder<> b(&conversion);
  Value *word = conversion.getOperand(0);
  if (conversion.getType()->isFloatTy()) {
    // The two largest words round to the same float.
    conversion.setOperand(0, b.CreateBinaryIntrinsic(Intrinsic::umin, word, b.getInt32(~1U)));
    return;
  }
  // The last place of 2^52 is worth 1, so the word can stand as its fraction.
  Constant *base = ConstantFP::get(b.getDoubleTy(), 0x1p52);
  Value *bits =
      b.CreateOr(b.CreateZExt(word, b.getInt64Ty()), b.CreateBitCast(base, b.getInt64Ty()));
  conversion.replaceAllUsesWith(b.CreateFSub(b.CreateBitCast(bits, b.getDoubleTy()), base));
  conversion.eraseFromParent();
}

/// LLVM makes one PTX shift of `n < width ? x << n : 0`, which reads only the low 32 bits of `n`.
/// It does not if the count is masked.
void guardShift(Instruction &shift) {
  Value *count = shift.getOperand(1);
  if (!count->getType()->isIntegerTy(64) && !isa<TruncInst>(count))
    return;
  const uint64_t mask = PowerOf2Ceil(count->getType()->getScalarSizeInBits()) - 1;
  shift.setOperand(1, IRBuilder<>(&shift).CreateAnd(count, mask));
}

/// LLVM makes a minimum of `x < 0 ? x : 0`, which gives -0 for -0. It does not if the choice is
/// between bits. The maximum with +0 happens to be right, and is too common to give up.
void guardSelection(SelectInst &select) {
  using namespace PatternMatch;
  Value *chosen = select.getTrueValue(), *other = select.getFalseValue();
  if (!match(chosen, m_AnyZeroFP()) && !match(other, m_AnyZeroFP()))
    return;
  Value *lhs = nullptr, *rhs = nullptr;
  const SelectPatternFlavor flavor = matchSelectPattern(&select, lhs, rhs).Flavor;
  const bool hasPlusZero = match(chosen, m_PosZeroFP()) || match(other, m_PosZeroFP());
  if (flavor != SPF_FMINNUM && (flavor != SPF_FMAXNUM || hasPlusZero))
    return;
  IRBuilder<> b(&select);
  Type *bits = b.getIntNTy(select.getType()->getScalarSizeInBits());
  Value *first = b.CreateBitCast(chosen, bits), *second = b.CreateBitCast(other, bits);
  select.replaceAllUsesWith(
      b.CreateBitCast(b.CreateSelect(select.getCondition(), first, second), select.getType()));
  select.eraseFromParent();
}

} // namespace

void guardInstructions(Module &module) {
  for (Function &function : module)
    for (Instruction &instruction : make_early_inc_range(instructions(function))) {
      if (auto *conversion = dyn_cast<UIToFPInst>(&instruction))
        guardConversion(*conversion);
      else if (instruction.isLogicalShift())
        guardShift(instruction);
      else if (auto *select = dyn_cast<SelectInst>(&instruction))
        guardSelection(*select);
    }
}

void withholdInstructions(Module &module, TargetMachine &machine) {
  for (const Function &function : module) {
    const TargetLowering &table = *machine.getSubtargetImpl(function)->getTargetLowering();
    InstructionTable::remove(table, {ISD::MULHU, ISD::MULHS}, MVT::i32);
    for (const MVT type : {MVT::i16, MVT::i32, MVT::i64})
      InstructionTable::remove(table, {ISD::ABS}, type);
  }
}

} // namespace kiln::codegen

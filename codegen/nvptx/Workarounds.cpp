#include "codegen/nvptx/Workarounds.h"

#include "llvm/CodeGen/TargetLowering.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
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

} // namespace

void guardConversions(Module &module) {
  for (Function &function : module)
    for (Instruction &instruction : make_early_inc_range(instructions(function))) {
      auto *conversion = dyn_cast<UIToFPInst>(&instruction);
      if (!conversion || conversion->hasNonNeg() || !conversion->getSrcTy()->isIntegerTy(32))
        continue;
      IRBuilder<> b(conversion);
      Value *word = conversion->getOperand(0);
      if (conversion->getType()->isFloatTy()) {
        // The two largest words round to the same float.
        conversion->setOperand(0, b.CreateBinaryIntrinsic(Intrinsic::umin, word, b.getInt32(~1U)));
        continue;
      }
      // The last place of 2^52 is worth 1, so the word can stand as its fraction.
      Constant *base = ConstantFP::get(b.getDoubleTy(), 0x1p52);
      Value *bits =
          b.CreateOr(b.CreateZExt(word, b.getInt64Ty()), b.CreateBitCast(base, b.getInt64Ty()));
      conversion->replaceAllUsesWith(b.CreateFSub(b.CreateBitCast(bits, b.getDoubleTy()), base));
      conversion->eraseFromParent();
    }
}

void guardShifts(Module &module) {
  for (Function &function : module)
    for (Instruction &shift : instructions(function)) {
      if (!shift.isLogicalShift())
        continue;
      Value *count = shift.getOperand(1);
      if (!count->getType()->isIntegerTy(64) && !isa<TruncInst>(count))
        continue;
      const uint64_t mask = PowerOf2Ceil(count->getType()->getScalarSizeInBits()) - 1;
      shift.setOperand(1, IRBuilder<>(&shift).CreateAnd(count, mask));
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

#include "codegen/nvptx/HideOperands.h"

#include "codegen/math/ScalarBuilder.h"

#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/PatternMatch.h"

#include <bit>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace kiln::codegen {
namespace {

/// Looking no further back keeps the pass linear.
constexpr unsigned kMaxSteps = 3;

/// Behind a test for equality or of its bits, even an opaque value is known.
bool canBePinned(Value *value) {
  return any_of(value->users(), [](User *user) {
    auto *test = dyn_cast<FCmpInst>(user);
    return test ? test->isEquality() : isa<BitCastInst>(user);
  });
}

/// Whether a step's result is unknown as long as any one operand is.
bool passesOn(Instruction &step) {
  if (auto *call = dyn_cast<IntrinsicInst>(&step))
    return is_contained<std::initializer_list<Intrinsic::ID>>(
        {Intrinsic::fma, Intrinsic::minimum, Intrinsic::maximum, Intrinsic::nvvm_fabs},
        call->getIntrinsicID());
  return step.getOpcode() == Instruction::FNeg;
}

/// Only a launch sets this size, and none reaches 2^31 bytes.
Instruction *emitOpaqueZero(Function &function) {
  IRBuilder<> b(&function.front(), function.front().begin());
  auto *type = FunctionType::get(b.getInt32Ty(), false);
  CallInst *size =
      b.CreateCall(InlineAsm::get(type, "mov.u32 $0, %dynamic_smem_size;", "=r", false));
  size->setDoesNotAccessMemory();
  return cast<Instruction>(b.CreateLShr(size, 31));
}

class Hider {
public:
  explicit Hider(Function &function) : zero(emitOpaqueZero(function)) {}

  void replace(CallInst &placeholder) {
    const bool isHidden = hideInPlace(placeholder.getArgOperand(0), kMaxSteps);
    Value *hidden = placeholder.getArgOperand(0);
    if (!isHidden)
      hidden = IRBuilder<>(&placeholder).CreateFAdd(hidden, opaque(-0.0F));
    placeholder.replaceAllUsesWith(hidden);
    placeholder.eraseFromParent();
  }

private:
  /// Whether the operand now depends on an opaque constant, with no instruction added.
  bool hideInPlace(Value *operand, unsigned stepsLeft) {
    auto *step = dyn_cast<Instruction>(operand);
    if (!step || stepsLeft == 0 || canBePinned(step))
      return false;
    if (unknowable.contains(step))
      return true;
    if (Value *fused = asFma(*step)) {
      step->replaceAllUsesWith(fused);
      step->eraseFromParent();
      unknowable.insert(fused);
      return true;
    }
    if (!passesOn(*step) || !hideAnyOperand(*step, stepsLeft - 1))
      return false;
    unknowable.insert(step);
    return true;
  }

  bool hideAnyOperand(Instruction &step, unsigned stepsLeft) {
    // An opaque constant takes a register, so those that all steps share come first.
    for (Use &operand : step.operands())
      if (hideInPlace(operand, stepsLeft))
        return true;
    for (Use &operand : step.operands())
      if (auto *constant = dyn_cast<ConstantFP>(operand.get())) {
        operand.set(opaque(constant->getValue().convertToFloat()));
        return true;
      }
    return false;
  }

  /// Null for all but a product, a sum or a difference.
  Value *asFma(Instruction &step) {
    IRBuilder<> b(&step);
    Value *x = nullptr, *y = nullptr;
    if (match(&step, m_FMul(m_Value(x), m_Value(y))))
      return b.CreateFMA(x, y, opaque(-0.0F));
    if (match(&step, m_FAdd(m_Value(x), m_Value(y))))
      return b.CreateFMA(x, opaque(1), y);
    if (match(&step, m_FSub(m_Value(x), m_Value(y))))
      return b.CreateFMA(b.CreateFNeg(y), opaque(1), x);
    return nullptr;
  }

  Value *opaque(float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    Value *&constant = constants[bits];
    if (!constant) {
      IRBuilder<> b(zero->getParent(), std::next(zero->getIterator()));
      b.SetCurrentDebugLocation({});
      constant = b.CreateBitCast(b.CreateAdd(zero, b.getInt32(bits)), b.getFloatTy());
    }
    return constant;
  }

  Instruction *zero;
  SmallDenseMap<uint64_t, Value *> constants; ///< By their bits.
  SmallPtrSet<Value *, 32> unknowable;
};

} // namespace

void hideOperands(Module &module) {
  Function *placeholder = module.getFunction(placeholder::kHide);
  if (!placeholder)
    return;
  for (Function &function : module) {
    SmallVector<CallInst *> calls;
    for (Instruction &instruction : instructions(function))
      if (auto *call = dyn_cast<CallInst>(&instruction);
          call && call->getCalledFunction() == placeholder)
        calls.push_back(call);
    if (calls.empty())
      continue;
    Hider hider(function);
    for (CallInst *call : calls)
      hider.replace(*call);
  }
  placeholder->eraseFromParent();
}

} // namespace kiln::codegen

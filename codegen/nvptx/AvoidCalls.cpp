// An `f32` quotient or root is either exact in `f64`, or further than 2^-51 of itself from any
// point at which rounding to `f32` changes. So two steps of Newton's method from a seed of 20 bits,
// and one more rounding, give the correctly rounded result.

#include "codegen/nvptx/AvoidCalls.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;

namespace kiln::codegen {
namespace {

/// Of those that usually run, and of those on the slow way of a shared division.
constexpr size_t kMaxUsual = 16, kMaxRare = 64;

class Builder : public IRBuilder<> {
public:
  using IRBuilder::IRBuilder;

  Value *divide(Value *numerator, Value *divisor) {
    Value *seed = CreateIntrinsic(Intrinsic::nvvm_rcp_approx_ftz_d, {divisor});
    Value *inverse = CreateFMA(seed, less(number(1), divisor, seed), seed);
    Value *estimate = CreateFMul(numerator, inverse);
    Value *quotient = CreateFMA(less(numerator, estimate, divisor), inverse, estimate);
    // With a zero, an infinity or a NaN, the seed is exact and the steps would spoil it.
    Value *rough = CreateFMul(numerator, seed);
    return CreateSelect(CreateFCmpONE(quotient, number(0)), quotient, rough);
  }

  Value *root(Value *x) {
    Value *seed = CreateIntrinsic(Intrinsic::nvvm_rsqrt_approx_ftz_d, {x});
    Value *rough = CreateFMul(x, seed), *half = CreateFMul(seed, number(0.5));
    Value *error = less(number(0.5), rough, half);
    Value *estimate = CreateFMA(rough, error, rough);
    Value *result = CreateFMA(less(x, estimate, estimate), CreateFMA(half, error, half), estimate);
    // Zeros and infinity are their own roots, for which the steps give NaN.
    Value *isOwn = CreateAnd(CreateFCmpUNO(result, result), CreateFCmpOGE(x, number(0)));
    return CreateSelect(isOwn, x, result);
  }

private:
  Value *number(double value) { return ConstantFP::get(getDoubleTy(), value); }
  /// `total - a * b`, rounded once.
  Value *less(Value *total, Value *a, Value *b) { return CreateFMA(CreateFNeg(a), b, total); }
};

bool needsCall(Instruction &instruction) {
  using namespace PatternMatch;
  return instruction.getType()->isFloatTy() &&
         (instruction.getOpcode() == Instruction::FDiv || match(&instruction, m_Sqrt(m_Value())));
}

void expand(Instruction *instruction) {
  Builder b(instruction);
  const auto wide = [&](unsigned operand) {
    return b.CreateFPExt(instruction->getOperand(operand), b.getDoubleTy());
  };
  Value *first = wide(0);
  Value *result = isa<CallInst>(instruction) ? b.root(first) : b.divide(first, wide(1));
  instruction->replaceAllUsesWith(b.CreateFPTrunc(result, b.getFloatTy()));
  instruction->eraseFromParent();
}

} // namespace

void avoidCalls(Module &module) {
  SmallVector<Instruction *> usual, rare;
  for (Function &function : module) {
    const bool isBranching = function.hasFnAttribute(Attribute::AlwaysInline);
    std::optional<LoopInfo> loops;
    for (Instruction &instruction : make_filter_range(instructions(function), needsCall)) {
      if (isBranching) {
        rare.append(function.getNumUses(), &instruction);
        continue;
      }
      if (!loops)
        loops.emplace(DominatorTree(function));
      if (loops->getLoopFor(instruction.getParent()))
        return;
      usual.push_back(&instruction);
    }
  }
  if (usual.size() > kMaxUsual || rare.size() > kMaxRare)
    return;
  rare.erase(llvm::unique(rare), rare.end());
  for (Instruction *instruction : concat<Instruction *>(usual, rare))
    expand(instruction);
}

} // namespace kiln::codegen

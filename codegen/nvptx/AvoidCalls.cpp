#include "codegen/nvptx/AvoidCalls.h"

#include "codegen/math/Division.h"
#include "codegen/nvptx/InDoubles.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;

namespace kiln::codegen {
namespace {

/// Above this many, the operands that the slow way keeps alive crowd the registers.
constexpr size_t kMostInGroup = 8;
/// With more groups of one kind than these, assembling them would take longer than calls are worth.
constexpr size_t kMostGroups = 48;

/// Instructions of one kind in one block, which could all stand in the place of the first.
using Group = SmallVector<Instruction *, kMostInGroup>;

bool isQuotient(Instruction &instruction) {
  return instruction.getOpcode() == Instruction::FDiv && instruction.getType()->isFloatTy();
}

bool isRoot(Instruction &instruction) {
  using namespace PatternMatch;
  return match(&instruction, m_Sqrt(m_Value())) && instruction.getType()->isFloatTy();
}

/// A constant divisor becomes a product.
bool isLongDivision(Instruction &instruction) {
  return is_contained({Instruction::UDiv, Instruction::URem}, instruction.getOpcode()) &&
         instruction.getType()->isIntegerTy(64) && !isa<Constant>(instruction.getOperand(1));
}

/// What `ScalarBuilder::branching` defines has its plain arithmetic on the slow way.
bool isBranching(const Function &function) {
  return function.hasFnAttribute(Attribute::AlwaysInline);
}

bool canJoin(const Group &group, Instruction &next) {
  Instruction *first = group.front();
  return group.size() < kMostInGroup && first->getParent() == next.getParent() &&
         all_of(
             next.operands(),
             [&](Value *operand) {
               auto *source = dyn_cast<Instruction>(operand);
               return !source || source->getParent() != first->getParent() ||
                      source->comesBefore(first);
             });
}

/// None if there are too many.
SmallVector<Group> groupsOf(Module &module, function_ref<bool(Instruction &)> isWanted) {
  SmallVector<Group> groups;
  for (Function &function : make_filter_range(module, std::not_fn(isBranching)))
    for (Instruction &instruction : make_filter_range(instructions(function), isWanted)) {
      if (groups.empty() || !canJoin(groups.back(), instruction))
        groups.emplace_back();
      groups.back().push_back(&instruction);
    }
  if (groups.size() > kMostGroups)
    groups.clear();
  return groups;
}

Values operandsOf(const Group &group, unsigned number) {
  return map_to_vector<4>(group, [&](Instruction *each) { return each->getOperand(number); });
}

void replace(ArrayRef<Instruction *> instructions, ArrayRef<Value *> results) {
  for (auto [instruction, result] : zip_equal(instructions, results)) {
    instruction->replaceAllUsesWith(result);
    instruction->eraseFromParent();
  }
}

Values takeRoots(ScalarBuilder &b, ArrayRef<Value *> squares) {
  constexpr float kLeast = 0x1p-100F; // From here up, the correction below does not underflow.
  Values roots;
  for (Value *x : squares) {
    // The limit is for 0, whose root then comes out as 0.
    Value *seed =
        b.minimum(b.CreateIntrinsic(Intrinsic::nvvm_rsqrt_approx_ftz_f, {x}), b.f32(1 / kLeast));
    Value *rough = b.CreateFMul(x, seed), *rest = b.fma(b.CreateFNeg(rough), rough, x);
    roots.push_back(b.fma(rest, b.CreateFMul(seed, b.f32(0.5F)), rough));
  }
  Value *noneTiny = areNoneBelow(b, squares, kLeast);
  return b.ifElse(
      b.CreateAnd(noneTiny, areFinite(b, roots)), [&] { return roots; },
      [&] { return map_to_vector<4>(squares, [&](Value *x) { return rootInDoubles(b, x); }); });
}

Value *emitLongQuotient(ScalarBuilder &b, Value *dividend, Value *divisor) {
  const auto divide = [&](ArrayRef<Value *> operands) {
    Value *x = operands[0], *y = operands[1];
    const auto inWords = [&] {
      Value *low = b.CreateTrunc(x, b.getInt32Ty());
      return Values{
          b.CreateZExt(b.CreateUDiv(low, b.CreateTrunc(y, low->getType())), x->getType())};
    };
    return b.ifElse(b.CreateIsNull(b.CreateLShr(b.CreateOr(x, y), 32)), inWords,
                    [&] { return Values{wholeQuotientInDoubles(b, x, y)}; });
  };
  return b.branching("divide_long", {dividend, divisor}, 1, divide)[0];
}

void expandLongDivisions(ScalarBuilder &b) {
  for (const Group &group : groupsOf(b.module, isLongDivision)) {
    // A quotient and its remainder share the work.
    SmallDenseMap<std::pair<Value *, Value *>, Value *> quotients;
    for (Instruction *division : group) {
      b.SetInsertPoint(division);
      Value *x = division->getOperand(0), *y = division->getOperand(1);
      Value *&quotient = quotients[{x, y}];
      if (!quotient)
        quotient = emitLongQuotient(b, x, y);
      replace(division, division->getOpcode() == Instruction::UDiv
                            ? quotient
                            : b.CreateSub(x, b.CreateMul(quotient, y)));
    }
  }
}

} // namespace

void avoidCalls(ScalarBuilder &b) {
  expandLongDivisions(b);
  for (const Group &group : groupsOf(b.module, isRoot)) {
    b.SetInsertPoint(group.front());
    replace(group, b.branching("roots_" + Twine(group.size()), operandsOf(group, 0), group.size(),
                               [&](ArrayRef<Value *> squares) { return takeRoots(b, squares); }));
  }
  for (const Group &group : groupsOf(b.module, isQuotient)) {
    b.SetInsertPoint(group.front());
    replace(group, emitDivisions(b, operandsOf(group, 0), operandsOf(group, 1)));
  }
  for (Function &function : make_filter_range(b.module, isBranching))
    for (Instruction &division : make_early_inc_range(instructions(function)))
      if (isQuotient(division)) {
        b.SetInsertPoint(&division);
        replace(&division, quotientInDoubles(b, division.getOperand(0), division.getOperand(1)));
      }
}

} // namespace kiln::codegen

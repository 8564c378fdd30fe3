#include "codegen/nvptx/HalfPairs.h"

#include "codegen/nvptx/GpuBuilder.h"

#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsNVPTX.h"

using namespace llvm;
using kiln::support::DType;

namespace kiln::codegen {
namespace {

Value *operandOfAbs(Value *value) {
  auto *call = dyn_cast<IntrinsicInst>(value);
  return call && call->getIntrinsicID() == Intrinsic::nvvm_fabs ? call->getOperand(0) : nullptr;
}

/// PTX's name for one of the language's comparisons.
StringRef nameOf(CmpInst::Predicate predicate) {
  return predicate == CmpInst::FCMP_UNE ? "neu" : CmpInst::getPredicateName(predicate).drop_front();
}

bool isOfLanguage(CmpInst::Predicate predicate) {
  return predicate == CmpInst::FCMP_UNE ||
         (predicate >= CmpInst::FCMP_OEQ && predicate <= CmpInst::FCMP_OLE);
}

} // namespace

void HalfPairs::noteHalf(Value *widened, Value *word, unsigned half, DType dtype) {
  if (isa<Instruction>(widened))
    halves[widened] = {word, half, dtype};
}

Value *HalfPairs::combine(Intrinsic::ID id, Value *x, Value *y) {
  const Partial one = partials.lookup(x), other = partials.lookup(y);
  Value *pair = nullptr;
  if (one.id == id && other.id == id && one.pair->getType() == other.pair->getType())
    pair = b.CreateBinaryIntrinsic(id, one.pair, other.pair);
  for (DType dtype : {DType::BF16, DType::F16})
    if (!pair && !isa<Constant>(x))
      pair = pairOf(x, y, dtype);
  if (!pair)
    return nullptr;

  Value *low = b.CreateExtractElement(pair, uint64_t{0});
  Value *narrow = b.CreateBinaryIntrinsic(id, low, b.CreateExtractElement(pair, 1));
  Value *result =
      b.widen(b.bitsOf(narrow), narrow->getType()->isHalfTy() ? DType::F16 : DType::BF16);
  partials[result] = {pair, id};
  return result;
}

Value *HalfPairs::areZeroOrAtLeast(ArrayRef<Value *> values, float least) {
  if (all_of(values, [&](Value *value) { return halves.lookup(value).dtype == DType::F16; }))
    return b.getTrue();
  if (values.size() % 2 != 0)
    return nullptr;
  // Adding 0x7FFF turns 0 into a NaN, which this maximum passes over. It turns any other magnitude
  // into the negative of the one just below.
  Value *highest = nullptr;
  for (size_t i = 0; i < values.size(); i += 2) {
    Value *pair = pairOf(values[i], values[i + 1], DType::BF16);
    if (!pair)
      return nullptr;
    Value *word =
        b.CreateBitCast(b.CreateUnaryIntrinsic(Intrinsic::nvvm_fabs, pair), b.getInt32Ty());
    Value *key = b.CreateBitCast(b.CreateAdd(word, b.getInt32(0x7FFF7FFF)), pair->getType());
    highest = highest ? b.CreateMaximumNum(highest, key) : key;
  }
  Value *low = b.CreateExtractElement(highest, uint64_t{0});
  Value *last = b.bitsOf(b.CreateMaximumNum(low, b.CreateExtractElement(highest, 1)));
  return b.CreateFCmpULE(b.widen(last, DType::BF16), b.f32(-least));
}

Type *HalfPairs::pairType(DType dtype) {
  return FixedVectorType::get(dtype == DType::F16 ? b.getHalfTy() : b.getBFloatTy(), 2);
}

/// Two values as a pair of this type, if the same exact steps made them from one word's halves.
Value *HalfPairs::pairOf(Value *low, Value *high, DType dtype, unsigned depth) {
  if (const Half first = halves.lookup(low), second = halves.lookup(high); first.word)
    return first.word == second.word && first.dtype == dtype && second.dtype == dtype &&
                   first.index == 0 && second.index == 1
               ? b.CreateBitCast(first.word, pairType(dtype))
               : nullptr;
  if (auto *constant = dyn_cast<ConstantFP>(low); constant && low == high) {
    APFloat value = constant->getValue();
    bool isInexact = false;
    value.convert(pairType(dtype)->getScalarType()->getFltSemantics(), APFloat::rmNearestTiesToEven,
                  &isInexact);
    return isInexact ? nullptr : ConstantFP::get(pairType(dtype), value);
  }
  if (depth == 0)
    return nullptr;
  if (operandOfAbs(low) && operandOfAbs(high)) {
    Value *pair = pairOf(operandOfAbs(low), operandOfAbs(high), dtype, depth - 1);
    return pair ? b.CreateUnaryIntrinsic(Intrinsic::nvvm_fabs, pair) : nullptr;
  }
  if (isa<SelectInst>(low) && isa<SelectInst>(high))
    return selectPair(*cast<SelectInst>(low), *cast<SelectInst>(high), dtype, depth - 1);
  return nullptr;
}

Value *HalfPairs::selectPair(SelectInst &low, SelectInst &high, DType dtype, unsigned depth) {
  auto *lowTest = dyn_cast<FCmpInst>(low.getCondition());
  auto *highTest = dyn_cast<FCmpInst>(high.getCondition());
  if (!lowTest || !highTest || lowTest->getPredicate() != highTest->getPredicate() ||
      !isOfLanguage(lowTest->getPredicate()) || (dtype == DType::BF16 && !features.comparesBf16))
    return nullptr;
  using Operands = std::tuple<User *, User *, unsigned>;
  Values words;
  for (auto [ofLow, ofHigh, i] : {Operands(lowTest, highTest, 0), Operands(lowTest, highTest, 1),
                                  Operands(&low, &high, 1), Operands(&low, &high, 2)}) {
    Value *pair = pairOf(ofLow->getOperand(i), ofHigh->getOperand(i), dtype, depth);
    if (!pair)
      return nullptr;
    words.push_back(b.CreateBitCast(pair, b.getInt32Ty()));
  }
  const std::string text = ("set." + nameOf(lowTest->getPredicate()) + ".u32." +
                            support::nameOf(dtype) + "x2 $0, $1, $2;")
                               .str();
  Value *mask = emitInstruction(b, text, b.getInt32Ty(), {words[0], words[1]});
  Value *chosen = b.CreateAnd(words[2], mask);
  return b.CreateBitCast(b.CreateOr(chosen, b.CreateAnd(words[3], b.CreateNot(mask))),
                         pairType(dtype));
}

} // namespace kiln::codegen

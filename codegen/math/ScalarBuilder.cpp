#include "codegen/math/ScalarBuilder.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <limits>

using namespace llvm;

namespace kiln::codegen {
namespace {

Value *extreme(ScalarBuilder &b, CmpInst::Predicate beats, Value *x, Value *y) {
  Value *preferringX = b.CreateSelect(b.CreateFCmp(beats, y, x), y, x);
  if (auto *constant = dyn_cast<ConstantFP>(y);
      constant && !constant->isZero() && !constant->isNaN())
    return preferringX;
  // The two choices differ only for zeros and NaNs. OR keeps a NaN, and makes -0 of both zeros.
  Value *one = b.bitsOf(preferringX);
  Value *other = b.bitsOf(b.CreateSelect(b.CreateFCmp(beats, x, y), x, y));
  Value *either = b.CreateOr(one, other);
  if (beats == CmpInst::FCMP_OLT)
    return b.floatOf(either);
  const APInt sign = APInt::getSignMask(x->getType()->getScalarSizeInBits());
  return b.floatOf(b.CreateXor(either, b.CreateAnd(b.CreateXor(one, other), sign)));
}

} // namespace

Type *ScalarBuilder::typeOf(support::DType dtype) {
  if (dtype == support::DType::F32)
    return getFloatTy();
  if (dtype == support::DType::F64)
    return getDoubleTy();
  return dtype == support::DType::Bool ? getInt1Ty() : getIntNTy(8 * support::byteSize(dtype));
}

Value *ScalarBuilder::bitsOf(Value *value) {
  return CreateBitCast(value, getIntNTy(value->getType()->getScalarSizeInBits()));
}

Value *ScalarBuilder::floatOf(Value *bits) {
  return CreateBitCast(bits, bits->getType()->isIntegerTy(32) ? getFloatTy() : getDoubleTy());
}

BasicBlock *ScalarBuilder::createBlock(const Twine &name) {
  return BasicBlock::Create(getContext(), name, GetInsertBlock()->getParent());
}

void ScalarBuilder::moveAfter(ArrayRef<Value *> values) {
  Instruction *last = nullptr;
  for (Value *value : values) {
    auto *instruction = dyn_cast<Instruction>(value);
    if (!instruction || isa<PHINode>(instruction) || instruction->getParent() == GetInsertBlock() ||
        (last && last->getParent() != instruction->getParent()))
      return;
    if (!last || last->comesBefore(instruction))
      last = instruction;
  }
  SetInsertPoint(last->getParent(), std::next(last->getIterator()));
}

Values ScalarBuilder::ifElse(Value *condition, function_ref<Values()> ifTrue,
                             function_ref<Values()> ifFalse) {
  BasicBlock *start = GetInsertBlock();
  struct Side {
    BasicBlock *first;
    Values results;
    BasicBlock *last;
  };
  const auto emit = [&](StringRef name, function_ref<Values()> body) {
    BasicBlock *first = createBlock(name);
    SetInsertPoint(first);
    return Side{first, body(), GetInsertBlock()};
  };
  const Side yes = emit("then", ifTrue), no = emit("else", ifFalse);
  BasicBlock *end = createBlock("end");
  SetInsertPoint(start);
  CreateCondBr(condition, yes.first, no.first);
  for (BasicBlock *last : {yes.last, no.last}) {
    SetInsertPoint(last);
    CreateBr(end);
  }

  SetInsertPoint(end);
  Values merged;
  for (auto [fromYes, fromNo] : zip_equal(yes.results, no.results)) {
    PHINode *phi = CreatePHI(fromYes->getType(), 2);
    phi->addIncoming(fromYes, yes.last);
    phi->addIncoming(fromNo, no.last);
    merged.push_back(phi);
  }
  return merged;
}

Function *ScalarBuilder::definePure(const Twine &name, Type *result, ArrayRef<Value *> examples,
                                    function_ref<Value *(ArrayRef<Value *>)> body) {
  const std::string symbol = ("kiln$" + name).str(); // No kernel's name has a `$`.
  if (Function *known = module.getFunction(symbol))
    return known;
  const auto types = map_to_vector(examples, [](Value *example) { return example->getType(); });
  Function *function = Function::Create(FunctionType::get(result, types, false),
                                        Function::InternalLinkage, symbol, module);
  function->setDoesNotAccessMemory();
  function->setDoesNotThrow();
  function->setWillReturn();
  const InsertPointGuard guard(*this);
  SetInsertPoint(BasicBlock::Create(getContext(), "", function));
  SetCurrentDebugLocation({});
  CreateRet(body(Values(make_pointer_range(function->args()))));
  return function;
}

Value *ScalarBuilder::outOfLine(const Twine &name, Type *result, Value *argument, Body body) {
  const auto define = [&](ArrayRef<Value *> arguments) { return body(arguments[0]); };
  return CreateCall(definePure(name, result, argument, define), argument);
}

Value *ScalarBuilder::minimum(Value *x, Value *y) {
  return extreme(*this, CmpInst::FCMP_OLT, x, y);
}

Value *ScalarBuilder::maximum(Value *x, Value *y) {
  return extreme(*this, CmpInst::FCMP_OGT, x, y);
}

Value *ScalarBuilder::atMost(Value *x, float limit) {
  Value *bound = ConstantFP::get(x->getType(), limit);
  return CreateSelect(CreateFCmpOLT(x, bound), x, bound);
}

Value *ScalarBuilder::atLeast(Value *x, float limit) {
  Value *bound = ConstantFP::get(x->getType(), limit);
  return CreateSelect(CreateFCmpOGT(x, bound), x, bound);
}

Value *ScalarBuilder::areZeroOrAtLeast(ArrayRef<Value *> values, float least) {
  // The key drops the sign, and puts 0 last.
  const auto keyOf = [&](Value *x) { return CreateSub(CreateShl(bitsOf(x), 1), getInt32(1)); };
  Value *lowest = keyOf(values[0]);
  for (Value *value : values.drop_front())
    lowest = CreateBinaryIntrinsic(Intrinsic::umin, lowest, keyOf(value));
  return CreateICmpUGE(lowest, keyOf(f32(least)));
}

Value *ScalarBuilder::floorPlus(Value *x, float factor, float shift) {
  if (factor != 1) // A product of two `f32` is exact in `f64`.
    x = CreateFMul(CreateFPExt(x, getDoubleTy()), ConstantFP::get(getDoubleTy(), factor));
  Value *whole = CreateUnaryIntrinsic(Intrinsic::floor, x);
  return CreateFAdd(CreateFPCast(whole, getFloatTy()), f32(shift));
}

Value *ScalarBuilder::reciprocal(Value *x) { return CreateFDiv(f32(1), x); }

Value *ScalarBuilder::logOrEdge(Value *x, Value *ordinary) {
  using Limits = std::numeric_limits<float>;
  Value *positive = CreateSelect(CreateFCmpOLT(x, f32(Limits::infinity())), ordinary, x);
  Value *other =
      CreateSelect(CreateFCmpOEQ(x, f32(0)), f32(-Limits::infinity()), f32(Limits::quiet_NaN()));
  return CreateSelect(CreateFCmpOGT(x, f32(0)), positive, other);
}

Value *ScalarBuilder::toInteger(Value *x, support::DType to) {
  return CreateIntrinsic(
      typeOf(to), support::isSigned(to) ? Intrinsic::fptosi_sat : Intrinsic::fptoui_sat, {x});
}

Value *ScalarBuilder::join(ArrayRef<Value *> parts) {
  const unsigned width = parts[0]->getType()->getIntegerBitWidth();
  Type *type = getIntNTy(width * parts.size());
  Value *word = CreateZExt(parts[0], type);
  for (unsigned i = 1; i < parts.size(); ++i)
    word = CreateOr(word, CreateShl(CreateZExt(parts[i], type), i * width));
  return word;
}

Value *ScalarBuilder::widen(Value *code, support::DType from) {
  return from == support::DType::BF16 ? floatOf(CreateShl(CreateZExt(code, getInt32Ty()), 16))
                                      : nullptr;
}

} // namespace kiln::codegen

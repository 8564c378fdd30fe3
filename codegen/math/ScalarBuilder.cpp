#include "codegen/math/ScalarBuilder.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace llvm;

namespace kiln::codegen {
namespace {

void markPure(Function &function) {
  function.setDoesNotAccessMemory();
  function.setDoesNotThrow();
  function.setWillReturn();
}

FunctionType *typeOfCall(Type *result, ArrayRef<Value *> arguments) {
  return FunctionType::get(
      result, map_to_vector(arguments, [](Value *argument) { return argument->getType(); }), false);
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

Value *ScalarBuilder::abs(Value *x) {
  return x->getType()->isFloatTy() ? absOfSingle(x) : CreateUnaryIntrinsic(Intrinsic::fabs, x);
}

Value *ScalarBuilder::atMost(Value *x, float limit) {
  return extreme({.isMax = false, .skipsNan = true}, x, ConstantFP::get(x->getType(), limit));
}

Value *ScalarBuilder::atLeast(Value *x, float limit) {
  return extreme({.isMax = true, .skipsNan = true}, x, ConstantFP::get(x->getType(), limit));
}

Value *ScalarBuilder::extreme(Extreme which, Value *x, Value *y) {
  return x->getType()->isFloatTy() ? extremeOfSingles(which, x, y) : extremeBySelects(which, x, y);
}

Value *ScalarBuilder::extremeBySelects(Extreme which, Value *x, Value *y) {
  const CmpInst::Predicate beats = which.isMax ? CmpInst::FCMP_OGT : CmpInst::FCMP_OLT;
  const auto preferring = [&](Value *first, Value *second) {
    return CreateSelect(CreateFCmp(beats, second, first), second, first);
  };
  if (which.skipsNan)
    return preferring(y, x);
  if (auto *constant = dyn_cast<ConstantFP>(y);
      constant && !constant->isZero() && !constant->isNaN())
    return preferring(x, y);
  // The two choices differ only for zeros and NaNs. OR keeps a NaN, and makes -0 of both zeros.
  Value *one = bitsOf(preferring(x, y)), *other = bitsOf(preferring(y, x));
  Value *either = CreateOr(one, other);
  if (!which.isMax)
    return floatOf(either);
  const APInt sign = APInt::getSignMask(x->getType()->getScalarSizeInBits());
  return floatOf(CreateXor(either, CreateAnd(CreateXor(one, other), sign)));
}

Value *ScalarBuilder::reciprocal(Value *x) {
  return isa<Constant>(x) ? CreateFDiv(f32(1), x) : reciprocalOfSingle(x);
}

Value *ScalarBuilder::join(ArrayRef<Value *> parts) {
  const unsigned width = parts[0]->getType()->getIntegerBitWidth();
  if (parts.size() == 1 || width * parts.size() > 32 || all_of(parts, IsaPred<Constant>))
    return joinByShifts(parts);
  if (parts.size() == 4) {
    Value *low = join(parts.take_front(2));
    return join({low, join(parts.take_back(2))});
  }
  const StringRef name = width == 8 ? placeholder::kJoinBytes : placeholder::kJoinHalves;
  return CreateTrunc(callPure(name, getInt32Ty(), parts), getIntNTy(2 * width));
}

Value *ScalarBuilder::joinByShifts(ArrayRef<Value *> parts) {
  const unsigned width = parts[0]->getType()->getIntegerBitWidth();
  Type *type = getIntNTy(width * parts.size());
  Value *word = CreateZExt(parts[0], type);
  for (unsigned i = 1; i < parts.size(); ++i)
    word = CreateOr(word, CreateShl(CreateZExt(parts[i], type), i * width));
  return word;
}

BasicBlock *ScalarBuilder::createBlock(const Twine &name) {
  return BasicBlock::Create(getContext(), name, GetInsertBlock()->getParent());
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
  Function *function =
      Function::Create(typeOfCall(result, examples), Function::InternalLinkage, symbol, module);
  markPure(*function);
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

Value *ScalarBuilder::callPure(StringRef name, Type *result, ArrayRef<Value *> arguments) {
  Function *function = module.getFunction(name);
  if (!function) {
    function =
        Function::Create(typeOfCall(result, arguments), Function::ExternalLinkage, name, module);
    markPure(*function);
  }
  return CreateCall(function, arguments);
}

Values ScalarBuilder::branching(const Twine &name, ArrayRef<Value *> arguments, unsigned count,
                                function_ref<Values(ArrayRef<Value *>)> body) {
  Type *type = ArrayType::get(arguments[0]->getType(), count);
  Function *function = definePure(name, type, arguments, [&](ArrayRef<Value *> parameters) {
    Value *all = PoisonValue::get(type);
    for (auto [i, result] : enumerate(body(parameters)))
      all = CreateInsertValue(all, result, i);
    return all;
  });
  function->addFnAttr(Attribute::AlwaysInline);
  Value *all = CreateCall(function, arguments);
  Values results;
  for (unsigned i = 0; i < count; ++i)
    results.push_back(CreateExtractValue(all, i));
  return results;
}

} // namespace kiln::codegen

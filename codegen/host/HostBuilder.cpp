#include "codegen/host/HostBuilder.h"

#include "codegen/math/Arithmetic.h"
#include "codegen/math/Encodings.h"
#include "codegen/math/Words.h"
#include "dialect/Types.h"
#include "support/HostInterface.h"

#include <limits>

using namespace llvm;
using kiln::support::DType;

namespace kiln::codegen {
namespace {

/// The NaN that a GPU's conversions and extremes give, as a code or a vector of codes.
Value *canonicalNan(Type *type) {
  return ConstantInt::get(type, APInt::getSignedMaxValue(type->getScalarSizeInBits()));
}

Intrinsic::ID saturatingConversion(bool isSigned) {
  return isSigned ? Intrinsic::fptosi_sat : Intrinsic::fptoui_sat;
}

std::string nameOf(Extreme which, DType half) {
  return (Twine(which.isMax ? "max_" : "min_") + (which.skipsNan ? "number_" : "") +
          support::nameOf(half))
      .str();
}

Value *extremeOfHalves(ScalarBuilder &b, Extreme which, DType half, Value *x, Value *y) {
  // Turning over a negative code's magnitude puts all codes in the order of signed integers.
  const auto keyOf = [&](Value *code) {
    return b.CreateXor(code, b.CreateAnd(b.CreateAShr(code, 15), 0x7FFF));
  };
  Value *ofX = keyOf(x), *ofY = keyOf(y);
  Value *wins = b.CreateICmp(which.isMax ? CmpInst::ICMP_SGT : CmpInst::ICMP_SLT, ofX, ofY);
  Value *chosen = b.CreateSelect(wins, x, y), *nan = canonicalNan(x->getType());
  Value *xIsNan = isNanCode(b, x, half), *yIsNan = isNanCode(b, y, half);
  if (!which.skipsNan)
    return b.CreateSelect(b.CreateOr(xIsNan, yIsNan), nan, chosen);
  Value *withoutX = b.CreateSelect(yIsNan, nan, y);
  return b.CreateSelect(xIsNan, withoutX, b.CreateSelect(yIsNan, x, chosen));
}

Value *compareHalves(ScalarBuilder &b, CmpInst::Predicate predicate, DType half, Value *x,
                     Value *y) {
  // A magnitude with its sign is an integer of the float's order, in which the two zeros are equal.
  const auto keyOf = [&](Value *code) {
    Value *sign = b.CreateAShr(code, 15);
    return b.CreateSub(b.CreateXor(b.CreateAnd(code, 0x7FFF), sign), sign);
  };
  Value *ofX = keyOf(x), *ofY = keyOf(y);
  Value *xIsNan = isNanCode(b, x, half), *isUnordered = b.CreateOr(xIsNan, isNanCode(b, y, half));
  Type *floats = x->getType()->getWithNewType(b.getFloatTy());
  ofX = b.CreateSIToFP(ofX, floats);
  Value *holds = b.CreateFCmp(predicate, ofX, b.CreateSIToFP(ofY, floats));
  return CmpInst::isUnordered(predicate) ? b.CreateOr(holds, isUnordered)
                                         : b.CreateAnd(holds, b.CreateNot(isUnordered));
}

} // namespace

Value *HostBuilder::absOfSingle(Value *x) { return CreateUnaryIntrinsic(Intrinsic::fabs, x); }

Value *HostBuilder::extremeOfSingles(Extreme which, Value *x, Value *y) {
  return extremeBySelects(which, x, y);
}

Value *HostBuilder::saturatingFma(Value *x, Value *y, Value *z) {
  Value *sum = fma(x, y, z), *isPositive = CreateFCmpOGT(sum, f32(0));
  return CreateSelect(isPositive, atMost(sum, 1), f32(0));
}

Value *HostBuilder::reciprocalOfSingle(Value *x) { return CreateFDiv(f32(1), x); }

Value *HostBuilder::flushingProduct(Value *x, Value *y) {
  const auto define = [&](ArrayRef<Value *> factors) {
    const auto flushedBelow = [&](double least, Value *value) {
      Type *type = value->getType();
      Value *isTiny = CreateFCmpOLT(abs(value), ConstantFP::get(type, least));
      return CreateSelect(isTiny, CreateCopySign(ConstantFP::getZero(type), value), value);
    };
    // A product of two `f32` is exact in `f64`. It is kept if its 24 bits round up to a normal.
    constexpr double kLeastNormal = std::numeric_limits<float>::min();
    Value *first = flushedBelow(kLeastNormal, CreateFPExt(factors[0], getDoubleTy()));
    Value *second = flushedBelow(kLeastNormal, CreateFPExt(factors[1], getDoubleTy()));
    return CreateFPTrunc(flushedBelow(kLeastNormal * (1 - 0x1p-25), CreateFMul(first, second)),
                         getFloatTy());
  };
  return CreateCall(definePure("flushing_product", getFloatTy(), {x, y}, define), {x, y});
}

Value *HostBuilder::approximate(Approximation which, Value *x) {
  switch (which) {
  case Approximation::Exp2:
    return callPure(support::host::kExp2.name, getFloatTy(), x);
  case Approximation::Log2:
    return callPure(support::host::kLog2.name, getFloatTy(), x);
  case Approximation::Reciprocal:
    return callPure(support::host::kReciprocal.name, getFloatTy(), x);
  case Approximation::Tanh:
    return emitUnary(*this, ir::UnaryKind::Tanh, DType::F32, x);
  }
  llvm_unreachable("every approximation is handled");
}

Value *HostBuilder::convertToInteger(Value *x, DType to) {
  const unsigned width = support::bitWidth(to);
  Value *value = CreateIntrinsic(typeOf(to), saturatingConversion(support::isSigned(to)), {x});
  if (x->getType()->isFloatTy() && width == 32)
    return value;
  return CreateSelect(isNan(x), getInt(APInt::getSignMask(width)), value);
}

Value *HostBuilder::widenF16(Value *code) { return decodeStorage(*this, code, DType::F16); }

Value *HostBuilder::widenE4M3(Value *word, unsigned byte) {
  return decodeStorage(*this, CreateTrunc(CreateLShr(word, 8 * byte), getInt8Ty()), DType::F8E4M3);
}

Value *HostBuilder::narrowPair(Value *low, Value *high, DType to) {
  const auto narrow = [&](Value *value) -> Value * {
    if (value == f32(0)) // As the partner of a lone value is.
      return Constant::getNullValue(typeOf(to));
    return routine("narrow_" + support::nameOf(to), typeOf(to), value, [&](Value *x) {
      Value *code = encodeStorage(*this, x, to);
      return to == DType::BF16 ? code // Its NaN has no sign as it is.
                               : CreateSelect(isNan(x), canonicalNan(code->getType()), code);
    });
  };
  return joinByShifts({narrow(low), narrow(high)});
}

Value *HostBuilder::signsOfPair(Value *low, Value *high) {
  const auto topByte = [&](Value *x) {
    return CreateTrunc(CreateLShr(bitsOf(atMost(x, 1)), 24), getInt8Ty());
  };
  return joinByShifts({topByte(low), topByte(high)});
}

Value *HostBuilder::shiftInBytes(Value *word, Value *low, Value *high, bool isSigned) {
  const auto convert = [&](Value *x) {
    Value *byte = CreateIntrinsic(getInt8Ty(), saturatingConversion(isSigned), {x});
    return CreateZExt(byte, getInt32Ty());
  };
  Value *first = convert(low), *second = high == low ? first : convert(high);
  return CreateOr(CreateOr(first, CreateShl(second, 8)), CreateShl(word, 16));
}

Value *HostBuilder::multiplyAdd(Value *x, uint32_t factor, Value *y) {
  return CreateAdd(CreateMul(x, getInt32(factor)), y);
}

Value *HostBuilder::maskAndFlip(Value *x, uint32_t mask, uint32_t flips) {
  return CreateXor(CreateAnd(x, mask), flips);
}

Value *HostBuilder::permute(Value *low, Value *high, unsigned selector) {
  const auto sourceOf = [&](unsigned byte) { return selector >> (4 * byte) & 7; };
  Value *word = nullptr;
  // Bytes that stay neighbours move together.
  for (unsigned first = 0, end = 0; first < 4; first = end) {
    for (end = first + 1; end < 4 && sourceOf(end) == sourceOf(end - 1) + 1 && sourceOf(end) != 4;)
      ++end;
    const unsigned source = sourceOf(first) % 4;
    Value *run = sourceOf(first) < 4 ? low : high;
    if (source != first)
      run = source > first ? CreateLShr(run, 8 * (source - first))
                           : CreateShl(run, 8 * (first - source));
    run = CreateAnd(run, APInt::getBitsSet(32, 8 * first, 8 * end));
    word = word ? CreateOr(word, run) : run;
  }
  return word;
}

Value *HostBuilder::joinHalves(Value *low, Value *high) { return joinByShifts({low, high}); }

Value *HostBuilder::absOfPair(DType, Value *pair) { return CreateAnd(pair, 0x7FFF7FFF); }

Value *HostBuilder::extremeOfPairs(Extreme which, DType half, Value *x, Value *y) {
  return halfByHalf(nameOf(which, half), x, y, [&](Value *ofX, Value *ofY) {
    return extremeOfHalves(*this, which, half, ofX, ofY);
  });
}

Value *HostBuilder::extremeWithinPair(Extreme which, DType half, Value *pair) {
  return routine(nameOf(which, half) + "_within", getInt16Ty(), pair, [&](Value *word) {
    const Values halves = split(*this, word, getInt16Ty());
    return extremeOfHalves(*this, which, half, halves[0], halves[1]);
  });
}

Value *HostBuilder::comparePairs(CmpInst::Predicate predicate, DType half, Value *x, Value *y) {
  return halfByHalf(CmpInst::getPredicateName(predicate) + "_" + support::nameOf(half), x, y,
                    [&](Value *ofX, Value *ofY) {
                      return CreateSExt(compareHalves(*this, predicate, half, ofX, ofY),
                                        ofX->getType());
                    });
}

Value *HostBuilder::halfByHalf(const Twine &name, Value *x, Value *y,
                               function_ref<Value *(Value *, Value *)> ofHalves) {
  Function *function = definePure(name, getInt32Ty(), {x, y}, [&](ArrayRef<Value *> pairs) {
    Type *halves = FixedVectorType::get(getInt16Ty(), 2);
    Value *ofX = CreateBitCast(pairs[0], halves);
    return CreateBitCast(ofHalves(ofX, CreateBitCast(pairs[1], halves)), getInt32Ty());
  });
  return CreateCall(function, {x, y});
}

} // namespace kiln::codegen

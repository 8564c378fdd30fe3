#include "codegen/nvptx/PtxBuilder.h"

#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using kiln::support::DType;

namespace kiln::codegen {
namespace {

Intrinsic::ID intrinsicOf(Extreme which) {
  if (which.skipsNan)
    return which.isMax ? Intrinsic::maximumnum : Intrinsic::minimumnum;
  return which.isMax ? Intrinsic::maximum : Intrinsic::minimum;
}

/// Converts two `f32` at a time, the upper one first.
Intrinsic::ID pairConversionTo(DType to) {
  switch (to) {
  case DType::F16:
    return Intrinsic::nvvm_ff2f16x2_rn;
  case DType::BF16:
    return Intrinsic::nvvm_ff2bf16x2_rn;
  case DType::F8E4M3:
    return Intrinsic::nvvm_ff_to_e4m3x2_rn;
  case DType::F8E5M2:
    return Intrinsic::nvvm_ff_to_e5m2x2_rn;
  default:
    llvm_unreachable("not a float of 8 or 16 bits");
  }
}

/// PTX's name for one of the language's comparisons.
StringRef nameOf(CmpInst::Predicate predicate) {
  return predicate == CmpInst::FCMP_UNE ? "neu" : CmpInst::getPredicateName(predicate).drop_front();
}

} // namespace

// LLVM would turn its own `fabs` into an integer mask, which ptxas cannot fold into an operand.
Value *PtxBuilder::absOfSingle(Value *x) { return single(Intrinsic::nvvm_fabs, x); }

Value *PtxBuilder::extremeOfSingles(Extreme which, Value *x, Value *y) {
  return CreateBinaryIntrinsic(intrinsicOf(which), x, y);
}

Value *PtxBuilder::saturatingFma(Value *x, Value *y, Value *z) {
  return single(Intrinsic::nvvm_fma_rn_sat_f, {x, y, z});
}

// What ptxas makes of `rcp.rn`, without its branch for extreme exponents.
Value *PtxBuilder::reciprocalOfSingle(Value *x) {
  Value *estimate = single(Intrinsic::nvvm_rcp_approx_ftz_f, x);
  return fma(estimate, fma(CreateFNeg(x), estimate, f32(1)), estimate);
}

Value *PtxBuilder::flushingProduct(Value *x, Value *y) {
  return instruction("mul.rn.ftz.f32 $0, $1, $2;", getFloatTy(), {x, y});
}

Value *PtxBuilder::approximate(Approximation which, Value *x) {
  x = callPure(placeholder::kHide, getFloatTy(), x);
  switch (which) {
  case Approximation::Exp2:
    return single(Intrinsic::nvvm_ex2_approx_ftz, x);
  case Approximation::Log2:
    return single(Intrinsic::nvvm_lg2_approx_ftz_f, x);
  case Approximation::Reciprocal:
    return single(Intrinsic::nvvm_rcp_approx_ftz_f, x);
  case Approximation::Tanh:
    return instruction("tanh.approx.f32 $0, $1;", getFloatTy(), x);
  }
  llvm_unreachable("every approximation is handled");
}

Value *PtxBuilder::convertToInteger(Value *x, DType to) {
  const std::string text = formatv("cvt.rzi.{0}{1}.f{2} $0, $1;", support::isSigned(to) ? 's' : 'u',
                                   support::bitWidth(to), x->getType()->getScalarSizeInBits());
  return instruction(text, typeOf(to), x);
}

Value *PtxBuilder::widenF16(Value *code) {
  return CreateFPExt(CreateBitCast(code, getHalfTy()), getFloatTy());
}

Value *PtxBuilder::widenE4M3(Value *word, unsigned byte) {
  // For a shifted word, LLVM would name the upper half in place of shifting. ptxas 13.0 then
  // converts a wrong immediate, if it finds late that the word is constant.
  Value *pair = instruction("cvt.u16.u32 $0, $1;", getInt16Ty(), word);
  Value *halves = CreateIntrinsic(Intrinsic::nvvm_e4m3x2_to_f16x2_rn, {pair});
  return CreateFPExt(CreateExtractElement(halves, byte), getFloatTy());
}

Value *PtxBuilder::narrowPair(Value *low, Value *high, DType to) {
  return CreateBitCast(CreateIntrinsic(pairConversionTo(to), {high, low}),
                       getIntNTy(2 * support::bitWidth(to)));
}

Value *PtxBuilder::signsOfPair(Value *low, Value *high) {
  return narrowPair(low, high, DType::F8E4M3);
}

Value *PtxBuilder::shiftInBytes(Value *word, Value *low, Value *high, bool isSigned) {
  high = convertToInteger(high, DType::I32);
  low = convertToInteger(low, DType::I32);
  return instruction(Twine("cvt.pack.sat.") + (isSigned ? "s8" : "u8") + ".s32.b32 $0, $1, $2, $3;",
                     getInt32Ty(), {high, low, word});
}

Value *PtxBuilder::multiplyAdd(Value *x, uint32_t factor, Value *y) {
  return instruction("mad.lo.u32 $0, $1, " + Twine(factor) + ", $2;", getInt32Ty(), {x, y});
}

Value *PtxBuilder::maskAndFlip(Value *x, uint32_t mask, uint32_t flips) {
  return instruction("lop3.b32 $0, $1, " + Twine(mask) + ", " + Twine(flips) + ", 0x6A;",
                     getInt32Ty(), x);
}

Value *PtxBuilder::permute(Value *low, Value *high, unsigned selector) {
  return CreateIntrinsic(getInt32Ty(), Intrinsic::nvvm_prmt, {low, high, getInt32(selector)});
}

Value *PtxBuilder::joinHalves(Value *low, Value *high) {
  Value *first = CreateInsertElement(FixedVectorType::get(getInt16Ty(), 2), low, uint64_t{0});
  return CreateBitCast(CreateInsertElement(first, high, 1), getInt32Ty());
}

Value *PtxBuilder::absOfPair(DType half, Value *pair) {
  return CreateBitCast(CreateUnaryIntrinsic(Intrinsic::nvvm_fabs, asVector(half, pair)),
                       getInt32Ty());
}

Value *PtxBuilder::extremeOfPairs(Extreme which, DType half, Value *x, Value *y) {
  Value *first = asVector(half, x);
  return CreateBitCast(CreateBinaryIntrinsic(intrinsicOf(which), first, asVector(half, y)),
                       getInt32Ty());
}

Value *PtxBuilder::extremeWithinPair(Extreme which, DType half, Value *pair) {
  Value *halves = asVector(half, pair), *low = CreateExtractElement(halves, uint64_t{0});
  return bitsOf(CreateBinaryIntrinsic(intrinsicOf(which), low, CreateExtractElement(halves, 1)));
}

Value *PtxBuilder::comparePairs(CmpInst::Predicate predicate, DType half, Value *x, Value *y) {
  return instruction("set." + nameOf(predicate) + ".u32." + support::nameOf(half) +
                         "x2 $0, $1, $2;",
                     getInt32Ty(), {x, y});
}

Value *PtxBuilder::instruction(const Twine &text, Type *result, ArrayRef<Value *> operands) {
  std::string constraints = "=" + registerClassOf(result);
  SmallVector<Type *> types;
  for (Value *operand : operands) {
    types.push_back(operand->getType());
    constraints += "," + registerClassOf(types.back());
  }
  auto *type = FunctionType::get(result, types, false);
  CallInst *call = CreateCall(InlineAsm::get(type, text.str(), constraints, false), operands);
  call->setDoesNotAccessMemory();
  call->setDoesNotThrow();
  call->addFnAttr(Attribute::WillReturn);
  return call;
}

Value *PtxBuilder::asVector(DType half, Value *pair) {
  return CreateBitCast(pair,
                       FixedVectorType::get(half == DType::F16 ? getHalfTy() : getBFloatTy(), 2));
}

std::string registerClassOf(Type *type) {
  if (type->isIntegerTy(1))
    return "b";
  if (type->isIntegerTy(16))
    return "h";
  const bool isWide = type->getScalarSizeInBits() == 64;
  if (type->isFloatingPointTy())
    return isWide ? "d" : "f";
  return isWide ? "l" : "r";
}

bool usesFp8Instructions(const Module &module) {
  return any_of(module, [](const Function &function) {
    return is_contained({Intrinsic::nvvm_ff_to_e4m3x2_rn, Intrinsic::nvvm_ff_to_e5m2x2_rn,
                         Intrinsic::nvvm_e4m3x2_to_f16x2_rn},
                        function.getIntrinsicID());
  });
}

} // namespace kiln::codegen

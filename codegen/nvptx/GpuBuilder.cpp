#include "codegen/nvptx/GpuBuilder.h"

#include "codegen/nvptx/HalfPairs.h"

#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/FormatVariadic.h"

#include <bit>

using namespace llvm;
using kiln::support::DType;

namespace kiln::codegen {
namespace {

class GpuBuilder final : public ScalarBuilder {
public:
  GpuBuilder(Module &module, support::Features features)
      : ScalarBuilder(module), pairs(*this, features), hasFp8(features.convertsFp8) {}

  Value *routine(const Twine &, Type *, Value *argument, Body body) override {
    return body(argument);
  }

  /// Stays one instruction until the block has been scheduled.
  Values branching(const Twine &name, ArrayRef<Value *> arguments, unsigned count,
                   function_ref<Values(ArrayRef<Value *>)> body) override {
    Type *type = ArrayType::get(getFloatTy(), count);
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

  /// LLVM would turn its own `fabs` into an integer mask, which ptxas cannot fold into an operand.
  Value *abs(Value *x) override {
    return isSingle(x) ? single(Intrinsic::nvvm_fabs, x) : ScalarBuilder::abs(x);
  }
  Value *minimum(Value *x, Value *y) override {
    return isSingle(x) ? extreme(Intrinsic::minimum, x, y) : ScalarBuilder::minimum(x, y);
  }
  Value *maximum(Value *x, Value *y) override {
    return isSingle(x) ? extreme(Intrinsic::maximum, x, y) : ScalarBuilder::maximum(x, y);
  }
  Value *atMost(Value *x, float limit) override {
    return isSingle(x) ? CreateMinimumNum(x, f32(limit)) : ScalarBuilder::atMost(x, limit);
  }
  Value *atLeast(Value *x, float limit) override {
    return isSingle(x) ? CreateMaximumNum(x, f32(limit)) : ScalarBuilder::atLeast(x, limit);
  }

  Value *areZeroOrAtLeast(ArrayRef<Value *> values, float least) override {
    Value *paired = pairs.areZeroOrAtLeast(values, least);
    return paired ? paired : ScalarBuilder::areZeroOrAtLeast(values, least);
  }

  Value *floorPlus(Value *x, float factor, float shift) override {
    return factor == 1 ? single(Intrinsic::nvvm_add_rm_f, {x, f32(shift)})
                       : single(Intrinsic::nvvm_fma_rm_f, {x, f32(factor), f32(shift)});
  }

  /// What ptxas makes of `rcp.rn`, without its branch for extreme exponents.
  Value *reciprocal(Value *x) override {
    if (isa<Constant>(x))
      return ScalarBuilder::reciprocal(x);
    Value *estimate = single(Intrinsic::nvvm_rcp_approx_ftz_f, x);
    return fma(estimate, fma(CreateFNeg(x), estimate, f32(1)), estimate);
  }

  Value *logOrEdge(Value *x, Value *ordinary) override {
    Value *edge = approximate(Approximation::Log2, x);
    Value *isFinite = CreateFCmpOLT(abs(edge), ConstantFP::getInfinity(getFloatTy()));
    return CreateSelect(isFinite, ordinary, edge);
  }

  /// `cvt` always saturates, but gives 0 for a NaN only where neither side has 64 bits.
  Value *toInteger(Value *x, DType to) override {
    if (isa<Constant>(x))
      return ScalarBuilder::toInteger(x, to);
    const unsigned width = support::bitWidth(to);
    const std::string text =
        formatv("cvt.rzi.{0}{1}.f{2} $0, $1;", support::isSigned(to) ? 's' : 'u', width,
                x->getType()->getScalarSizeInBits());
    Value *value =
        CreateTrunc(emitInstruction(*this, text, getIntNTy(std::max(width, 32U)), x), typeOf(to));
    if (isSingle(x) && width < 64)
      return value;
    return CreateSelect(isNan(x), Constant::getNullValue(value->getType()), value);
  }

  /// `prmt` picks any four bytes of two words.
  Value *join(ArrayRef<Value *> parts) override {
    const unsigned bytes = parts[0]->getType()->getIntegerBitWidth() / 8;
    if (parts.size() == 1 || bytes * parts.size() > 4 || all_of(parts, IsaPred<Constant>))
      return ScalarBuilder::join(parts);
    if (parts.size() == 4) {
      Value *low = join(parts.take_front(2));
      return join({low, join(parts.take_back(2))});
    }
    // ptxas merges this form into the conversions that make the halves.
    if (bytes == 2 && none_of(parts, IsaPred<TruncInst>)) {
      Value *low =
          CreateInsertElement(FixedVectorType::get(getInt16Ty(), 2), parts[0], uint64_t{0});
      return CreateBitCast(CreateInsertElement(low, parts[1], 1), getInt32Ty());
    }
    const auto [low, lowStart] = findInWord(parts[0]);
    const auto [high, highStart] = findInWord(parts[1]);
    unsigned selector = 0;
    for (unsigned i = 0; i < bytes; ++i)
      selector |= (lowStart + i) << (4 * i) | (4 + highStart + i) << (4 * (bytes + i));
    Value *word =
        CreateIntrinsic(getInt32Ty(), Intrinsic::nvvm_prmt, {low, high, getInt32(selector)});
    return CreateTrunc(word, getIntNTy(16 * bytes));
  }

  Value *approximate(Approximation which, ArrayRef<Value *> operands) override {
    switch (which) {
    case Approximation::Exp2:
      return single(Intrinsic::nvvm_ex2_approx_ftz, operands);
    case Approximation::Log2:
      return single(Intrinsic::nvvm_lg2_approx_ftz_f, operands);
    case Approximation::Tanh:
      return emitInstruction(*this, "tanh.approx.f32 $0, $1;", getFloatTy(), operands);
    case Approximation::Divide:
      return single(Intrinsic::nvvm_div_approx_ftz_f, operands);
    }
    llvm_unreachable("every approximation is handled");
  }

  Value *widen(Value *code, DType from) override {
    if (from == DType::F16 || from == DType::BF16) {
      Value *widened = from == DType::F16
                           ? CreateFPExt(CreateBitCast(code, getHalfTy()), getFloatTy())
                           : ScalarBuilder::widen(code, from);
      if (isa<TruncInst>(code)) {
        const auto [word, byte] = findInWord(code);
        pairs.noteHalf(widened, word, byte / 2, from);
      }
      return widened;
    }
    if (from == DType::F8E5M2) // The upper half of an `f16`.
      return widen(CreateShl(CreateZExt(code, getInt16Ty()), 8), DType::F16);
    if (from != DType::F8E4M3 || !hasFp8)
      return nullptr;
    // Neighbours in a word come to the same conversion, which is then shared.
    const auto [word, byte] = findInWord(code);
    // LLVM would name the word's upper half in place of shifting. ptxas 13.0 then converts a wrong
    // immediate, if it finds late that the word is constant.
    Value *pair = emitInstruction(*this, "cvt.u16.u32 $0, $1;", getInt16Ty(),
                                  CreateLShr(word, byte / 2 * 16));
    Value *halves = CreateIntrinsic(Intrinsic::nvvm_e4m3x2_to_f16x2_rn, {pair});
    return CreateFPExt(CreateExtractElement(halves, byte % 2), getFloatTy());
  }

  Value *narrow(ArrayRef<Value *> values, DType to) override {
    Type *result = getIntNTy(support::bitWidth(to) * values.size());
    if ((to == DType::I8 || to == DType::U8) && values.size() > 1 && values.size() <= 4)
      return CreateTrunc(narrowToBytes(values, support::isSigned(to)), result);
    if (to == DType::F4E2M1 && hasFp8 && values.size() == 8)
      return narrowToNibbles(values);
    const Intrinsic::ID id = pairConversion(to);
    if (id == Intrinsic::not_intrinsic)
      return nullptr;
    Values words;
    for (size_t i = 0; i < values.size(); i += 2) {
      Value *pair = CreateIntrinsic(id, {values.size() > 1 ? values[i + 1] : f32(0), values[i]});
      words.push_back(CreateBitCast(pair, getIntNTy(2 * support::bitWidth(to))));
    }
    return CreateTrunc(join(words), result);
  }

private:
  static bool isSingle(Value *x) { return x->getType()->isFloatTy(); }

  Value *single(Intrinsic::ID id, ArrayRef<Value *> operands) {
    return CreateIntrinsic(getFloatTy(), id, operands);
  }

  Value *extreme(Intrinsic::ID id, Value *x, Value *y) {
    Value *paired = pairs.combine(id, x, y);
    return paired ? paired : CreateBinaryIntrinsic(id, x, y);
  }

  /// A 32-bit word that holds a narrow value, and the byte where that starts.
  std::pair<Value *, unsigned> findInWord(Value *part) {
    using namespace PatternMatch;
    Value *word = nullptr, *unshifted = nullptr;
    uint64_t shift = 0;
    if (!match(part, m_Trunc(m_Value(word))) || !word->getType()->isIntegerTy(32))
      return {inLowBits(part), 0};
    if (match(word, m_LShr(m_Value(unshifted), m_ConstantInt(shift))) && shift < 32 &&
        shift % part->getType()->getIntegerBitWidth() == 0)
      return {unshifted, shift / 8};
    return {word, 0};
  }

  /// A word whose other bits may be anything. Registers have 32 bits, so it saves masks to redo in
  /// those the last few operations that made the value.
  Value *inLowBits(Value *part, unsigned depth = 3) {
    if (auto *cut = dyn_cast<TruncInst>(part); cut && cut->getSrcTy()->isIntegerTy(32))
      return cut->getOperand(0);
    auto *op = dyn_cast<BinaryOperator>(part);
    if (!op || depth == 0 ||
        !(op->isBitwiseLogicOp() ||
          (op->getOpcode() == Instruction::Shl && isa<Constant>(op->getOperand(1)))))
      return CreateZExt(part, getInt32Ty());
    Value *first = inLowBits(op->getOperand(0), depth - 1);
    return CreateBinOp(op->getOpcode(), first, inLowBits(op->getOperand(1), depth - 1));
  }

  /// Converts two `f32` at a time, the upper one first.
  Intrinsic::ID pairConversion(DType to) const {
    if (to == DType::F16)
      return Intrinsic::nvvm_ff2f16x2_rn;
    if (to == DType::BF16)
      return Intrinsic::nvvm_ff2bf16x2_rn;
    if (to == DType::F8E4M3 && hasFp8)
      return Intrinsic::nvvm_ff_to_e4m3x2_rn;
    if (to == DType::F8E5M2 && hasFp8)
      return Intrinsic::nvvm_ff_to_e5m2x2_rn;
    return Intrinsic::not_intrinsic;
  }

  /// `cvt.pack` saturates two integers to bytes, and shifts them into a word from below.
  Value *narrowToBytes(ArrayRef<Value *> values, bool isSigned) {
    const std::string text =
        std::string("cvt.pack.sat.") + (isSigned ? "s8" : "u8") + ".s32.b32 $0, $1, $2, $3;";
    Value *word = getInt32(0);
    for (size_t end = values.size(); end > 0; end -= 2)
      word = emitInstruction(
          *this, text, getInt32Ty(),
          {toInteger(values[end - 1], DType::I32), toInteger(values[end - 2], DType::I32), word});
    return word;
  }

  /// `encodeF4` of Casts.cpp for a whole word, with few of the instructions that run at half rate.
  Value *narrowToNibbles(ArrayRef<Value *> values) {
    constexpr float kShift = 0x1p23F;
    const auto lower = [&](Value *x, Value *y) {
      return CreateBinaryIntrinsic(Intrinsic::umin, x, y);
    };
    Value *word = getInt32(0);
    uint32_t shifts = 0;
    for (Value *value : reverse(values)) {
      // The last line and the limit are one here. Saturating makes 0 of a NaN, which so gets a 7.
      Value *magnitude = abs(value);
      Value *below = single(Intrinsic::nvvm_fma_rn_sat_f, {magnitude, f32(-0.5F), f32(3)});
      Value *code = bitsOf(CreateFSub(f32(kShift + 7), below));
      code = lower(code, bitsOf(CreateFAdd(magnitude, f32(kShift + 2))));
      code = lower(code, bitsOf(fma(magnitude, f32(2), f32(kShift))));
      word = emitInstruction(*this, "mad.lo.u32 $0, $1, 16, $2;", getInt32Ty(), {word, code});
      shifts = shifts * 16 + std::bit_cast<uint32_t>(kShift);
    }
    // Conversions to 8 bits gather four signs, and make a NaN positive.
    const auto signsFrom = [&](size_t first) {
      return narrow({values[first], values[first + 2], values[first + 4], values[first + 6]},
                    DType::F8E4M3);
    };
    Value *signs = CreateAnd(CreateLShr(signsFrom(0), 4), 0x08080808);
    signs = CreateOr(signs, CreateAnd(signsFrom(1), 0x80808080));
    return CreateOr(CreateSub(word, getInt32(shifts)), signs);
  }

  HalfPairs pairs;
  bool hasFp8;
};

} // namespace

std::unique_ptr<ScalarBuilder> createGpuBuilder(Module &module, support::Features features) {
  return std::make_unique<GpuBuilder>(module, features);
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

Value *emitInstruction(ScalarBuilder &b, StringRef text, Type *result, ArrayRef<Value *> operands) {
  std::string constraints = "=" + registerClassOf(result);
  SmallVector<Type *> types;
  for (Value *operand : operands) {
    types.push_back(operand->getType());
    constraints += "," + registerClassOf(types.back());
  }
  auto *type = FunctionType::get(result, types, false);
  CallInst *call = b.CreateCall(InlineAsm::get(type, text, constraints, false), operands);
  call->setDoesNotAccessMemory();
  call->setDoesNotThrow();
  call->addFnAttr(Attribute::WillReturn);
  return call;
}

bool usesFp8Instructions(const Module &module) {
  return any_of(module, [](const Function &function) {
    return is_contained({Intrinsic::nvvm_ff_to_e4m3x2_rn, Intrinsic::nvvm_ff_to_e5m2x2_rn,
                         Intrinsic::nvvm_e4m3x2_to_f16x2_rn},
                        function.getIntrinsicID());
  });
}

} // namespace kiln::codegen

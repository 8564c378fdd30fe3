#include "codegen/GpuBuilder.h"

#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using kiln::ir::DType;

namespace kiln::codegen {
namespace {

constexpr unsigned kFirstWithFp8 = 89;

class GpuBuilder final : public ScalarBuilder {
public:
  GpuBuilder(Module &module, unsigned architecture)
      : ScalarBuilder(module), hasFp8(architecture >= kFirstWithFp8) {}

  Value *routine(const Twine &, Type *, Value *argument, Body body) override {
    return body(argument);
  }

  /// LLVM would turn its own `fabs` into an integer mask, which ptxas cannot fold into an operand.
  Value *abs(Value *x) override {
    return isSingle(x) ? single(Intrinsic::nvvm_fabs, x) : ScalarBuilder::abs(x);
  }
  Value *minimum(Value *x, Value *y) override {
    return isSingle(x) ? CreateMinimum(x, y) : ScalarBuilder::minimum(x, y);
  }
  Value *maximum(Value *x, Value *y) override {
    return isSingle(x) ? CreateMaximum(x, y) : ScalarBuilder::maximum(x, y);
  }
  Value *atMost(Value *x, float limit) override {
    return isSingle(x) ? CreateMinimumNum(x, f32(limit)) : ScalarBuilder::atMost(x, limit);
  }
  Value *atLeast(Value *x, float limit) override {
    return isSingle(x) ? CreateMaximumNum(x, f32(limit)) : ScalarBuilder::atLeast(x, limit);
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
    const unsigned width = ir::bitWidth(to);
    const std::string text = formatv("cvt.rzi.{0}{1}.f{2} $0, $1;", ir::isSigned(to) ? 's' : 'u',
                                     width, x->getType()->getScalarSizeInBits());
    Value *value = CreateTrunc(instruction(text, getIntNTy(std::max(width, 32U)), x), typeOf(to));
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
      return instruction("tanh.approx.f32 $0, $1;", getFloatTy(), operands);
    case Approximation::Divide:
      return single(Intrinsic::nvvm_div_approx_ftz_f, operands);
    }
    llvm_unreachable("every approximation is handled");
  }

  Value *widen(Value *code, DType from) override {
    if (from == DType::F16)
      return CreateFPExt(CreateBitCast(code, getHalfTy()), getFloatTy());
    if (from == DType::F8E5M2) // The upper half of an `f16`.
      return widen(CreateShl(CreateZExt(code, getInt16Ty()), 8), DType::F16);
    if (from != DType::F8E4M3 || !hasFp8)
      return nullptr;
    // Neighbours in a word come to the same conversion, which is then shared.
    const auto [word, byte] = findInWord(code);
    Value *pair = CreateTrunc(CreateLShr(word, byte / 2 * 16), getInt16Ty());
    Value *halves = CreateIntrinsic(Intrinsic::nvvm_e4m3x2_to_f16x2_rn, {pair});
    return CreateFPExt(CreateExtractElement(halves, byte % 2), getFloatTy());
  }

  Value *narrow(ArrayRef<Value *> values, DType to) override {
    Type *result = getIntNTy(ir::bitWidth(to) * values.size());
    if ((to == DType::I8 || to == DType::U8) && values.size() > 1 && values.size() <= 4)
      return CreateTrunc(narrowToBytes(values, ir::isSigned(to)), result);
    const Intrinsic::ID id = pairConversion(to);
    if (id == Intrinsic::not_intrinsic)
      return nullptr;
    Values pairs;
    for (size_t i = 0; i < values.size(); i += 2) {
      Value *pair = CreateIntrinsic(id, {values.size() > 1 ? values[i + 1] : f32(0), values[i]});
      pairs.push_back(CreateBitCast(pair, getIntNTy(2 * ir::bitWidth(to))));
    }
    return CreateTrunc(join(pairs), result);
  }

private:
  static bool isSingle(Value *x) { return x->getType()->isFloatTy(); }

  Value *single(Intrinsic::ID id, ArrayRef<Value *> operands) {
    return CreateIntrinsic(getFloatTy(), id, operands);
  }

  /// A pure instruction that LLVM has no name for.
  Value *instruction(StringRef text, Type *result, ArrayRef<Value *> operands) {
    std::string constraints = "=" + registerClassOf(result);
    SmallVector<Type *> types;
    for (Value *operand : operands) {
      types.push_back(operand->getType());
      constraints += "," + registerClassOf(types.back());
    }
    auto *type = FunctionType::get(result, types, false);
    CallInst *call = CreateCall(InlineAsm::get(type, text, constraints, false), operands);
    call->setDoesNotAccessMemory();
    call->setDoesNotThrow();
    call->addFnAttr(Attribute::WillReturn);
    return call;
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
      word = instruction(
          text, getInt32Ty(),
          {toInteger(values[end - 1], DType::I32), toInteger(values[end - 2], DType::I32), word});
    return word;
  }

  bool hasFp8;
};

} // namespace

std::unique_ptr<ScalarBuilder> createGpuBuilder(Module &module, unsigned architecture) {
  return std::make_unique<GpuBuilder>(module, architecture);
}

std::string registerClassOf(Type *type) {
  if (type->isIntegerTy(1))
    return "b";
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

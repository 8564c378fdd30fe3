// A quantised weight is a few bits of a word. To shift, mask, offset and convert it takes four
// instructions, all in a pipe that runs at half speed. But a float has a place for every power of
// two, so the bits can stay where they are: under the right exponent they read as `2^k + field`,
// and one exact subtraction leaves the number.

#include "codegen/common/Passes.h"

#include "codegen/math/Words.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"

#include <bit>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace kiln::codegen {
namespace {

constexpr unsigned kHalfBits = 16, kFractionBits = 23;
/// Looking no further back keeps the pass linear.
constexpr unsigned kMaxSteps = 8;

unsigned widthOf(Value *value) { return value->getType()->getIntegerBitWidth(); }

bool fits(int64_t least, int64_t most, unsigned width, bool isSigned) {
  return isSigned ? isIntN(width, least) && isIntN(width, most)
                  : least >= 0 && isUIntN(width, most);
}

/// A number: some bits of a word, plus a constant.
struct Field {
  Value *word;
  unsigned shift, bits;
  bool isSigned = false;
  int64_t addend = 0;

  int64_t least() const { return addend + (isSigned ? minIntN(bits) : 0); }
  int64_t most() const { return least() + static_cast<int64_t>(maxUIntN(bits)); }

  bool isShort() const { return bits <= kHalfBits && isInt<kHalfBits>(addend); }
  /// One instruction converts a whole byte or half, wherever it lies.
  bool isWhole() const { return addend == 0 && bits % 8 == 0 && shift % bits == 0; }
};

std::optional<Field> congruentTo(Value *value, unsigned steps);

/// The field that equals `value`, when that is read with or without a sign.
std::optional<Field> equalTo(Value *value, bool isSigned, unsigned steps = kMaxSteps) {
  std::optional<Field> field = congruentTo(value, steps);
  if (field && field->addend == 0 && field->bits == widthOf(value))
    field->isSigned = isSigned;
  return field && fits(field->least(), field->most(), widthOf(value), isSigned) ? field
                                                                                : std::nullopt;
}

std::optional<Field> lowBitsOf(std::optional<Field> field, unsigned bits, bool isSigned) {
  if (!field || field->addend != 0)
    return std::nullopt;
  if (bits > field->bits)
    return isSigned || !field->isSigned ? field : std::nullopt;
  return Field{field->word, field->shift, bits, isSigned};
}

std::optional<Field> shiftedDown(std::optional<Field> field, uint64_t count) {
  if (!field || field->addend != 0 || count >= field->bits)
    return std::nullopt;
  field->shift += count;
  field->bits -= count;
  return field;
}

std::optional<Field> plus(std::optional<Field> field, const APInt &constant) {
  if (!field || !constant.isSignedIntN(kHalfBits))
    return std::nullopt;
  field->addend += constant.getSExtValue();
  return field;
}

std::optional<Field> lookThrough(Value *value, unsigned steps) {
  Value *x = nullptr;
  const APInt *constant = nullptr;
  uint64_t up = 0, down = 0;
  if (match(value, m_ZExtOrSExt(m_Value(x))))
    return equalTo(x, isa<SExtInst>(value), steps);
  if (match(value, m_Trunc(m_Value(x))))
    return lowBitsOf(congruentTo(x, steps), widthOf(value), /*isSigned=*/true);
  if (match(value, m_c_And(m_Value(x), m_LowBitMask(constant))))
    return lowBitsOf(congruentTo(x, steps), constant->countr_one(), /*isSigned=*/false);
  if (match(value, m_AShr(m_Shl(m_Value(x), m_ConstantInt(up)), m_ConstantInt(down))) &&
      up <= down && down < widthOf(value))
    return shiftedDown(lowBitsOf(congruentTo(x, steps), widthOf(value) - up, /*isSigned=*/true),
                       down - up);
  if (match(value, m_Shr(m_Value(x), m_ConstantInt(down))))
    return shiftedDown(equalTo(x, isa<AShrOperator>(value), steps), down);
  if (match(value, m_c_Add(m_Value(x), m_APInt(constant))))
    return plus(congruentTo(x, steps), *constant);
  if (match(value, m_Sub(m_Value(x), m_APInt(constant))))
    return plus(congruentTo(x, steps), -*constant);
  return std::nullopt;
}

/// A field whose number wraps to `value`.
std::optional<Field> congruentTo(Value *value, unsigned steps) {
  if (widthOf(value) == 1 || isa<Constant>(value))
    return std::nullopt;
  if (const std::optional<Field> field = steps > 0 ? lookThrough(value, steps - 1) : std::nullopt)
    return field;
  if (widthOf(value) > kWordBits)
    return std::nullopt;
  return Field{value, 0, widthOf(value)};
}

Value *toSingle(ScalarBuilder &b, const Field &field) {
  // The fields that lie above the fraction share one shift.
  const unsigned moved =
      field.shift + field.bits <= kFractionBits ? 0 : std::min(field.shift, kHalfBits);
  const unsigned place = field.shift - moved;
  Value *word = b.CreateZExt(field.word, b.getInt32Ty());
  if (moved)
    word = b.CreateLShr(word, moved);
  const auto base = static_cast<float>(1U << (kFractionBits - place));
  // With its sign flipped, a signed field counts up from its least value.
  const uint32_t sign = field.isSigned ? 1U << (place + field.bits - 1) : 0;
  Value *raised =
      b.maskAndFlip(word, maxUIntN(field.bits) << place, std::bit_cast<uint32_t>(base) | sign);
  return b.CreateFSub(b.floatOf(raised), b.f32(base - static_cast<float>(field.least())));
}

/// Null where the conversion is best left as it is.
Value *convert(ScalarBuilder &b, Value *integer, bool isSigned) {
  if (const std::optional<Field> field = equalTo(integer, isSigned); field && field->isShort())
    return field->isWhole() ? nullptr : toSingle(b, *field);
  // A code less its zero point.
  Value *x = nullptr, *y = nullptr;
  if (!match(integer, m_Sub(m_Value(x), m_Value(y))))
    return nullptr;
  const std::optional<Field> code = congruentTo(x, kMaxSteps), zero = congruentTo(y, kMaxSteps);
  if (!code || !zero || !code->isShort() || !zero->isShort() ||
      !fits(code->least() - zero->most(), code->most() - zero->least(), widthOf(integer), isSigned))
    return nullptr;
  Value *minuend = toSingle(b, *code);
  return b.CreateFSub(minuend, toSingle(b, *zero));
}

} // namespace

void convertFields(ScalarBuilder &b) {
  for (Function &function : b.module)
    for (Instruction &cast : make_early_inc_range(instructions(function))) {
      if (!isa<SIToFPInst, UIToFPInst>(cast) || !cast.getType()->isFloatTy())
        continue;
      b.SetInsertPoint(&cast);
      if (Value *single = convert(b, cast.getOperand(0), isa<SIToFPInst>(cast))) {
        cast.replaceAllUsesWith(single);
        cast.eraseFromParent();
      }
    }
}

} // namespace kiln::codegen

#include "codegen/nvptx/Workarounds.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace kiln::codegen {
namespace {

/// A line of PTX, read as an instruction.
struct Line {
  explicit Line(StringRef text) : whole(text.ltrim()) {
    text = whole;
    text.consume_front("{ .reg .b32 tmp;"); // Old versions of PTX unpack a word this way.
    std::tie(opcode, text) = getToken(text);
    std::tie(result, text) = getToken(text, kSeparators);
    SplitString(text, operands, kSeparators);
  }

  bool isAnyOf(std::initializer_list<StringRef> opcodes) const {
    return is_contained(opcodes, opcode);
  }

  static constexpr StringLiteral kSeparators = " \t,;";
  StringRef whole, opcode, result;
  SmallVector<StringRef, 3> operands;
};

/// What ptxas may come to see in an operand, as when it has unrolled a loop.
struct Origin {
  void include(const Origin &other) {
    isConstant |= other.isConstant;
    isNegation |= other.isNegation;
    isMagnitude |= other.isMagnitude;
    isLongProduct |= other.isLongProduct;
    leftHalves |= other.leftHalves;
    rightHalves |= other.rightHalves;
  }

  bool isConstant = false;
  bool isNegation = false;
  bool isMagnitude = false; ///< Of an `f32`, or the negation of one.
  bool isLongProduct = false;
  /// Bit n is set for a 64-bit shift that is this half of a rotation left by n.
  uint64_t leftHalves = 0, rightHalves = 0;
};

/// The origins of registers, from all the lines so far that set them.
class Origins {
public:
  Origin of(StringRef operand) const {
    const bool isNumber = isDigit(operand.front()) || operand.front() == '-';
    return isNumber ? Origin{.isConstant = true} : registers.lookup(operand);
  }

  void record(const Line &line) {
    if (!line.result.starts_with("%") || line.operands.empty())
      return;
    const Origin first = of(line.operands[0]);
    const bool isNegation = line.opcode.starts_with("neg.");
    const bool isCopy = isNegation || line.opcode.starts_with("mov.");
    Origin origin = isCopy ? first : Origin{};
    origin.isConstant = all_of(line.operands, [&](StringRef each) { return of(each).isConstant; });
    origin.isNegation |= isNegation || (line.opcode == "sub.s32" && first.isConstant);
    origin.isMagnitude |= line.opcode == "abs.f32";
    origin.isLongProduct |= line.opcode == "mul.lo.s64";
    if (line.opcode == "shl.b64")
      origin.leftHalves = rotations(line.operands[1], 1);
    if (line.isAnyOf({"shr.s64", "shr.u64"}))
      origin.rightHalves = rotations(line.operands[1], -1);
    registers[line.result].include(origin);
  }

private:
  uint64_t rotations(StringRef count, int direction) const {
    if (int bits = 0; to_integer(count, bits))
      return std::rotl(uint64_t{1}, direction * bits);
    return of(count).isConstant ? UINT64_MAX : 0;
  }

  DenseMap<StringRef, Origin> registers;
};

/// `a + b` or `a - b`, with `b` multiplied by 1 or -1.
std::string asProduct(const Line &sum) {
  const auto [name, type] = sum.opcode.split('.');
  return formatv("mad.lo.{0} \t{1}, {2}, {3}, {4};", type, sum.result, sum.operands[1],
                 name == "add" ? 1 : -1, sum.operands[0]);
}

/// The same instruction, with one operand passed through a copy that ptxas does not see through.
std::string withHiddenOperand(Line line, unsigned position) {
  const StringRef hidden = std::exchange(line.operands[position], "hidden");
  return formatv("{{ .reg .b32 hidden; prmt.b32 hidden, {0}, 0, 0x3210; {1} {2}, {3}; }", hidden,
                 line.opcode, line.result, join(line.operands, ", "));
}

/// Whether ptxas could decide a comparison of `magnitude` with `bound` from their signs.
bool isDecidedBySigns(const Origin &magnitude, StringRef bound, const Origins &origins) {
  if (!magnitude.isMagnitude || !origins.of(bound).isConstant)
    return false;
  uint32_t bits = 0;
  const bool isPositive =
      bound.consume_front("0f") && to_integer(bound, bits, 16) && std::bit_cast<float>(bits) > 0;
  return magnitude.isNegation || !isPositive;
}

std::optional<std::string> replacementFor(const Line &line, const Origins &origins) {
  // A 16-bit negation does not wrap at -32768, and ptxas finds negations among subtractions.
  if (line.opcode == "neg.s16")
    return formatv("mul.lo.s16 \t{0}, {1}, -1;", line.result, line.operands[0]);
  if (line.opcode == "sub.s16")
    return asProduct(line);

  // `(x << n) + (x >> 64 - n)` becomes a rotation, even if the shift is signed or a term negated.
  if (line.isAnyOf({"add.s64", "sub.s64"})) {
    const Origin a = origins.of(line.operands[0]), b = origins.of(line.operands[1]);
    if ((a.leftHalves & b.rightHalves) || (a.rightHalves & b.leftHalves))
      return asProduct(line);
  }

  // A loop's `high_word(x * a) * b` becomes `x * high_word(a * b)`, if the word is unpacked.
  if (line.opcode == "mov.b64" && line.result.starts_with("{") &&
      line.operands[0].starts_with("%") && origins.of(line.operands[1]).isLongProduct)
    return formatv("{0} prmt.b32 {1}, {1}, 0, 0x3210;", line.whole, line.operands[0].rtrim('}'));

  // `max(max(a, -b), c)` becomes one instruction, which loses the sign.
  if (line.isAnyOf({"min.s32", "max.s32"}) && origins.of(line.operands[1]).isNegation)
    return withHiddenOperand(line, 1);

  // `(-a >> n) + b` can become `b - (a >> n)`, which rounds the other way.
  if (line.opcode == "shr.s32" && origins.of(line.operands[0]).isNegation)
    return withHiddenOperand(line, 0);

  // `abs(x) >= 0` and the like become true, for a NaN too.
  if (line.opcode.starts_with("setp.") && line.opcode.ends_with(".f32"))
    for (const unsigned side : {0, 1})
      if (isDecidedBySigns(origins.of(line.operands[side]), line.operands[1 - side], origins))
        return withHiddenOperand(line, side);

  // A choice between 1 or -1 and a zero becomes a converted integer, which is never -0.
  if (line.opcode == "selp.f32" && origins.of(line.operands[0]).isConstant &&
      origins.of(line.operands[1]).isConstant && !is_contained(line.operands, "0f00000000"))
    return formatv("selp.b32 \t{0}, {1};", line.result, join(line.operands, ", "));
  return std::nullopt;
}

} // namespace

std::string mendPtx(StringRef ptx) {
  std::string mended;
  raw_string_ostream out(mended);
  Origins origins;
  ListSeparator newline("\n");
  for (StringRef text : split(ptx, '\n')) {
    const Line line(text);
    if (const std::optional<std::string> replacement = replacementFor(line, origins))
      out << newline << '\t' << *replacement;
    else
      out << newline << text;
    origins.record(line);
  }
  return mended;
}

} // namespace kiln::codegen

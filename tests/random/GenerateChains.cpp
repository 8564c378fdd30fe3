// Tiles that depend on no data: chains of integer operations on iotas and constants. The compiler
// reasons about these, and a GPU's assembler folds them, so they go wrong where loaded tiles do
// not.
#include "tests/random/Generator.h"

namespace kiln::fuzz {

using enum Element;

/// An affine function of the index, which broadcasts to `type`.
Expr Generator::ramp(const Type &type) {
  size_t rank = type.shape.size(), axis = rank > 1 && random.percent(25) ? random.below(rank) : 0;
  Expr lane = lanes(type.shape, axis, axis > 0 ? axis + 1 : rank);
  Expr index = cast(lane * random.oneOf({1, 1, 1, 1, 1, 2, 3, 8, -1, -4}), type.element);
  return random.percent(65) ? index : index + indexTerm(type.shape, type.element);
}

/// A tile that holds `number` everywhere unless it wraps, though it is not written as a constant.
Expr Generator::disguised(const Type &type, int64_t number) {
  Expr constant = integer(number, type.element);
  Expr lane = cast(lanes(type.shape, 0, type.shape.size()), type.element);
  switch (random.weighted({25, 20, 25, 10, 10, 10})) {
  case 0:
    return op("minimum", {op("*", op("+", lane, 1), number), constant});
  case 1:
    return op("maximum", {op("*", lane, -number), constant});
  case 2:
    return op("clamp", {op("*", chain(type, 0), number), constant, constant});
  case 3:
    return op("//", lane, countOf(type.shape)) + constant;
  case 4:
    return op("|", {op("&", chain(type, 0), 0), constant});
  default:
    return op("where", {op(">=", lane, 0), constant, chain(type, 0)});
  }
}

/// The second operand of a link in a chain.
Expr Generator::chainOperand(const Type &type, int depth) {
  int64_t power = int64_t{1} << random.between(1, 6);
  switch (random.weighted({30, 45, 10, 15})) {
  case 0:
    return indexTerm(type.shape, type.element);
  case 1:
    return disguised(type, random.percent(80) ? power : random.between(-4, 20));
  case 2: // A divisor that is positive and aligned, but changes within the tile.
    return op("*", op("+", op("&", chain(type, 0), 3), 1), power);
  default:
    return chain({type.element, random.percent(70) ? type.shape : narrowed(type.shape)},
                 static_cast<int>(random.between(0, depth)));
  }
}

Expr Generator::chainTest(const Type &type, int depth) {
  return op(random.oneOf({"<", "<", "<=", ">", ">=", "==", "!="}),
            {chain(type, depth), chainOperand(type, 0)});
}

/// `depth` operations on a ramp. It broadcasts to `type`.
Expr Generator::chain(const Type &type, int depth) {
  if (depth-- == 0)
    return ramp(type);
  auto link = [&](const char *function) {
    Expr first = chain(type, depth), second = chainOperand(type, depth);
    return random.percent(90) ? op(function, {first, second}) : op(function, {second, first});
  };
  switch (random.weighted({14, 36, 10, 12, 8, 10, 6, 4})) {
  case 0:
    return link(random.oneOf({"+", "+", "-", "-", "*", "*", "mul_hi"}));
  case 1: { // A power of two is the divisor of which most is concluded.
    const char *function = random.oneOf({"%", "%", "%", "%", "//", "//", "cdiv"});
    if (random.percent(55))
      return link(function);
    return op(function, {chain(type, depth), disguised(type, int64_t{2} << random.below(6))});
  }
  case 2:
    return link(random.oneOf({"minimum", "maximum"}));
  case 3:
    return link(random.oneOf({"&", "&", "|", "^"}));
  case 4: {
    int64_t count = random.percent(80) ? random.below(6) : widthOf(type.element) - random.below(3);
    return op(random.oneOf({"<<", ">>", ">>"}),
              {chain(type, depth),
               random.oneOf({integer(count, type.element), integer(count, type.element),
                             disguised(type, count), op("&", chain(type, 0), 3)})});
  }
  case 5:
    return cast(chain({integerElement(), type.shape}, depth), type.element);
  case 6:
    return op("where", {chainTest(type, 0), chain(type, depth), chainOperand(type, depth)});
  default:
    return op(random.oneOf({"neg", "neg", "~", "abs", "popcount", "clz"}), {chain(type, depth)});
  }
}

/// Stores a sum of chains. Then loads through one of them, and masks with it.
void Generator::useChain() {
  Type type{random.percent(50) ? I64 : integerElement(), random.percent(70) ? home : anyShape()};
  Expr index, sum;
  for (int64_t left = random.between(1, 6); left > 0; --left) {
    index = define(broadcast(chain(type, 1 + random.weighted({55, 25, 12, 8})), type.shape),
                   /*assignable=*/false);
    unread.erase(index.name);
    sum = sum ? sum * 3 + index : index;
  }
  store(sum);
  if (random.percent(30))
    return;

  Expr mask;
  if (random.percent(60))
    mask = random.percent(50) ? chainTest(type, 1)
                              : op(random.oneOf({"<", ">=", "!="}), {index, chainOperand(type, 0)});
  Type data{tensorElement(), type.shape};
  std::string table = newTensor(Role::In, data.element, {extentFor(256, 1)}, Fill::Ordinary);
  Expr loaded = access("load", table, {index}, mask, otherFor(data));
  if (!mask || random.percent(50))
    return store(loaded);
  Expr stored = accessRegion("store", newRegion(Role::Out, data), loaded, false);
  stored.operands[stored.indexCount()] = both(stored.mask(), chainTest(type, 1));
  write(stored);
}

/// A constant tile goes through narrow casts, and is compared with data and chosen by the outcome.
/// Each cast has a use on both sides of a ragged load, so it outlives the test for a full tile.
void Generator::compareNarrowed() {
  Dims shape = random.percent(70) ? home : anyShape();
  Element held = random.oneOf({F8E4M3, F8E4M3, F8E5M2, F16, BF16, F32, F64, F4E2M1});
  Element narrow = random.oneOf({I8, I8, U8, I16, U16});
  Expr known = random.percent(50) ? lanes(shape, 0, shape.size())
                                  : chain({I64, shape}, static_cast<int>(random.below(3)));
  Expr constants = define(cast(broadcast(known, shape), held));
  unread.erase(constants.name);

  Expr code = cast(constants, narrow);
  Expr limit = cast(load({random.oneOf({F16, BF16, F32, F8E4M3, narrow}), shape}, 0), narrow);
  Expr outcome = op(random.oneOf({"<", "<", "<=", ">", ">=", "==", "!="}), {code, limit});
  Expr moved = op(random.oneOf({"+", "+", "-", "^", "maximum"}), {load({narrow, shape}, 0), code});
  if (random.percent(30))
    return store(op("where", {outcome, moved, code}));
  moved = widthOf(held) == widthOf(narrow) && random.percent(70)
              ? Expr{Expr::Kind::Bitcast, constants.type, "", {moved}}
              : cast(moved, held);
  store(op("where", {outcome, moved, constants}));
}

} // namespace kiln::fuzz

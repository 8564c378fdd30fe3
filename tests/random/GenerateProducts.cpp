// Programs with a `dot`: their tiles and schedule, and products of any two values.
#include "tests/random/Generator.h"
#include "tests/random/Work.h"

#include <algorithm>

namespace kiln::fuzz {

using enum Element;

/// `home` becomes the shape of a result.
void Generator::planProducts() {
  ProductPlan &plan = products.emplace();
  plan.isMatmul = random.percent(75);
  plan.element = productElement();
  auto anySize = [&] { return int64_t{1} << random.weighted({6, 3, 4, 8, 22, 25, 24, 8}); };
  do {
    home = {anySize(), anySize()};
    plan.depth = anySize();
    if (random.percent(plan.isMatmul ? 55 : 25)) { // Enough for `wgmma`.
      home = {random.oneOf({64, 64, 128}), random.oneOf({16, 32, 64, 64, 128, 128})};
      plan.depth = random.percent(85) ? random.oneOf({16, 32, 32, 64, 64, 128}) : plan.depth;
    }
    if (random.percent(3))
      home[1] = 256;
  } while (operandBytesOfDot(plan.element, home, plan.depth) > kMaxOperandBytes);

  tileLimit = std::max({countOf(home), home[0] * plan.depth, plan.depth * home[1], int64_t{32}});
  repeatLimit = std::clamp<int64_t>(kMaxDotSteps / stepsOfDot(home, plan.depth), 2, 256);
  plan.isTidy = random.percent(40);
  plainness = plan.isTidy ? 98 : random.oneOf({60, 80, 95});
  if (random.percent(22))
    plan.unusualFill = unusualFill();
  favourite = plan.isMatmul ? nullptr : &Generator::useProduct;
  deepest = random.oneOf({0, 1, plan.isMatmul ? 1 : 2});
  statementsLeft =
      plan.isMatmul ? random.weighted({70, 20, 10}) : random.weighted({30, 35, 25, 10});
  if (plan.isMatmul && flow == Flow::None)
    flow = Flow::Any;

  program.unroll = random.oneOf({0, 0, 0, 1, 2, 4});
  program.stages = random.percent(25) ? 0 : static_cast<int>(random.between(1, 8));
  program.pack = random.percent(45) ? random.oneOf({1, 2, 2, 2, 4, 4, 8, 64}) : 0;
}

Element Generator::productElement() { return random.oneOf({BF16, BF16, BF16, F16, F16, F32, I8}); }

Generator::Fill Generator::unusualFill() {
  return random.oneOf({Fill::WithRareEdgeCases, Fill::WithRareEdgeCases, Fill::WideExponents,
                       Fill::WideExponents, Fill::Subnormal, Fill::Tiny, Fill::Huge});
}

/// One NaN spoils a whole row of a product, so most programs have none.
Generator::Fill Generator::productFill() {
  if (!products->unusualFill)
    return random.percent(95) ? Fill::Ordinary : Fill::SmallIntegers;
  return random.percent(65) ? *products->unusualFill : unusualFill();
}

/// `start` may be left out.
Expr Generator::product(Expr a, Expr b, Expr start) {
  Expr expr = dot(std::move(a), std::move(b), std::move(start));
  if (!expr.operands[2] && random.percent(50))
    expr.name = "@";
  return expr;
}

bool Generator::mayBeProduct(const Type &type) const {
  return products && (type.element == F32 || type.element == I32) && type.shape.size() == 2 &&
         type.shape[0] <= 128 && type.shape[1] <= 256;
}

Expr Generator::anyProduct(const Type &type, int depth) {
  Element element = type.element == I32 ? I8 : random.oneOf({BF16, BF16, F16, F32});
  int64_t rows = type.shape[0], columns = type.shape[1];
  int64_t inner = random.percent(60) ? products->depth : int64_t{1} << random.between(0, 7);
  while (inner > 1 && std::max(rows, columns) * inner > tileLimit)
    inner /= 2;
  auto factor = [&](const Dims &shape) {
    // A 16-bit float has no arithmetic of its own.
    bool isRounded = isStorage(element) && random.percent(50);
    return cast(value({isRounded ? F32 : element, shape}, depth), element);
  };
  Expr a = factor({rows, inner}), b = factor({inner, columns});
  if (rows == columns && random.percent(15)) {
    a = intermediate(a);
    b = transpose(a, {1, 0});
  }
  return product(a, b, random.percent(50) ? value(type, depth) : Expr());
}

void Generator::useProduct() {
  Type type{resultOfDot(random.percent(70) ? products->element : productElement()), anyShape()};
  if (!mayBeProduct(type))
    type.shape = home;
  Expr result = define(anyProduct(type, 2));
  if (random.percent(35))
    define(collapsed(result, someAxes(2), random.percent(50)));
  if (random.percent(25))
    emit({Statement::Kind::Assign, {result.name}, {mixed(result, anyProduct(type, 1))}});
}

} // namespace kiln::fuzz

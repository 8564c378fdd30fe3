// Assignments, control flow and calls.
#include "tests/random/Generator.h"

#include <algorithm>
#include <utility>

namespace kiln::fuzz {

using enum Statement::Kind;

constexpr int kMaxNesting = 4;

Block Generator::nested(const std::function<void()> &fill) {
  Block inner;
  Block *outerBlock = std::exchange(block, &inner);
  Scope outer = scope;
  ++scope.depth;
  fill();

  // A closing jump stays last.
  Block closing;
  if (!inner.empty() && inner.back().kind >= Break) {
    closing.push_back(std::move(inner.back()));
    inner.pop_back();
  }
  storeUnread(outer.variables.size());
  inner.insert(inner.end(), closing.begin(), closing.end());
  scope = std::move(outer);
  block = outerBlock;
  return inner;
}

void Generator::storeUnread(size_t firstVariable) {
  for (size_t i = scope.variables.size(); i-- > firstVariable;)
    if (Expr name = scope.variables[i].name; unread.erase(name.name))
      store(name);
}

void Generator::statements(int64_t count) {
  do
    statement();
  while (--count > 0 && statementsLeft > -2);
}

void Generator::statement() {
  --statementsLeft;
  if (favourite && random.percent(60))
    return scope.inLoop || flow == Flow::None || random.percent(60) ? (this->*favourite)() : loop();
  int flows = flow != Flow::None, nesting = flows && scope.depth < kMaxNesting,
      inner = scope.depth > 1;
  switch (random.weighted({22, 10, inner ? 22 : 4, 9 * nesting, 15 * nesting,
                           scope.inLoop ? 10 : 3 * flows, 4 * nesting, 3, 9, 6, 4, 6,
                           scope.cursors.empty() ? 2 : 8, 10, 3, 5, 3 * nesting, 1})) {
  case 0:
    define(value(anyType(), 3));
    return;
  case 1:
    return store(value({tensorElement(), anyShape()}, 2));
  case 2:
    return update();
  case 3:
    return branch();
  case 4:
    return loop();
  case 5:
    return emit({If, {}, {op("and", {condition(), condition()})}, nested([&] { jump(); })});
  case 6:
    return call();
  case 7:
    return combineTuples();
  case 8:
    return revisit();
  case 9:
    return scratch();
  case 10:
    return atomic();
  case 11:
    return packedAccesses();
  case 12:
    return useCursor();
  case 13:
    return useChain();
  case 14:
    return compareNarrowed();
  case 15:
    return useLookUp();
  case 16:
    return spreads();
  default:
    return emit({Assert, {}, {condition()}});
  }
}

void Generator::declare(const Expr &name, bool assignable) {
  scope.variables.push_back({name, assignable});
  unread.insert(name.name);
}

Expr Generator::define(Expr value, bool assignable) {
  Expr name = named(newName("v"), value.type);
  emit({Assign, {name.name}, {std::move(value)}});
  declare(name, assignable);
  return name;
}

/// One that the caller goes on to use, so that it needs no store of its own.
Expr Generator::intermediate(Expr value) {
  Expr name = define(std::move(value), false);
  unread.erase(name.name);
  return name;
}

/// Most results depend on both.
Expr Generator::mixed(const Expr &old, Expr fresh) {
  Element element = old.type.element;
  if (isStorage(element) || random.percent(15))
    return op("where", {predicate(old.type.shape, 0), fresh, old});
  if (random.percent(15))
    return fresh;
  return op(element == Element::Bool ? "^" : random.oneOf({"+", "+", "-", "maximum"}),
            {old, fresh});
}

/// In a loop or a branch, this makes a carried value.
void Generator::update() {
  std::vector<Expr> targets;
  for (const Variable &variable : scope.variables)
    if (variable.assignable)
      targets.push_back(variable.name);
  if (targets.empty())
    targets.push_back(define(value(anyType(), 1)));
  Expr target = random.percent(50) ? targets.back() : random.oneOf(targets);
  Expr partner = random.oneOf(targets);

  Expr old = random.percent(25) ? fitted(reshape(target, shapeOfCount(countOf(target.type.shape))),
                                         target.type.shape)
                                : target;
  Expr fresh = mixed(old, value(target.type, 2));

  if (partner.name != target.name && partner.type == target.type) {
    emit({Assign, {target.name, partner.name}, {partner, fresh}});
    unread.insert(partner.name);
  } else {
    emit({Assign, {target.name}, {fresh}});
  }
  unread.insert(target.name);
}

/// Of the innermost loop's counter, or of a scalar parameter.
Expr Generator::sharedCondition() {
  const Walk &walk = scope.walks.back();
  Expr number =
      !walk.isGrid && random.percent(70) ? walk.step : newScalar(Element::I64, random.below(3));
  return op(random.oneOf({"==", "!=", "<", ">="}), number, random.between(1, 2));
}

Expr Generator::condition() {
  if (flow != Flow::Any)
    return sharedCondition();
  const Walk walk = random.percent(60) ? scope.walks.back() : random.oneOf(scope.walks);
  switch (random.weighted({25, 20, 15, 35, 10, 5})) {
  case 0:
    return op(random.oneOf({"==", "!="}), op("%", walk.step, random.between(2, 3)),
              random.below(2));
  case 1:
    return op(random.oneOf({"<", ">=", "!="}), walk.step, random.between(1, 2));
  case 2:
    return op(random.oneOf({"<=", ">", "<"}), {walk.base + integer(walk.block), walk.extent});
  case 3:
    return predicate({}, 1);
  case 4:
    return op(
        random.oneOf({"<", "<", "!=", ">="}),
        {random.percent(50) ? leaf({Element::I64}, 0) : walk.step + smallOffset(), someLimit()});
  default:
    return op("or", {op("not", {condition()}), condition()});
  }
}

void Generator::branch() {
  Statement statement{If, {}, {condition()}};
  // A name that both branches assign lives on.
  Expr shared = random.percent(35) ? named(newName("v"), anyType()) : Expr();
  auto fill = [&] {
    if (!shared || random.percent(40))
      random.percent(40) ? update() : statements(random.between(1, 2));
    if (shared)
      emit({Assign, {shared.name}, {value(shared.type, 2)}});
  };
  statement.body = nested(fill);
  if (shared || random.percent(40))
    statement.orElse = nested(fill);
  emit(std::move(statement));
  if (shared)
    declare(shared, true);
}

void Generator::jump() {
  if (random.percent(35))
    update();
  if (scope.inLoop && (!scope.mayReturn || random.percent(80)))
    return emit({random.oneOf({Break, Continue})});
  if (!scope.mayReturn) // Directly in a `spread`.
    return emit({Continue});
  Statement statement{Return};
  for (const Type &type : std::vector(scope.results))
    statement.values.push_back(value(type, 1));
  emit(std::move(statement));
}

void Generator::loop() {
  if (random.percent(60))
    define(random.percent(50) ? broadcast(constant(anyElement()), anyShape())
                              : value(anyType(), 1));

  bool hasCursor = random.percent(favourite == &Generator::useCursor ? 90 : 25);
  if (hasCursor)
    newCursor();

  int64_t size = random.percent(75) ? (random.percent(60) ? home.back() : random.oneOf(home)) : 1;
  int64_t steps = stepsWithin(random.oneOf({3, 5, 10}));
  Expr extent = extentFor(size, steps), count = size == 1 ? extent : op("cdiv", extent, size);
  Expr counter = named(newName("j")), zero = integer(0), one = integer(1);
  Statement statement{For, {counter.name}, {zero, extent, integer(size)}};
  Walk walk{counter, extent, size == 1 ? counter : op("//", counter, size), count, size, false};
  Walk byStep{counter * size, extent, counter, count, size, false};
  Block prologue;
  std::optional<size_t> replacedWalk;
  bool storesCounter = false;

  int varies = flow == Flow::Any;
  switch (random.weighted({38, 12, 8, 8, 8 * varies, 6 * varies, 7, 4, 45, 12})) {
  case 0:
    if (random.percent(35))
      statement.values[1] = earlyStop(extent, size);
    break;
  case 1:
    statement.values = {zero, count, one};
    walk = byStep;
    break;
  case 2:
    statement.values = {op("-", count, 1), integer(-1),
                        random.percent(70) ? integer(-1) : newScalar(Element::I64, -1)};
    walk = byStep;
    break;
  case 3: // Any start, and steps that are short, long or not known.
    statement.values[0] = smallOffset();
    statement.values[2] = random.oneOf(
        {integer(size), integer(size + 1), integer(size / 2 + 1), newScalar(Element::I64, size)});
    break;
  case 4: { // The programs along a grid axis take turns.
    int64_t axis = random.below(program.grid.size());
    statement.values[0] = Expr{Expr::Kind::Grid, {}, "program_id", {}, {axis}} * size;
    statement.values[2] = Expr{Expr::Kind::Grid, {}, "num_programs", {}, {axis}} * size;
    if (scope.walks[axis].isGrid && scope.walks[axis].block == 1)
      replacedWalk = axis;
    break;
  }
  case 5: // A length that comes from data, as would any index that check mode then objects to.
    statement.values[1] =
        op("%", {cast(value({integerElement()}, 1), Element::I64), extent + integer(2)});
    program.checked = false;
    break;
  case 6:
    counter.kind = Expr::Kind::Constant;
    steps = std::min<int64_t>(steps, 3);
    statement = {Unroll, {counter.name}, {zero, integer(steps), one}};
    walk = {counter * size, extent, counter, integer(steps), size, false};
    break;
  case 7: { // The counter would wrap after its last step.
    Expr start = op("-", {integer(INT64_MAX), extent});
    statement.values = {start, integer(INT64_MAX), integer(size)};
    walk.base = op("-", {counter, start});
    walk.step = op("//", walk.base, size);
    break;
  }
  case 8:
    rangeNearLimits(statement, walk, steps);
    storesCounter = random.percent(60);
    break;
  default: {
    Expr next = named(newName("next")), goesOn = op("<", {next, extent});
    emit({Assign, {next.name}, {zero}});
    statement = {While,
                 {},
                 {random.percent(30)
                      ? op("and", {goesOn, op("or", {condition(), op("==", next, 0)})})
                      : goesOn}};
    prologue = {{Assign, {counter.name}, {next}}, {Assign, {next.name}, {next + integer(size)}}};
  }
  }

  statement.body = nested([&] {
    *block = prologue;
    walk.isGrid = replacedWalk.has_value();
    if (replacedWalk)
      scope.walks[*replacedWalk].isGrid = false;
    scope.walks.push_back(walk);
    scope.repeats *= steps;
    scope.inLoop = true;
    if (storesCounter)
      store(counter);
    if (hasCursor)
      useCursor();
    statements(random.between(1, 3));
    if (random.percent(50))
      update();
  });
  emit(std::move(statement));
}

void Generator::call() {
  std::vector<Type> results(random.weighted({20, 55, 25}));
  for (Type &type : results)
    type = anyType();
  Statement statement{Call};
  statement.body = nested([&] {
    scope.results = results;
    scope.inLoop = false;
    scope.mayReturn = true;
    scope.cursors.clear();
    for (Variable &variable : scope.variables)
      variable.assignable = false;
    statements(1);
    if (random.percent(60))
      emit({If, {}, {condition()}, nested([&] { jump(); })});
    jump();
  });
  for (const Type &type : results) {
    statement.names.push_back(newName("v"));
    declare(named(statement.names.back(), type), true);
  }
  emit(std::move(statement));
}

/// Each function is associative but for rounding, and those for `reduce` commute to the bit.
void Generator::combineTuples() {
  Dims shape = random.percent(60) ? home : shapeOfCount(countOf(anyShape()));
  bool scans = random.percent(50);
  int form = scans ? random.weighted({20, 15, 15, 30, 20}) : random.weighted({40, 30, 30});
  Element first =
      random.oneOf({Element::F32, Element::F32, Element::F64, Element::I32, Element::U8});
  if (form == 1)
    first = integerElement();
  Element second = form == 0   ? Element::F32
                   : form == 1 ? integerElement()
                   : form == 4 ? Element::Bool
                               : first;
  Expr a0 = named("a0", {first}), a1 = named("a1", {second});
  Expr b0 = named("b0", {first}), b1 = named("b1", {second});
  Expr secondWins = op("|", {op(">", {b0, a0}), op("&", {op("==", {a0, b0}), op("<", {b1, a1})})});
  std::vector<std::vector<Expr>> combiners = {
      {op("maximum", {a0, b0}), a1 + b1},
      {op("maximum", {a0, b0}), op("where", {secondWins, b1, a1})},
      // Dual numbers, affine maps, and a sum that starts again at each flag.
      {op("*", {a0, b0}), op("*", {a0, b1}) + op("*", {a1, b0})},
      {op("*", {a0, b0}), op("*", {a1, b0}) + b1},
      {op("where", {b1, b0, a0 + b0}), op("|", {a1, b1})}};

  Expr leading = value({first, shape}, 1);
  if (form == 2 || form == 3) // Long products must stay finite, and not reach 0.
    leading = isFloat(first)
                  ? op("/", op("clamp", {leading, integer(-9, first), integer(9, first)}), 999) +
                        integer(1, first)
                  : op("|", leading, 1);
  Dims axes = scans ? Dims{random.below(shape.size())} : someAxes(shape.size());
  Expr expr =
      combined(scans ? "scan" : "reduce", {leading, value({second, shape}, 1)}, axes, false);
  expr.combiner = combiners[form];
  std::vector<std::string> names{newName("v"), newName("v")};
  declare(named(names[0], expr.type), true);
  declare(named(names[1], {second, expr.type.shape}), true);
  emit({Assign, names, {std::move(expr)}});
}

} // namespace kiln::fuzz

// The launch: the grid, the parameters, the views and the warp count.
#include "tests/random/Generate.h"

#include "tests/random/Generator.h"
#include "tests/random/Work.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

namespace kiln::fuzz {

static bool isLiteral(const Expr &expr, int64_t value) {
  return expr.kind == Expr::Kind::Literal && expr.numbers[0] == value;
}

Expr operator+(const Expr &a, const Expr &b) {
  if (isLiteral(a, 0) || isLiteral(b, 0))
    return isLiteral(a, 0) ? b : a;
  return b.kind == Expr::Kind::Literal && b.type.element == Element::I64 ? op("+", a, b.numbers[0])
                                                                         : op("+", {a, b});
}
Expr operator*(const Expr &a, int64_t factor) {
  return factor == 1 || isLiteral(a, 0) ? a : op("*", a, factor);
}
Expr both(const Expr &a, const Expr &b) { return !a ? b : !b ? a : op("&", {a, b}); }
int log2Of(int64_t powerOfTwo) { return std::countr_zero(static_cast<uint64_t>(powerOfTwo)); }

Program Generator::generate(bool hasDots) {
  int64_t tileBits = std::array{random.between(0, 5), random.between(6, 9), random.between(10, 12),
                                random.between(13, 16)}[random.weighted({18, 46, 31, 5})];
  hasShortPrograms = random.percent(30);
  if (hasShortPrograms) {
    tileBits = random.between(0, 8);
    flow = random.oneOf({Flow::Any, Flow::SameInEveryProgram, Flow::None});
  }
  home = shapeOfCount(int64_t{1} << tileBits);
  tileLimit = int64_t{1} << std::clamp<int64_t>(tileBits + 1, 5, 16);
  repeatLimit = std::clamp((1 << 16) >> tileBits, 3, hasShortPrograms ? 256 : 64);
  plainness = random.oneOf({30, 60, 80, 95});
  if (random.percent(55))
    favourite =
        random.oneOf({&Generator::revisit, &Generator::revisit, &Generator::scratch,
                      &Generator::packedAccesses, &Generator::packedAccesses, &Generator::useCursor,
                      &Generator::useChain, &Generator::useChain, &Generator::useChain,
                      &Generator::compareNarrowed, &Generator::useLookUp, &Generator::useLookUp});
  deepest = favourite ? random.oneOf({0, 0, 1}) : random.oneOf({1, 2, 3, 3});
  usesInexact = random.percent(16);
  program.checked = random.percent(30);
  bool hasSpreads = !hasDots && flow != Flow::None && random.percent(15);
  chooseSchedule(hasSpreads);
  if (random.percent(15))
    program.otherTarget = random.oneOf({"sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"});
  statementsLeft = static_cast<int>(tileBits > 12 ? random.between(1, 3) : random.between(2, 7));
  if (hasDots)
    planProducts();

  program.body = nested([&] {
    chooseGrid();
    if (hasSpreads)
      spreads();
    if (products)
      products->isMatmul ? matmul() : useProduct();
    else
      statement();
    while (statementsLeft > 0)
      statement();
  });
  pruneParameters(program);
  for (TensorParameter &tensor : program.tensors)
    tensor.view =
        products && products->matrices.contains(tensor.name) ? matrixView(tensor) : viewFor(tensor);
  if (!program.tensors.empty() && random.percent(15))
    program.typeParameter = random.oneOf(program.tensors).element;
  if (!program.tensors.empty() && random.percent(20)) {
    TensorParameter tensor = random.oneOf(program.tensors);
    bool byExtent = !tensor.extents.empty() && program.requirements.empty() && random.percent(50);
    program.tidiedFirst = byExtent && tensor.extents.back().kind == Expr::Kind::Name
                              ? tensor.extents.back().name
                              : tensor.name;
  }
  if (program.warps == 0)
    chooseWarps();
  return std::move(program);
}

void Generator::chooseSchedule(bool hasSpreads) {
  program.unroll = random.oneOf({0, 1, 2, 2, 4});
  program.stages = random.oneOf({0, 0, 1, 2, 2, 3, 4});
  program.cluster = random.percent(hasSpreads ? 70 : 15) ? 1 << random.between(0, 3) : 0;
  program.pack = random.percent(hasShortPrograms ? 60 : 15) ? 1 << random.between(0, 6) : 0;
}

void Generator::chooseGrid() {
  Dims blocks = home;
  bool isMatmul = products && products->isMatmul;
  int64_t launchLimit = repeatLimit;
  if (isMatmul) // Its loop needs room for some trips.
    repeatLimit = std::max<int64_t>(repeatLimit / random.oneOf({3, 6, 10}), 2);
  auto blockFor = [&](int axis) -> int64_t {
    if (isMatmul && axis < 2 && random.percent(75))
      return std::exchange(blocks[axis], 1);
    return random.percent(60) ? std::exchange(blocks[random.below(blocks.size())], 1) : 1;
  };
  for (int axis = 0, axes = 1 + random.weighted({isMatmul ? 18 : 55, 33, 12}); axis < axes;
       ++axis) {
    int64_t size = blockFor(axis);
    int64_t steps = stepsWithin(axis > 0 ? 3 : hasShortPrograms ? random.oneOf({5, 20, 70}) : 4);
    Expr extent = extentFor(size, steps);
    Expr count = size == 1 ? extent : op(random.percent(92) ? "cdiv" : "//", extent, size);
    program.grid.push_back(random.percent(5) ? count + integer(1) : count);

    Expr id{Expr::Kind::Grid, {}, "program_id", {}, {axis}};
    if (axis > 0 && countOf(home) <= 32 && scope.repeats <= 2 && program.warps == 0 &&
        flow == Flow::Any && random.percent(8)) {
      // Too long for CUDA's second or third axis. For speed, most programs do nothing.
      int64_t spacing = 65536 / steps + 1;
      program.grid.back() = count * spacing;
      program.warps = 1;
      emit({Statement::Kind::If,
            {},
            {op("!=", op("%", id, spacing), spacing - 1)},
            {{Statement::Kind::Return}}});
      id = op("//", id, spacing);
    } else if (!random.percent(plainness) && random.percent(20)) {
      Expr total{Expr::Kind::Grid, {}, "num_programs", {}, {axis}};
      id = define(op("-", {op("-", total, 1), id}), false);
    }
    scope.walks.push_back({id * size, extent, id, count, size, true});
    scope.repeats *= steps;
  }
  repeatLimit = launchLimit;
  unread.clear();
}

int64_t Generator::stepsWithin(int64_t most) {
  int64_t room = std::clamp<int64_t>(repeatLimit / scope.repeats, 1, most);
  return std::max(random.between(1, room), random.between(1, room));
}

Expr Generator::newExtent(int64_t value) {
  using enum ScalarParameter::Role;
  std::string name = newName("N");
  program.scalars.push_back(
      {name, random.percent(8) ? FixedExtent : Extent, Element::I64, static_cast<Bits>(value)});
  int64_t divisor = value & -value;
  if (divisor > 1 && random.percent(15))
    program.requirements.push_back(op("==", op("%", named(name), divisor), 0));
  else if (random.percent(8))
    program.requirements.push_back(op(random.oneOf({"<=", ">="}), named(name), value));
  return named(name);
}

Expr Generator::extentFor(int64_t block, int64_t steps) {
  int64_t spare = std::array<int64_t, 4>{0, random.below(block) / 16 * 16, random.below(block),
                                         random.oneOf({int64_t{1}, block - 1}) %
                                             block}[random.weighted({35, 25, 28, 12})];
  int64_t value = random.below(400) == 0 ? 0 : block * steps - spare;
  return random.percent(15) ? integer(value) : newExtent(value);
}

Expr Generator::newScalar(Element type, Bits bits) {
  using enum ScalarParameter::Role;
  ScalarParameter scalar{newName("s"), RunTime, type, bits};
  Expr name = named(scalar.name, {type});
  if (type == Element::I64 && toInt64(type, bits) >= 0 && random.percent(15)) {
    scalar.role = Constant;
    name.kind = Expr::Kind::Constant;
  } else if (random.percent(10)) {
    scalar.role = random.oneOf({Optional, Absent});
    Expr has{Expr::Kind::Has, {Element::Bool}, scalar.name};
    name = {Expr::Kind::Conditional, {type}, "", {has, name, literal(type, bits ^ 1)}};
  }
  program.scalars.push_back(scalar);
  return name;
}

std::string Generator::newTensor(Role role, Element type, std::vector<Expr> extents, Fill fill) {
  std::string name = newName(std::array{"x", "y", "z"}[static_cast<int>(role)]);
  program.tensors.push_back({.name = name,
                             .role = role,
                             .element = type,
                             .extents = std::move(extents),
                             .fill = fill,
                             .fillSeed = random.bits()});
  return name;
}

Generator::Fill Generator::anyFill() {
  return products ? productFill() : static_cast<Fill>(random.weighted({72, 4, 12, 12}));
}

View Generator::viewFor(const TensorParameter &tensor) {
  View view;
  auto unusual = [&](int chance) { return !random.percent(plainness) && random.percent(chance); };
  if (unusual(60) || random.percent(8))
    view.offset = random.between(1, 15);
  if (unusual(50))
    view.padding = random.oneOf<int64_t>({random.between(1, 9), 16, 32});
  size_t rank = tensor.extents.size();
  if (rank > 1 && unusual(30)) {
    view.order.resize(rank);
    std::iota(view.order.begin(), view.order.end(), 0);
    random.shuffle(view.order);
  }
  if (rank > 0 && unusual(40)) {
    bool mayRepeat =
        tensor.role == Role::In &&
        std::ranges::count(program.tensors, tensor.name, &TensorParameter::inplaceOf) == 0;
    view.steps.assign(rank, 1);
    view.steps[random.below(rank)] = random.oneOf({-1, -1, 2, -2, mayRepeat ? 0 : 3});
  }
  return view;
}

void Generator::chooseWarps() {
  if (products) {
    program.warps = std::array{0, 1, 2, 4, 8, 16}[random.weighted({20, 10, 10, 35, 17, 8})];
    return;
  }
  int64_t largest = 1;
  forEachExpr(program.body,
              [&](const Expr &expr) { largest = std::max(largest, countOf(expr.type.shape)); });
  // The time to compile grows with the elements that a thread holds, so many is rare.
  int64_t perThread = std::array{4, 8, 16, 32, 256}[random.weighted({20, 33, 28, 17, 2})];
  // Index facts and folded constants matter between the elements of one thread.
  bool wantsMany = favourite == &Generator::useChain || favourite == &Generator::compareNarrowed;
  if (wantsMany)
    perThread = random.oneOf({8, 16, 32});
  int fewest = log2Of(std::clamp<int64_t>(largest / 32 / perThread, 1, 32));
  int64_t power = wantsMany || random.percent(55) ? fewest : random.between(fewest, 5);
  program.warps = largest <= 4096 && random.percent(hasShortPrograms ? 55 : 12) ? 0 : 1 << power;
}

std::string Generator::newName(const std::string &prefix) {
  return prefix + std::to_string(++nameCount);
}

static bool erase(Block &block, const Statement *target) {
  for (auto at = block.begin(); at != block.end(); ++at) {
    if (&*at == target) {
      block.erase(at);
      return true;
    }
    if (erase(at->body, target) || erase(at->orElse, target))
      return true;
  }
  return false;
}

/// Each axis is short, but tensors of many axes can still take minutes to fill.
static void requireSmallTensors(const Program &program) {
  constexpr double kMaxElements = 1 << 23;
  double total = 0;
  for (const TensorParameter &tensor : program.tensors) {
    double elements = 1;
    for (const Expr &extent : tensor.extents)
      elements *= static_cast<double>(extentValue(program, extent));
    total += elements;
  }
  if (total > kMaxElements)
    throw InvalidProgram("its tensors are too large");
}

Case generateCase(uint64_t seed, const InexactFunction &inexact, const CaseOptions &options) {
  Random random(seed);
  bool hasDots = options.needsDot || Random(~seed).below(8) == 0;
  Program program = Generator(random).generate(hasDots);
  while (true) {
    try {
      requireSmallTensors(program);
      limitWorkPerThread(program);
      limitSharedMemory(program);
      Evaluation expected = evaluate(program, inexact, options.core);
      if (hasDots
              ? expected.activity.fromDots > 0
              : !program.tensors.empty() && (expected.activity.written > 0 || random.percent(20)))
        return {std::move(program), std::move(expected)};
    } catch (const InvalidProgram &invalid) {
      if (erase(program.body, invalid.culprit)) {
        pruneParameters(program);
        continue;
      }
    }
    program = Generator(random).generate(hasDots);
  }
}

} // namespace kiln::fuzz

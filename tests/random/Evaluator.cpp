#include "tests/random/Evaluator.h"

#include "tests/random/Tiles.h"
#include "tests/random/Work.h"

#include <algorithm>
#include <bit>
#include <unordered_map>
#include <utility>

namespace kiln::fuzz {
namespace {

using enum Expr::Kind;

/// In elements computed, with `kWorkPerOperation` more for each operation.
constexpr int64_t kWorkLimit = 40'000'000, kWorkPerOperation = 20;

Tile scalar(int64_t value, Element type = Element::I64) {
  return {{type}, {static_cast<Bits>(value)}};
}

/// What each kind of access does to an element.
struct Effect {
  unsigned flag;
  const char *function;
};
constexpr unsigned kLoad = 1, kStore = 2;
const std::map<std::string, Effect> kEffects = {
    {"load", {kLoad, ""}},       {"store", {kStore, ""}},        {"atomic_add", {4, "+"}},
    {"unordered_add", {4, "+"}}, {"atomic_min", {8, "minimum"}}, {"atomic_max", {16, "maximum"}}};

/// How some that run in no order have used an element: programs, or the iterations of a `spread`.
/// They may share it only to load it, or only for atomics of one kind.
struct Sharing {
  int32_t first = -1;
  uint8_t effects = 0;
  bool shared = false;

  /// Says whether there is now a race.
  bool add(int32_t user, unsigned effect) {
    first = first < 0 ? user : first;
    shared |= first != user;
    effects |= effect;
    return shared && (effects == kStore || !std::has_single_bit(effects));
  }
};

/// Who has touched an element.
struct History {
  const Statement *writer = nullptr;
  uint32_t lastStore = 0;
  Sharing byPrograms, byIterations;
};

class Evaluator {
public:
  Evaluator(const Program &program, const InexactFunction &inexact, TensorCore core,
            Evaluation &result)
      : program(program), inexact(inexact), core(core), result(result) {}

  void launch() {
    for (const ScalarParameter &parameter : program.scalars)
      if (parameter.role != ScalarParameter::Role::Absent)
        variables[parameter.name] = {{parameter.element}, {parameter.bits}};
    for (const Expr &condition : program.requirements)
      if (!number(condition))
        throw InvalidProgram("a requirement fails");
    for (const Expr &size : program.grid)
      grid.push_back(number(size));

    Variables parameters = variables;
    for (programIndex = 0; programIndex < countOf(grid); ++programIndex) {
      variables = parameters;
      run(program.body);
    }
    for (const TensorParameter &tensor : program.tensors)
      if (tensor.present && tensor.role == TensorParameter::Role::Out && !isWritten(tensor.name))
        result.partlyWritten.insert(tensor.name);
  }

private:
  using Variables = std::unordered_map<std::string, Tile>;
  /// The statement that control left a block by, if any.
  using Jump = std::optional<Statement::Kind>;

  Jump run(const Block &block) {
    for (const Statement &statement : block)
      if (Jump jump = run(statement))
        return jump;
    return std::nullopt;
  }

  Jump run(const Statement &statement) {
    using enum Statement::Kind;
    current = &statement;
    dependsOnDot = false;
    switch (statement.kind) {
    case Assign:
      bind(statement.names, statement.names.size() > statement.values.size()
                                ? combine(statement.values[0])
                                : all(statement.values));
      return std::nullopt;
    case Write:
      value(statement.values[0]);
      return std::nullopt;
    case Assert:
      if (!number(statement.values[0]))
        throw InvalidProgram("an assert fails", &statement);
      return std::nullopt;
    case If:
      return run(number(statement.values[0]) ? statement.body : statement.orElse);
    case While:
      return loop(statement.body, [&] { return number(statement.values[0]) != 0; });
    case For:
    case Unroll: {
      auto bound = [&](const Expr &expr) {
        return widen(expr.type.element, value(expr).elements[0]);
      };
      Wide next = bound(statement.values[0]);
      Wide stop = bound(statement.values[1]), step = bound(statement.values[2]);
      if (step == 0)
        throw InvalidProgram("a step is 0");
      return loop(statement.body, [&] {
        Wide at = std::exchange(next, next + step);
        variables[statement.names[0]] = scalar(static_cast<int64_t>(at));
        return step > 0 ? at < stop : at > stop;
      });
    }
    case Spread:
      spread(statement);
      return std::nullopt;
    case Call: {
      Variables callers = variables;
      if (run(statement.body) != Return)
        returned.clear();
      variables = std::move(callers);
      bind(statement.names, returned);
      return std::nullopt;
    }
    case Return:
      returned = all(statement.values);
      return Return;
    default:
      return statement.kind;
    }
  }

  Jump loop(const Block &body, const std::function<bool()> &goesOn) {
    while (goesOn()) {
      spend(0);
      Jump jump = run(body);
      if (jump == Statement::Kind::Return)
        return jump;
      if (jump == Statement::Kind::Break)
        break;
    }
    return std::nullopt;
  }

  void spread(const Statement &loop) {
    const std::vector<std::string> carried(loop.names.begin() + 1, loop.names.end());
    Tiles ways; // For each variable, its value in every way.
    for (const std::string &name : carried) {
      if (!assigns(loop.body, name))
        throw InvalidProgram(name + " is not carried");
      ways.push_back(broadcastTile(value(named(name)), {kWays}));
    }
    int64_t start = number(loop.values[0]), stop = number(loop.values[1]),
            step = number(loop.values[2]);
    if (step <= 0)
      throw InvalidProgram("a step is not positive");
    firstIteration = iterations + 1;
    for (int64_t n = 0; start + n * step < stop; ++n) {
      spend(0);
      iteration = ++iterations;
      variables[loop.names[0]] = scalar(start + n * step);
      for (size_t i = 0; i < carried.size(); ++i)
        variables[carried[i]] = {{ways[i].type.element}, {ways[i].elements[n % kWays]}};
      run(loop.body);
      for (size_t i = 0; i < carried.size(); ++i)
        ways[i].elements[n % kWays] = variables.at(carried[i]).elements[0];
    }
    iteration = 0;
    bind(carried, ways);
  }

  static bool assigns(const Block &block, const std::string &name) {
    return std::ranges::any_of(block, [&](const Statement &statement) {
      return std::ranges::count(statement.names, name) > 0 || assigns(statement.body, name) ||
             assigns(statement.orElse, name);
    });
  }

  void bind(const std::vector<std::string> &names, Tiles values) {
    if (names.size() != values.size())
      throw InvalidProgram("a def returns too little");
    for (size_t i = 0; i < names.size(); ++i) {
      variables[names[i]] = std::move(values[i]);
      if (dependsOnDot)
        namesFromDots.insert(names[i]);
      else
        namesFromDots.erase(names[i]);
    }
  }

  void spend(int64_t elements) {
    work += elements + kWorkPerOperation;
    if (work > kWorkLimit)
      throw InvalidProgram("it takes too long");
  }

  int64_t number(const Expr &expr) { return toInt64(expr.type.element, value(expr).elements[0]); }

  Tiles all(const std::vector<Expr> &list) {
    Tiles tiles;
    for (const Expr &expr : list)
      tiles.push_back(value(expr));
    return tiles;
  }

  Tile value(const Expr &expr) {
    spend(countOf(expr.type.shape));
    auto operand = [&](size_t which) { return value(expr.operands[which]); };
    switch (expr.kind) {
    case None:
      return scalar(0);
    case Literal:
      return scalar(expr.numbers[0], expr.type.element);
    case Constant:
    case Name:
      if (!variables.contains(expr.name))
        throw InvalidProgram(expr.name + " has no value");
      dependsOnDot |= namesFromDots.contains(expr.name);
      return variables.at(expr.name);
    case Has:
      return scalar(variables.contains(expr.name) || result.after.tensors.contains(expr.name),
                    Element::Bool);
    case Grid: {
      int64_t axis = expr.numbers[0], inner = countOf({grid.begin(), grid.begin() + axis});
      return scalar(expr.name == "program_id" ? programIndex / inner % grid[axis] : grid[axis]);
    }
    case Arange:
      return positionsAlong(expr.type.shape, {0});
    case Table:
      return {expr.type, {expr.numbers.begin(), expr.numbers.end()}};
    case Conditional:
      // In a combiner, which runs on many pairs at once, the condition is a tile.
      if (Tile condition = operand(0); condition.type.shape.empty())
        return operand(condition.elements[0] ? 1 : 2);
      return elementwise("where", all(expr.operands), expr.type.element);
    case Elementwise:
      // `and` and `or` skip only loads, so evaluating both sides can at worst see a race too many.
      return elementwise(expr.name, all(expr.operands), expr.type.element);
    case Cast: {
      Tile tile = operand(0);
      for (Bits &element : tile.elements)
        element = convert(tile.type.element, expr.type.element, element);
      tile.type.element = expr.type.element;
      return tile;
    }
    case Bitcast:
      return bitcastTile(operand(0), expr.type);
    case Broadcast:
      return broadcastTile(operand(0), expr.type.shape);
    case Reshape:
      return {expr.type, operand(0).elements};
    case Transpose:
      return transposeTile(operand(0), expr.numbers);
    case Slice:
      return sliceTile(operand(0), expr.numbers[0], expr.numbers[1], expr.type);
    case Concat:
      return concatTiles(operand(0), operand(1), expr.numbers[0]);
    case Take:
      return takeFromTile(operand(0), operand(1), expr.numbers[0]);
    case Sort: {
      Tile tile = operand(0);
      return takeFromTile(tile, sortingOrder(tile, expr.numbers[0], expr.numbers[1]),
                          expr.numbers[0]);
    }
    case Top: {
      Tile tile = operand(0);
      Tile positions = sliceTile(sortingOrder(tile, expr.numbers[0], /*descending=*/true),
                                 expr.numbers[0], 0, {Element::I64, expr.type.shape});
      return expr.numbers[1] ? positions : takeFromTile(tile, positions, expr.numbers[0]);
    }
    case Combine:
      return combine(expr).back();
    case Dot:
      return product(expr);
    case Access:
      return access(expr);
    }
    throw InvalidProgram("an expression has no kind");
  }

  static Dims broadcastTogether(Tiles &tiles) {
    Dims shape;
    for (const Tile &tile : tiles)
      shape = broadcastShapes(shape, tile.type.shape);
    for (Tile &tile : tiles)
      tile = broadcastTile(std::move(tile), shape);
    return shape;
  }

  Tile elementwise(const std::string &name, Tiles operands, Element resultType) {
    broadcastTogether(operands);
    Element type = operands.back().type.element;
    std::vector<Bits> &a = operands[0].elements;
    const std::vector<Bits> &b = operands[1 % operands.size()].elements,
                            &c = operands.back().elements;
    if (ElementFunction function = exactFunction(name, type)) {
      for (size_t i = 0; i < a.size(); ++i)
        a[i] = function(type, a[i], b[i], c[i]);
    } else {
      spend(1000);
      inexact(name, a);
      result.activity.borrowedBits = true;
    }
    operands[0].type.element = resultType;
    return std::move(operands[0]);
  }

  Tiles combine(const Expr &expr) {
    Tiles tiles = all(expr.operands);
    if (expr.name.starts_with("arg"))
      tiles.push_back(positionsAlong(tiles[0].type.shape, expr.numbers));
    Combiner combiner = [&](const Tiles &a, const Tiles &b) { return combinePairs(expr, a, b); };
    if (expr.name == "scan" || expr.name == "cumsum")
      return scanTiles(tiles, expr.numbers[0], combiner);
    return reduceTiles(tiles, expr.numbers, expr.type.shape, combiner);
  }

  Tiles combinePairs(const Expr &expr, const Tiles &a, const Tiles &b) {
    if (!expr.combiner.empty()) {
      for (size_t i = 0; i < a.size(); ++i)
        bind({"a" + std::to_string(i), "b" + std::to_string(i)}, {a[i], b[i]});
      return all(expr.combiner);
    }
    static const std::map<std::string, std::string> kFunctions = {
        {"sum", "+"},       {"cumsum", "+"},    {"any", "|"},          {"all", "&"},
        {"max", "maximum"}, {"min", "minimum"}, {"argmax", "maximum"}, {"argmin", "minimum"}};
    Element type = a[0].type.element;
    Tiles combined{elementwise(kFunctions.at(expr.name), {a[0], b[0]}, type)};
    if (a.size() == 1)
      return combined;

    // The first position that holds the extreme.
    Tile &positions = combined.emplace_back(a[1]);
    for (size_t i = 0; i < positions.elements.size(); ++i) {
      auto candidate = [&](const Tiles &side) {
        bool wins =
            visibleBits(type, side[0].elements[i]) == visibleBits(type, combined[0].elements[i]);
        return wins ? side[1].elements[i] : ~Bits{0};
      };
      positions.elements[i] = std::min(candidate(a), candidate(b));
    }
    return combined;
  }

  Tile product(const Expr &expr) {
    Tiles operands = all(expr.operands);
    dotSteps += stepsOfDot(expr.type.shape, operands[0].type.shape[1]);
    if (dotSteps > kMaxDotSteps)
      throw InvalidProgram("its products take too long");
    dependsOnDot = true;
    Tile zeros = broadcastTile(scalar(0, expr.type.element), expr.type.shape);
    return multiplyTiles(operands[0], operands[1], expr.operands[2] ? operands[2] : zeros, core);
  }

  Tile access(const Expr &expr) {
    if (!result.after.tensors.contains(expr.tensor))
      throw InvalidProgram(expr.tensor + " is absent");
    const Placement &tensor = result.after.tensors.at(expr.tensor);
    Bytes &buffer = result.after.buffers.at(tensor.buffer);
    std::vector<History> &history = historyOf(tensor);
    Tiles operands = all(expr.operands);
    Dims shape = broadcastTogether(operands);
    std::vector<Bits> &values = operands.back().elements;
    Effect effect = kEffects.at(expr.name);
    ElementFunction update = exactFunction(effect.function, tensor.element);
    ++accessCount;

    for (size_t i = 0; i < values.size(); ++i) {
      bool active = !expr.mask() || operands[expr.indexCount()].elements[i];
      int64_t position = tensor.origin;
      for (size_t axis = 0; active && axis < expr.indexCount(); ++axis) {
        int64_t index = toInt64(operands[axis].type.element, operands[axis].elements[i]);
        active = index >= 0 && index < tensor.shape[axis];
        position += active ? index * tensor.strides[axis] : 0;
      }
      if (!active) {
        result.activity.masked += effect.flag != kLoad;
        continue;
      }
      record(history[position], effect.flag);
      Bits old = readElement(buffer, tensor.element, position);
      if (effect.flag == kLoad) {
        values[i] = old;
        continue;
      }
      writeElement(buffer, tensor.element, position,
                   update ? update(tensor.element, old, values[i], 0) : values[i]);
      ++result.activity.written;
      result.activity.fromDots += dependsOnDot;
      result.activity.zeroOrNan +=
          tensor.element != Element::Bool && (values[i] == 0 || isNan(tensor.element, values[i]));
    }
    return {{tensor.element, shape}, std::move(values)};
  }

  std::vector<History> &historyOf(const Placement &tensor) {
    std::vector<History> &history = histories[tensor.buffer];
    history.resize(result.after.buffers.at(tensor.buffer).size() / bytesOf(tensor.element));
    return history;
  }

  void record(History &history, unsigned effect) {
    if (effect != kLoad)
      history.writer = current;
    if (history.byIterations.first < firstIteration)
      history.byIterations = {};
    bool storedTwice =
        effect == kStore && std::exchange(history.lastStore, accessCount) == accessCount;
    if (storedTwice || history.byPrograms.add(programIndex, effect) ||
        (iteration && history.byIterations.add(iteration, effect)))
      throw InvalidProgram("it has a race", history.writer);
  }

  bool isWritten(const std::string &name) {
    const Placement &tensor = result.after.tensors.at(name);
    const std::vector<History> &history = historyOf(tensor);
    bool written = true;
    tensor.forEachPosition(
        [&](int64_t position) { written &= history[position].writer != nullptr; });
    return written;
  }

  const Program &program;
  const InexactFunction &inexact;
  TensorCore core;
  Evaluation &result;
  Dims grid;
  int32_t programIndex = 0;
  /// Those of all `spread` loops are numbered from 1. Outside a loop, `iteration` is 0.
  int32_t iterations = 0, firstIteration = 0, iteration = 0;
  Variables variables;
  Tiles returned;
  const Statement *current = nullptr;
  std::map<std::string, std::vector<History>> histories;
  uint32_t accessCount = 0;
  int64_t work = 0, dotSteps = 0;
  bool dependsOnDot = false; ///< Whether the current statement does, so far.
  std::set<std::string> namesFromDots;
};

} // namespace

Evaluation evaluate(const Program &program, const InexactFunction &inexact, TensorCore core) {
  Memory memory(program);
  Evaluation result{memory, memory};
  Evaluator(program, inexact, core, result).launch();
  return result;
}

} // namespace kiln::fuzz

#include "tests/random/Printer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>

namespace kiln::fuzz {
namespace {

using enum Expr::Kind;
using Words = std::vector<std::string>;

std::string join(const Words &words) {
  std::string text;
  for (const std::string &word : words)
    text += (text.empty() ? "" : ", ") + word;
  return text;
}

std::string call(const std::string &function, const Words &arguments) {
  return function + "(" + join(arguments) + ")";
}

std::string tupleOrOne(const Words &words) {
  return words.size() == 1 ? words[0] : call("", words);
}

Words wordsOf(const Dims &dims) {
  Words words;
  for (int64_t number : dims)
    words.push_back(std::to_string(number));
  return words;
}

constexpr int kComparison = 4, kProduct = 10, kPrimary = 12;

/// Python's.
int precedenceOf(const Expr &expr) {
  static const std::map<std::string, int> kOperators = {
      {"or", 1}, {"and", 2}, {"not", 3}, {"==", 4}, {"!=", 4},   {"<", 4},  {"<=", 4}, {">", 4},
      {">=", 4}, {"|", 5},   {"^", 6},   {"&", 7},  {"<<", 8},   {">>", 8}, {"+", 9},  {"-", 9},
      {"*", 10}, {"/", 10},  {"//", 10}, {"%", 10}, {"neg", 11}, {"~", 11}};
  if (expr.kind == Conditional)
    return 0;
  if (expr.kind == Dot && expr.name == "@")
    return kProduct;
  return expr.kind == Elementwise && kOperators.contains(expr.name) ? kOperators.at(expr.name)
                                                                    : kPrimary;
}

bool isUntyped(const Expr &expr) { return expr.kind == Literal || expr.kind == Constant; }

class Printer {
public:
  explicit Printer(const Program &program) : program(program) {}

  std::string file() {
    std::string kernel = signature() + header();
    kernel += block(program.body, "    ");
    return definitions + kernel;
  }

private:
  std::string signature() {
    Words parameters;
    for (const TensorParameter &tensor : program.tensors) {
      Words extents;
      for (const Expr &extent : tensor.extents)
        extents.push_back(bare(extent));
      const char *role = std::array{"", "out ", "inout "}[static_cast<int>(tensor.role)];
      parameters.push_back(role + tensor.name + ": " + typeName(tensor.element) + "[" +
                           join(extents) + (tensor.optional ? "]?" : "]"));
      defined.insert(tensor.name);
    }
    for (const ScalarParameter &scalar : program.scalars) {
      using enum ScalarParameter::Role;
      if (scalar.role == Constant)
        parameters.push_back("const " + scalar.name + ": i64");
      else if (!scalar.isExtent())
        parameters.push_back(scalar.name + ": " + spelling(scalar.element) +
                             (scalar.role == RunTime ? "" : "?"));
      defined.insert(scalar.name);
    }
    std::string name = "kernel k";
    if (auto type = program.typeParameter)
      name += "[T: " + call("", {*type == Element::F32 ? "f16" : "f32", spelling(*type)}) + "]";
    return call(name, parameters) + ":\n";
  }

  std::string header() {
    std::string text;
    for (const Expr &condition : program.requirements)
      text += "    require " + typed(condition) + ", \"holds\"\n";
    for (const TensorParameter &tensor : program.tensors)
      if (!tensor.inplaceOf.empty())
        text += "    " + call("inplace", {tensor.name, tensor.inplaceOf}) + "\n";
    return text + "    " + call("grid", each(program.grid, &Printer::bare)) + "\n";
  }

  std::string block(const Block &statements, const std::string &indent) {
    std::string text;
    for (const Statement &one : statements)
      text += indent + statement(one, indent);
    return statements.empty() ? indent + "pass\n" : text;
  }

  std::string statement(const Statement &statement, const std::string &indent) {
    using enum Statement::Kind;
    if (statement.kind == Call)
      return inlinedCall(statement);
    defined.insert(statement.names.begin(), statement.names.end());
    auto values = [&] { return join(each(statement.values, &Printer::typed)); };
    auto suite = [&](const Block &body) { return ":\n" + block(body, indent + "    "); };
    switch (statement.kind) {
    case Assign:
      return assignment(statement) + "\n";
    case Assert:
      return "assert " + values() + ", \"holds\"\n";
    case If: {
      std::string text = "if " + values();
      text += suite(statement.body);
      if (statement.orElse.size() == 1 && statement.orElse[0].kind == If)
        return text + indent + "el" + this->statement(statement.orElse[0], indent);
      return statement.orElse.empty() ? text : text + indent + "else" + suite(statement.orElse);
    }
    case While:
      return "while " + values() + suite(statement.body);
    case For:
    case Unroll:
    case Spread:
      return "for " + statement.names[0] + " in " +
             call(statement.kind == For      ? "range"
                  : statement.kind == Unroll ? "unroll"
                                             : "spread",
                  each(statement.values, &Printer::loopBound)) +
             suite(statement.body);
    case Break:
      return "break\n";
    case Continue:
      return "continue\n";
    case Return:
      return statement.values.empty() ? "return\n" : "return " + values() + "\n";
    default:
      return values() + "\n";
    }
  }

  std::string assignment(const Statement &statement) {
    const Expr &value = statement.values[0];
    if (statement.names.size() == 1 && precedenceOf(value) > kComparison &&
        precedenceOf(value) < kPrimary && value.operands.size() == 2 &&
        value.operands[0].kind == Name && value.operands[0].name == statement.names[0])
      return statement.names[0] + " " + value.name + "= " + bare(value.operands[1]);
    return join(statement.names) + " = " + join(each(statement.values, &Printer::typed));
  }

  std::string inlinedCall(const Statement &statement) {
    Words parameters;
    for (const std::string &name : namesIn(statement.body))
      if (defined.contains(name))
        parameters.push_back(name);
    ++defDepth;
    std::string name = define(parameters, block(statement.body, "    "));
    --defDepth;
    defined.insert(statement.names.begin(), statement.names.end());
    if (!parameters.empty())
      parameters.back() += "=" + parameters.back();
    return (statement.names.empty() ? "" : join(statement.names) + " = ") + call(name, parameters) +
           "\n";
  }

  std::string define(const Words &parameters, const std::string &body) {
    std::string name = "fn" + std::to_string(++defCount);
    definitions += "def " + call(name, parameters) + ":\n" + body + "\n";
    return name;
  }

  Words each(const std::vector<Expr> &list, std::string (Printer::*print)(const Expr &)) {
    Words words;
    for (const Expr &expr : list)
      words.push_back((this->*print)(expr));
    return words;
  }

  std::string typeName(Element type) const {
    return defDepth == 0 && program.typeParameter == type ? "T" : spelling(type);
  }

  /// Where the context gives a constant the right type.
  std::string bare(const Expr &expr) {
    if (expr.kind == Literal)
      return printNumber(expr.type.element, expr.numbers[0]);
    return expr.kind == Constant ? expr.name : typed(expr);
  }

  /// A constant is an `i64` there.
  std::string loopBound(const Expr &expr) {
    return expr.type.element == Element::I64 ? bare(expr) : typed(expr);
  }

  std::string grouped(const Expr &expr, int precedence, bool mayBeBare = false) {
    std::string text = mayBeBare ? bare(expr) : typed(expr);
    return precedenceOf(expr) < precedence ? "(" + text + ")" : text;
  }

  std::string typed(const Expr &expr) {
    auto operand = [&](size_t which) { return typed(expr.operands[which]); };
    auto axis = [&] { return std::to_string(expr.numbers[0]); };
    std::string element = typeName(expr.type.element), shape = printDims(expr.type.shape);
    switch (expr.kind) {
    case Literal:
    case Constant:
      return call(element, {bare(expr)});
    case Has:
      return call("has", {expr.name});
    case Grid:
      return call(expr.name, {axis()});
    case Arange:
      return call("arange", wordsOf(expr.type.shape));
    case Table: {
      Words numbers;
      for (int64_t bits : expr.numbers)
        numbers.push_back(printNumber(expr.type.element, bits));
      return call("tile", {"[" + join(numbers) + "]", element});
    }
    case Elementwise:
      return elementwise(expr);
    case Conditional:
      return grouped(expr.operands[1], 1) + " if " + grouped(expr.operands[0], 1) + " else " +
             operand(2);
    case Cast:
      return call(element, {operand(0)});
    case Bitcast:
      return call("bitcast", {operand(0), element});
    case Broadcast:
      if (expr.operands[0].kind == Literal && expr.operands[0].numbers[0] == 0)
        return call("zeros", {shape, element});
      if (expr.operands[0].type.shape.empty())
        return call("full", {shape, bare(expr.operands[0]), element});
      return call("broadcast", {operand(0), shape});
    case Reshape:
      return reshaping(expr);
    case Transpose:
      return call("transpose", {operand(0), printDims(expr.numbers)});
    case Slice:
      return slicing(expr);
    case Concat:
    case Take:
      return call(expr.kind == Concat ? "concat" : "take", {operand(0), operand(1), axis()});
    case Sort:
      return call("sort", {operand(0), axis() + (expr.numbers[1] ? ", descending=True" : "")});
    case Top:
      return call("topk", {operand(0), std::to_string(expr.type.shape[expr.numbers[0]]), axis()}) +
             printDims({expr.numbers[1]});
    case Combine:
      return combining(expr);
    case Dot:
      return product(expr);
    case Access:
      return access(expr);
    default:
      return expr.name;
    }
  }

  std::string elementwise(const Expr &expr) {
    const std::vector<Expr> &operands = expr.operands;
    int precedence = precedenceOf(expr);
    // Constants alone would be folded exactly, rather than in their type.
    bool hasTyped =
        !std::all_of(operands.begin() + (expr.name == "where"), operands.end(), isUntyped);
    if (precedence == kPrimary)
      return call(expr.name, each(operands, hasTyped ? &Printer::bare : &Printer::typed));
    if (operands.size() == 1)
      return (expr.name == "neg"   ? "-"
              : expr.name == "not" ? "not "
                                   : "~") +
             grouped(operands[0], precedence);
    return grouped(operands[0], precedence + (precedence == kComparison), hasTyped) + " " +
           expr.name + " " + grouped(operands[1], precedence + 1, true);
  }

  /// As `t[:, None]` where it only adds axes.
  std::string reshaping(const Expr &expr) {
    const Expr &input = expr.operands[0];
    Words subscripts;
    size_t matched = 0;
    for (int64_t size : expr.type.shape) {
      bool matches = matched < input.type.shape.size() && input.type.shape[matched] == size;
      matched += matches;
      subscripts.emplace_back(matches ? ":" : "None");
    }
    if (matched < input.type.shape.size())
      return call("reshape", {typed(input), printDims(expr.type.shape)});
    return grouped(input, kPrimary) + "[" + join(subscripts) + "]";
  }

  std::string slicing(const Expr &expr) {
    int64_t axis = expr.numbers[0], start = expr.numbers[1];
    Words subscripts(expr.operands[0].type.shape.size(), ":");
    subscripts[axis] = std::to_string(start);
    if (subscripts.size() == expr.type.shape.size())
      subscripts[axis] += ":" + std::to_string(start + expr.type.shape[axis]);
    return grouped(expr.operands[0], kPrimary) + "[" + join(subscripts) + "]";
  }

  std::string combining(const Expr &expr) {
    Words arguments;
    if (!expr.combiner.empty()) {
      ++defDepth;
      std::string results = "    return " + join(each(expr.combiner, &Printer::typed)) + "\n";
      --defDepth;
      arguments.push_back(expr.combiner.size() == 1
                              ? define({"a0", "b0"}, results)
                              : define({"a", "b"}, "    a0, a1 = a\n    b0, b1 = b\n" + results));
    }
    arguments.push_back(tupleOrOne(each(expr.operands, &Printer::typed)));
    if (!expr.type.shape.empty() || !expr.combiner.empty())
      arguments.push_back("axis=" + tupleOrOne(wordsOf(expr.numbers)));
    if (expr.name != "scan" && expr.name != "cumsum" &&
        expr.type.shape.size() == expr.operands[0].type.shape.size())
      arguments.emplace_back("keepdims=True");
    return call(expr.name, arguments);
  }

  std::string product(const Expr &expr) {
    const Expr &a = expr.operands[0], &b = expr.operands[1], &start = expr.operands[2];
    if (expr.name == "@")
      return grouped(a, kProduct) + " @ " + grouped(b, kProduct + 1);
    Words arguments{typed(a), typed(b)};
    if (start)
      arguments.push_back(typed(start));
    return call("dot", arguments);
  }

  std::string access(const Expr &expr) {
    Words indices;
    for (size_t axis = 0; axis < expr.indexCount(); ++axis)
      indices.push_back(bare(expr.operands[axis]));
    Words arguments{expr.tensor + "[" + (indices.empty() ? "()" : join(indices)) + "]"};
    if (expr.payload())
      arguments.push_back((expr.name == "load" ? "other=" : "") + bare(expr.payload()));
    if (expr.mask())
      arguments.push_back("mask=" + typed(expr.mask()));
    if (expr.streams)
      arguments.emplace_back("cache=\"stream\"");
    return call(expr.name, arguments);
  }

  const Program &program;
  std::string definitions;
  std::set<std::string> defined;
  int defCount = 0;
  int defDepth = 0;
};

} // namespace

std::string printSource(const Program &program) { return Printer(program).file(); }

std::string printNumber(Element type, Bits bits) {
  if (type == Element::Bool)
    return bits ? "True" : "False";
  if (isInteger(type))
    return isSigned(type) ? std::to_string(toInt64(type, bits)) : std::to_string(bits);
  if (isNan(type, bits))
    return "nan";
  std::array<char, 32> digits{};
  std::to_chars(digits.begin(), digits.end() - 1, static_cast<double>(decode(type, bits)));
  std::string text = digits.data();
  return text.find_first_of(".ef") == std::string::npos ? text + ".0" : text;
}

std::string printDims(const Dims &dims) { return "[" + join(wordsOf(dims)) + "]"; }

} // namespace kiln::fuzz

#include "tests/random/Work.h"

#include "tests/random/Evaluator.h"

#include <algorithm>
#include <bit>

namespace kiln::fuzz {
namespace {

/// At five times this, the compile for a GPU can take a minute.
constexpr int64_t kMaxInstructions = 6000;
constexpr int kWarpSize = 32, kMaxWarps = 32;
/// The fewest warps that the compiler is taken to choose.
constexpr int kDefaultWarps = 2;

/// A guess, for one element.
int64_t instructionsOf(const Expr &expr) {
  using enum Expr::Kind;
  if (expr.kind == Access || expr.kind == Combine || expr.kind == Take)
    return 8;
  if (expr.kind == Sort || expr.kind == Top) { // A network has about half the square in steps.
    int64_t bits = std::bit_width<uint64_t>(expr.type.shape[expr.numbers[0]]);
    return 8 + (expr.kind == Top ? 6 : 2) * bits * bits;
  }
  if (expr.kind == Cast)
    return isStorage(expr.type.element) || isStorage(expr.operands[0].type.element) ? 8 : 1;
  if (expr.kind != Elementwise)
    return 0;
  static const std::set<std::string> kLong = {"//", "%", "cdiv", "/", "sqrt"};
  return kLong.contains(expr.name) || !exactFunction(expr.name, expr.type.element) ? 20 : 1;
}

int64_t instructionsOf(const Program &program, const Block &block, int warps) {
  int64_t total = 0;
  for (const Statement &statement : block) {
    for (const Expr &value : statement.values)
      forEachExpr(value, [&](const Expr &expr) {
        // A reduction's work is on its input.
        bool shrinks = expr.kind == Expr::Kind::Combine || expr.kind == Expr::Kind::Top;
        const Expr &largest = shrinks ? expr.operands[0] : expr;
        total += expr.kind == Expr::Kind::Table ? std::ssize(expr.numbers) : 0;
        total += instructionsOf(expr) *
                 std::max<int64_t>(countOf(largest.type.shape) / kWarpSize / warps, 1);
      });
    int64_t copies = 1;
    if (statement.kind == Statement::Kind::Unroll)
      copies = statement.values[1].numbers[0];
    else if (statement.kind == Statement::Kind::For && program.unroll > 1)
      copies = program.unroll + 1;
    else if (statement.kind == Statement::Kind::Spread) // One that keeps its loads has a twin.
      copies = 2;
    total += copies * instructionsOf(program, statement.body, warps) +
             instructionsOf(program, statement.orElse, warps);
  }
  return total;
}

} // namespace

void limitWorkPerThread(Program &program) {
  for (int warps = program.warps ? program.warps : kDefaultWarps;
       instructionsOf(program, program.body, warps) > kMaxInstructions; program.warps = warps *= 2)
    if (warps == kMaxWarps)
      throw InvalidProgram("it is too long");
}

} // namespace kiln::fuzz

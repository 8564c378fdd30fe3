#include "tests/random/Work.h"

#include "tests/random/Evaluator.h"

#include <algorithm>
#include <bit>

namespace kiln::fuzz {
namespace {

/// At five times this, the compile for a GPU can take a minute.
constexpr int64_t kMaxInstructions = 6000;
constexpr int kWarpSize = 32, kMaxWarps = 32, kMaxWarpsWithDot = 16;
/// The fewest warps that the compiler is taken to choose.
constexpr int kDefaultWarps = 2, kDefaultWarpsWithDot = 4;
/// The smallest machine has 99 KB.
constexpr int64_t kSharedBytes = 96 << 10;
constexpr int64_t kMaxElementsPerThread = 256;

int64_t padded(int64_t size) { return std::max<int64_t>(size, 16); }
int64_t depthOf(const Expr &dot) { return dot.operands[0].type.shape[1]; }

bool hasDot(const Program &program) {
  bool found = false;
  forEachExpr(program.body, [&](const Expr &expr) { found |= expr.kind == Expr::Kind::Dot; });
  return found;
}

bool fitsInRegisters(const Program &program, int warps) {
  constexpr int kSpareRegisters = 32;
  int64_t threads = kWarpSize * warps, registers = std::min(255, 2048 / warps);
  bool fits = true;
  forEachExpr(program.body, [&](const Expr &expr) {
    const Dims &shape = expr.type.shape;
    fits &= countOf(shape) / threads <= kMaxElementsPerThread;
    if (expr.kind == Expr::Kind::Dot)
      fits &= padded(shape[0]) * padded(shape[1]) / threads + kSpareRegisters <= registers;
  });
  return fits;
}

/// A guess, for one element.
int64_t instructionsOf(const Expr &expr) {
  using enum Expr::Kind;
  if (expr.kind == Access || expr.kind == Combine || expr.kind == Take)
    return 8;
  if (expr.kind == Sort || expr.kind == Top) { // A network has about half the square in steps.
    int64_t bits = std::bit_width<uint64_t>(expr.type.shape[expr.numbers[0]]);
    return 8 + (expr.kind == Top ? 6 : 2) * bits * bits;
  }
  if (expr.kind == Dot) // Only `f32` has an instruction for each term.
    return expr.operands[0].type.element == Element::F32 ? depthOf(expr)
                                                         : padded(depthOf(expr)) / 16;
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

int64_t stepsOfDot(const Dims &shape, int64_t depth) {
  return padded(shape[0]) * padded(shape[1]) * padded(depth) / 16;
}

int64_t operandBytesOfDot(Element operands, const Dims &shape, int64_t depth) {
  // A step takes 32 bytes of each row and column.
  return (padded(shape[0]) + padded(shape[1])) *
         std::max<int64_t>(padded(depth) * bytesOf(operands), 32);
}

void limitWorkPerThread(Program &program) {
  bool multiplies = hasDot(program);
  auto isEnough = [&](int warps) {
    // Warps that the compiler chooses are its own to get right.
    return instructionsOf(program, program.body, warps) <= kMaxInstructions &&
           (program.warps == 0 || fitsInRegisters(program, warps));
  };
  int chosen = multiplies ? kDefaultWarpsWithDot : kDefaultWarps;
  for (int warps = program.warps ? program.warps : chosen; !isEnough(warps);
       program.warps = warps *= 2)
    if (warps >= (multiplies ? kMaxWarpsWithDot : kMaxWarps))
      throw InvalidProgram("it is too long");
}

void limitSharedMemory(Program &program) {
  int64_t bytes = 0;
  forEachExpr(program.body, [&](const Expr &expr) {
    if (expr.kind == Expr::Kind::Dot)
      bytes += operandBytesOfDot(expr.operands[0].type.element, expr.type.shape, depthOf(expr));
  });
  if (bytes > kMaxOperandBytes)
    throw InvalidProgram("its operands are too large");
  while (program.stages * bytes > kSharedBytes)
    --program.stages;
}

} // namespace kiln::fuzz

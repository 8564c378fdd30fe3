// A formula's steps give its exact value or none, and give one for all that kernels commonly do.
#include "kernels_dsl/frontend/LowerFormulas.h"
#include "kernels_dsl/frontend/Module.h"
#include "tests/runtime/StoredSource.h"

#include <bit>
#include <random>

namespace kiln::runtime::test {
namespace {

using support::Constant;

constexpr const char *kDefinitions = R"(
const GROUP = 32
const TABLE = (5, 7, 11)

def round_up(n, to=GROUP):
    return cdiv(n, to) * to

def bucket(n, most=None):
    if most is not None and n > most:
        return most
    if n <= 16:
        size = 16
    elif n <= 64:
        return 64
    else:
        size = n
        size += 1
    return size

def power_above(n):
    p = 1
    for i in unroll(63):
        if p < n:
            p *= 2
    return p

def first_divisor(n):
    for d in unroll(2, 8):
        if n % d == 0:
            return d
    assert n > 0, "no divisor"
    return n

def one(n):
    unused = 100 // n
    return 1

def maybe(n):
    if n > 3:
        return n

def again(n):
    return 0 if n < 1 else again(n - 1)

def shadow(n):
    if n > 3:
        GROUP = 2
        return GROUP * n
    return GROUP + n
)";

/// A kernel with `formula` in one place, whose parameter is the last.
class Subject {
public:
  explicit Subject(const std::string &parameter, const support::Specialization &given = {})
      : module(valueOf(frontend::Module::fromSource(
            std::string(kDefinitions) +
                "kernel k[T: (f32, bf16)](x: T[M, N], b: f32[N]?, const A = 2, " + parameter +
                "):\n    grid(1)\n",
            "k.kiln"))),
        kernel(module->kernels().front()), formulas(valueOf(lowerFormulas(kernel, given))),
        chosen(formulas.chosen) {
    chosen.constants.emplace("A", int64_t{2});
  }

  std::optional<uint64_t> bySteps(int64_t m, int64_t n) const {
    const support::LoweredFormula &formula = lowered();
    std::optional<uint64_t> bits = formula.evaluate(chosen, {{"M", m}, {"N", n}});
    if (bits)
      *bits &= llvm::maxUIntN(support::bitWidth(formula.dtype()));
    return bits;
  }

  std::optional<Constant> constant(int64_t m, int64_t n) const {
    const std::optional<uint64_t> bits = bySteps(m, n);
    return bits ? std::optional(support::constantOf(lowered().dtype(), *bits)) : std::nullopt;
  }

  /// Returns whether the steps gave a value.
  bool expectAgreement(int64_t m, int64_t n) const {
    const std::optional<uint64_t> bits = bySteps(m, n);
    if (!bits)
      return false;
    const support::Parameter &last = kernel.signature().parameters.back();
    const support::Extents extents{{"M", m}, {"N", n}};
    SCOPED_TRACE(last.text + " for " + std::to_string(m) + ", " + std::to_string(n));
    uint64_t exact = 0;
    llvm::Error error = [&]() -> llvm::Error {
      if (!last.shape.empty())
        return kernel.sizeOf(last, 0, chosen, extents).moveInto(exact);
      if (last.kind == support::Parameter::Kind::Scalar)
        return kernel.defaultOf(last, chosen, extents).moveInto(exact);
      Constant value;
      llvm::Error fault = kernel.constant(last.name, chosen, extents).moveInto(value);
      EXPECT_EQ(support::typeOf(value), lowered().dtype());
      exact = support::bitsOf(value);
      return fault;
    }();
    if (succeeds(std::move(error))) {
      EXPECT_EQ(*bits, exact);
    }
    return true;
  }

private:
  const support::LoweredFormula &lowered() const {
    const support::Formulas::OfParameter &last = formulas.parameters.back();
    return last.shape.empty() ? last.defaultValue : last.shape.front();
  }

  std::shared_ptr<const frontend::Module> module;
  const frontend::Kernel &kernel;
  support::Formulas formulas;
  support::Specialization chosen;
};

std::optional<Constant> valueFor(const std::string &formula, int64_t n,
                                 const support::Specialization &given = {}) {
  return Subject("const C = " + formula, given).constant(3, n);
}

Constant integer(int64_t value) { return value; }

TEST(Formulas, StepsFollowPythonsArithmetic) {
  EXPECT_EQ(valueFor("N // GROUP + M", 100), integer(6));
  EXPECT_EQ(valueFor("-N // 8", 9), integer(-2));
  EXPECT_EQ(valueFor("N % -8", 9), integer(-7));
  EXPECT_EQ(valueFor("cdiv(-N, 8)", 9), integer(-1));
  EXPECT_EQ(valueFor("M ** N", 39), integer(4052555153018976267));
  EXPECT_EQ(valueFor("next_pow2(N)", 0), integer(1));
  EXPECT_EQ(valueFor("next_pow2(N)", 1025), integer(2048));
  EXPECT_EQ(valueFor("clamp(N, 4, 8) << A", 100), integer(32));
  EXPECT_EQ(valueFor("(N > 2) + (M in (1, 3))", 5), integer(2));
  EXPECT_EQ(valueFor("N / 8", 3), Constant(0.375));
  EXPECT_EQ(valueFor("N ** -0.5", 64), Constant(0.125));
  EXPECT_EQ(valueFor("N ** -1", 4), Constant(0.25));
  EXPECT_EQ(valueFor("1 < M < N or not N", 5), std::nullopt); // `not` takes only a `bool`.
  EXPECT_EQ(valueFor("1 < M < N", 5), Constant(true));
  EXPECT_EQ(valueFor("M // N if N > 0 else 7", 0), integer(7));
}

TEST(Formulas, StepsInlineFunctions) {
  EXPECT_EQ(valueFor("round_up(N)", 33), integer(64));
  EXPECT_EQ(valueFor("round_up(to=M, n=N)", 10), integer(12));
  EXPECT_EQ(valueFor("bucket(N)", 3), integer(16));
  EXPECT_EQ(valueFor("bucket(N)", 17), integer(64));
  EXPECT_EQ(valueFor("bucket(N)", 65), integer(66));
  EXPECT_EQ(valueFor("bucket(N, most=M)", 65), integer(3));
  EXPECT_EQ(valueFor("power_above(N)", 1000), integer(1024));
  EXPECT_EQ(valueFor("first_divisor(N)", 35), integer(5));
  EXPECT_EQ(valueFor("first_divisor(N)", 11), integer(11));
  EXPECT_EQ(valueFor("shadow(N)", 1), integer(33));
}

TEST(Formulas, StepsAreForOneChoiceOfTypesAndConstants) {
  const std::string formula = "N * TABLE[A] + (GROUP if T == bf16 and has(b) else 0)";
  EXPECT_EQ(valueFor(formula, 10), integer(110));
  const support::Specialization given{
      {{"T", support::DType::BF16}}, {{"A", int64_t{0}}, {"GROUP", int64_t{4}}}, {"b"}};
  EXPECT_EQ(valueFor(formula, 10, given), integer(54));
}

TEST(Formulas, StepsGiveNoValueForAFaultOrPast64Bits) {
  for (const char *formula : {"M // N", "M % N", "M / N", "one(N)", "M << N - 1", "N ** -0.5",
                              "maybe(N)", "again(N + 1)", "M << 70 >> 70", "first_divisor(N - 1)"})
    EXPECT_EQ(valueFor(formula, 0), std::nullopt) << formula;
  EXPECT_EQ(Subject("y: f32[N - M]").bySteps(4, 3), std::nullopt);
  EXPECT_EQ(Subject("s: i8 = -N").bySteps(0, 128), 0x80);
  EXPECT_EQ(Subject("s: i8 = N").bySteps(0, 128), std::nullopt);
  EXPECT_EQ(Subject("s: f16 = N").bySteps(0, 65505), std::nullopt);
  EXPECT_EQ(Subject("s: u64 = 2 ** 64 - 1").bySteps(0, 0), ~uint64_t{0});
  EXPECT_EQ(Subject("s: f32 = 1 / N").bySteps(0, 3), std::bit_cast<uint32_t>(1.0F / 3));
}

class Generator {
public:
  /// Each `@` of a form is another formula.
  std::string formula(unsigned depth) {
    if (depth == 0)
      return pick({"M", "N", "N", "A", "GROUP", "0", "1", "3", "-2", "62", "0.5", "True"});
    std::string text;
    for (char letter : pick({"@ + @",
                             "@ - @",
                             "@ * @",
                             "@ // @",
                             "@ % @",
                             "@ / @",
                             "@ ** @",
                             "@ << @",
                             "@ >> @",
                             "@ & @",
                             "@ | @",
                             "@ ^ @",
                             "-@",
                             "+@",
                             "~@",
                             "@ < @ <= @",
                             "@ == @",
                             "not @ > @",
                             "@ >= @ or @ != @",
                             "@ not in (1, 3.0)",
                             "@ if @ < @ else @",
                             "where(@ < @, @, @)",
                             "abs(@)",
                             "minimum(@, @)",
                             "maximum(@, @)",
                             "clamp(@, @, @)",
                             "cdiv(@, @)",
                             "next_pow2(@)",
                             "round_up(@, @)",
                             "bucket(@, @)",
                             "first_divisor(@)",
                             "one(@)",
                             "shadow(@)"}))
      text += letter == '@' ? formula(random() % depth) : std::string(1, letter);
    return "(" + text + ")";
  }

  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[random() % choices.size()];
  }
  std::string pick(std::initializer_list<const char *> choices) {
    return pick<const char *>(choices);
  }

private:
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a failure must repeat.
  std::mt19937 random{1};
};

// The checker's arithmetic is on 264-bit integers, and shares no code with the steps.
TEST(Formulas, StepsAgreeWithTheCheckerOnRandomFormulas) {
  constexpr int kFormulas = 1500;
  constexpr int kPoints = 6;
  Generator generator;
  auto extent = [&] {
    return generator.pick<int64_t>(
        {0, 1, 2, 3, 7, 64, 255, 70000, (1LL << 53) + 1, (1LL << 62) - 1});
  };
  int withValues = 0;
  for (int i = 0; i < kFormulas; ++i) {
    const std::string place = generator.pick(
        {"const C = ", "const C = ", "const C: f64 = ", "const C: bool = ", "s: f32 = ",
         "s: f16 = ", "s: u8 = ", "s: i32 = ", "s: bool = ", "y: f32["});
    const Subject subject(place + generator.formula(3) + (place.ends_with('[') ? "]" : ""));
    for (int point = 0; point < kPoints; ++point) {
      const int64_t m = extent();
      withValues += subject.expectAgreement(m, extent());
    }
  }
  EXPECT_GT(withValues, kFormulas * kPoints / 3);
}

} // namespace
} // namespace kiln::runtime::test

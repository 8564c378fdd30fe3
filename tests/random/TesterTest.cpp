// That the random programs are worth running, and that a fault in one would be seen.
#include "tests/random/Generate.h"
#include "tests/random/Printer.h"
#include "tests/random/Reducer.h"
#include "tests/random/Runner.h"

#include <gmock/gmock.h>

#include <sstream>

namespace kiln::fuzz {
namespace {

void identity(const std::string &, std::vector<Bits> &) {}

TEST(Tester, ASeedGivesOneProgram) {
  EXPECT_EQ(describe(generateCase(7, identity).program),
            describe(generateCase(7, identity).program));
  EXPECT_NE(describe(generateCase(7, identity).program),
            describe(generateCase(8, identity).program));
}

void addTypesOfLoopBounds(const Block &block, std::set<Element> &types) {
  for (const Statement &statement : block) {
    if (statement.kind == Statement::Kind::For)
      for (const Expr &bound : statement.values)
        types.insert(bound.type.element);
    addTypesOfLoopBounds(statement.body, types);
  }
}

TEST(Tester, ProgramsCoverTheLanguageAndWriteTellingValues) {
  constexpr int kSeeds = 400;
  std::string sources;
  std::set<Element> boundTypes;
  double dull = 0, masked = 0;
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    auto [program, expected] = generateCase(seed, identity);
    sources += printSource(program);
    addTypesOfLoopBounds(program.body, boundTypes);
    const Activity &activity = expected.activity;
    dull += (activity.zeroOrNan + 1e-9) / (activity.written + 1e-9);
    masked += (activity.masked + 1e-9) / (activity.masked + activity.written + 1e-9);
  }
  EXPECT_EQ(boundTypes.size(), 8U) << "one for each integer type";
  EXPECT_LT(dull / kSeeds, 0.3);
  EXPECT_LT(masked / kSeeds, 0.4);

  std::istringstream words(
      "i8( i16( i32( i64( u8( u16( u32( u64( f16( bf16( f32( f64( f8e4m3( f8e5m2( f4e2m1( bool( "
      "while range( unroll( spread( break continue return else def has( inplace( require assert "
      "other= "
      "mask= cache= atomic_add( atomic_min( atomic_max( unordered_add( num_programs( full( zeros( "
      "reshape( transpose( broadcast( concat( take( bitcast( mul_hi( popcount( clz( where( abs( "
      "clamp( copysign( fma( floor( ceil( trunc( round_even( round_away( is_nan( is_finite( cdiv( "
      "sqrt( exp( tanh( argmax( argmin( any( all( cumsum( reduce( scan( keepdims= sort( "
      "descending= topk( tile( dot( @");
  for (std::string word; words >> word;)
    EXPECT_NE(sources.find(word), std::string::npos) << word;
}

TEST(Tester, ProductsReachOutputsWithTellingValues) {
  constexpr int kSeeds = 40;
  std::set<Element> operandTypes;
  double dull = 0;
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    auto [program, expected] = generateCase(seed, identity, {.needsDot = true});
    forEachExpr(program.body, [&](const Expr &expr) {
      if (expr.kind == Expr::Kind::Dot)
        operandTypes.insert(expr.operands[0].type.element);
    });
    const Activity &activity = expected.activity;
    ASSERT_GT(activity.fromDots, 0) << seed;
    dull += static_cast<double>(activity.zeroOrNan) / activity.written;
  }
  EXPECT_EQ(operandTypes.size(), 4U);
  EXPECT_LT(dull / kSeeds, 0.3);
}

/// A kernel that stores 1 to 32 in `y[32]`, a view with a gap after each element.
Program countingProgram() {
  Program program;
  program.tensors = {{.name = "y",
                      .role = TensorParameter::Role::Out,
                      .extents = {integer(32)},
                      .view = {.steps = {2}}}};
  program.grid = {integer(1)};
  Expr value = cast(op("+", arange(32), 1), Element::F32);
  Expr store{Expr::Kind::Access, value.type, "store", {arange(32), {}, value}, {}, "y"};
  program.body = {{Statement::Kind::Write, {}, {store}}};
  return program;
}

TEST(Tester, SeesOneWrongBitInAnElementAGapOrAGuard) {
  Program program = countingProgram();
  const Evaluation right = evaluate(program, identity);
  EXPECT_FALSE(run(program, right, Target::Cpu));
  for (auto [position, place] :
       {std::pair{6, "y[3] is 4.0"}, {7, "guard at 7"}, {-1, "guard at -1"}}) {
    Evaluation wrong = right;
    wrong.after.buffers.at("y")[(right.after.tensors.at("y").origin + position) * 4] ^= 1;
    std::optional<Fault> fault = run(program, wrong, Target::Cpu);
    ASSERT_TRUE(fault);
    EXPECT_THAT(fault->message, testing::HasSubstr(place));
  }
}

TEST(Tester, ReducesAProgramToItsFault) {
  auto hasFault = [](const Program &program) {
    try {
      evaluate(program, identity);
    } catch (const InvalidProgram &) {
      return false;
    }
    return printSource(program).find("cumsum(") != std::string::npos;
  };
  for (uint64_t seed = 0;; ++seed) {
    auto [program, expected] = generateCase(seed, identity);
    // Each attempt fills the tensors again, so they must be small.
    size_t bytes = 0;
    for (const auto &[name, buffer] : expected.before.buffers)
      bytes += buffer.size();
    if (printSource(program).size() < 3000 || bytes > 100'000 || !hasFault(program))
      continue;
    Program smallest = reduce(program, hasFault);
    EXPECT_TRUE(hasFault(smallest));
    EXPECT_LT(printSource(smallest).size(), 600) << printSource(smallest);
    return;
  }
}

} // namespace
} // namespace kiln::fuzz

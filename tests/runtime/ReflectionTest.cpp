// What modules and kernels tell without a launch.
#include "tests/runtime/Support.h"

namespace kiln::test {
namespace {

using ::testing::Contains;
using ::testing::Not;
using ::testing::StartsWith;
using ReflectionTest = RuntimeTest;

TEST_F(ReflectionTest, ListsTheSignature) {
  EXPECT_EQ(scale.name(), "scale");
  EXPECT_EQ(scale.doc(), "Multiplies by a factor.");
  EXPECT_EQ(scale.declaration(), "scale[T: (f32, bf16)](x: T[M, V], out y: T[M, V], "
                                 "factor: f32 = 2.0, bias: f32[V]?, const BLOCK = 32)");
  EXPECT_THAT(scale.extentNames(), ElementsAre("M", "V"));
  EXPECT_THAT(scale.typeParameters().at(0).choices, ElementsAre(DType::F32, DType::BF16));

  const std::vector<Parameter> parameters = scale.parameters();
  ASSERT_EQ(parameters.size(), 5);
  EXPECT_EQ(parameters[1].kind, Parameter::Kind::Out);
  EXPECT_EQ(parameters[1].typeParameter, "T");
  EXPECT_THAT(parameters[1].shape, ElementsAre("M", "V"));
  EXPECT_EQ(parameters[2].defaultValue, "2.0");
  EXPECT_EQ(parameters[3].dtype, DType::F32);
  EXPECT_TRUE(parameters[3].optional);
  EXPECT_EQ(parameters[4].kind, Parameter::Kind::Constant);
}

TEST_F(ReflectionTest, ListsTheFilesThatWereRead) {
  const std::string inner = writeFile("inner.kiln", "import kiln.random\n");
  const std::string outer = writeFile("outer.kiln", "import inner\n");
  const std::string main = writeFile("main.kiln", "import outer\nimport inner\n");
  EXPECT_THAT(Module::fromFile(main).filePaths(), ElementsAre(main, outer, inner));
  EXPECT_THAT(Module::fromString("import inner\n", main).filePaths(), ElementsAre(inner));
  EXPECT_THAT(Module::fromLibrary("sampling").filePaths(), ElementsAre());
}

TEST_F(ReflectionTest, WorksOutOutputsWithoutCompiling) {
  const Tensor x(static_cast<void *>(nullptr), DType::BF16, {5, 96});
  const auto packed = Module::fromLibrary("q8_0").kernel("pack").outputs({x});
  ASSERT_EQ(packed.size(), 1);
  EXPECT_EQ(packed[0].dtype, DType::U8);
  EXPECT_EQ(packed[0].shape, Shape(5, 3, 34));
  EXPECT_EQ(packed[0].bytes(), 510);

  std::vector<std::string> names;
  const Kernel forward = Module::fromLibrary("logprob").kernel("forward");
  for (const TensorInfo &output : forward.outputs({x, {"entropy", present}}))
    names.push_back(output.name);
  EXPECT_THAT(names, ElementsAre("logprob", "log_z", "entropy"));

  EXPECT_EQ(scale.outputs({{"M", 7}, {"V", 9}, {"T", DType::BF16}}).at(0).bytes(), 126);
  EXPECT_THAT(failureOf([&] { scale.outputs({{"M", 7}}); }), HasSubstr("extent 'V' has no value"));
  EXPECT_EQ(compiles(), 0);
}

TEST_F(ReflectionTest, GivesTheValuesOfConstants) {
  const Kernel kernel = kernelFrom("const HALF = 1 / 2\n"
                                   "kernel k(out y: f32[N], const BLOCK = next_pow2(N)):\n"
                                   "    grid(1)\n"
                                   "    store(y[arange(BLOCK)], HALF)\n");
  EXPECT_EQ(std::get<int64_t>(kernel.constant("BLOCK", {{"N", 100}})), 128);
  EXPECT_EQ(std::get<double>(kernel.constant("HALF", {{"N", 1}})), 0.5);
  EXPECT_EQ(std::get<double>(kernel.constant("HALF", {{"N", 1}, {"HALF", 0.25}})), 0.25);
  EXPECT_THAT(failureOf([&] { kernel.constant("y", {{"N", 1}}); }), HasSubstr("'y'"));
}

TEST_F(ReflectionTest, NamesWhatCannotBeFound) {
  EXPECT_THAT(libraryModules(), Contains("q8_0"));
  const Module module = Module::fromLibrary("q8_0");
  EXPECT_THAT(module.kernelNames(), ElementsAre("pack", "unpack", "fake_quant"));
  EXPECT_THAT(failureOf([&] { module.kernel("pick"); }), HasSubstr("pick"));
  EXPECT_THAT(failureOf([&] { module.kernel("pack", {3}); }), HasSubstr("warp count is 3"));
  EXPECT_THAT(failureOf([&] { module.kernel("pack", {0, {"N"}}); }), HasSubstr("no extent 'N'"));
  EXPECT_THAT(failureOf([&] { module.check({{"NOPE", 1}}); }), HasSubstr("'NOPE'"));
  EXPECT_THAT(failureOf([&] { Module::fromFile(folder / "no.kiln"); }, Status::Source),
              HasSubstr("no.kiln"));
  EXPECT_THAT(failureOf([] { Module::fromString("kernel (", "bad.kiln"); }, Status::Source),
              StartsWith("bad.kiln:1:8: error: "));
}

TEST_F(ReflectionTest, CheckSeesBothSidesOfAnOptional) {
  const Module module = Module::fromString("kernel k(out y: f32[], cap: f32?):\n"
                                           "    grid(1)\n"
                                           "    if has(cap):\n"
                                           "        store(y[()], misspelt)\n");
  EXPECT_THAT(failureOf([&] { module.check(); }, Status::Source), HasSubstr("misspelt"));
}

TEST_F(ReflectionTest, PtxSaysHowToLaunchIt) {
  EXPECT_THAT(scale.compile(),
              AllOf(StartsWith("// "), HasSubstr(".target sm_90"), HasSubstr("Entry: scale"),
                    HasSubstr("Grid: grid(M, cdiv(V, 32))"), HasSubstr("//   factor > 0.0\n"),
                    HasSubstr("Block: 32 threads"), HasSubstr("V is a multiple of 256"),
                    HasSubstr("x is 16-byte aligned"), Not(HasSubstr("M is a multiple"))));
  EXPECT_THAT(scale.compile({}, {Emit::Ptx, "sm_80", true}),
              AllOf(HasSubstr(".target sm_80"), HasSubstr("i64      x.stride(1)"),
                    Not(HasSubstr("is a multiple"))));
  EXPECT_THAT(kernelFrom(kScaleSource, {0, {"V"}}).compile({{"V", 50257}}),
              AllOf(HasSubstr("V = 50257"), HasSubstr("x.stride(0) = 50257")));
  EXPECT_THAT(failureOf([&] { scale.compile({}, {Emit::Ptx, "sm_75"}); }),
              HasSubstr("no target 'sm_75'"));
}

constexpr const char *kRowSource = R"(
kernel row(x: f32[M, N], out y: f32[M, N], const BLOCK = next_pow2(N), const WIDE = N > 64):
    require M < 1000, "too many rows"
    inplace(y, x)
    grid(M)
    store(y[program_id(0), arange(BLOCK)], load(x[program_id(0), arange(BLOCK)]))
)";

TEST_F(ReflectionTest, EachOutputListsAllThatItAssumes) {
  const Kernel row = kernelFrom(kRowSource);
  for (Emit emit : {Emit::Ptx, Emit::Ir, Emit::Layout, Emit::Thread, Emit::Llvm, Emit::Report})
    for (bool generic : {false, true})
      EXPECT_THAT(row.compile({}, {emit, "", generic}),
                  AllOf(HasSubstr("next_pow2(N) == 256"), HasSubstr("(N > 64) == True"),
                        HasSubstr("M < 1000"), HasSubstr("give N a value"),
                        HasSubstr("y overlaps neither itself nor another tensor, but may be the "
                                  "very same view as x")));
}

TEST_F(ReflectionTest, ADefaultIsAssumedUnlessItsExtentsAreCompiledIn) {
  const Kernel row = kernelFrom(kRowSource);
  EXPECT_THAT(row.compile({{"N", 1000}}),
              AllOf(HasSubstr("//   next_pow2(N) == 1024\n"), Not(HasSubstr("Warning"))));
  EXPECT_THAT(kernelFrom(kRowSource, {0, {"N"}}).compile({{"N", 1000}}),
              AllOf(HasSubstr("//   N = 1000\n"), Not(HasSubstr("next_pow2"))));
  EXPECT_THAT(row.compile({{"BLOCK", 64}, {"WIDE", false}}),
              AllOf(Not(HasSubstr("next_pow2")), Not(HasSubstr("Warning"))));
}

TEST_F(ReflectionTest, PtxGivesTheGridWithoutTheSourcesNames) {
  std::string source = "kernel k(out y: f32[N], parts: i32):\n"
                       "    each = maximum(N // i64(parts), 4 * 2)\n"
                       "    big = N\n";
  for (int i = 0; i < 40; ++i)
    source += "    big = big ^ (big >> 1)\n";
  source += "    require big != 7, 'no'\n    grid(each - 1, 1, 2)\n    store(y[0], 1.0)\n";
  const std::string ptx = kernelFrom(source).compile();
  EXPECT_THAT(ptx, AllOf(HasSubstr("Grid: grid(max(N // i64(parts), 8) - 1, 1, 2)"),
                         HasSubstr("// Where:\n")));
  EXPECT_LT(ptx.size(), 20000);
}

TEST_F(ReflectionTest, PtxOfTensorsIsTheirVariant) {
  const Array<float> memory(256);
  EXPECT_THAT(scale.compile({memory.view({2, 32}, {33, 1}, 1), memory.view({2, 32}, {36, 1}, 128)}),
              AllOf(HasSubstr("x is 4-byte aligned"), Not(HasSubstr("x.stride(0) is")),
                    HasSubstr("y.stride(0) is a multiple of 4"),
                    HasSubstr("V is a multiple of 16")));
  EXPECT_THAT(Module::fromLibrary("q8_0").kernel("pack").compile(),
              HasSubstr("packed.stride(1) = 34"));
}

TEST_F(ReflectionTest, CompileRefusesAnExtentThatBreaksARequire) {
  const Kernel pack = Module::fromLibrary("q8_0").kernel("pack", {0, {"K"}});
  EXPECT_THAT(failureOf([&] { pack.compile({{"K", 40}}); }), HasSubstr("multiple of 32"));
}

TEST_F(ReflectionTest, ShowsEachStage) {
  EXPECT_THAT(scale.compile({}, {Emit::Ir}), HasSubstr("kiln.kernel @scale"));
  EXPECT_THAT(scale.compile({}, {Emit::Thread}), HasSubstr("shared_bytes"));
  EXPECT_THAT(scale.compile({}, {Emit::Llvm}), HasSubstr("nvptx64"));
  EXPECT_THAT(scale.compile({}, {Emit::Report}),
              AllOf(HasSubstr("\"tensor\": \"x\""), HasSubstr("\"same_bits\": true"),
                    HasSubstr("// <string>:16: store(y[row, columns], T(value))")));
}

TEST_F(ReflectionTest, AssemblesACubin) {
  try {
    EXPECT_THAT(scale.compile({}, {Emit::Cubin}), StartsWith("\177ELF"));
    EXPECT_THAT(scale.compile({}, {Emit::Report}),
                AllOf(HasSubstr("\"spill_bytes\": 0"), Not(HasSubstr("\"registers\": null"))));
  } catch (const Error &error) {
    ASSERT_THAT(error.what(), HasSubstr("ptxas is not on PATH"));
    GTEST_SKIP() << error.what();
  }
}

} // namespace
} // namespace kiln::test

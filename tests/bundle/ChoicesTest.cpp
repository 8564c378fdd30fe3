// Which types, constants and optionals a bundle is given code for, and how a call finds them.
#include "tests/bundle/Bundling.h"
#include "tests/bundle/OnManyGpus.h"

namespace kiln::test {
namespace {

constexpr const char *kSource = R"(
const GAIN = 2.0
const TWICE = 2 * GAIN
const WIDE = f32

kernel rows[T: (f32, bf16, f16)](x: T[M, N], extra: f32[E]?, out y: T[M, N], out parts: f32[M, PARTS]?,
                                 const BLOCK = next_pow2(N), const PARTS = BLOCK // 4,
                                 const SIGNED = T == f32):
    require not (has(extra) and has(parts)), "not both"
    require N != 13
    grid(M)
    row, cols = program_id(0), arange(BLOCK)
    store(y[row, cols], T(WIDE(load(x[row, cols])) * TWICE))
    if has(parts):
        store(parts[row, arange(PARTS)], zeros([PARTS], f32))

kernel fill[T: (i32, f32)](out y: T[SIZE], const SIZE: i64):
    grid(1)
    store(y[arange(SIZE)], zeros([SIZE], T))
)";

class Choices : public OnManyGpus {
protected:
  Bundled rowsWith(Arguments definitions) const {
    return bundle(source, definitions, {}, {"rows"});
  }
  std::string refusalOfRows(Arguments definitions) const {
    return failureOf([&] { rowsWith(definitions); });
  }

  /// With no optional.
  std::vector<Argument> call(int64_t width, DType dtype = DType::F32,
                             const std::vector<Argument> &more = {}) {
    std::vector<Argument> arguments = {{"x", tensor(dtype, {3, width})},
                                       {"y", tensor(dtype, {3, width})}};
    arguments.insert(arguments.end(), more.begin(), more.end());
    return arguments;
  }
  bool getsTheJitsCode(const Kernel &bundled, Arguments arguments) const {
    return launch(bundled, arguments).ptx == launch(source.kernel("rows"), arguments).ptx;
  }

  Module source = Module::fromString(kSource);
};

TEST_F(Choices, EachCombinationOfTheValuesHasCode) {
  const Kernel kernel =
      rowsWith({{"T", DType::F32}, {"N", 64}, {"T", DType::BF16}, {"N", 256}, {"parts", absent}})
          .open()
          .kernel();
  for (DType dtype : {DType::F32, DType::BF16})
    for (int64_t width : {64, 48, 256})
      EXPECT_TRUE(getsTheJitsCode(kernel, call(width, dtype)));

  EXPECT_EQ(
      refusalOf(kernel, call(64, DType::F16)),
      "<bundle> has no code of kernel 'rows' for T = f16; it has code for T = f32; for T = bf16");
  EXPECT_EQ(refusalOf(kernel, call(100)),
            "<bundle> has no code of kernel 'rows' for BLOCK = 128, PARTS = 32; it has code for "
            "BLOCK = 64, PARTS = 16; for BLOCK = 256, PARTS = 64");
  EXPECT_EQ(
      refusalOf(kernel, call(64, DType::F32, {{"parts", tensor(DType::F32, {3, 16})}})),
      "<bundle> has no code of kernel 'rows' for parts present; it has code for parts absent");
  EXPECT_EQ(refusalOf(kernel, call(64, DType::BF16, {{"SIGNED", true}})),
            "<bundle> has no code of kernel 'rows' for T = bf16, SIGNED = True; it has code for "
            "T = f32, SIGNED = True; for T = bf16, SIGNED = False");
}

TEST_F(Choices, AConstantMatchesWhetherItIsGivenOrLeftToItsDefault) {
  const Kernel kernel =
      rowsWith({{"BLOCK", 64}, {"SIGNED", 1}, {"SIGNED", false}, {"parts", absent}})
          .open()
          .kernel();
  EXPECT_TRUE(getsTheJitsCode(kernel, call(64)));
  EXPECT_TRUE(getsTheJitsCode(kernel, call(16, DType::F32, {{"BLOCK", 64}, {"SIGNED", 0}})));
  EXPECT_TRUE(getsTheJitsCode(kernel, call(64, DType::F32, {{"PARTS", 16}, {"SIGNED", true}})));
  EXPECT_THAT(refusalOf(kernel, call(16)), HasSubstr("for BLOCK = 16"));
}

TEST_F(Choices, SoDoesAConstantOfTheFile) {
  const Kernel kernel = rowsWith({{"N", 64},
                                  {"GAIN", 2},
                                  {"GAIN", 3.5},
                                  {"WIDE", DType::F32},
                                  {"WIDE", DType::F64},
                                  {"parts", absent}})
                            .open()
                            .kernel();
  EXPECT_TRUE(getsTheJitsCode(kernel, call(64)));
  EXPECT_TRUE(getsTheJitsCode(kernel, call(64, DType::F32, {{"TWICE", 4}, {"WIDE", DType::F32}})));
  EXPECT_TRUE(getsTheJitsCode(kernel, call(64, DType::F32, {{"GAIN", 3.5}, {"WIDE", DType::F64}})));
  EXPECT_EQ(std::get<double>(kernel.constant("TWICE", {{"N", 64}, {"GAIN", 3.5}})), 7.0);
  EXPECT_EQ(std::get<double>(kernel.constant("TWICE", {{"N", 64}})), 4.0);
  EXPECT_EQ(refusalOf(kernel, call(64, DType::F32, {{"GAIN", 5}})),
            "<bundle> has no code of kernel 'rows' for GAIN = 5.0; it has code for GAIN as "
            "declared; for GAIN = 3.5");
}

TEST_F(Choices, SizesAndChecksAreTheSources) {
  const Kernel kernel = rowsWith({{"N", 16}}).open().kernel();
  const Kernel compiled = source.kernel("rows");
  EXPECT_EQ(kernel.declaration(), compiled.declaration());
  EXPECT_EQ(kernel.outputs({tensor(DType::F32, {3, 12}), {"parts", present}}).at(1).shape,
            (Shape{3, 4}));

  const Tensor x = tensor(DType::F32, {3, 12}), y = tensor(DType::F32, {3, 12});
  const Argument parts = {"parts", tensor(DType::F32, {3, 4})};
  const std::vector<Argument> wrongCalls[] = {
      call(13, DType::F32, {parts}),
      call(12, DType::F32, {{"parts", tensor(DType::F32, {4, 4})}}),
      call(12, DType::I32, {parts}),
      {x, absent, x, parts},
      {x, absent, y, parts, {"BLOK", 16}}};
  for (const std::vector<Argument> &arguments : wrongCalls)
    EXPECT_EQ(refusalOf(kernel, arguments), refusalOf(compiled, arguments));
}

TEST_F(Choices, APreparedLaunchTakesNewRowsButNoOtherConstant) {
  const Prepared prepared =
      rowsWith({{"N", 64}, {"parts", absent}}).open().kernel().prepare(call(64));
  const int slowCalls = driver.slowCalls;
  prepared.launch({{"x", tensor(DType::F32, {999, 48})}, {"y", tensor(DType::F32, {999, 48})}});
  EXPECT_THAT(driver.launches.back().parameters, testing::Contains(999));
  EXPECT_EQ(driver.slowCalls, slowCalls);
  EXPECT_THAT(failureOf([&] { prepared.launch(call(128)); }), HasSubstr("next_pow2(N) == 64"));
}

TEST_F(Choices, WhatAKernelCannotTakeIsLeftOutWithAWarning) {
  const Bundled made = bundle(source, {{"T", DType::F32},
                                       {"T", DType::I32},
                                       {"N", 16},
                                       {"SIZE", 8},
                                       {"E", 5},
                                       {"extra", present},
                                       {"extra", absent}});
  EXPECT_THAT(made.warnings,
              AllOf(HasSubstr("left out a choice of kernel 'rows': type parameter 'T' is i32"),
                    HasSubstr("not both")));
  const Module module = made.open();
  EXPECT_THAT(module.kernelNames(), ElementsAre("rows", "fill"));
  EXPECT_TRUE(getsTheJitsCode(module.kernel("rows"),
                              call(16, DType::F32, {{"parts", tensor(DType::F32, {3, 4})}})));
  EXPECT_THAT(launch(module.kernel("fill"), {tensor(DType::I32, {8})}).grid, ElementsAre(1, 1, 1));
  EXPECT_THAT(failureOf([&] { module.kernel(); }), HasSubstr("name one; it has rows, fill"));
  EXPECT_THAT(failureOf([&] { module.kernel("row"); }),
              HasSubstr("has no kernel 'row'; it has rows, fill"));
}

TEST_F(Choices, AWrongRequestNamesItsFault) {
  EXPECT_THAT(refusalOfRows({}),
              HasSubstr("'const BLOCK = next_pow2(N)'; give the values that N may have"));
  EXPECT_THAT(failureOf([&] { bundle(source, {}, {}, {"fill"}); }), HasSubstr("-D SIZE=VALUE"));
  EXPECT_THAT(refusalOfRows({{"N", 13}}),
              AllOf(HasSubstr("takes none of the choices"), HasSubstr("N = 13")));
  EXPECT_THAT(refusalOfRows({{"N", 16}, {"T", DType::I32}}),
              HasSubstr("must be one of f32, bf16, f16"));
  EXPECT_THAT(refusalOfRows({{"N", 16}, {"SIZE", 8}}),
              HasSubstr("has no parameter, extent or constant 'SIZE'"));
  EXPECT_THAT(refusalOfRows({{"N", 16}, {"x", present}}),
              HasSubstr("'x' is not an optional parameter"));
  EXPECT_THAT(refusalOfRows({{"N", 16}, {"x", 1}}), HasSubstr("takes its value at each launch"));
  EXPECT_THAT(refusalOfRows({16}), HasSubstr("a definition needs a name"));
  EXPECT_THAT(failureOf([&] { bundle(source, {}, {"cpu"}); }), HasSubstr("only for GPUs"));
  EXPECT_THAT(failureOf([&] { bundle(source, {}, {"sm_75"}); }),
              HasSubstr("there is no target 'sm_75'"));
  EXPECT_THAT(failureOf([&] { bundle(Module::fromString("const A = 1\n")); }),
              HasSubstr("has no kernel"));

  std::vector<Argument> many;
  for (int value = 1; value <= 40; ++value)
    many.insert(many.end(), {{"N", value}, {"M", value}});
  EXPECT_THAT(refusalOfRows(many), HasSubstr("more than 1024 choices"));
}

TEST_F(Choices, FormulasThatNeedTheCompilerAreRefusedWhenBundling) {
  const Module module = Module::fromString(R"(
kernel size(x: f32[N], out y: f32[(4, 8)[ODD]], const ODD = N % 2):
    grid(1)
    store(y[0], load(x[0]))

kernel constant(out y: f32[N], const BLOCK = (4, 8)[N % 2]):
    grid(1)
    store(y[arange(BLOCK)], zeros([BLOCK], f32))
)");
  EXPECT_THAT(failureOf([&] { bundle(module, {{"N", 3}}, {}, {"size"}); }),
              HasSubstr("only the compiler can work out '(4, 8)[ODD]'"));
  EXPECT_THAT(failureOf([&] { bundle(module, {{"N", 3}}, {}, {"constant"}); }),
              HasSubstr("only the compiler can work out '(4, 8)[N % 2]'"));

  const Kernel kernel = bundle(module, {{"BLOCK", 8}}, {}, {"constant"}).open().kernel();
  EXPECT_THAT(launch(kernel, {tensor(DType::F32, {3}), 8}).grid, ElementsAre(1, 1, 1));
  EXPECT_THAT(refusalOf(kernel, {tensor(DType::F32, {3})}), HasSubstr("give 'BLOCK' a value"));
}

TEST_F(Choices, AScheduleIsTheBundlesOwnOrIsRefused) {
  const Module module =
      bundle(Module::fromString(kScaleSource), {}, {}, {}, "warps=2, pack=1").open();
  const std::vector<Argument> arguments = {tensor(DType::F32, {5, 64}),
                                           tensor(DType::F32, {5, 64})};
  EXPECT_EQ(launch(module.kernel(), arguments).threads, 64U);
  EXPECT_EQ(launch(module.kernel({}, {.warps = 2}), arguments).threads, 64U);
  EXPECT_EQ(
      failureOf([&] { module.kernel({}, {.warps = 4}); }),
      "the schedule 'warps=4' needs the compiler, since <bundle> was made with 'warps=2, pack=1'");
}

TEST_F(Choices, WhatNeedsTheSourceOrTheCpuIsRefused) {
  const Module module = bundle(Module::fromString(kScaleSource)).open();
  const Kernel kernel = module.kernel();
  const Array<float> x(8), y(8);
  const std::vector<Argument> onCpu = {x.view({1, 8}), y.view({1, 8})};
  EXPECT_THAT(refusalOf(kernel, onCpu), HasSubstr("only for GPUs, but the tensors are on the CPU"));
  EXPECT_THAT(failureOf([&] { kernel.launchChecked(onCpu); }),
              HasSubstr("a checked launch runs on the CPU"));
  EXPECT_THAT(failureOf([&] { kernel.compile(); }), HasSubstr("compiling needs a kernel's source"));
  EXPECT_THAT(failureOf([&] { kernel.tune(onCpu); }), HasSubstr("tuning needs a kernel's source"));
  EXPECT_THAT(failureOf([&] { module.check(); }), HasSubstr("checking needs a kernel's source"));
  EXPECT_THAT(failureOf([&] { bundle(module); }),
              HasSubstr("making a bundle needs a kernel's source"));
}

TEST_F(Choices, TheSameRequestGivesTheSameBytes) {
  EXPECT_TRUE(rowsWith({{"N", 16}, {"N", 100}}).bytes == rowsWith({{"N", 16}, {"N", 100}}).bytes);
}

} // namespace
} // namespace kiln::test

// How arguments find their parameters, and which are refused.
#include "tests/runtime/Support.h"

#include <cmath>

namespace kiln::test {
namespace {

class ArgumentsTest : public RuntimeTest {
protected:
  Array<float> input{ramp(6)};
  Array<float> output{6};
  Tensor x = input.view({2, 3});
  Tensor y = output.view({2, 3});
};

TEST_F(ArgumentsTest, GoByPositionOrByName) {
  const Array<float> bias({10, 20, 30});
  scale.launch({x, y});
  EXPECT_EQ(output.read(), ramp(6, 2));
  scale.launch({{"factor", 3}, {"y", y}, {std::string("x"), x}});
  EXPECT_EQ(output.read(), ramp(6, 3));
  scale.launch({x, y, absent, bias.view({3})});
  EXPECT_THAT(output.read(), ElementsAre(10, 22, 34, 16, 28, 40));
}

TEST_F(ArgumentsTest, ThatDifferOnlyInTheirNamesShareNoPlan) {
  scale.launch({{"x", x}, {"y", y}});
  scale.launch({{"y", x}, {"x", y}});
  EXPECT_EQ(input.read(), ramp(6, 4));
}

TEST_F(ArgumentsTest, ReplaceConstantsOfTheFile) {
  for (double offset : {1.0, 5.0}) {
    scale.launch({x, y, {"OFFSET", offset}});
    EXPECT_EQ(output.read(), ramp(6, 2, static_cast<float>(offset)));
  }
}

TEST_F(ArgumentsTest, AreRefusedByNameWithNothingCompiledOrWritten) {
  const float *constant = output.data();
  auto *bytes = reinterpret_cast<char *>(input.data());
  const int64_t huge = int64_t{1} << 62;
  const std::vector<std::pair<std::vector<Argument>, const char *>> cases = {
      {{x}, "argument 'y' is missing"},
      {{x, y, 1, absent, 32, 0}, "has 5 parameters, but 6 arguments"},
      {{x, y, {"x", x}}, "argument 'x' is given twice"},
      {{{"x", x}, y}, "argument 2 has no name"},
      {{x, y, {"facter", 1}}, "'facter'; did you mean 'factor'?"},
      {{x, 1.5}, "argument 'y' is 1.5, but it must be a tensor"},
      {{x, y, y}, "argument 'factor' is a tensor, but it must be a number"},
      {{x, y, true}, "argument 'factor' is True, which is not of type f32"},
      {{x, y, 1e300}, "argument 'factor' is 1e+300, which does not fit f32"},
      {{x, y, -1}, "the factor must be positive"},
      {{x, y, {"bias", present}}, "argument 'bias' is said to be present"},
      {{x, y, {"T", DType::F64}}, "'T' is f64, but it must be one of f32, bf16"},
      {{x, y, {"T", DType::BF16}}, "argument 'x' has dtype f32"},
      {{x, y, {"V", 4}}, "needs V = 4, as given"},
      {{x, y, {"V", -1}}, "extent 'V' is -1"},
      {{x, output.view({6})}, "argument 'y' has shape [6], of rank 1"},
      {{x, output.view({3, 2})}, "'out y: T[M, V]' needs M = 2, as in 'x'"},
      {{x, Tensor(output.data(), DType::BF16, {2, 3})}, "needs T = f32, as in 'x'"},
      {{x, Tensor(output.data(), DType::I32, {2, 3})}, "has dtype i32"},
      {{x, Tensor(constant, {2, 3})}, "argument 'y' is read-only"},
      {{x, Tensor(static_cast<float *>(nullptr), {2, 3})}, "argument 'y' is a null pointer"},
      {{Tensor(bytes + 2, DType::F32, {2, 3}), y}, "not a multiple of its element size, 4"},
      {{input.view({-2, 3}), y}, "argument 'x' has shape [-2, 3]"},
      {{input.view({huge, 3}, {0, 1}), y}, "below 2^62"},
      {{input.view({2, 3}, {huge, 1}), y}, "span more memory than there can be"},
      {{x, output.view({2, 3}, {0, 1})}, "argument 'y' is written, and overlaps itself"},
      {{x, input.view({2, 3}, {1, 2})}, "they must be the very same view"},
      {{x, y, {"bias", output.view({3})}}, "'y' is written, and overlaps argument 'bias'"},
  };
  for (const auto &[arguments, message] : cases)
    EXPECT_THAT(refusalOf(scale, arguments), HasSubstr(message));
  EXPECT_THAT(output.read(), Each(0));
  EXPECT_EQ(input.read(), ramp(6));
  EXPECT_EQ(compiles(), 0);

  scale.launch({x, y});
  EXPECT_EQ(output.read(), ramp(6, 2));
}

TEST_F(ArgumentsTest, AreCheckedAgainWhenTheShapeIsKnown) {
  scale.launch({x, y, 1});
  EXPECT_THAT(refusalOf(scale, {x, y, -1}), HasSubstr("the factor must be positive"));
  EXPECT_THAT(refusalOf(scale, {x, y, true}), HasSubstr("not of type f32"));
  EXPECT_THAT(refusalOf(scale, {x, y, DType::F32}), HasSubstr("must be a number"));
  EXPECT_THAT(refusalOf(scale, {x, Tensor(static_cast<const float *>(output.data()), {2, 3}), 1}),
              HasSubstr("read-only"));
  EXPECT_THAT(refusalOf(scale, {x, Tensor(static_cast<float *>(nullptr), {2, 3}), 1}),
              HasSubstr("null pointer"));
  EXPECT_THAT(refusalOf(scale, {x, input.view({2, 3}, {3, 1}, 4), 1}), HasSubstr("overlaps"));
  EXPECT_EQ(output.read(), ramp(6));
}

TEST_F(ArgumentsTest, ScalarsAreRangeCheckedAndNeverCompile) {
  const Kernel triple = kernelFrom("kernel triple(n: i32, out y: i64[]):\n"
                                   "    grid(1)\n"
                                   "    store(y[()], 3 * i64(n))\n");
  int64_t result = -1;
  const Tensor out(&result, {});
  for (int64_t n : {42, 1, 16, 0, INT32_MIN}) {
    triple.launch({n, out});
    EXPECT_EQ(result, 3 * n);
  }
  EXPECT_EQ(compiles(), 1);
  EXPECT_THAT(refusalOf(triple, {int64_t{1} << 31, out}),
              HasSubstr("argument 'n' is 2147483648, which does not fit i32"));
  EXPECT_THAT(refusalOf(triple, {UINT64_MAX, out}), HasSubstr("does not fit i32"));
  EXPECT_THAT(refusalOf(triple, {1.0, out}), HasSubstr("is a float, but its type is i32"));
}

TEST_F(ArgumentsTest, NarrowFloatScalarsRoundOnce) {
  const Kernel put = kernelFrom("kernel put(v: bf16, out y: bf16[]):\n"
                                "    grid(1)\n"
                                "    store(y[()], v)\n");
  uint16_t bits = 0;
  // Each is just above a tie, onto which a first rounding to f32 would put it.
  put.launch({1 + std::ldexp(1, -8) + std::ldexp(1, -40), Tensor(&bits, DType::BF16, {})});
  EXPECT_EQ(bits, 0x3F81);
  put.launch({(1 << 30) + (1 << 22) + 1, Tensor(&bits, DType::BF16, {})});
  EXPECT_EQ(bits, 0x4E81);
}

TEST_F(ArgumentsTest, ComputedExtentsMustAgree) {
  const Kernel pack = Module::fromLibrary("q8_0").kernel("pack");
  const Array<float> values(64);
  const Array<uint8_t> packed(102);
  EXPECT_THAT(refusalOf(pack, {values.view({1, 64}), packed.view({1, 3, 34})}),
              HasSubstr("needs K // 32 = 2 on axis 1"));
  EXPECT_THAT(refusalOf(pack, {values.view({1, 40}), packed.view({1, 1, 34})}),
              HasSubstr("must be a multiple of 32"));
}

TEST_F(ArgumentsTest, AFailedCompileLeavesTheRuntimeUsable) {
  for (int attempt = 0; attempt < 2; ++attempt)
    EXPECT_THAT(failureOf([&] { scale.launch({x, y, {"BLOCK", 3}}); }, Status::Source),
                HasSubstr("<string>:12:"));
  EXPECT_THAT(output.read(), Each(0));
  scale.launch({x, y});
  EXPECT_EQ(output.read(), ramp(6, 2));
}

TEST_F(ArgumentsTest, CheckedLaunchesWarnAndFail) {
  const Kernel first = kernelFrom("kernel first(out y: f32[M, V], programs: i64):\n"
                                  "    grid(programs)\n"
                                  "    store(y[0, 0], f32(program_id(0)))\n");
  EXPECT_THAT(first.launchChecked({y, 1}), ElementsAre(HasSubstr("'y'")));
  EXPECT_THAT(failureOf([&] { first.launchChecked({y, 2}); }, Status::Check), HasSubstr("race"));
  EXPECT_THAT(scale.launchChecked({x, y}), ElementsAre());
}

// The producer's side of DLPack, written from its specification.
struct DLTensor {
  void *data;
  int32_t device_type, device_id, ndim;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
};
struct DLManagedTensorVersioned {
  std::array<uint32_t, 2> version;
  void *manager_ctx, *deleter;
  uint64_t flags;
  DLTensor dl_tensor;
};

TEST_F(ArgumentsTest, MayComeThroughDLPack) {
  std::array<int64_t, 2> shape = {2, 2};
  std::array<int64_t, 2> strides = {3, 1};
  DLTensor from{input.data(), 1, 0, 2, 2, 32, 1, shape.data(), strides.data(), sizeof(float)};
  DLManagedTensorVersioned to{{1, 1}, nullptr, nullptr, 0, from};
  to.dl_tensor = {output.data(), 1, 0, 2, 2, 32, 1, shape.data(), nullptr, 0};
  scale.launch({Tensor::fromDLPack(from), Tensor::fromDLPack(&to)});
  EXPECT_THAT(output.read(), ElementsAre(2, 4, 8, 10, 0, 0));

  to.flags = 1;
  EXPECT_THAT(refusalOf(scale, {Tensor::fromDLPack(from), Tensor::fromDLPack(to)}),
              HasSubstr("argument 'y' is read-only"));
  to.version = {2, 0};
  EXPECT_THAT(failureOf([&] { Tensor::fromDLPack(to); }), HasSubstr("DLPack 2.0"));

  from.bits = 8;
  from.code = 10;
  from.device_type = 2;
  from.device_id = 3;
  EXPECT_EQ(Tensor::fromDLPack(from).dtype(), DType::F8E4M3);
  EXPECT_EQ(Tensor::fromDLPack(from).device(), Device::cuda(3));
  from.code = 8; // The e4m3 that has infinities.
  EXPECT_THAT(failureOf([&] { Tensor::fromDLPack(from); }), HasSubstr("code 8"));
}

TEST_F(ArgumentsTest, BuffersRefuseRangesPastTheirEnd) {
  EXPECT_THAT(failureOf([&] { output.buffer.write(input.data(), 8, 20); }),
              HasSubstr("8 bytes at offset 20 do not fit a buffer of 24"));
  EXPECT_THAT(failureOf([&] { Tensor(output.buffer, DType::F32, {7}); }),
              HasSubstr("7 elements of f32 do not fit"));
}

} // namespace
} // namespace kiln::test

// Launches stored code on the mock driver. This program links no part of the compiler.
#include "runtime/device/Device.h"
#include "runtime/device/Target.h"
#include "runtime/launch/Prepared.h"
#include "tests/runtime/MockDriver.h"
#include "tests/runtime/StoredSource.h"

#include "llvm/Support/FormatVariadic.h"

namespace kiln::runtime::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// kernel rows(out y: f32[M, N]): grid(N, M)
constexpr const char *kKernel = R"json({"module": "stored", "digest": "", "file_constants": [],
  "signature": {"name": "rows", "doc": "", "type_parameters": [], "extents": ["M", "N"],
    "inplace": [], "parameters": [{"name": "y", "kind": "tensor", "access": "out",
      "optional": false, "dtype": "f32", "type_parameter": "", "default": null,
      "text": "out y: f32[M, N]", "shape": [["extent", {"text": "M", "names": ["M"]}],
                                            ["extent", {"text": "N", "names": ["N"]}]]}]}})json";

const std::string kNoChoices = R"({"types": {}, "constants": {}, "present": [], "check": false})";
const std::string kTrue = R"(["constant", "bool", 0, 0, 0, 1])";

std::string bareExtent(const std::string &name) {
  return R"({"result": 1, "names": [")" + name + R"("], "steps": [)" + kTrue +
         R"(, ["argument", "i64", 0, 0, 0, 0]]})";
}

const std::string kFormulas = R"({"chosen": )" + kNoChoices + R"(, "parameters": [{"shape": [)" +
                              bareExtent("M") + ", " + bareExtent("N") +
                              R"(], "default": {"names": [], "steps": [], "result": 0}}]})";

std::string variantWith(const support::LaunchShape &shape) {
  const std::string launch = llvm::formatv("{0}", llvm::json::Value(shape));
  return R"({"launch": )" + launch + R"(, "specialization": )" + kNoChoices + R"(,
    "entry": "rows", "passed": [0, 4], "schedule": {},
    "guards": [[["address", "y", 0, "i64"], ["multiple_of", 4]],
               [["stride", "y", 0, "i64"], ["contiguous", 1]],
               [["stride", "y", 1, "i64"], ["equals", 1]],
               [["extent", "M", 0, "i64"], ["multiple_of", 1]],
               [["extent", "N", 0, "i64"], ["multiple_of", 1]]],
    "header": {"grid": "", "failures": [], "steps": [)" +
         kTrue + R"(, ["argument", "i64", 0, 0, 0, 4], ["argument", "i64", 0, 0, 0, 3],
      ["constant", "i64", 0, 0, 0, 1], ["grid", "i64", 1, 2, 3, 0]]}})";
}

class LaunchShapeTest : public ::testing::Test {
protected:
  LaunchShapeTest() { driver.launches.clear(); }
  ~LaunchShapeTest() override {
    release(kGpu, memory);
    EXPECT_THAT(std::exchange(driver.violations, {}), ElementsAre());
  }

  /// Gives the error, if any.
  std::string prepare(unsigned sharedBytes, unsigned cluster) {
    const support::LaunchShape shape{.threads = 64, .sharedBytes = sharedBytes, .cluster = cluster};
    auto source = std::make_shared<StoredSource>(kKernel, kFormulas, variantWith(shape),
                                                 "\n.version 7.8\n.target sm_90\n"
                                                 ".entry rows(.param .u64 y, .param .u64 N)");
    prepared.emplace(valueOf(KernelHandle::make(source, {}, {})));
    const std::array<int64_t, 2> sizes = {2, 3};
    const kiln_tensor y{memory, KILN_F32, 2, sizes.data(), nullptr, kGpu, 0};
    return llvm::toString(prepared->prepare(tensorArgument(y)));
  }

  /// The mock touches no memory, so a tensor may be larger than what was allocated.
  std::string launch(std::array<int64_t, 2> sizes, int64_t rowStride = 0) {
    const std::array<int64_t, 2> strides = {rowStride == 0 ? sizes[1] : rowStride, 1};
    const kiln_tensor y{memory, KILN_F32, 2, sizes.data(), strides.data(), kGpu, 0};
    return llvm::toString(prepared->launch(tensorArgument(y), &driver.stream));
  }

  static constexpr kiln_device kGpu{KILN_CUDA, 0};

  mock::State &driver = mock::state();
  void *memory = valueOf(allocate(kGpu, 64));
  std::optional<Prepared> prepared;
};

TEST_F(LaunchShapeTest, AsksForNoSharedMemoryUpTo48KiB) {
  ASSERT_EQ(prepare(49152, 1), "");
  ASSERT_EQ(launch({5, 7}), "");
  const mock::Launch &seen = driver.launches.at(0);
  EXPECT_THAT(seen.grid, ElementsAre(7, 5, 1));
  EXPECT_EQ(seen.dynamicSharedBytes, 0);
  EXPECT_THAT(seen.cluster, ElementsAre(0, 0, 0));
}

TEST_F(LaunchShapeTest, AllowsAndAsksForMoreSharedMemory) {
  ASSERT_EQ(prepare(49153, 1), "");
  const int slowCalls = driver.slowCalls;
  ASSERT_EQ(launch({5, 7}), "");
  EXPECT_EQ(driver.launches.at(0).dynamicSharedBytes, 49153);
  EXPECT_EQ(driver.slowCalls, slowCalls);
  EXPECT_THAT(prepare(mock::kSharedBytes + 1, 1),
              HasSubstr("cannot give the kernel its shared memory"));
}

TEST_F(LaunchShapeTest, GivesEachProgramACluster) {
  ASSERT_EQ(prepare(100000, 4), "");
  ASSERT_EQ(launch({5, 7}), "");
  const mock::Launch seen = driver.launches.at(0);
  EXPECT_THAT(seen.grid, ElementsAre(28, 5, 1));
  EXPECT_THAT(seen.cluster, ElementsAre(4, 1, 1));
  EXPECT_EQ(seen.threads, 64);
  EXPECT_EQ(seen.dynamicSharedBytes, 100000);
  EXPECT_EQ(seen.stream, &driver.stream);
  EXPECT_THAT(seen.parameters, ElementsAre(reinterpret_cast<uintptr_t>(memory), 7));

  ASSERT_EQ(launch({65536, 3}), "");
  EXPECT_THAT(driver.launches.at(1).grid, ElementsAre(65536 * 3 * 4, 1, 1));
  EXPECT_THAT(launch({1, 1 << 30}), HasSubstr("needs 4294967296 blocks, 4 for each program"));
}

TEST_F(LaunchShapeTest, AContiguousStrideIsTheProductOfTheLaterExtents) {
  ASSERT_EQ(prepare(0, 1), "");
  EXPECT_EQ(launch({4, 6}, 6), "");
  EXPECT_EQ(launch({1, 6}, 99), "");
  EXPECT_THAT(launch({4, 6}, 8), HasSubstr("y.stride(0) is the product of the later extents"));
}

TEST_F(LaunchShapeTest, AMachineHasItsGpusOwnFigures) {
  const support::Machine machine = valueOf(targetOf({KILN_CUDA, 1})).machine;
  EXPECT_EQ(machine.isa.name(), "sm_86");
  EXPECT_EQ(machine.smCount, 16);
  EXPECT_EQ(machine.sharedBytes, mock::kSharedBytes);
}

TEST(StoredVariant, IsRefusedWhereItWouldReadOutOfBounds) {
  auto faultWith = [](const std::string &right, const std::string &wrong) {
    std::string text = variantWith({.threads = 32});
    text.replace(text.find(right), right.size(), wrong);
    return llvm::toString(llvm::json::parse<VariantInterface>(text).takeError());
  };
  EXPECT_EQ(faultWith("rows", "other"), "");
  EXPECT_THAT(faultWith("1, 2, 3, 0", "1, 2, 4, 0"), HasSubstr("steps are not well formed"));
  EXPECT_THAT(faultWith("0, 0, 0, 4", "0, 0, 0, 5"), HasSubstr("steps are not well formed"));
  EXPECT_THAT(faultWith("[\"grid\"", "[\"add\""), HasSubstr("does not end in a grid"));
  EXPECT_THAT(faultWith("[\"grid\"", "[\"grip\""), HasSubstr("expected a step"));
  EXPECT_THAT(faultWith("[0, 4]", "[0, 5]"), HasSubstr("takes an argument that there is not"));
  EXPECT_THAT(faultWith("of\", 4", "of\", 0"), HasSubstr("expected a positive multiple"));
}

} // namespace
} // namespace kiln::runtime::test

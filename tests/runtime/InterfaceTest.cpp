// What the compiler says of a kernel is enough to run it with the compiler gone.
#include "runtime/jit/Explain.h"
#include "runtime/jit/SourceModule.h"
#include "runtime/launch/Launch.h"
#include "tests/runtime/StoredSource.h"

#include "llvm/Support/FormatVariadic.h"

#include <cstdlib>
#include <numeric>

namespace kiln::runtime::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char *kSource = R"(
const GROUP = 4

def groups(n):
    assert n % GROUP == 0
    return n // GROUP

kernel means[T: (f32, bf16)](x: T[M, N], out y: f32[M, N // GROUP], scale: f32 = 1 / groups(N),
                             const BLOCK = next_pow2(N)):
    require M < 5, "too many rows"
    grid(M)
    v = reshape(f32(load(x[program_id(0), arange(BLOCK)])), (BLOCK // GROUP, GROUP))
    store(y[program_id(0), arange(BLOCK // GROUP)], sum(v, axis=1) * scale)
)";

template <typename T>
std::string textOf(const T &data) {
  return llvm::formatv("{0}", toJSON(data));
}

class InterfaceTest : public ::testing::Test {
protected:
  InterfaceTest() {
    setenv("KILN_CACHE_DIR", "", 1);
    std::iota(input.begin(), input.end(), 0.0F);
  }

  llvm::Expected<Plan> plan(const KernelHandle &handle, int64_t rows, int64_t width,
                            int64_t outputs) {
    inputShape = {rows, width};
    outputShape = {rows, outputs};
    Call call(handle);
    llvm::cantFail(call.match(arguments));
    return makePlan(call, nullptr);
  }

  /// Compiles for a width of 12, and keeps only text and machine code.
  KernelHandle store() {
    const auto source = valueOf(valueOf(SourceModule::fromSource(kSource, "k.kiln")).kernel({}));
    const Plan first = valueOf(plan(valueOf(KernelHandle::make(source, {}, {})), 1, 12, 3));
    auto stored = std::make_shared<StoredSource>(
        textOf(source->interface()), textOf(*valueOf(source->formulas({}))),
        textOf(first.variant->interface), first.variant->code);
    EXPECT_EQ(textOf(stored->interface()), textOf(source->interface()));
    return valueOf(KernelHandle::make(stored, {}, {}));
  }

  alignas(16) std::array<float, 64> input{};
  alignas(16) std::array<float, 16> output{};
  std::array<int64_t, 2> inputShape{};
  std::array<int64_t, 2> outputShape{};
  kiln_tensor x{input.data(), KILN_F32, 2, inputShape.data(), nullptr, {KILN_CPU, 0}, 0};
  kiln_tensor y{output.data(), KILN_F32, 2, outputShape.data(), nullptr, {KILN_CPU, 0}, 0};
  std::array<kiln_argument, 2> arguments = {tensorArgument(x), tensorArgument(y)};
};

TEST_F(InterfaceTest, StoredDataLaunchesANewShape) {
  const KernelHandle handle = store();
  const Plan second = valueOf(plan(handle, 2, 16, 4));
  ASSERT_TRUE(succeeds(run(second, {handle, arguments}, nullptr)));
  // The sum of 4i to 4i + 3 is 16i + 6, and the default scale is now 1/4.
  EXPECT_THAT(llvm::ArrayRef(output).take_front(9),
              ElementsAre(1.5, 5.5, 9.5, 13.5, 17.5, 21.5, 25.5, 29.5, 0));
}

TEST_F(InterfaceTest, StoredDataChecksTheArguments) {
  const KernelHandle handle = store();
  auto refusal = [&](int64_t rows, int64_t width, int64_t outputs) {
    return llvm::toString(plan(handle, rows, width, outputs).takeError());
  };
  EXPECT_THAT(refusal(1, 12, 4), HasSubstr("needs N // GROUP = 3 on axis 1"));
  EXPECT_THAT(refusal(5, 12, 3), HasSubstr("too many rows"));
  EXPECT_EQ(refusal(1, 13, 3),
            "cannot work out '1 / groups(N)' in 'scale: f32 = 1 / groups(N)' for N = 13");
}

TEST(LaunchRecipe, NamesAClusterAndDynamicSharedMemoryOnlyWhereThereAreAny) {
  const std::string grid = "Grid: grid(M)\n  If its second or third size is above 65535, launch "
                           "(x * y * z, 1, 1) instead.\n";
  const std::string block = "Block: 64 threads (64, 1, 1)\n";
  EXPECT_EQ(describeLaunch("grid(M)", {64, 49152}),
            grid + block + "Shared memory: 49152 bytes, static; ask for none\n");
  EXPECT_EQ(describeLaunch("grid(M)", {64, 65536, 2}),
            grid + "Cluster: 2 blocks (2, 1, 1); multiply the first size of the grid by 2\n" +
                block +
                "Shared memory: 65536 bytes, dynamic; ask for them, and allow them with "
                "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES\n");
}

TEST(LaunchRecipe, SaysHowProgramsShareABlock) {
  const std::string grid = "Grid: grid(M)\n  A block runs 4 programs, so launch "
                           "(cdiv(x * y * z, 4), 1, 1) instead.\n";
  EXPECT_EQ(describeLaunch("grid(M)", {.threads = 128, .sharedBytes = 0, .pack = 4}),
            grid +
                "Block: 128 threads (128, 1, 1)\nShared memory: 0 bytes, static; ask for none\n");
  EXPECT_EQ(describeLaunch(
                "grid(M)",
                {.threads = 128, .sharedBytes = 64, .pack = 4, .slots = 4, .asksForShared = true}),
            grid + "Block: 128 threads (32, 4, 1)\nShared memory: 64 bytes, dynamic; ask for them, "
                   "and allow them with CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES\n");
}

} // namespace
} // namespace kiln::runtime::test

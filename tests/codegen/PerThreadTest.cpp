// Runs hand-written per-thread programs on the CPU. Lowering never emits the faulty ones.

#include "codegen/Codegen.h"
#include "dialect/Context.h"
#include "runtime/device/cpu/CpuKernel.h"
#include "support/CompilerBug.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"

#include <gmock/gmock.h>

namespace kiln {
namespace {

using runtime::CheckedTensor;
using runtime::CpuKernel;
using testing::Each;
using testing::HasSubstr;

constexpr uint32_t kThreads = 64, kUntouched = 0xDEADBEEF;

/// Two warps, with a word of shared memory and a word of `y` for each thread.
class PerThread : public testing::Test {
protected:
  llvm::Expected<codegen::Artifact> compile(const std::string &body) {
    const std::string source = R"(
      kiln.kernel @test(%y: i64 address "y")
          attributes {warps = 2 : i32, shared_bytes = 256 : i32, checked} {
        %thread = kiln.coordinate thread
        %0 = kiln.constant 0 : ui32
        %4 = kiln.constant 4 : ui32
        %32 = kiln.constant 32 : ui32
        %slot = kiln.binary mul %thread, %4 : ui32
        %partner = kiln.binary xor %thread, %32 : ui32
        %partner_slot = kiln.binary mul %partner, %4 : ui32
        %offset = kiln.cast %slot : ui32 to i64
        %own = kiln.binary add %y, %offset : i64
    )" + body + "}";
    const auto context = ir::createContext();
    const auto module = mlir::parseSourceString<mlir::ModuleOp>(source, context.get());
    if (!module)
      return llvm::createStringError("the test's program is invalid");
    return codegen::generate(*module, support::Target::cpu());
  }

  std::unique_ptr<CpuKernel> load(const std::string &body) {
    const llvm::ExitOnError orExit;
    return orExit(CpuKernel::load(orExit(compile(body)).contents));
  }

  void run(const std::string &body) { load(body)->run({1, 1, 1}, &address); }

  /// What a checked run says is the compiler's fault.
  std::string bugIn(const std::string &body, int64_t extent = kThreads, int64_t stride = 1) {
    const CheckedTensor view{
        "y", CheckedTensor::Access::InOut, support::DType::U32, y.data(), {extent}, {stride}};
    llvm::Error error = load(body)->runChecked({1, 1, 1}, &address, view).takeError();
    EXPECT_TRUE(!error || error.isA<support::CompilerBug>());
    return llvm::toString(std::move(error));
  }

  void SetUp() override { y.fill(kUntouched); }

  alignas(16) std::array<uint32_t, 2 * kThreads> y;
  uint64_t address = reinterpret_cast<uintptr_t>(y.data());
};

const std::string kPublish = "kiln.write %slot : ui32, %thread : ui32\n";
const std::string kFetch = R"(
  %seen = kiln.read %partner_slot : ui32 -> ui32
  kiln.write "y" %own : i64, %seen : ui32
)";

TEST_F(PerThread, ABarrierOrdersWarps) {
  EXPECT_EQ(bugIn(kPublish + "kiln.barrier" + kFetch), "");
  for (uint32_t thread = 0; thread < kThreads; ++thread)
    EXPECT_EQ(y[thread], thread ^ 32);
}

TEST_F(PerThread, AMissingBarrierGivesAWrongResult) {
  run("kiln.write %slot : ui32, %0 : ui32 kiln.barrier\n" + kPublish + kFetch);
  EXPECT_EQ(y[0], 0U);
}

TEST_F(PerThread, ShufflesMoveMixedTypesBackToBack) {
  run(R"(
    %one = kiln.constant 1 : ui32
    %byte = kiln.cast %thread : ui32 to ui8
    %wide = kiln.cast %thread : ui32 to f64
    %half = kiln.cast %thread : ui32 to f16
    %a:3 = kiln.shuffle xor %one, %byte, %wide, %half : ui8, f64, f16 -> ui8, f64, f16
    %b:3 = kiln.shuffle index %4, %a#0, %a#1, %a#2 : ui8, f64, f16 -> ui8, f64, f16
    %first = kiln.cast %b#1 : f64 to ui8
    %second = kiln.cast %b#2 : f16 to ui8
    kiln.write "y" %own : i64, %a#0, %b#0, %first, %second : ui8, ui8, ui8, ui8
  )");
  for (uint32_t thread = 0; thread < kThreads; ++thread)
    EXPECT_EQ(y[thread], (thread ^ 1) | (thread / 32 * 32 + 5) * 0x01010100);
}

TEST_F(PerThread, ALoopStopsWhereItsIndexWouldOverflow) {
  run(R"(
    %first = kiln.constant 2147483640 : i32
    %end = kiln.constant 2147483647 : i32
    %step = kiln.constant 5 : i32
    %total = scf.for %i = %first to %end step %step iter_args(%sum = %0) -> (ui32) : i32 {
      %next = kiln.binary add %sum, %4 : ui32
      scf.yield %next : ui32
    }
    kiln.write "y" %own : i64, %total : ui32
  )");
  EXPECT_EQ(y[0], 8U);
}

TEST_F(PerThread, AFalsePredicateTouchesNothing) {
  EXPECT_EQ(bugIn(R"(
    %never = kiln.compare lt %thread, %0 : ui32
    %null = kiln.constant 0 : i64
    kiln.write "y" %null : i64 if %never, %thread : ui32
    kiln.update add "y" %null if %never, %thread : ui32
    %value = kiln.read "y" %null : i64 if %never else %4 : ui32 -> ui32
    kiln.write "y" %own : i64, %value : ui32
  )"),
            "");
  EXPECT_THAT(llvm::ArrayRef(y).take_front(kThreads), Each(4U));
}

TEST_F(PerThread, CheckFindsHazardsInSharedMemory) {
  EXPECT_THAT(bugIn(kPublish + kFetch), HasSubstr("another thread read with no barrier"));
  EXPECT_THAT(bugIn(kPublish + "%seen = kiln.read %0 : ui32 -> ui32"),
              HasSubstr("thread 1 of program 0 reads 4 bytes at byte 0 of shared memory, which "
                        "thread 0 wrote"));
  EXPECT_THAT(bugIn("kiln.write %0 : ui32, %4 : ui32"), HasSubstr("which thread 0 wrote"));
  EXPECT_EQ(bugIn("%unwritten = kiln.read %0 : ui32 -> ui32"), "");
}

TEST_F(PerThread, CheckFindsStrayAccessesToSharedMemory) {
  EXPECT_THAT(bugIn("%far = kiln.binary add %slot, %4 : ui32 kiln.write %far : ui32, %0 : ui32"),
              HasSubstr("at byte 256 of shared memory, which has 256"));
  EXPECT_THAT(bugIn("%v = kiln.read %thread : ui32 -> ui32"), HasSubstr("misaligned"));
}

TEST_F(PerThread, CheckStopsAStrayAccessBeforeItHappens) {
  const std::string store = R"(kiln.write "y" %own : i64, %thread : ui32)";
  EXPECT_THAT(bugIn(store, kThreads, 2), HasSubstr("at byte 4 of 'y', between its elements"));
  EXPECT_EQ(y[1], kUntouched);
  EXPECT_THAT(bugIn(store, kThreads - 1), HasSubstr("at byte 252 of 'y', outside its span"));
  EXPECT_EQ(y[kThreads - 1], kUntouched);
  EXPECT_THAT(bugIn(R"(%v:2 = kiln.read "y" %own : i64 -> ui32, ui32)"),
              HasSubstr("reads 8 bytes at byte 4 of 'y', which is misaligned"));
}

TEST_F(PerThread, CheckFindsADivergentBarrier) {
  EXPECT_THAT(bugIn("%low = kiln.compare lt %thread, %32 : ui32 scf.if %low { kiln.barrier }"),
              HasSubstr("misses a shuffle or a barrier"));
}

TEST_F(PerThread, ATileOperationIsACompilerBug) {
  EXPECT_THAT(llvm::toString(compile("%id:3 = kiln.grid %y, %y, %y").takeError()),
              HasSubstr("bug in Kiln, not in your kernel: 'kiln.grid' is left"));
}

TEST(CpuKernel, RefusesBytesThatAreNoObject) {
  EXPECT_THAT(llvm::toString(CpuKernel::load("not an object").takeError()),
              HasSubstr("cannot load code for the CPU"));
}

} // namespace
} // namespace kiln

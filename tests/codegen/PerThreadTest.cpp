// Runs hand-written per-thread programs on the CPU. Lowering never emits the faulty ones.

#include "codegen/Codegen.h"
#include "dialect/Context.h"
#include "runtime/device/cpu/Checker.h"
#include "runtime/device/cpu/CpuKernel.h"
#include "runtime/device/cpu/LinkedObject.h"
#include "support/CompilerBug.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"

#include <gmock/gmock.h>

#include <set>

namespace kiln {
namespace {

using runtime::CheckedTensor;
using runtime::CpuKernel;
using testing::ContainsRegex;
using testing::Each;
using testing::HasSubstr;

constexpr uint32_t kThreads = 64, kUntouched = 0xDEADBEEF;

/// Two warps, with a word of shared memory and a word of `y` for each thread.
class PerThread : public testing::Test {
protected:
  llvm::Expected<codegen::Artifact> compile(const std::string &body) {
    // The body starts on line 13.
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
    const auto module = mlir::parseSourceString<mlir::ModuleOp>(source, context.get(), "t");
    if (!module)
      return llvm::createStringError("the test's program is invalid");
    return codegen::generate(*module, support::Target::cpu());
  }

  std::unique_ptr<CpuKernel> load(const std::string &body) {
    const llvm::ExitOnError orExit;
    return orExit(CpuKernel::load(orExit(compile(body)).contents));
  }

  static std::string textOf(llvm::Error bug) {
    EXPECT_TRUE(!bug || bug.isA<support::CompilerBug>());
    return llvm::toString(std::move(bug));
  }

  std::string failureOf(const std::string &body) {
    return textOf(load(body)->run({1, 1, 1}, &address));
  }
  void run(const std::string &body) { EXPECT_EQ(failureOf(body), ""); }

  CheckedTensor viewOfY(int64_t extent, int64_t stride = 1) const {
    return {"y", CheckedTensor::Access::InOut, support::DType::U32, y.data(), {extent}, {stride}};
  }

  /// What a checked run says is the compiler's fault.
  std::string bugIn(const std::string &body, int64_t extent = kThreads, int64_t stride = 1) {
    return textOf(load(body)->runChecked({1, 1, 1}, &address, viewOfY(extent, stride)).takeError());
  }

  /// The same for one program of two blocks, which the compiler has no way to ask for.
  std::string bugInCluster(const std::string &body, std::optional<uint64_t> seed = std::nullopt) {
    const llvm::ExitOnError orExit;
    runtime::cpu::LinkedObject object;
    orExit(object.link(orExit(compile(body)).contents));
    support::host::Kernel kernel = object.kernel();
    kernel.launch.cluster = 2;
    const runtime::cpu::Job job{kernel, {1, 1, 1}, &address, seed};
    return textOf(runtime::cpu::Checker(job, viewOfY(2 * kThreads)).run().takeError());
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
  const auto kernel = load("kiln.write %slot : ui32, %4 : ui32 kiln.barrier\n" + kPublish + kFetch);
  // One warp runs first, and finds the old value.
  std::set<std::pair<uint32_t, uint32_t>> seen;
  for (uint64_t seed = 0; seed < 16; ++seed) {
    EXPECT_EQ(textOf(kernel->run({1, 1, 1}, &address, seed)), "");
    seen.insert({y[0], y[32]});
  }
  EXPECT_THAT(seen, testing::ElementsAre(std::pair(4U, 0U), std::pair(32U, 4U)));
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
  EXPECT_THAT(
      bugIn(kPublish + kFetch),
      ContainsRegex("t:13:[0-9]+: thread 32 of program 0 writes 4 bytes at byte 128 of shared "
                    "memory, which thread 0 read at t:15:[0-9]+ with no barrier between"));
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

/// A note that every thread does this to `y[0]`.
std::string note(const std::string &effect) {
  return "kiln.note " + effect + " \"y\" [%y] if [%always]\n";
}

TEST_F(PerThread, CheckFindsRacesBetweenThreadsOnATensor) {
  const std::string predicates = "%always = kiln.compare ge %thread, %0 : ui32 "
                                 "%last = kiln.constant 63 : ui32 "
                                 "%alone = kiln.compare eq %thread, %last : ui32\n";
  const std::string store = "kiln.write \"y\" %y : i64 if %alone, %4 : ui32\n";
  const std::string barrier = "kiln.barrier\n";
  EXPECT_THAT(bugIn(predicates + store + note("load")),
              ContainsRegex(R"(t:14:[0-9]+: thread 63 of program 0 writes y\[0\], which thread )"
                            R"([0-9]+ read at t:15:[0-9]+ with no barrier between)"));
  EXPECT_EQ(bugIn(predicates + store + barrier + note("load") + barrier + store + store), "");

  EXPECT_EQ(bugIn(predicates + note("atomic_add") + note("atomic_add")), "");
  EXPECT_THAT(bugIn(predicates + note("atomic_add") + note("atomic_max")),
              HasSubstr("thread 1 of program 0 adds to y[0], which thread 0 raised at t:15:"));
}

TEST_F(PerThread, CheckFindsCopiesThatAreAllStored) {
  EXPECT_THAT(bugIn(R"(kiln.write "y" %y : i64, %4 : ui32)"),
              HasSubstr("thread 1 of program 0 writes y[0], which thread 0 wrote"));
}

TEST_F(PerThread, CheckLetsAWideLoadPassOverAnotherThreadsElement) {
  EXPECT_EQ(bugIn(R"(
    %first = kiln.compare eq %thread, %0 : ui32
    kiln.note load "y" [%y] if [%first]
    %v:2 = kiln.read "y" %y : i64 if %first else %0, %0 : ui32, ui32 -> ui32, ui32
    kiln.write "y" %own : i64, %v#0 : ui32
  )"),
            "");
}

TEST_F(PerThread, AWarpThatSkipsABarrierIsADeadlock) {
  const std::string body =
      "%low = kiln.compare lt %thread, %32 : ui32\nscf.if %low { kiln.barrier }";
  const auto report = ContainsRegex(
      "t:2:[0-9]+: program 0 deadlocks, with warp 0 at the barrier at t:14:15; warp 1 at the end");
  EXPECT_THAT(failureOf(body), report);
  EXPECT_THAT(bugIn(body), report);
  run(kPublish + "kiln.barrier" + kFetch);
  EXPECT_EQ(y[0], 32U);
}

TEST_F(PerThread, WarpsAtDifferentBarriersAreADeadlock) {
  EXPECT_THAT(failureOf("%low = kiln.compare lt %thread, %32 : ui32\n"
                        "scf.if %low { kiln.barrier }\nelse { kiln.barrier }"),
              HasSubstr("warp 0 at the barrier at t:14:15; warp 1 at the barrier at t:15:8"));
}

TEST_F(PerThread, LanesAtDifferentPlacesAreADeadlock) {
  const std::string branch = "%low = kiln.compare lt %thread, %4 : ui32 scf.if %low {\n";
  const std::string shuffle = "%v = kiln.shuffle xor %4, %thread : ui32 -> ui32\n";
  EXPECT_THAT(bugIn(branch + shuffle + "}"),
              HasSubstr("deadlocks, with thread 0 at the shuffle at t:14:6, and thread 4 of the "
                        "same warp at the end"));
  EXPECT_THAT(failureOf(branch + shuffle + "} else {\n" + shuffle + "}"),
              testing::AllOf(HasSubstr("shuffle at t:14:6"), HasSubstr("shuffle at t:16:6")));
}

TEST_F(PerThread, EachBlockOfAClusterHasItsOwnSharedMemory) {
  for (uint64_t seed = 0; seed < 4; ++seed) {
    y.fill(kUntouched);
    EXPECT_EQ(bugInCluster(R"(
      %block = kiln.coordinate block_x
      %64 = kiln.constant 64 : ui32
      %base = kiln.binary mul %block, %64 : ui32
      %number = kiln.binary add %base, %thread : ui32
      kiln.write %slot : ui32, %number : ui32
      kiln.barrier
      %seen = kiln.read %partner_slot : ui32 -> ui32
      %swapped = kiln.shuffle xor %4, %seen : ui32 -> ui32
      %bytes = kiln.binary mul %number, %4 : ui32
      %wide = kiln.cast %bytes : ui32 to i64
      %place = kiln.binary add %y, %wide : i64
      kiln.write "y" %place : i64, %swapped : ui32
    )",
                           seed),
              "");
    for (uint32_t number = 0; number < 2 * kThreads; ++number)
      EXPECT_EQ(y[number], number ^ 32 ^ 4);
  }
}

TEST_F(PerThread, ABlocksBarrierNeitherOrdersNorAwaitsAnotherBlock) {
  EXPECT_THAT(bugInCluster(R"(kiln.barrier kiln.write "y" %own : i64, %4 : ui32 kiln.barrier)"),
              HasSubstr("thread 0 of block 1 of program 0 writes y[0], which thread 0 of block 0"));
  const std::string block = "%block = kiln.coordinate block_x ";
  EXPECT_EQ(bugInCluster(block + "%first = kiln.compare eq %block, %0 : ui32 "
                                 "scf.if %first { kiln.barrier }"),
            "");
  EXPECT_THAT(bugInCluster(block + "%limit = kiln.binary mul %block, %32 : ui32 "
                                   "%low = kiln.compare lt %thread, %limit : ui32\n"
                                   "scf.if %low { kiln.barrier }"),
              HasSubstr("warps 0, 1 of block 0 at the end; warp 0 of block 1 at the barrier at "
                        "t:14:15; warp 1 of block 1 at the end"));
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

// What Kiln asks of the driver, tested where there is no GPU.
#include "tests/runtime/Fork.h"
#include "tests/runtime/OnMockDriver.h"

#include <bit>

namespace kiln::test {
namespace {

using MockDriverTest = OnMockDriver;

TEST_F(MockDriverTest, PassesTheGridTheStreamAndTheParameters) {
  const Kernel unpacked = kernelFrom(kScaleSource, {.schedule = "pack=1"});
  unpacked.launch({input.view({3, 33}, {40, 1}), output.view({3, 33}), 0.5}, &driver.stream);
  const mock::Launch &launch = driver.launches.at(0);
  EXPECT_THAT(launch.grid, ElementsAre(3, 2, 1));
  EXPECT_EQ(launch.threads, 32);
  EXPECT_EQ(launch.stream, &driver.stream);
  EXPECT_EQ(launch.context, &driver.primaries[0]);
  EXPECT_THAT(launch.parameters, ElementsAre(addressOf(input), 40, addressOf(output), 33,
                                             std::bit_cast<uint32_t>(0.5F), 3, 33));
}

TEST_F(MockDriverTest, PassesTensorMapsLastAndGivesEachSmOneBlock) {
  const Kernel product = kernelFrom(
      "kernel product(a: bf16[M, 256], out c: f32[M, 256]):\n"
      "    grid(cdiv(M, 128))\n"
      "    rows, cols = 128 * program_id(0) + arange(128)[:, None], arange(256)[None, :]\n"
      "    total = zeros([128, 256], f32)\n"
      "    for start in range(0, 256, 64):\n"
      "        k = start + arange(64)\n"
      "        total = dot(load(a[rows, k[None, :]]), load(a[k[:, None], cols]), total)\n"
      "    store(c[rows, cols], total)\n");
  const int64_t sms = driver.gpus[0].smCount, rows = 128 * (sms + 5);
  const Array<float> a(rows * 128, Device::cuda()), c(rows * 256, Device::cuda());
  product.launch({Tensor(a.buffer, DType::BF16, {rows, 256}), c.view({rows, 256})});
  const mock::Launch &launch = driver.launches.at(0);
  EXPECT_THAT(launch.ptx, HasSubstr(".target sm_90a"));
  EXPECT_THAT(launch.grid, ElementsAre(sms, 1, 1));
  EXPECT_THAT(launch.parameters, ElementsAre(addressOf(a), addressOf(c), rows, addressOf(a),
                                             addressOf(a), addressOf(c)));
}

/// 32 programs of 32 elements share a block, so 33 take two.
TEST_F(MockDriverTest, LaunchesOneBlockForEachPackOfShortPrograms) {
  scale.launch({input.view({33, 2}), output.view({33, 2})});
  EXPECT_THAT(driver.launches.at(0).grid, ElementsAre(2, 1, 1));
  EXPECT_EQ(driver.launches.at(0).threads, 32);
}

TEST_F(MockDriverTest, FlattensATallGridAndSkipsAnEmptyOne) {
  const Kernel idle = kernelFrom("kernel idle(out y: f32[M, V], a: i64, b: i64, c: i64):\n"
                                 "    grid(a, b, c)\n"
                                 "    store(y[0, 0], 1.0)\n");
  idle.launch({y, 2, 65535, 3});
  idle.launch({y, 2, 0, 3});
  idle.launch({y, 2, 3, 65536});
  ASSERT_EQ(driver.launches.size(), 2);
  EXPECT_THAT(driver.launches[0].grid, ElementsAre(2, 65535, 3));
  EXPECT_THAT(driver.launches[1].grid, ElementsAre(6 * 65536, 1, 1));
}

TEST_F(MockDriverTest, OneCompileGivesEachBatchItsOwnShapeOfLaunch) {
  const Kernel totals = kernelFrom("kernel totals(x: f32[M, V], out y: f32[M, 1]):\n"
                                   "    grid(M)\n"
                                   "    row, total = program_id(0), 0.0\n"
                                   "    for start in spread(0, V, 256):\n"
                                   "        total += sum(load(x[row, start + arange(256)]))\n"
                                   "    store(y[row, 0], sum(total))\n");
  const Array<float> large{1 << 20, Device::cuda()}, sums{1 << 14, Device::cuda()};
  const auto argumentsFor = [&](int64_t rows, int64_t width) {
    return std::vector<Argument>{large.view({rows, width}), sums.view({rows, 1})};
  };
  const Prepared prepared = totals.prepare(argumentsFor(16, 4096));
  prepared.launch(argumentsFor(1, 1 << 20));
  prepared.launch(argumentsFor(1 << 14, 64));
  totals.launch(argumentsFor(1, 1 << 20));
  EXPECT_EQ(compiles(), 1);

  // The long row has the largest cluster. Each short one has a warp, in a block with others.
  for (size_t alone : {0, 2}) {
    EXPECT_THAT(driver.launches.at(alone).cluster, ElementsAre(8, 1, 1));
    EXPECT_THAT(driver.launches.at(alone).grid, ElementsAre(8, 1, 1));
  }
  EXPECT_EQ(driver.launches.at(1).threads, 32);
  EXPECT_LT(driver.launches.at(1).grid[0], 1 << 14);

  const Array<float> older{1 << 20, Device::cuda(1)}, olderSum{1, Device::cuda(1)};
  totals.launch({older.view({1, 1 << 20}), olderSum.view({1, 1})});
  EXPECT_THAT(driver.launches.at(3).grid, ElementsAre(1, 1, 1));
  EXPECT_THAT(driver.launches.at(3).ptx, Not(HasSubstr("cluster")));
}

TEST_F(MockDriverTest, CompilesForTheBestTargetOfEachGpu) {
  EXPECT_EQ(cudaDeviceCount(), 5);
  EXPECT_EQ(Device::cuda(1).name(), "Mock 1");
  for (auto [index, target] : {std::pair{0, "sm_90"}, {1, "sm_86"}, {3, "sm_120"}}) {
    const Array<float> memory(32, Device::cuda(index));
    scale.launch({memory.view({1, 32}), memory.view({1, 32})});
    EXPECT_THAT(driver.launches.back().ptx, HasSubstr(std::string(".target ") + target));
    EXPECT_EQ(driver.launches.back().context, &driver.primaries.at(index));
  }
  EXPECT_EQ(compiles(), 3); // The disk cache held the other targets' code, and did not offer it.
  EXPECT_THAT(failureOf([] { Device::cuda(2).target(); }, Status::System),
              HasSubstr("is sm_75, but Kiln needs sm_80 or later"));
  EXPECT_THAT(failureOf([] { Buffer(Device::cuda(5), 1); }), HasSubstr("there is no cuda:5"));
}

TEST_F(MockDriverTest, GpusThatDifferInTheirSmsShareNoCode) {
  launch();
  const Array<float> other(128, Device::cuda(4));
  setenv("KILN_LOG", "compile", 1);
  ::testing::internal::CaptureStderr();
  scale.launch({other.view({2, 64}), other.view({2, 64}), {"OFFSET", 0}});
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              HasSubstr("now the machine is sm_90 with 114 SMs and 204800 bytes"));
}

TEST_F(MockDriverTest, RefusesMemoryThatTheDeviceCannotReach) {
  launch();
  driver.launches.clear();
  const Array<float> host(128);
  const Array<float> far(128, Device::cuda(1));
  EXPECT_THAT(refusalOf(scale, {host.view({2, 64}), y}), HasSubstr("'x' is in host memory"));
  EXPECT_THAT(refusalOf(scale, {x, Tensor(host.data(), {2, 64}, Device::cuda()), {"OFFSET", 0}}),
              HasSubstr("'y' is in host memory"));
  EXPECT_THAT(refusalOf(scale, {x, far.view({2, 64})}), HasSubstr("'y' is memory of cuda:1"));
  EXPECT_THAT(refusalOf(scale, {host.view({2, 64}), Tensor(output.data(), {2, 64})}),
              HasSubstr("'y' is said to be on the CPU, but it is memory of cuda:0"));
  EXPECT_THAT(driver.launches, ElementsAre());

  driver.memory[addressOf(host)] = {512, CU_MEMORYTYPE_HOST, 0, &driver.primaries[0]};
  scale.launch({host.view({2, 64}), y});
  driver.memory.erase(addressOf(host));
  EXPECT_EQ(driver.launches.size(), 1);
}

TEST_F(MockDriverTest, RefusesACopyOrAnAllocationThatCannotBeMade) {
  Buffer host(Device::cpu(), 4);
  EXPECT_THAT(failureOf([&] { host.write(input.data(), 4); }),
              HasSubstr("on the CPU: it is memory of cuda:0"));
  EXPECT_THAT(failureOf([] { Buffer(Device::cuda(), size_t{1} << 56); }, Status::System),
              HasSubstr("cannot allocate 72057594037927936 bytes on cuda:0"));
}

TEST_F(MockDriverTest, TakesMemoryThatAGraphHasYetToAllocate) {
  const Array<float> unmapped(128);
  driver.stream.capturing = true;
  scale.launch({x, Tensor(unmapped.data(), {2, 64}, Device::cuda())}, &driver.stream);
  EXPECT_THAT(failureOf([&] { scale.launch({x, unmapped.view({2, 64})}, &driver.stream); }),
              HasSubstr("'y' is in host memory"));
  driver.stream.capturing = false;
  EXPECT_EQ(driver.launches.size(), 1);
}

TEST_F(MockDriverTest, StatesTheBlockSizeOnlyWhereTheRegistersMightNotFit) {
  kernelFrom(kScaleSource, {.warps = 8}).launch({x, y});
  kernelFrom(kScaleSource, {.warps = 16}).launch({x, y});
  EXPECT_THAT(driver.launches.at(0).ptx, HasSubstr("\n// .reqntid 256"));
  EXPECT_THAT(driver.launches.at(1).ptx, HasSubstr("\n.reqntid 512"));
}

TEST_F(MockDriverTest, UnloadsEvictedCodeButNeverCapturedCode) {
  setenv("KILN_CACHE_VARIANTS", "1", 1);
  const int before = driver.loaded;
  launch(1);
  launch(2);
  EXPECT_EQ(driver.loaded, before + 1);

  driver.stream.capturing = true;
  launch(3, &driver.stream);
  driver.stream.capturing = false;
  launch(4);
  clearCache();
  EXPECT_EQ(driver.loaded, before + 1);
}

TEST_F(MockDriverTest, APreparedLaunchOnlyLaunches) {
  const Prepared prepared = kernelFrom(kScaleSource, {.schedule = "pack=1"}).prepare({x, y});
  clearCache();
  const int before = driver.slowCalls;
  prepared.launch();
  prepared.launch({input.view({4, 32}), output.view({4, 32})});
  EXPECT_EQ(driver.slowCalls, before);
  EXPECT_THAT(driver.launches.at(1).grid, ElementsAre(4, 1, 1));
}

TEST_F(MockDriverTest, ReportsTheDriversErrorsAndGoesOn) {
  driver.nextLaunch = CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  EXPECT_EQ(failureOf([&] { launch(); }, Status::System),
            "cannot launch the kernel: a mock failure (CUDA_ERROR_MOCK, 701)");
  EXPECT_EQ(Device::cuda().time([&] { launch(); }), 0.25);
  EXPECT_EQ(driver.launches.size(), 1);
}

TEST_F(MockDriverTest, AForkedChildIsToldThatCudaIsItsParents) {
  launch();
  EXPECT_TRUE(passesInChild([&] {
    EXPECT_THAT(failureOf([&] { launch(); }, Status::System), HasSubstr("forked after CUDA"));
    const Array<float> host(ramp(32));
    scale.launch({host.view({1, 32}), host.view({1, 32})});
    EXPECT_EQ(host.read(), ramp(32, 2));
  }));
}

TEST_F(MockDriverTest, CachedLineInformationHoldsInAnyFolder) {
  const std::filesystem::path real = std::filesystem::canonical(writeFile("k.kiln", kScaleSource));
  for (const std::string path : {std::filesystem::relative(real), folder / "." / "k.kiln"}) {
    Module::fromFile(path).kernel().launch({x, y});
    EXPECT_THAT(driver.launches.back().ptx, HasSubstr("\"" + real.string() + "\""));
  }
  EXPECT_EQ(compiles(), 1);
}

} // namespace
} // namespace kiln::test

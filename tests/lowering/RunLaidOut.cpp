#include "tests/lowering/RunLaidOut.h"

#include "codegen/Codegen.h"
#include "dialect/Context.h"
#include "lowering/PassTable.h"
#include "lowering/ops/Models.h"
#include "runtime/device/Device.h"
#include "runtime/device/Target.h"
#include "runtime/device/cpu/CpuKernel.h"
#include "runtime/device/cuda/Assemble.h"
#include "runtime/device/cuda/LoadedKernel.h"
#include "support/Try.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/ScopeExit.h"

namespace kiln::lowering::test {
namespace {

llvm::Expected<codegen::Artifact> compile(const LaidOutRun &run, support::Target target) {
  const auto context = ir::createContext();
  mlir::DialectRegistry models;
  registerModels(models);
  context->appendDialectRegistry(models);
  auto module = mlir::parseSourceString<mlir::ModuleOp>(run.source, context.get());
  if (!module)
    return llvm::createStringError("the test's kernel is invalid");
  ir::KernelOp kernel = *module->getOps<ir::KernelOp>().begin();
  kernel.setWarps(run.warps);
  kernel.setChecked(!target.isGpu());

  target.machine.costs = run.costs;
  Report report;
  const auto comesBeforeLayouts = [](const Pass &pass) { return pass.form == Form::Tiles; };
  for (const Pass &pass : passTable().drop_while(comesBeforeLayouts))
    if (failed(pass.run(kernel, {target.machine}, report)) || failed(mlir::verify(kernel)))
      return llvm::createStringError(pass.name + " failed");
  return codegen::generate(*module, target);
}

llvm::Error runOnCpu(LaidOutRun &run, const codegen::Artifact &code) {
  const auto describe = [](const char *name, support::Access access, const Numbers &data) {
    return runtime::CheckedTensor{
        name, access, support::DType::I64, data.data(), {std::ssize(data)}, {1}};
  };
  const std::array<uint64_t, 2> addresses = {reinterpret_cast<uintptr_t>(run.x.data()),
                                             reinterpret_cast<uintptr_t>(run.y.data())};
  const auto kernel = KILN_TRY(runtime::CpuKernel::load(code.contents));
  return kernel
      ->runChecked(
          {1, 1, 1}, addresses.data(),
          {describe("x", support::Access::In, run.x), describe("y", support::Access::Out, run.y)})
      .takeError();
}

llvm::Error runOnGpu(LaidOutRun &run, const codegen::Artifact &code, kiln_device device) {
  namespace cuda = runtime::cuda;
  llvm::Expected<const cuda::Driver &> driver = cuda::Driver::get();
  if (!driver)
    return driver.takeError();
  cuda::ContextScope context(*driver);
  KILN_TRY(context.enterPrimary(device.index));
  const cuda::Cubin cubin = KILN_TRY(cuda::assembleWithDriver(*driver, code.contents));
  const auto kernel =
      KILN_TRY(cuda::LoadedKernel::load(*driver, cubin.bytes, code.entry, code.launch));
  KILN_TRY(kernel->loadIntoContext());

  const size_t xBytes = run.x.size() * sizeof(uint64_t), yBytes = run.y.size() * sizeof(uint64_t);
  void *x = KILN_TRY(runtime::allocate(device, xBytes + yBytes));
  const llvm::scope_exit releaseAtEnd([&] { runtime::release(device, x); });
  void *y = static_cast<char *>(x) + xBytes;
  KILN_TRY(runtime::zero(device, y, yBytes));
  KILN_TRY(runtime::copy(device, x, run.x.data(), xBytes));
  std::array parameters = {static_cast<void *>(&x), static_cast<void *>(&y)};
  KILN_TRY(kernel->launch({1, 1, 1}, code.launch, parameters.data(), nullptr));
  return runtime::copy(device, run.y.data(), y, yBytes);
}

} // namespace

llvm::Expected<support::LaunchShape> LaidOutRun::on(kiln_device device) {
  const support::Target target = KILN_TRY(runtime::targetOf(device));
  codegen::Artifact code = KILN_TRY(compile(*this, target));
  if (target.isGpu())
    code.launch.cluster = std::min(cluster, target.machine.maxCluster);
  KILN_TRY(target.isGpu() ? runOnGpu(*this, code, device) : runOnCpu(*this, code));
  return code.launch;
}

} // namespace kiln::lowering::test

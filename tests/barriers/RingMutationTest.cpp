// Deletes each kind of wait from a product's program, and requires that the CPU notices.

#include "codegen/Codegen.h"
#include "dialect/Context.h"
#include "dialect/Ops.h"
#include "kernels_dsl/frontend/Compile.h"
#include "kernels_dsl/frontend/Module.h"
#include "lowering/Pipeline.h"
#include "runtime/device/cpu/CpuKernel.h"

#include "mlir/IR/BuiltinOps.h"

#include <gtest/gtest.h>

#include <random>

namespace kiln::test {
namespace {

using support::Assumption;

constexpr const char *kSource = R"(
kernel k(a: i8[256, 192], b: i8[32, 192], out c: i32[256, 32]):
    schedule(warps=8, stages=3, pack=2)
    grid(2)
    rows, outputs = 128 * program_id(0) + arange(128)[:, None], arange(32)
    total = zeros([128, 32], i32)
    for start in range(0, 192, 32):
        k = start + arange(32)[None, :]
        total = dot(load(a[rows, k]), transpose(load(b[outputs[:, None], k])), total)
    store(c[rows, outputs[None, :]], total)
)";
constexpr int64_t kRows = 256, kColumns = 32, kDepth = 192;
constexpr uint64_t kSeeds = 4;

const llvm::ExitOnError orExit;

int64_t rowLengthOf(llvm::StringRef tensor) { return tensor == "c" ? kColumns : kDepth; }

/// A wait for an empty stage takes the opposite of its lap.
bool awaitsEmptyStage(mlir::Operation *op) {
  auto wait = mlir::dyn_cast<ir::GateWaitOp>(op);
  return wait && ir::definedAs(ir::BinaryKind::Xor, wait.getParity());
}

bool awaitsFullStage(mlir::Operation *op) {
  return mlir::isa<ir::GateWaitOp>(op) && !awaitsEmptyStage(op);
}

using Victims = llvm::function_ref<bool(mlir::Operation *)>;

class Ring {
public:
  explicit Ring(llvm::StringRef machine)
      : target(support::Target::cpu(*support::Machine::named(machine))) {
    const auto parsed = orExit(frontend::Module::fromSource(kSource, "ring.kiln"));
    lowering::Options options{target.machine};
    options.schedule =
        orExit(frontend::compile(parsed->kernels().front(), {}, {}, *module)).schedule;
    std::vector<Assumption> assumptions;
    ir::KernelOp kernel = *module->getOps<ir::KernelOp>().begin();
    for (const support::Argument &argument : kernel.describeArguments())
      assumptions.push_back(argument.role == support::Argument::Role::Address
                                ? Assumption{Assumption::Kind::MultipleOf, 16}
                                : Assumption{Assumption::Kind::Equals,
                                             argument.axis == 0 ? rowLengthOf(argument.name) : 1});
    options.assumptions = assumptions;
    orExit(lowering::lower(*module, options, lowering::Stage::Thread));
  }

  bool isRightWithout(Victims isVictim) const {
    const mlir::OwningOpRef<mlir::ModuleOp> mutant = module.get().clone();
    mutant.get().walk([&](mlir::Operation *op) {
      if (!isVictim(op))
        return;
      op->replaceAllUsesWith(op->getOperands().take_front(op->getNumResults()));
      op->erase();
    });
    const codegen::Artifact artifact = orExit(codegen::generate(*mutant, target));
    const auto code = orExit(runtime::CpuKernel::load(artifact.contents));
    return llvm::all_of(llvm::seq(kSeeds),
                        [&](uint64_t seed) { return isRight(artifact, *code, seed); });
  }

private:
  static bool isRight(const codegen::Artifact &artifact, const runtime::CpuKernel &code,
                      uint64_t seed) {
    std::vector<int8_t> a(kRows * kDepth), b(kColumns * kDepth);
    std::vector<int32_t> c(kRows * kColumns), expected = c;
    std::mt19937 random(seed);
    for (std::vector<int8_t> *operand : {&a, &b})
      std::ranges::generate(*operand, [&] { return static_cast<int8_t>(random()); });
    for (auto [at, sum] : llvm::enumerate(expected))
      for (int64_t k = 0; k < kDepth; ++k)
        sum += a[at / kColumns * kDepth + k] * b[at % kColumns * kDepth + k];

    std::vector<uint64_t> slots;
    for (const void *data : std::array<const void *, 3>{a.data(), b.data(), c.data()})
      slots.push_back(reinterpret_cast<uintptr_t>(data));
    const auto maps = llvm::map_to_vector<3>(artifact.maps, [&](const support::TensorMap &map) {
      const int64_t length = rowLengthOf(map.tensor);
      return *map.bind(slots[map.tensor[0] - 'a'], {map.tensor == "b" ? kColumns : kRows, length},
                       {length, 1});
    });
    for (const support::BoundMap &map : maps)
      slots.push_back(reinterpret_cast<uintptr_t>(&map));
    return !llvm::errorToBool(code.run({2, 1, 1}, slots.data(), seed)) && c == expected;
  }

  const support::Target target;
  const std::unique_ptr<mlir::MLIRContext> context = ir::createContext();
  mlir::OwningOpRef<mlir::ModuleOp> module =
      mlir::ModuleOp::create(mlir::UnknownLoc::get(context.get()));
};

TEST(Rings, NeedEachOfTheirWaits) {
  for (const char *machine : {"sm_90a", "sm_90"}) {
    SCOPED_TRACE(machine);
    const Ring ring(machine);
    EXPECT_TRUE(ring.isRightWithout([](mlir::Operation *) { return false; }));
    EXPECT_FALSE(ring.isRightWithout(awaitsFullStage));
    EXPECT_FALSE(ring.isRightWithout(awaitsEmptyStage));
    EXPECT_FALSE(ring.isRightWithout(llvm::IsaPred<ir::GateArriveOp>));
    EXPECT_FALSE(ring.isRightWithout(llvm::IsaPred<ir::BarrierOp>));
  }
}

TEST(Rings, OfChunksMustFollowTheirCopies) {
  EXPECT_FALSE(Ring("sm_90").isRightWithout(llvm::IsaPred<ir::GateFollowOp>));
}

TEST(Rings, OfBoxesMustWaitForTheirProductsAndStores) {
  const Ring ring("sm_90a");
  EXPECT_FALSE(ring.isRightWithout([](mlir::Operation *op) {
    auto wait = mlir::dyn_cast<ir::GroupWaitOp>(op);
    return wait && wait.getPending() > 0;
  }));
  EXPECT_FALSE(ring.isRightWithout([](mlir::Operation *op) {
    return mlir::isa<ir::DrainOp>(op) && !mlir::isa<ir::KernelOp>(op->getParentOp());
  }));
}

} // namespace
} // namespace kiln::test

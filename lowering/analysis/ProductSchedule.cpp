// The numbers here were fitted on an H100, to square and skinny products and to attention.

#include "lowering/analysis/ProductSchedule.h"

#include "lowering/analysis/DefaultSchedule.h"
#include "lowering/analysis/SharedPlacement.h"

#include <cmath>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

constexpr unsigned kGroupWarps = 1U << kGroupWarpBits;
/// A warp is worth having for this many sums a thread, and a thread should hold no more than these.
constexpr int64_t kFewestSums = 8, kMostSums = 128, kMostFmaSums = 64;
/// Narrower lines have no swizzle, and a group that takes fewer columns is no faster.
constexpr int64_t kFewestWgmmaColumns = 16, kFewestGroupColumns = 64;
constexpr int64_t kMmaColumns = 8;
/// What a loop of products usually needs beside its sums.
constexpr int64_t kUsualRegisters = 56;
constexpr unsigned kMostBlocks = 3, kUsualStages = 3;
constexpr unsigned kMostBytesForResults = 16 << 10;

Obstacle whyNotWgmma(const ProductShape &shape, unsigned warps, const Machine &machine) {
  if (!machine.features.hasWarpgroups)
    return machine.isa.capability == 90 ? "wgmma and the TMA need the target sm_90a" : "";
  if (shape.m < kBandRows || shape.n < kFewestWgmmaColumns)
    return "wgmma takes at least 64 rows and 16 columns";
  return warps < kGroupWarps ? "wgmma takes at least 4 warps" : "";
}

bool isByFma(const ProductShape &shape) { return shape.elementBytes == sizeof(float); }

/// How often `size` can be halved, up to `most` times, and stay at least `least`.
unsigned halvings(int64_t size, int64_t least, unsigned most) {
  return std::min(llvm::Log2_64(std::max<int64_t>(size / least, 1)), most);
}

/// The most that the products of one block of operations take in one thread.
int64_t sumsOfThread(KernelOp kernel) {
  DenseMap<Block *, int64_t> sums;
  int64_t most = 0;
  kernel.walk([&](MultiplyOp op) {
    most = std::max(most, sums[op->getBlock()] += 1 << op.getLayout().getRegisters().size());
  });
  return most;
}

} // namespace

ProductShape shapeOfProduct(Operation *product) {
  const ArrayRef<int64_t> result = shapeOf(product->getResult(0).getType());
  const auto withSecond = [&](auto b) {
    return ProductShape{result[0], result[1], b.getShape()[0],
                        byteSize(dtypeOf(b.getElementType()))};
  };
  if (auto dot = dyn_cast<DotOp>(product))
    return withSecond(dot.getB().getType());
  return withSecond(cast<MultiplyOp>(product).getB().getType());
}

unsigned warpsForProducts(KernelOp kernel, const Machine &machine) {
  int64_t warps = 1;
  const auto need = [&](int64_t elements, int64_t each, int64_t most) {
    const int64_t enough = llvm::bit_ceil(llvm::divideCeil(elements, each * kWarpSize));
    warps = std::max(warps, std::min(enough, most));
  };
  DenseMap<Block *, int64_t> together;
  kernel.walk([&](DotOp dot) {
    const ProductShape shape = shapeOfProduct(dot);
    need(std::max(shape.m, isByFma(shape) ? 1 : kWarpRows) * shape.n, kFewestSums, kGroupWarps);
    need(together[dot->getBlock()] += shape.m * shape.n, isByFma(shape) ? kMostFmaSums : kMostSums,
         2 * kGroupWarps);
    // Two groups share their second operand, and one's products hide the other's arithmetic.
    if (!isByFma(shape) && machine.features.hasWarpgroups &&
        whyNotWgmma(shape, kGroupWarps, machine).empty())
      warps = std::max<int64_t>(warps, (shape.m > kBandRows ? 2 : 1) * kGroupWarps);
  });
  need(DemandMeter(kernel).within(kernel).largestTile, kMostSums, kMaxWarps);
  return warps;
}

ProductPlan ProductPlan::of(DotOp dot, unsigned warpBits, bool keepsRows, const Machine &machine) {
  const ProductShape shape = shapeOfProduct(dot);
  if (isByFma(shape))
    return {Multiplier::Fma, fmaLayout(shape, warpBits), "the tensor cores take bf16, f16 and i8"};

  const Obstacle obstacle = whyNotWgmma(shape, 1U << warpBits, machine);
  const bool isByGroups = machine.features.hasWarpgroups && obstacle.empty();
  unsigned rowBits = halvings(shape.m, kWarpRows, warpBits);
  // A warp reads least for its share of the result when that is square.
  while (!isByGroups && !keepsRows && rowBits > 0 &&
         shape.m >> rowBits < shape.n >> (warpBits - rowBits + 1))
    --rowBits;
  const unsigned columnBits =
      halvings(shape.n, isByGroups ? kFewestGroupColumns : kMmaColumns, warpBits - rowBits);
  return {isByGroups ? Multiplier::Wgmma : Multiplier::Mma,
          tensorCoreLayout(shape, rowBits, columnBits, warpBits), obstacle};
}

unsigned bytesForResults(KernelOp kernel) {
  int64_t bytes = kLeastExchangeBytes;
  kernel.walk([&](MultiplyOp op) { bytes = std::max(bytes, bytesOf(op) / 2); });
  return std::min<int64_t>(bytes, kMostBytesForResults);
}

unsigned stagesOfRings(KernelOp kernel, const RingedLoop &loop, unsigned asked,
                       const Machine &machine) {
  const auto fitting = [&](unsigned blocks, unsigned spare) {
    const unsigned room = machine.sharedBytesOfEach(blocks) - spare;
    return room < loop.heldBytes
               ? 0
               : std::min(1 + (room - loop.heldBytes) / loop.stageBytes, kMaxStages);
  };
  // Blocks that share an SM hide each other's starts and ends, but each must still be well ahead.
  const unsigned warps = *kernel.getWarps();
  const auto wanted = [&](unsigned blocks) {
    if (blocks > 1 && loop.runsOn) // It holds two stages at once, and does well alone.
      return warps > kGroupWarps ? UINT_MAX : kUsualStages + 2;
    // A lone group that waits for its products leaves the tensor cores idle in between.
    const bool needsCompany = blocks == 2 && warps == kGroupWarps && holdsAny<SettleOp>(kernel);
    return needsCompany ? 2 : std::max(blocks + 1, kUsualStages);
  };
  const int64_t registers = sumsOfThread(kernel) + kUsualRegisters;
  for (unsigned blocks = kMostBlocks; blocks > 0 && !asked; --blocks)
    if (const unsigned stages = fitting(blocks, bytesForResults(kernel));
        stages >= wanted(blocks) && registers <= registersAllowed(machine, warps, blocks))
      return stages;
  return std::min(fitting(1, kLeastExchangeBytes), asked ? asked : kUsualStages);
}

bool hasRegistersFor(KernelOp kernel, int64_t bytes, const Machine &machine) {
  const unsigned warps = *kernel.getWarps();
  return sumsOfThread(kernel) + kUsualRegisters + kRegistersBesideSums +
             registersFor(bytes, warps) <=
         registersAllowed(machine, warps);
}

std::optional<unsigned> registersOfProducts(KernelOp kernel, const Machine &machine) {
  const unsigned warps = *kernel.getWarps(), blocks = SharedRoom(kernel, machine).blocksPerSm();
  const int64_t most = registersAllowed(machine, warps);
  return registersAllowed(machine, warps, blocks) == most ? std::optional(most) : std::nullopt;
}

int64_t bandHeight(const ProductShape &shape, const Machine &machine) {
  const double square = std::sqrt(static_cast<double>(machine.smCount * shape.n) / shape.m);
  return llvm::bit_floor(std::max<uint64_t>(std::lround(square), 1));
}

} // namespace kiln::lowering

#include "lowering/passes/ProductPasses.h"

#include "dialect/Teams.h"
#include "lowering/analysis/CounterSlice.h"
#include "lowering/analysis/Divergence.h"
#include "lowering/analysis/ProductSchedule.h"
#include "lowering/analysis/Provenance.h"
#include "lowering/analysis/SharedPlacement.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

constexpr unsigned kAxes = 3;

/// Programs are numbered down `height` places of one axis, then along a second, then down the rest
/// of the first, and last along the third. With no limit on the height, that is the grid's own
/// order.
struct Bands {
  std::array<unsigned, kAxes> axes = {0, 1, 2};
  int64_t height = INT32_MAX;
};

/// Whether what is written to a buffer, or held in a tile, depends on `place`.
bool dependsOn(Value operand, Value place) {
  const auto isFromPlace = [&](Value value) {
    return isComputedFrom(value, [&](Value source) { return source == place; });
  };
  if (isTile(operand))
    return isFromPlace(operand);
  return llvm::any_of(operand.getUsers(), [&](Operation *user) {
    return isa<SharedStoreOp, FetchOp, FetchBoxOp>(user) &&
           llvm::any_of(user->getOperands(), isFromPlace);
  });
}

/// For the first product in a loop whose operands each follow an axis that the other does not.
std::optional<Bands> findBands(KernelOp kernel, GridOp grid, const Machine &machine) {
  std::optional<Bands> bands;
  kernel.walk([&](MultiplyOp product) {
    std::optional<unsigned> down, along;
    for (unsigned axis = 0; axis < kAxes && !bands && loopDepth(product) > 0; ++axis) {
      const bool movesRows = dependsOn(product.getA(), grid->getResult(axis));
      if (movesRows != dependsOn(product.getB(), grid->getResult(axis)))
        (movesRows ? down : along) = axis;
    }
    if (down && along)
      bands = {{*down, *along, kAxes - *down - *along},
               bandHeight(shapeOfProduct(product), machine)};
  });
  return bands;
}

/// Nothing else hides a lone block's start and end. But a fixed share of the programs is fair only
/// if they all take as long. Chunks' addresses leave no registers for a loop over programs.
bool gainsByPersisting(KernelOp kernel, const Machine &machine) {
  const Divergence divergence(kernel);
  const auto isEven = [&](scf::ForOp loop) {
    return !divergence.contains(loop.getLowerBound()) && !divergence.contains(loop.getUpperBound());
  };
  const auto loops = kernel.getOps<scf::ForOp>();
  return SharedRoom(kernel, machine).blocksPerSm() == 1 && llvm::all_of(loops, isEven) &&
         llvm::any_of(loops, holdsAny<FetchBoxOp>);
}

/// The place of the program with this number. All fit a `ui32`, which divides far faster.
SmallVector<Value> buildPlace(TileBuilder &builder, const Bands &bands, ValueRange sizes,
                              Value number) {
  const auto divide = [&](Value dividend, Value divisor) {
    const Value quotient = builder.binary(BinaryKind::FloorDiv, dividend, divisor);
    return std::pair(quotient, builder.sub(dividend, builder.mul(quotient, divisor)));
  };
  const auto [down, along, last] = bands.axes;
  const Value rows = builder.cast(sizes[down], DType::U32);
  const Value columns = builder.cast(sizes[along], DType::U32);
  Value plane = builder.constant(DType::U32, 0), inPlane = builder.cast(number, DType::U32);
  if (constantOf(sizes[last]) != 1)
    std::tie(plane, inPlane) = divide(inPlane, builder.mul(rows, columns));
  const Value height = builder.binary(BinaryKind::Min, rows, bands.height);
  const auto [band, inBand] = divide(inPlane, builder.mul(height, columns));
  const Value top = builder.mul(band, height);
  const auto [column, row] =
      divide(inBand, builder.binary(BinaryKind::Min, builder.sub(rows, top), height));

  SmallVector<Value> place(kAxes);
  place[down] = builder.cast(builder.add(top, row), DType::I64);
  place[along] = builder.cast(column, DType::I64);
  place[last] = builder.cast(plane, DType::I64);
  return place;
}

/// The last view or the grid, if nothing before it reads the program's place. Otherwise null.
Operation *findEndOfHeader(KernelOp kernel, GridOp grid) {
  Block &body = *kernel.getBody();
  Operation *end = &*llvm::find_if(llvm::reverse(body), llvm::IsaPred<ViewOp, GridOp>);
  const auto comesAfter = [&](Operation *user) {
    return end->isBeforeInBlock(body.findAncestorOpInBlock(*user));
  };
  return llvm::all_of(grid->getUsers(), comesAfter) ? end : nullptr;
}

} // namespace

void orderPrograms(KernelOp kernel, const Options &options, Report &report) {
  // A checked run must know each access's program, and teams have their own way with blocks.
  if (!holdsAny<MultiplyOp>(kernel) || kernel.getOps<GridOp>().empty() || kernel.getChecked() ||
      hasSpreadLoop(kernel))
    return;
  GridOp grid = *kernel.getOps<GridOp>().begin();
  const unsigned pack = options.schedule.pack;
  const bool persists = pack ? pack > 1 : gainsByPersisting(kernel, options.machine);
  const std::optional<Bands> bands = findBands(kernel, grid, options.machine);
  Operation *header = findEndOfHeader(kernel, grid);
  if (!header || (!persists && !bands))
    return;
  report.bandHeight = bands ? bands->height : 0;

  Block &body = *kernel.getBody();
  Operation *first = header->getNextNode();
  TileBuilder builder(first);
  builder.setLoc(grid.getLoc());
  const SmallVector<Value> sizes(grid.getOperands());
  Value number;
  if (persists) {
    const Value programs = builder.mul(builder.mul(sizes[0], sizes[1]), sizes[2]);
    const Value one = builder.constant(DType::I64, 1);
    const Value blocks =
        pack ? builder.binary(BinaryKind::FloorDiv, builder.add(programs, pack - 1), pack)
             : builder.binary(BinaryKind::Min, programs, options.machine.smCount);
    pack ? kernel.setPack(pack) : kernel.setPersistentBlocks(options.machine.smCount);
    const Value block = GridOp::create(builder, blocks, one, one).getX();
    auto loop = scf::ForOp::create(builder, block, programs, blocks);
    markProgramLoop(loop);
    loop.getBody()->getOperations().splice(loop.getBody()->begin(), body.getOperations(),
                                           first->getIterator(), body.end());
    builder.setInsertionPoint(first);
    number = loop.getInductionVar();
  } else {
    auto launched = cast<GridOp>(builder.clone(*grid));
    const Value row = builder.add(builder.mul(launched.getZ(), sizes[1]), launched.getY());
    number = builder.add(builder.mul(row, sizes[0]), launched.getX());
  }
  grid->replaceAllUsesWith(buildPlace(builder, bands.value_or(Bands()), sizes, number));
  grid.erase();
}

} // namespace kiln::lowering

// A GPU starts about one block a cycle, so a program that moves a few hundred bytes cannot keep
// memory busy. This pass vectorises a kernel over `pack` programs, which Triton users do by hand:
//
//     row = program_id(0)                  row = program_id(0) * 16 + arange(16)[:, None]
//     v = load(x[row, cols])               v = load(x[row, cols[None, :]], mask=row < M)
//     store(y[row], sum(v))                store(y[row], sum(v, axis=1), mask=row < M)
//
// What diverges gains a leading axis, and the rest is computed once for all. A leading axis takes
// the highest bits of a flat index, so each reduction and scan keeps its order, and its bits.

#include "lowering/passes/SchedulePasses.h"

#include "dialect/ControlFlow.h"
#include "dialect/TileBuilder.h"
#include "dialect/Work.h"
#include "lowering/analysis/DefaultSchedule.h"
#include "lowering/analysis/Divergence.h"
#include "lowering/analysis/IndexAnalysis.h"
#include "lowering/passes/Passes.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// A thread's code grows with the programs that it serves, and stops at this many instructions.
constexpr int64_t kMaxPackedLength = 60'000;

/// The axes of the grid along which programs differ, from the one that moves the largest access
/// least. Programs that are numbered in this order are neighbours in memory.
SmallVector<unsigned, 3> axesByStep(KernelOp kernel, GridOp grid) {
  auto axes = llvm::filter_to_vector<3>(
      llvm::seq(3U), [&](unsigned axis) { return constantOf(grid.getOperand(axis)) != 1; });
  AccessOpInterface largest;
  kernel.walk([&](AccessOpInterface access) {
    if (!largest ||
        elementCount(access.getData().getType()) > elementCount(largest.getData().getType()))
      largest = access;
  });
  if (axes.size() < 2 || !largest)
    return axes;

  const IndexAnalysis analysis(kernel);
  const auto stepOf = [&](unsigned axis) {
    size_t axesAfter = 0;
    for (Value index : llvm::reverse(largest.getIndices())) {
      const std::optional<LinearForm> &origin = analysis[index].origin;
      if (const int64_t step = origin ? origin->coefficientOf(grid.getResult(axis)) : 0)
        return std::pair(axesAfter, llvm::AbsoluteValue(step));
      ++axesAfter;
    }
    return std::pair(axesAfter, uint64_t{0});
  };
  std::ranges::sort(axes, {}, [&](unsigned axis) { return std::pair(stepOf(axis), axis); });
  return axes;
}

class Packer {
public:
  Packer(const Divergence &divergence, int64_t pack) : divergence(divergence), pack(pack) {}

  void run(KernelOp kernel, GridOp grid) {
    const auto body = llvm::make_range(++grid->getIterator(), kernel.getBody()->end());
    const auto ops = llvm::to_vector(llvm::make_pointer_range(body));
    exists = packGrid(grid, axesByStep(kernel, grid));
    for (Operation *op : ops)
      rewrite(op, exists);
  }

private:
  Value packGrid(GridOp grid, ArrayRef<unsigned> axes);
  /// `active` tells, for each program, whether it gets to `op`.
  void rewrite(Operation *op, Value active);
  void rewriteBlock(Block &block, Value active);
  void packAccess(AccessOpInterface access, Value active);
  void packPure(Operation *op);
  void convertBranch(scf::IfOp branch, Value active);

  SmallVector<int64_t> packedShape(ArrayRef<int64_t> shape) const {
    return llvm::to_vector(llvm::concat<const int64_t>(ArrayRef(pack), shape));
  }
  /// Gives a value its leading axis, in place.
  void addAxis(Value value);
  /// `value` if it has the leading axis, and else a copy for each program.
  Value packed(TileBuilder &builder, Value value) const;
  void packOperand(OpOperand &use) const;
  /// Stretches each program's scalar to a tile of `shape`, which has the leading axis.
  static Value stretch(TileBuilder &builder, Value scalars, ArrayRef<int64_t> shape);
  void replace(Value value, Value replacement);

  const Divergence &divergence;
  const int64_t pack;
  DenseSet<Value> haveAxis;
  Value exists; ///< For each of a block's programs, whether the grid has it.
};

void Packer::addAxis(Value value) {
  value.setType(TileType::get(packedShape(shapeOf(value.getType())), elementOf(value.getType())));
  haveAxis.insert(value);
}

Value Packer::packed(TileBuilder &builder, Value value) const {
  if (haveAxis.contains(value))
    return value;
  const SmallVector<int64_t> shape = packedShape(shapeOf(value.getType()));
  SmallVector<int64_t> ofOne = shape;
  ofOne.front() = 1;
  return builder.broadcast(builder.reshape(value, ofOne), shape);
}

void Packer::packOperand(OpOperand &use) const {
  TileBuilder builder(use.getOwner());
  use.set(packed(builder, use.get()));
}

Value Packer::stretch(TileBuilder &builder, Value scalars, ArrayRef<int64_t> shape) {
  SmallVector<int64_t> column(shape.size(), 1);
  column.front() = shape.front();
  return builder.broadcast(builder.reshape(scalars, column), shape);
}

void Packer::replace(Value value, Value replacement) {
  value.replaceAllUsesWith(replacement);
  haveAxis.insert(replacement);
}

/// Makes the grid one of blocks, as `LaunchShape::blocksFor` counts them. Gives the programs of a
/// block that exist.
Value Packer::packGrid(GridOp grid, ArrayRef<unsigned> axes) {
  TileBuilder builder(grid);
  const Value one = builder.constant(DType::I64, 1);
  Value programs = one;
  for (Value size : grid.getOperands())
    programs = builder.mul(programs, size);
  const Value blocks = builder.binary(BinaryKind::FloorDiv, builder.add(programs, pack - 1), pack);
  const Value block = GridOp::create(builder, grid.getResultTypes(), blocks, one, one).getX();
  const Value number =
      builder.add(builder.broadcast(builder.mul(block, pack), pack), builder.iota(pack));

  // A grid has under 2^31 programs, so the divisions can be narrow.
  Value rest = axes.size() > 1 ? builder.cast(number, DType::U32) : number;
  for (unsigned axis : axes) {
    Value id = rest;
    if (axis != axes.back()) {
      const Value size = builder.broadcast(builder.cast(grid.getOperand(axis), DType::U32), pack);
      rest = builder.binary(BinaryKind::FloorDiv, id, size);
      id = builder.sub(id, builder.mul(rest, size));
    }
    replace(grid.getResult(axis), builder.cast(id, DType::I64));
  }
  for (Value id : grid.getResults())
    id.replaceAllUsesWith(builder.constant(DType::I64, 0));
  return builder.compare(Predicate::Lt, number, builder.broadcast(programs, pack));
}

void Packer::rewriteBlock(Block &block, Value active) {
  for (Operation &op : llvm::make_early_inc_range(block))
    rewrite(&op, active);
}

void Packer::rewrite(Operation *op, Value active) {
  const auto diverges = [&](Value value) { return divergence.contains(value); };
  if (auto access = dyn_cast<AccessOpInterface>(op)) {
    // Each program makes its own writes, even where all are alike, as those of an atomic may be.
    if (access.getWrittenData() || diverges(access.getData()))
      packAccess(access, active);
    return;
  }
  if (auto branch = dyn_cast<scf::IfOp>(op); branch && haveAxis.contains(branch.getCondition()))
    return convertBranch(branch, active);
  if (!isControlFlow(op) && !op->hasTrait<OpTrait::IsTerminator>()) {
    if (llvm::any_of(op->getResults(), diverges))
      packPure(op);
    return;
  }

  for (OpOperand &use : op->getOpOperands())
    if (llvm::any_of(forwardedTo(use), diverges))
      packOperand(use);
  for (Region &region : op->getRegions())
    for (Block &block : region) {
      for (Value argument : llvm::make_filter_range(block.getArguments(), diverges))
        addAxis(argument);
      rewriteBlock(block, active);
    }
  for (Value result : llvm::make_filter_range(op->getResults(), diverges))
    addAxis(result);
}

void Packer::packAccess(AccessOpInterface access, Value active) {
  for (OpOperand &use : access->getOpOperands().drop_front())
    packOperand(use);
  for (Value result : access->getResults())
    addAxis(result);
  TileBuilder builder(access);
  const Type type = access.getData().getType();
  access.getMaskMutable().assign(
      builder.both(access.getMask(), stretch(builder, active, shapeOf(type))));

  // Programs past the end compute on ones, since zeros and infinities make a division slow.
  if (auto load = dyn_cast<LoadOp>(*access); load && isFloat(dtypeOf(type))) {
    const Value other = load.getOther() ? load.getOther() : builder.constant(type, 0);
    load.getOtherMutable().assign(
        builder.select(stretch(builder, exists, shapeOf(type)), other, builder.constant(type, 1)));
  }
}

void Packer::packPure(Operation *op) {
  for (OpOperand &use : op->getOpOperands())
    packOperand(use);
  for (Value result : op->getResults())
    addAxis(result);

  TileBuilder builder(op);
  const Value input = op->getOperand(0), result = op->getResult(0);
  const auto shifted = [](ArrayRef<int64_t> axes) {
    return llvm::map_to_vector(axes, [](int64_t axis) { return axis + 1; });
  };
  const auto afterZero = [](ArrayRef<int64_t> numbers) {
    SmallVector<int64_t> all{0};
    all.append(numbers.begin(), numbers.end());
    return all;
  };
  TypeSwitch<Operation *>(op)
      .Case([&](SplatOp) { replace(result, stretch(builder, input, shapeOf(result.getType()))); })
      .Case([&](ToScalarOp) { replace(result, builder.reshape(input, pack)); })
      .Case([&](TransposeOp each) { each.setOrder(afterZero(shifted(each.getOrder()))); })
      .Case([&](SliceOp each) { each.setOffsets(afterZero(each.getOffsets())); })
      .Case([&](ReduceOp each) { each.setAxes(shifted(each.getAxes())); })
      .Case<ScanOp, TakeOp>([](auto each) { each.setAxis(each.getAxis() + 1); });
}

/// Runs both sides, each with the accesses of the other's programs masked. This is if-conversion.
void Packer::convertBranch(scf::IfOp branch, Value active) {
  TileBuilder builder(branch);
  const Value condition = branch.getCondition();
  for (Region &side : branch->getRegions()) {
    if (side.empty())
      continue;
    const Value takesSide =
        &side == &branch.getThenRegion() ? condition : builder.unary(UnaryKind::Not, condition);
    rewriteBlock(side.front(), builder.bitAnd(active, takesSide));
    for (Operation &op : llvm::make_early_inc_range(side.front().without_terminator()))
      op.moveBefore(branch);
  }
  for (OpResult result : branch.getResults()) {
    const Value ifTrue = branch.thenYield().getOperand(result.getResultNumber());
    const Value ifFalse = branch.elseYield().getOperand(result.getResultNumber());
    const Value chooses = stretch(builder, condition, shapeOf(ifTrue.getType()));
    replace(result, builder.select(chooses, ifTrue, ifFalse));
  }
}

/// The most programs whose tiles, registers and code stay within bounds.
int64_t mostPrograms(KernelOp kernel, GridOp grid, const Demands &demands, unsigned warps) {
  const int64_t elements = std::min(kMaxTileElements, kMaxElementsPerThread * kWarpSize * warps);
  int64_t most = std::min(elements / demands.largestTile, kMaxPackedLength / codeLength(kernel, 1));
  int64_t programs = 1;
  for (Value size : grid.getOperands())
    programs *= std::clamp<int64_t>(constantOf(size).value_or(kMaxPack), 1, kMaxPack);
  return std::min(std::bit_floor<uint64_t>(most), std::bit_ceil<uint64_t>(programs));
}

} // namespace

void packPrograms(KernelOp kernel, const Options &options) {
  const Schedule &asked = options.schedule;
  if (kernel.getOps<GridOp>().empty() || asked.pack == 1 || (!asked.pack && options.keepsRecipe) ||
      holdsAny<MultiplyOp>(kernel))
    return;
  GridOp grid = *kernel.getOps<GridOp>().begin();
  const Demands demands = DemandMeter(kernel).within(kernel);
  const int64_t wanted = asked.pack ? asked.pack : defaultPack(demands, asked.warps);
  if (wanted == 1)
    return;
  const Divergence divergence(kernel);
  const int64_t pack =
      std::min(wanted, mostPrograms(kernel, grid, demands, asked.warps ? asked.warps : kMaxWarps));
  if (pack < 2 || !divergence.allowsLockStep())
    return;

  Packer(divergence, pack).run(kernel, grid);
  kernel.setPack(pack);
  // What was replaced stays until now, so that no new value takes the address of one that diverged.
  eliminateDeadValues(kernel);
  simplify(kernel);
}

} // namespace kiln::lowering

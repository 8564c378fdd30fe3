#include "lowering/passes/ProductPasses.h"

#include "dialect/ControlFlow.h"
#include "dialect/TileBuilder.h"
#include "lowering/analysis/AccessPattern.h"
#include "lowering/analysis/DefaultSchedule.h"
#include "lowering/analysis/Hazards.h"
#include "lowering/analysis/ProductSchedule.h"
#include "lowering/analysis/Provenance.h"
#include "lowering/analysis/SharedPlacement.h"
#include "lowering/passes/DescribeAccesses.h"
#include "lowering/passes/Passes.h"

#include "lowering/passes/Refuse.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// A first operand that would take more of a thread's registers goes through a buffer.
constexpr int64_t kMostOperandRegisters = 64;
/// How far back an operand is followed, to find the order in which it was loaded.
constexpr unsigned kMaxTraced = 12;

/// Zeros follow the operand's elements on K, until there are `depth`.
Value padded(TileBuilder &builder, Value operand, unsigned axis, int64_t depth) {
  SmallVector<int64_t> split(shapeOf(operand.getType())), whole = split, selector{1, 1, 1};
  whole[axis] = depth;
  selector[axis] = depth / split[axis];
  split.insert(split.begin() + axis, 1);
  const Value one = builder.reshape(operand, split);
  split[axis] = selector[axis];
  const Value all = builder.broadcast(one, split);
  const Value isFirst = builder.compare(Predicate::Eq, builder.iota(selector, DType::I32), 0);
  return builder.reshape(
      builder.select(builder.broadcast(isFirst, split), all, builder.constant(all.getType(), 0)),
      whole);
}

LogicalResult padToOneStep(DotOp dot, Report &report) {
  const ProductShape shape = shapeOfProduct(dot);
  const int64_t depth = shape.stepDepth(), elements = std::max(shape.m, shape.n) * depth;
  if (dot.getA().getType().getElementType().isF32() || shape.k >= depth)
    return success();
  if (elements > kMaxTileElements)
    return refuse(dot, report,
                  describeTile((shape.m > shape.n ? dot.getA() : dot.getB()).getType()) + " has " +
                      Twine(elements) + " elements once K is padded to " + Twine(depth) +
                      ", which is " + Twine(elements - kMaxTileElements) + " more than a tile may");
  TileBuilder builder(dot);
  dot.getAMutable().set(padded(builder, dot.getA(), 1, depth));
  dot.getBMutable().set(padded(builder, dot.getB(), 0, depth));
  return success();
}

bool onlyRenames(Operation *op) { return isa_and_present<TransposeOp, ReshapeOp>(op); }

/// Turns a transposed load into a load at transposed indices, which a copy engine can then make.
void loadInPlace(OpOperand &operand) {
  SmallVector<Operation *> renamings;
  Operation *source = operand.get().getDefiningOp();
  for (; onlyRenames(source); source = source->getOperand(0).getDefiningOp())
    renamings.push_back(source);
  const auto onlyMultiplies = [](Operation *user) { return onlyRenames(user) || isa<DotOp>(user); };
  if (renamings.empty() || !source || !isInvariantLoad(source) ||
      !llvm::all_of(source->getUsers(), onlyMultiplies))
    return;

  TileBuilder builder(source);
  IRMapping renamed;
  for (Value tile : llvm::make_filter_range(source->getOperands(), isTile)) {
    Value result = tile;
    for (Operation *op : llvm::reverse(renamings)) {
      Operation *twin = builder.clone(*op);
      twin->setOperand(0, result);
      result = twin->getResult(0);
      result.setType(withElement(result.getType(), elementOf(tile.getType())));
    }
    renamed.map(tile, result);
  }
  const Type type = operand.get().getType();
  Value load = builder.clone(*source, renamed)->getResult(0);
  load.setType(type);
  Value(operand.get()).replaceAllUsesWith(load);
}

/// The index bit along which the tile's elements were neighbours in memory, or none.
IndexBits findNearestBit(Value tile, const IndexAnalysis &analysis, unsigned depth = 0) {
  Operation *op = tile.getDefiningOp();
  if (!op || depth == kMaxTraced || indexBits(tile.getType()) == 0)
    return {};
  if (auto load = dyn_cast<LoadOp>(op))
    return AccessPattern(load, analysis).bitWithStep(byteSize(dtypeOf(tile.getType())));
  if (rearranges(op) && !isa<BroadcastOp>(op))
    return Rearrangement::of(op).map.preimage(
        findNearestBit(op->getOperand(0), analysis, depth + 1));
  if (!op->hasTrait<PerElement>())
    return {};
  // One operand is followed, which keeps the search short: the first that is not stretched.
  for (Value operand : llvm::drop_begin(op->getOperands(), isa<SelectOp>(op) ? 1 : 0))
    if (!isa_and_present<BroadcastOp, SplatOp>(operand.getDefiningOp()))
      return findNearestBit(operand, analysis, depth + 1);
  return {};
}

/// Before which operation an operand is stored: outside the loops in which it does not change, and
/// if it is loaded, beside its load.
Operation *stagingPoint(Value operand, Operation *user) {
  Operation *point = user;
  for (Operation *op = user; op->getBlock() != operand.getParentBlock(); op = op->getParentOp())
    if (isLoop(op->getParentOp()) || operand.getDefiningOp<LoadOp>())
      point = op->getParentOp();
  return point;
}

class Planner {
public:
  Planner(KernelOp kernel, const Machine &machine, Report &report)
      : kernel(kernel), machine(machine), report(report),
        registers(registersAllowed(machine, *kernel.getWarps())) {}

  LogicalResult run();

private:
  /// What is decided of a product while the analysis still knows every value.
  struct Decision {
    DotOp dot;
    ProductPlan plan;
    std::array<Panels, 2> panels;
  };

  static Panels panelsFor(DotOp dot, unsigned operand, const IndexAnalysis &analysis);
  bool staysInRegisters(const Decision &decision) const;
  Value stage(Value operand, const Panels &panels, Operation *user);
  LogicalResult rewrite(const Decision &decision);
  LogicalResult checkSharedMemory();

  KernelOp kernel;
  const Machine &machine;
  Report &report;
  const int64_t registers; ///< The most that a thread can have.
  SmallVector<SharedStoreOp> stagings;
};

/// Lines follow memory where the instructions can read them so, and otherwise K.
Panels Planner::panelsFor(DotOp dot, unsigned operand, const IndexAnalysis &analysis) {
  constexpr int64_t kCellLines = 8;
  const Value tile = dot->getOperand(operand);
  const ArrayRef<int64_t> shape = shapeOf(tile.getType());
  Panels panels{{shape[0], shape[1]}, 1 - operand, byteSize(dtypeOf(tile.getType()))};
  if (panels.elementBytes > 1 && panels.rows() >= kCellLines &&
      findNearestBit(tile, analysis) & panels.rowBits())
    panels.lineAxis = operand;
  return panels;
}

bool Planner::staysInRegisters(const Decision &decision) const {
  DotOp dot = decision.dot;
  if (decision.plan.by == Multiplier::Fma || dot.getA().getDefiningOp<LoadOp>() ||
      stagingPoint(dot.getA(), dot) != dot)
    return false;
  const ProductShape shape = shapeOfProduct(dot);
  const int64_t words = firstOperandLayout(shape, decision.plan.layout).registerCount() *
                        shape.elementBytes / sizeof(uint32_t);
  return words <= kMostOperandRegisters &&
         words + decision.plan.layout.registerCount() + kRegistersBesideSums <= registers;
}

Value Planner::stage(Value operand, const Panels &panels, Operation *user) {
  const SharedType type = panels.type(elementOf(operand.getType()));
  for (SharedStoreOp earlier : stagings)
    if (earlier.getValue() == operand && earlier.getBuffer().getType() == type &&
        earlier->getBlock()->findAncestorOpInBlock(*user))
      return earlier.getBuffer();
  TileBuilder builder(stagingPoint(operand, user));
  builder.setLoc(user->getLoc());
  auto buffer = SharedAllocOp::create(builder, type);
  buffer.setAligned(panels.alignment());
  stagings.push_back(SharedStoreOp::create(builder, buffer, operand, /*part=*/0, /*box=*/nullptr));
  return buffer;
}

LogicalResult Planner::rewrite(const Decision &decision) {
  auto [dot, plan, panels] = decision;
  const int64_t needed = plan.layout.registerCount() + kRegistersBesideSums;
  if (needed > registers)
    return refuse(dot, report,
                  describeTile(dot.getType()) + " that this product gives needs " + Twine(needed) +
                      " registers in each thread of " + Twine(*kernel.getWarps()) +
                      " warps, which is " + Twine(needed - registers) + " more than there are");

  const bool isHeld = staysInRegisters(decision);
  const Value a = isHeld ? dot.getA() : stage(dot.getA(), panels[0], dot);
  const Value b = stage(dot.getB(), panels[1], dot);
  const ProductShape shape = shapeOfProduct(dot);
  ProductReport entry{positionOf(dot),
                      {shape.m, shape.n, shape.k},
                      dtypeOf(dot.getA().getType()),
                      stringifyMultiplier(plan.by),
                      plan.obstacle};
  if (isHeld)
    entry.operands[0].path = OperandReport::Path::Registers;

  TileBuilder builder(dot);
  auto product =
      MultiplyOp::create(builder, dot.getType(), plan.by, a, b, dot.getStart(),
                         plan.layout.toAttribute(dot.getContext()), report.products.size());
  report.products.push_back(std::move(entry));
  Value result = product;
  if (plan.by == Multiplier::Wgmma)
    result = SettleOp::create(builder, dot.getType(), product, product.getBuffers()).getResult();
  dot.replaceAllUsesWith(result);
  dot.erase();
  return success();
}

LogicalResult Planner::checkSharedMemory() {
  const SharedRoom room(kernel, machine);
  for (SharedStoreOp store : stagings) {
    const unsigned needed = room.usedDuring(store) + kLeastExchangeBytes;
    if (needed <= machine.sharedBytes)
      continue;
    const unsigned own = store.getBuffer().getType().getBytes();
    return refuse(store, report,
                  describeTile(store.getValue().getType()) + " that this product takes needs " +
                      Twine(own) + " bytes of shared memory beside " + Twine(needed - own) +
                      " that are in use, which is " + Twine(needed - machine.sharedBytes) +
                      " more than " + machine.isa.name() + " has");
  }
  return success();
}

LogicalResult Planner::run() {
  const auto isProduct = [](Value value) { return isa_and_present<DotOp>(value.getDefiningOp()); };
  bool areChained = false;
  kernel.walk([&](DotOp dot) { areChained = areChained || isComputedFrom(dot.getA(), isProduct); });

  const IndexAnalysis analysis(kernel);
  SmallVector<Decision, 2> decisions;
  kernel.walk([&](DotOp dot) {
    decisions.push_back({dot,
                         ProductPlan::of(dot, kernel.getWarpBits(), areChained, machine),
                         {panelsFor(dot, 0, analysis), panelsFor(dot, 1, analysis)}});
  });
  for (const Decision &decision : decisions)
    if (failed(rewrite(decision)))
      return failure();
  return checkSharedMemory();
}

} // namespace

LogicalResult planProducts(KernelOp kernel, const Options &options, Report &report) {
  SmallVector<DotOp> dots;
  kernel.walk([&](DotOp dot) { dots.push_back(dot); });
  if (dots.empty())
    return success();
  for (DotOp dot : dots) {
    if (failed(padToOneStep(dot, report)))
      return failure();
    loadInPlace(dot.getAMutable());
    loadInPlace(dot.getBMutable());
  }
  eliminateDeadValues(kernel);
  kernel.setWarps(options.schedule.warps ? options.schedule.warps
                                         : warpsForProducts(kernel, options.machine));
  return Planner(kernel, options.machine, report).run();
}

} // namespace kiln::lowering

// Arithmetic, and the tiles that are made from nothing: scalar code for each register.

#include "dialect/Work.h"
#include "lowering/ops/Families.h"
#include "lowering/thread/ConstantTiles.h"
#include "lowering/thread/NarrowCompare.h"
#include "lowering/thread/SteppedDivision.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

struct ElementwiseLayouts : GroupedLayouts<ElementwiseLayouts> {
  static void tie(Operation *op, LayoutTies &ties) { OneLayout::tie(op, ties); }
  static void weigh(Operation *op, LayoutGraph &graph, double runs) {
    graph[op->getResult(0)].work += runs * instructionsPerElement(op);
  }
};

/// Defines each register of `result` by `build`, unless it is a known step from an earlier one.
void defineEach(Distributor &thread, Value result, function_ref<Value(RegisterBits)> build) {
  const Layout layout = thread.builder.layoutOf(result);
  const IndexFacts &facts = thread.analysis[result];
  const RegisterBits regular = layout.registers.preimage(facts.regular);
  Registers registers;
  for (RegisterBits number : layout.eachRegister()) {
    if (!(number & regular)) {
      registers.push_back(build(number));
      continue;
    }
    const Value anchor = registers[number & ~regular];
    const int64_t offset = facts.offsetAt(layout.registers(number));
    registers.push_back(offset ? thread.builder.add(anchor, offset) : anchor);
  }
  thread.define(result, std::move(registers));
}

void lowerElementwise(Distributor &thread, Operation *op) {
  if (!isTile(op->getResult(0)))
    return thread.copy(op);
  defineEach(thread, op->getResult(0), [&](RegisterBits number) {
    const auto inRegister = [&](Value operand) { return thread.registersOf(operand)[number]; };
    return thread.builder.like(op, llvm::map_to_vector<3>(op->getOperands(), inRegister));
  });
}

void lowerBinary(Distributor &thread, BinaryOp op) {
  if (auto stepped = SteppedDivision::match(thread, op))
    return defineEach(thread, op, [&](RegisterBits number) { return stepped->build(number); });
  lowerElementwise(thread, op);
}

/// The range of one register of an index, over all threads. Its other registers are known steps
/// away, and are within the tile's range too.
Interval rangeOfRegister(const IndexFacts &index, const Layout &layout, RegisterBits number) {
  const std::optional<Interval> offsets = index.keeping(layout.inRegisters()).offsets();
  if (!offsets || !index.isExact())
    return index.range;
  const int64_t own = index.offsetAt(layout.registers(number));
  return {index.range.min + (own - offsets->min), index.range.max - (offsets->max - own)};
}

/// The outcome of `index < bound` in one register, if it is the same in every thread.
std::optional<bool> decideRegister(Distributor &thread, CompareOp op, const Layout &layout,
                                   RegisterBits number) {
  const IndexFacts &index = thread.analysis[op.getLhs()];
  if (op.getPredicate() != Predicate::Lt || index.dtype != DType::I64)
    return std::nullopt;
  const Interval own = rangeOfRegister(index, layout, number);
  const Interval bound = thread.analysis[op.getRhs()].range;
  if (own.max < bound.min || own.min >= bound.max)
    return own.max < bound.min;
  return std::nullopt;
}

void lowerCompare(Distributor &thread, CompareOp op) {
  if (!isTile(op))
    return thread.copy(op);
  if (lowerConstantCompare(thread, op))
    return;
  const Layout layout = thread.builder.layoutOf(op);
  std::optional<NarrowCompare> narrow = NarrowCompare::match(thread, op);
  defineEach(thread, op, [&](RegisterBits number) {
    if (const std::optional<bool> outcome = decideRegister(thread, op, layout, number))
      return thread.builder.constant(DType::Bool, *outcome);
    return narrow
               ? narrow->build(number)
               : thread.builder.compare(op.getPredicate(), thread.registersOf(op.getLhs())[number],
                                        thread.registersOf(op.getRhs())[number]);
  });
}

/// Every bit of an iota is regular, so only its first register is built.
void lowerIota(Distributor &thread, IotaOp op) {
  ThreadBuilder &builder = thread.builder;
  defineEach(thread, op, [&](RegisterBits) {
    return builder.cast(builder.fromThread(builder.layoutOf(op).threads), dtypeOf(op.getType()));
  });
}

/// A splat, or the reverse: every thread holds a tile of one element.
void lowerSpread(Distributor &thread, Operation *op) {
  const Value result = op->getResult(0);
  thread.define(result, Registers(thread.builder.layoutOf(result).registerCount(),
                                  thread.scalarOf(op->getOperand(0))));
}

} // namespace

void attachElementwiseModels(MLIRContext &context) {
  attach<ElementwiseLayouts, UnaryOp, BinaryOp, FmaOp, CompareOp, SelectOp, CastOp, BitcastOp>(
      context);
  attach<AnyLayouts, IotaOp, TableOp, SplatOp, ToScalarOp>(context);

  attach<DistributeBy<lowerElementwise>, ConstantOp, UnaryOp, FmaOp, SelectOp, CastOp, BitcastOp>(
      context);
  attach<DistributeBy<lowerBinary>, BinaryOp>(context);
  attach<DistributeBy<lowerCompare>, CompareOp>(context);
  attach<DistributeBy<lowerIota>, IotaOp>(context);
  attach<DistributeBy<lowerTable>, TableOp>(context);
  attach<DistributeBy<lowerSpread>, SplatOp, ToScalarOp>(context);
}

} // namespace kiln::lowering

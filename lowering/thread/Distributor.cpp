#include "lowering/thread/Distributor.h"

#include "dialect/ControlFlow.h"
#include "dialect/Teams.h"
#include "lowering/analysis/DefaultSchedule.h"
#include "lowering/passes/DescribeAccesses.h"

#include "lowering/thread/DistributeOpInterface.cpp.inc"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// The operation that `op` was expanded from, or else its own name.
StringRef nameInSource(Operation *op) {
  const auto expanded = dyn_cast<NameLoc>(op->getLoc());
  return expanded ? expanded.getName().getValue() : op->getName().stripDialect();
}

/// Whether anything but the program itself can tell how often `op` runs.
bool isSeenOutside(Operation *op) {
  auto access = dyn_cast<AccessOpInterface>(op);
  return access ? access.getWrittenData() != nullptr : isa<SharedCopyOp, PrintOp>(op);
}

/// Whether an element is one of several in a word, though perhaps read with another sign.
bool liesInWord(Value element) {
  if (auto bitcast = element.getDefiningOp<BitcastOp>();
      bitcast && element.getType().isInteger() && bitcast.getInput().getType().isInteger())
    element = bitcast.getInput();
  auto unpack = element.getDefiningOp<UnpackOp>();
  return unpack && unpack.getNumResults() > 1;
}

} // namespace

Distributor::Distributor(KernelOp kernel, const support::Machine &machine, Block *target,
                         Report &report)
    : analysis(kernel), apart(kernel), builder(kernel, target), place(builder, teamsOf(kernel)),
      isChecked(kernel.getChecked()), programsAhead(programsToLookAhead(kernel, machine)),
      decisions(report) {
  if (holdsAny<MultiplyOp>(kernel))
    firstOfWarp = builder.fromFirstLane(builder.threadId());
  for (BlockArgument argument : kernel.getBody()->getArguments())
    define(argument, {target->addArgument(argument.getType(), argument.getLoc())});
}

Fragment Distributor::fragmentOf(ValueRange tiles) const {
  Fragment fragment{builder.layoutOf(tiles[0])};
  fragment.registers.resize(fragment.layout.registerCount());
  for (Value tile : tiles)
    for (auto [elements, element] : llvm::zip(fragment.registers, registersOf(tile)))
      elements.push_back(element);
  return fragment;
}

Registers Distributor::fallbacksOf(Value result, Value other) {
  if (other)
    return registersOf(other);
  const Value zero = builder.constant(elementOf(result.getType()), 0);
  return Registers(builder.layoutOf(result).registerCount(), zero);
}

void Distributor::define(Value value, Registers held) {
  registers[value] = &storage.emplace_back(std::move(held));
}

void Distributor::define(ValueRange tiles, const Tuples &held) {
  for (auto [index, tile] : llvm::enumerate(tiles)) {
    Registers own;
    for (const Values &elements : held)
      own.push_back(elements[index]);
    define(tile, std::move(own));
  }
}

void Distributor::lowerOne(Operation *op) {
  builder.setLoc(op->getLoc());
  if (auto buffer =
          op->getNumOperands() ? op->getOperand(0).getDefiningOp<SharedAllocOp>() : nullptr)
    builder.spaceStart = place.startOf(buffer.getSpace());
  const bool isForFirstTeam = place.isFirst && isSeenOutside(op) && !apart.around(op);
  builder.when(isForFirstTeam ? place.isFirst : Value(),
               [&] { cast<DistributeOpInterface>(op).distribute(*this); });
}

void Distributor::noteIteration(Value number) {
  NoteOp::create(builder, Effect::Load, /*tensor=*/"", number, builder.constant(DType::Bool, 1));
}

void Distributor::lower(llvm::iterator_range<Block::iterator> ops) {
  // The operations that one was expanded into share its location, and a row of the report.
  LocationAttr reported;
  for (Operation &op : ops) {
    const unsigned shufflesBefore = builder.shuffles;
    lowerOne(&op);

    if (reported != LocationAttr(op.getLoc()) || !isa<NameLoc>(op.getLoc()))
      reported = nullptr;
    if (isControlFlow(&op) || (builder.shuffles == shufflesBefore && !isa<BarrierOp>(op)))
      continue;
    if (!std::exchange(reported, op.getLoc()))
      decisions.exchanges.push_back({.position = positionOf(&op),
                                     .operation = nameInSource(&op).str(),
                                     .inLoop = loopDepth(&op) > 0,
                                     .inTail = isInTail(&op)});
    decisions.exchanges.back().shuffles += builder.shuffles - shufflesBefore;
    decisions.exchanges.back().barriers += isa<BarrierOp>(op) ? 1 : 0;
  }
}

void Distributor::report(Operation *op, AccessReport access) {
  access.position = positionOf(op);
  access.inTail = isInTail(op);
  decisions.accesses.push_back(std::move(access));
}

void Distributor::copy(Operation *op) {
  Operation *twin = builder.clone(*op);
  for (OpOperand &use : twin->getOpOperands())
    use.set(scalarOf(use.get()));
  for (auto [result, value] : llvm::zip(op->getResults(), twin->getResults()))
    define(result, {value});
}

Values Distributor::flatten(MutableArrayRef<OpOperand> uses) {
  Values flat;
  for (OpOperand &use : uses) {
    const Values &held = registersOf(use.get());
    // The first value to take a way decides for the others.
    const bool isPacked = liesInWord(held[0]);
    bool packs = false;
    for (Value target : forwardedTo(use))
      packs = travelsPacked.try_emplace(target, isPacked).first->second;
    flat.append(packs ? builder.toWords(held) : held);
  }
  return flat;
}

SmallVector<Type> Distributor::flatTypes(ValueRange values) {
  SmallVector<Type> types;
  for (Value value : values) {
    const Type element = elementOf(value.getType());
    const unsigned count = builder.layoutOf(value).registerCount();
    types.append(travelsPacked.lookup(value) ? builder.wordTypes(element, count)
                                             : SmallVector<Type>(count, element));
  }
  return types;
}

void Distributor::unflatten(ValueRange values, ValueRange flat) {
  for (Value value : values) {
    const size_t count = flatTypes(value).size();
    const ValueRange own = flat.take_front(count);
    define(value, travelsPacked.lookup(value) ? builder.fromWords(own, elementOf(value.getType()))
                                              : Values(own));
    flat = flat.drop_front(count);
  }
}

void Distributor::copyControlFlow(Operation *op) {
  const bool notesIterations = isChecked && isSpreadLoop(op);
  OperationState state(op->getLoc(), op->getName());
  state.addOperands(flatten(op->getOpOperands()));
  for (Region &region : op->getRegions()) {
    Region *copy = state.addRegion();
    for (Block &block : region) {
      const OpBuilder::InsertionGuard guard(builder);
      const SmallVector<Type> types = flatTypes(block.getArguments());
      Block *body =
          builder.createBlock(copy, {}, types, SmallVector<Location>(types.size(), op->getLoc()));
      unflatten(block.getArguments(), body->getArguments());
      if (notesIterations)
        noteIteration(builder.add(body->getArgument(0), 1));
      lower(block);
    }
  }
  builder.setLoc(op->getLoc());
  state.addTypes(flatTypes(op->getResults()));
  unflatten(op->getResults(), builder.create(state)->getResults());
  if (notesIterations)
    noteIteration(builder.constant(DType::I64, 0));
}

} // namespace kiln::lowering

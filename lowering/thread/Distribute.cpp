#include "lowering/thread/Distribute.h"

#include "lowering/analysis/DataFlow.h"
#include "lowering/passes/Passes.h"
#include "lowering/thread/Combining.h"
#include "lowering/thread/Elementwise.h"
#include "lowering/thread/Exchange.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

#include <deque>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

SourcePosition positionOf(Operation *op) {
  const auto position = op->getLoc()->findInstanceOf<FileLineColLoc>();
  if (!position)
    return {};
  return {position.getFilename().str(), position.getLine(), position.getColumn()};
}

/// Erases operations whose results nobody uses, such as most registers of an index tile.
void eraseDeadCode(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (op.use_empty() && !op.getNumRegions() && wouldOpBeTriviallyDead(&op)) {
      op.erase();
      continue;
    }
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        eraseDeadCode(inner);
  }
}

class Distributor {
public:
  Distributor(KernelOp kernel, Block *target, Report &report)
      : analysis(kernel), builder(kernel.getLoc(), target, warpBitsOf(kernel)), report(report),
        isChecked(kernel.getChecked()) {
    for (BlockArgument argument : kernel.getBody()->getArguments())
      define(argument, {target->addArgument(argument.getType(), argument.getLoc())});
  }

  void lowerBlock(Block &block);
  unsigned sharedBytes() const { return builder.sharedBytes; }

  /// As a function object, this is a `RegistersOf`.
  const Values &operator()(Value value) const { return *registers.at(value); }

private:
  void define(Value value, Values held) {
    registers[value] = &storage.emplace_back(std::move(held));
  }
  void define(ValueRange values, const Fragment &fragment);
  Fragment fragmentOf(ValueRange values) const;
  Value scalarOf(Value value) const { return (*this)(value)[0]; }

  void lower(Operation *op);
  void lowerControlFlow(Operation *op);
  void lowerGrid(GridOp op);
  void lowerAccess(AccessOpInterface op);
  void lowerRearrangement(Operation *op);
  void lowerTake(TakeOp op);
  void lowerCombining(Operation *op);
  void lowerAssert(AssertOp op);
  void cloneScalar(Operation *op);

  // Narrow elements that a wide load left packed in words cross branches and loops that way.
  Values flatten(MutableArrayRef<OpOperand> uses);
  SmallVector<Type> flatTypes(ValueRange values);
  void unflatten(ValueRange values, ValueRange flat);

  const IndexAnalysis analysis;
  ThreadBuilder builder;
  Report &report;
  const bool isChecked;
  DenseMap<Value, bool> travelsPacked; ///< For the results and block arguments of `scf`.
  DenseMap<Value, const Values *> registers;
  std::deque<Values> storage; // Keeps references valid as the map grows.
};

void Distributor::define(ValueRange values, const Fragment &fragment) {
  for (auto [index, value] : llvm::enumerate(values))
    define(value, fragment.tile(index));
}

Fragment Distributor::fragmentOf(ValueRange values) const {
  return Fragment::of(builder.layoutOf(values[0]),
                      llvm::map_to_vector(values, [&](Value value) { return (*this)(value); }));
}

void Distributor::lowerBlock(Block &block) {
  for (Operation &op : block) {
    const unsigned shuffles = builder.shuffles, barriers = builder.barriers;
    builder.setLoc(op.getLoc());
    if (!isa<KilnDialect>(op.getDialect())) {
      lowerControlFlow(&op);
      continue;
    }
    lower(&op);
    if (builder.shuffles != shuffles || builder.barriers != barriers)
      report.exchanges.push_back({positionOf(&op), op.getName().stripDialect().str(),
                                  builder.shuffles - shuffles, builder.barriers - barriers,
                                  loopDepth(&op) > 0, isInTail(&op)});
  }
}

void Distributor::lower(Operation *op) {
  if (rearranges(op))
    return lowerRearrangement(op);
  TypeSwitch<Operation *>(op)
      .Case([&](ViewOp) {}) // Accesses read its operands.
      .Case([&](BarrierOp) { builder.barrier(); })
      .Case([&](GridOp grid) { lowerGrid(grid); })
      .Case([&](AccessOpInterface access) { lowerAccess(access); })
      .Case([&](TakeOp take) { lowerTake(take); })
      .Case<ReduceOp, ScanOp>([&](Operation *) { lowerCombining(op); })
      .Case([&](AssertOp check) { lowerAssert(check); })
      .Case([&](MergedStoreOp store) {
        const unsigned bytes = lowerMergedStore(builder, store, analysis, *this, isChecked);
        report.accesses.push_back(
            {positionOf(op), "store", store.getTensor().getDefiningOp<ViewOp>().getName().str(),
             bytes, false, false, "neighbouring stores are merged through shared memory"});
      })
      .Case([&](PrintOp) {
        builder.branch(builder.compare(Predicate::Eq, builder.threadId(), 0), [&] {
          cloneScalar(op);
          return Values();
        });
      })
      .Case<SplatOp, ToScalarOp>([&](auto spread) {
        define(spread,
               Values(builder.layoutOf(spread).registerCount(), scalarOf(spread.getInput())));
      })
      .Default([&](Operation *) {
        if (isa<TileType>(op->getResult(0).getType()))
          define(op->getResult(0), lowerElementwise(builder, op, analysis, *this));
        else
          cloneScalar(op);
      });
}

void Distributor::cloneScalar(Operation *op) {
  Operation *copy = builder.clone(*op);
  for (OpOperand &use : copy->getOpOperands())
    use.set(scalarOf(use.get()));
  for (auto [result, value] : llvm::zip(op->getResults(), copy->getResults()))
    define(result, {value});
}

Values Distributor::flatten(MutableArrayRef<OpOperand> uses) {
  Values flat;
  for (OpOperand &use : uses) {
    const Values &held = (*this)(use.get());
    // The first value to take a way decides for the others.
    auto unpack = held[0].getDefiningOp<UnpackOp>();
    bool packs = false;
    for (Value target : forwardedTo(use))
      packs = travelsPacked.try_emplace(target, unpack && unpack.getNumResults() > 1).first->second;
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

/// Any operation of `scf` keeps its form, with each tile that it passes replaced by registers.
void Distributor::lowerControlFlow(Operation *op) {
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
      lowerBlock(block);
    }
  }
  builder.setLoc(op->getLoc());
  state.addTypes(flatTypes(op->getResults()));
  unflatten(op->getResults(), builder.create(state)->getResults());
}

/// Undoes `LaunchShape::blocksFor`.
void Distributor::lowerGrid(GridOp op) {
  const auto coordinate = [&](Coordinate kind) -> Value {
    return CoordinateOp::create(builder, kind);
  };
  const Value block = coordinate(Coordinate::BlockX);
  Values ids{block, builder.word(0), builder.word(0)};
  if (constantOf(op.getSizeY()) != 1 || constantOf(op.getSizeZ()) != 1) {
    const auto fits = [&](Value size) {
      return builder.compare(Predicate::Le, scalarOf(size), kMaxGridYZ);
    };
    ids = builder.branch(
        builder.bitAnd(fits(op.getSizeY()), fits(op.getSizeZ())),
        [&] {
          return Values{block, coordinate(Coordinate::BlockY), coordinate(Coordinate::BlockZ)};
        },
        [&] {
          const Value width = builder.cast(scalarOf(op.getSizeX()), DType::U32);
          const Value height = builder.cast(scalarOf(op.getSizeY()), DType::U32);
          const Value row = builder.binary(BinaryKind::FloorDiv, block, width);
          const Value plane = constantOf(op.getSizeZ()) == 1
                                  ? builder.word(0)
                                  : builder.binary(BinaryKind::FloorDiv, row, height);
          return Values{builder.sub(block, builder.mul(row, width)),
                        builder.sub(row, builder.mul(plane, height)), plane};
        });
  }
  for (auto [result, id] : llvm::zip(op.getResults(), ids))
    define(result, {builder.cast(id, DType::I64)});
}

void Distributor::lowerAccess(AccessOpInterface op) {
  ThreadAccess access(builder, op, analysis, *this);
  if (isChecked)
    access.emitNote();
  if (isa<LoadOp>(op))
    define(op.getData(), access.emitLoad());
  else
    access.emitWrite();

  const AccessPlan &plan = access.getPlan();
  const bool isScalar = !isa<TileType>(op.getData().getType());
  report.accesses.push_back({positionOf(op), op->getName().stripDialect().str(),
                             op.getView().getName().str(), plan.runBytes, op.getMask() != nullptr,
                             isInTail(op), isScalar ? "it is a scalar" : plan.note.str()});
}

void Distributor::lowerRearrangement(Operation *op) {
  const auto [map, offset] = Rearrangement::of(op);
  const Layout layout = builder.layoutOf(op->getResult(0));
  const Fragment moved =
      exchange(builder, fragmentOf(op->getOperands()), layout.renamed(map), offset);
  Values result;
  for (unsigned number = 0; number < layout.registerCount(); ++number)
    result.push_back(moved.at(map(layout.registers(number)))[0]);
  define(op->getResult(0), result);
}

void Distributor::lowerTake(TakeOp op) {
  const Type input = op.getInput().getType();
  const unsigned length = shapeOf(input)[op.getAxis()];
  const unsigned step = llvm::product_of(shapeOf(input).drop_front(op.getAxis() + 1));
  // An element's coordinates on the other axes are the same in the input as in the result.
  const BitMap others =
      BitMap::dropping(indexBits(op.getType()), axisMask(op.getType(), op.getAxis()))
          .then(BitMap::dropping(indexBits(input), axisMask(input, op.getAxis()))
                    .inverse(indexBits(input)));
  const Layout layout = builder.layoutOf(op);
  const Value base = builder.fromThread(layout.threads.then(others));
  Values indices;
  for (auto [number, index] : llvm::enumerate((*this)(op.getIndex()))) {
    const Value inRange = builder.compare(Predicate::Lt, builder.cast(index, DType::U64), length);
    const Value flat = builder.add(builder.add(base, others(layout.registers(number))),
                                   builder.mul(builder.cast(index, DType::U32), step));
    indices.push_back(builder.select(inRange, flat, builder.word(elementCount(input))));
  }
  define(op, gatherElements(builder, fragmentOf(op.getInput()), indices));
}

void Distributor::lowerCombining(Operation *op) {
  Block &combiner = op->getRegion(0).front();
  const auto combine = [&](const Values &lower, const Values &higher) {
    for (auto [argument, value] :
         llvm::zip(combiner.getArguments(), llvm::concat<const Value>(lower, higher)))
      define(argument, {value});
    for (Operation &inner : combiner.without_terminator())
      inner.getNumRegions() ? lowerControlFlow(&inner) : cloneScalar(&inner);
    return flatten(combiner.getTerminator()->getOpOperands());
  };
  const Fragment input = fragmentOf(op->getOperands());
  auto reduce = dyn_cast<ReduceOp>(op);
  define(op->getResults(), reduce ? lowerReduce(builder, reduce, input, combine)
                                  : lowerScan(builder, cast<ScanOp>(op), input, combine));
}

void Distributor::lowerAssert(AssertOp op) {
  for (auto [number, condition] : llvm::enumerate((*this)(op.getCondition())))
    AssertOp::create(builder, condition, op.getMessage(),
                     op.getValue() ? (*this)(op.getValue())[number] : Value());
}

} // namespace

void distribute(KernelOp kernel, Report &report) {
  Region body;
  Distributor distributor(kernel, &body.emplaceBlock(), report);
  distributor.lowerBlock(*kernel.getBody());
  kernel.setSharedBytes(distributor.sharedBytes());
  kernel.getRegion().takeBody(body);
  eraseDeadCode(*kernel.getBody());
}

} // namespace kiln::lowering

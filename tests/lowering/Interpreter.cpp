#include "tests/lowering/Interpreter.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering::test {
namespace {

/// Of all loops together.
constexpr unsigned kMaxTrips = 40;

fuzz::Type typeFor(Value value) {
  return {elementFor(dtypeOf(value.getType())), shapeOf(value.getType()).vec()};
}

Tile scalarTile(int64_t number) { return {{fuzz::Element::I64}, {static_cast<uint64_t>(number)}}; }

Tile zerosLike(Value value) {
  return {typeFor(value), std::vector<uint64_t>(elementCount(value.getType()))};
}

Tile boxOf(Tile tile, ArrayRef<int64_t> offsets, ArrayRef<int64_t> shape) {
  for (auto [axis, offset] : llvm::enumerate(offsets)) {
    fuzz::Type type = tile.type;
    type.shape[axis] = shape[axis];
    tile = fuzz::sliceTile(tile, static_cast<int64_t>(axis), offset, type);
  }
  return tile;
}

} // namespace

bool Interpreter::run(KernelOp kernel, const Launch &launch) {
  program = launch.program;
  Tiles arguments;
  for (int64_t argument : launch.arguments)
    arguments.push_back(scalarTile(argument));
  run(*kernel.getBody(), arguments);
  return !hasGivenUp;
}

Interpreter::Tiles Interpreter::run(Block &block, const Tiles &arguments) {
  define(block.getArguments(), arguments);
  for (Operation &op : block) {
    if (op.hasTrait<OpTrait::IsTerminator>())
      return all(op.getOperands());
    const Tiles results = run(&op);
    if (hasGivenUp)
      break;
    define(op.getResults(), results);
  }
  return {};
}

Interpreter::Tiles Interpreter::run(Operation *op) {
  return TypeSwitch<Operation *, Tiles>(op)
      .Case([&](scf::ForOp loop) { return runFor(loop); })
      .Case([&](scf::WhileOp loop) { return runWhile(loop); })
      .Case([&](scf::IfOp branch) {
        Region &taken = branch->getRegion(scalar(branch.getCondition()) ? 0 : 1);
        return taken.empty() ? Tiles() : run(taken.front(), {});
      })
      .Case([&](GridOp grid) { return runGrid(grid); })
      .Case<LoadOp, StoreOp>([&](auto access) { return runAccess(access); })
      .Case([&](SharedStoreOp store) {
        runSharedStore(store);
        return Tiles();
      })
      .Case([&](SharedLoadOp load) { return Tiles{runSharedLoad(load)}; })
      .Case<ViewOp, SharedAllocOp>([](Operation *) { return Tiles(); })
      .Default([&](Operation *pure) { return Tiles{compute(pure)}; });
}

Tile Interpreter::compute(Operation *op) const {
  const Tiles in = all(op->getOperands());
  const fuzz::Type type = typeFor(op->getResult(0));
  const DType dtype = dtypeOf(op->getResult(0).getType());
  return TypeSwitch<Operation *, Tile>(op)
      .Case([&](ConstantOp constant) {
        const auto real = dyn_cast<FloatAttr>(constant.getValue());
        const APInt bits = real ? real.getValue().bitcastToAPInt()
                                : cast<IntegerAttr>(constant.getValue()).getValue();
        return Tile{type, {bits.getZExtValue()}};
      })
      .Case([&](IotaOp) {
        const Tile flat = fuzz::positionsAlong({fuzz::countOf(type.shape)}, {0});
        return Tile{type, converted(flat, dtype).elements};
      })
      .Case<UnaryOp, BinaryOp>(
          [&](auto typed) { return apply(stringifyEnum(typed.getKind()), in, dtype); })
      .Case([&](CompareOp typed) { return apply(stringifyEnum(typed.getPredicate()), in, dtype); })
      .Case<SelectOp, FmaOp>(
          [&](Operation *) { return apply(op->getName().stripDialect(), in, dtype); })
      .Case([&](CastOp) { return converted(in[0], dtype); })
      .Case([&](BitcastOp) { return fuzz::bitcastTile(in[0], type); })
      .Case<SplatOp, BroadcastOp>(
          [&](Operation *) { return fuzz::broadcastTile(in[0], type.shape); })
      .Case<ReshapeOp, ToScalarOp, ConvertLayoutOp>(
          [&](Operation *) { return Tile{type, in[0].elements}; })
      .Case([&](TransposeOp typed) { return fuzz::transposeTile(in[0], typed.getOrder().vec()); })
      .Case([&](SliceOp typed) { return boxOf(in[0], typed.getOffsets(), type.shape); })
      .Default([&](Operation *) -> Tile {
        llvm::reportFatalInternalError("the tests cannot run " + op->getName().getStringRef());
      });
}

Interpreter::Tiles Interpreter::runFor(scf::ForOp loop) {
  Tiles carried = all(loop.getInitArgs());
  for (fuzz::Wide at = scalar(loop.getLowerBound()); at < scalar(loop.getUpperBound()) && mayLoop();
       at += scalar(loop.getStep())) {
    carried.insert(carried.begin(), scalarTile(static_cast<int64_t>(at)));
    carried = run(*loop.getBody(), carried);
  }
  return carried;
}

Interpreter::Tiles Interpreter::runWhile(scf::WhileOp loop) {
  for (Tiles carried = all(loop.getInits()); mayLoop();) {
    carried = run(*loop.getBeforeBody(), carried);
    if (hasGivenUp)
      break;
    carried.erase(carried.begin());
    if (!scalar(loop.getConditionOp().getCondition()))
      return carried;
    carried = run(*loop.getAfterBody(), carried);
  }
  return {};
}

Interpreter::Tiles Interpreter::runGrid(GridOp grid) {
  Tiles places;
  for (Value operand : grid->getOperands()) {
    const int64_t size = scalar(operand);
    hasGivenUp |= size < 1 || size > INT32_MAX;
    places.push_back(scalarTile(hasGivenUp ? 0 : llvm::mod(program, size)));
  }
  return places;
}

Interpreter::Tiles Interpreter::runAccess(AccessOpInterface access) {
  onAccess(access);
  auto load = dyn_cast<LoadOp>(*access);
  const Value start = load ? load.getOther() : access.getData();
  Tile data = start ? (*this)[start] : zerosLike(load);
  const int64_t extent = scalar(access.getView().getShape()[0]);
  for (auto [at, element] : llvm::enumerate(data.elements)) {
    if (access.getMask() && !(*this)[access.getMask()].elements[at])
      continue;
    const int64_t index = numberAt((*this)[access.getIndices()[0]], at);
    if (index < 0 || index >= extent)
      leftItsTensor |= access.getInBounds();
    else if (load)
      element = fuzz::wrap(data.type.element, static_cast<uint64_t>(index) * 37 + 5);
    else
      stored.emplace_back(index, element);
  }
  return load ? Tiles{data} : Tiles();
}

void Interpreter::runSharedStore(SharedStoreOp store) {
  buffers[store.getBuffer()] = {boxOf((*this)[store.getValue()],
                                      store.getBox().value_or(ArrayRef<int64_t>()),
                                      store.getBuffer().getType().getShape()),
                                store.getPart()};
}

Tile Interpreter::runSharedLoad(SharedLoadOp load) const {
  const auto &[source, part] = buffers.at(load.getBuffer());
  const unsigned unstored = load.getBuffer().getType().getLayout().getUnstoredBits();
  Tile tile = load.getOther() ? (*this)[load.getOther()] : zerosLike(load);
  for (auto [index, element] : llvm::enumerate(tile.elements))
    if ((index & unstored) == load.getPart())
      element = source.elements[(index & ~unstored) | part];
  return tile;
}

Interpreter::Tiles Interpreter::all(ValueRange values) const {
  Tiles found;
  for (Value value : values)
    found.push_back((*this)[value]);
  return found;
}

void Interpreter::define(ValueRange values, const Tiles &results) {
  for (auto [value, tile] : llvm::zip(values, results)) {
    tiles[value] = tile;
    onValue(value);
  }
}

bool Interpreter::mayLoop() {
  hasGivenUp |= ++trips > kMaxTrips;
  return !hasGivenUp;
}

} // namespace kiln::lowering::test

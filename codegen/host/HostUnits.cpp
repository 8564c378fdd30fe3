#include "codegen/host/HostUnits.h"

#include "codegen/common/Descriptors.h"

namespace kiln::codegen {
namespace {

using Details = support::host::Unit::Details;
using Kind = support::host::Unit::Kind;

/// Emits one operation.
class UnitRequest {
public:
  UnitRequest(ScalarBuilder &b, const UnitOperands &get, SendToUnit sendWords)
      : b(b), get(get), sendWords(sendWords) {}

  Values emit(ir::ReadCellsOp op) {
    add(op->getOperands());
    return send(
        {.kind = Kind::ReadCells, .count = op.getNumResults(), .transposesA = op.getTransposed()},
        op.getResultTypes());
  }

  Values emit(ir::WarpMmaOp op) {
    for (mlir::OperandRange operands : {op.getStarts(), op.getA(), op.getB()})
      add(operands);
    return send(product(Kind::WarpMma, op.getElement()), op.getResultTypes());
  }

  Values emit(ir::GroupMmaOp op) {
    const ir::PanelsAttr aPanels = op.getAPanelsAttr(), bPanels = op.getBPanels();
    Details details = product(Kind::GroupMma, op.getElement());
    details.bands = op.getBands();
    details.steps = bPanels.getOffsets().size();
    details.count = 2 * op.getNumResults() / details.bands;
    details.holdsA = !aPanels;
    details.transposesA = aPanels && aPanels.getTransposed();
    details.transposesB = bPanels.getTransposed();

    add(op.getStarts());
    words.resize(op.getNumResults(), b.getInt32(0));
    for (size_t number = 0; number < size_t{details.steps} * details.bands; ++number) {
      if (number % details.bands == 0)
        addDescriptor(op.getB(), descriptorOf(bPanels, number / details.bands));
      if (aPanels)
        addDescriptor(op.getA().front(), descriptorOf(aPanels, number));
      else
        add(op.getA().slice(4 * number, 4));
    }
    return send(details, op.getResultTypes());
  }

  Values emit(ir::GroupWaitOp op) {
    send({Kind::GroupWait, op.getPending()});
    return get(op.getSums());
  }

  Values emit(ir::GateInitOp op) { return sendOperands(op, {Kind::GateInit, op.getCount()}); }
  Values emit(ir::GateArriveOp op) { return sendOperands(op, {Kind::GateArrive, op.getBytes()}); }
  Values emit(ir::GateFollowOp op) { return sendOperands(op, {Kind::GateFollow}); }
  Values emit(ir::GateWaitOp op) { return sendOperands(op, {Kind::GateWait}); }
  Values emit(ir::DrainOp op) { return sendOperands(op, {Kind::Drain}); }
  /// The host's memory has one order.
  Values emit(ir::AsyncFenceOp) { return {}; }

  Values emit(ir::ReadChunkOp op) {
    add(op->getOperands().take_front(3));
    add(op.getPredicate() ? get(op.getPredicate()) : b.getTrue());
    return sendWords({Kind::ReadChunk}, op.getTensor(), words, 0);
  }

  Values emit(ir::ReadBoxOp op) { return sendBox(op, Kind::ReadBox, get(op.getGate())); }
  Values emit(ir::WriteBoxOp op) { return sendBox(op, Kind::WriteBox, b.getInt32(0)); }

private:
  void add(Value *value) {
    if (value->getType()->isPointerTy())
      value = b.CreatePtrToInt(value, b.getInt64Ty());
    words.push_back(b.CreateZExtOrTrunc(b.bitsOf(value), b.getInt32Ty()));
    if (value->getType()->isIntegerTy(64))
      words.push_back(b.CreateTrunc(b.CreateLShr(value, 32), b.getInt32Ty()));
  }
  void add(mlir::OperandRange operands) {
    for (Value *value : get(operands))
      add(value);
  }
  void addDescriptor(mlir::Value address, uint64_t descriptor) {
    add(b.CreateAdd(addressInDescriptor(b, get(address)), b.getInt32(llvm::Lo_32(descriptor))));
    add(b.getInt32(llvm::Hi_32(descriptor)));
  }

  Details product(Kind kind, mlir::Type element) const {
    return {.kind = kind,
            .element = static_cast<uint32_t>(ir::dtypeOf(element)),
            .hasHopperSums = b.features.hasHopperSums};
  }

  Values send(const Details &details, mlir::TypeRange types = {}) {
    Values results = sendWords(details, "", words, types.size());
    for (auto [result, type] : llvm::zip_equal(results, types))
      result = b.CreateBitCast(result, b.typeOf(ir::dtypeOf(type)));
    return results;
  }
  Values sendOperands(mlir::Operation *op, const Details &details) {
    add(op->getOperands());
    return send(details);
  }
  Values sendBox(auto op, Kind kind, Value *gate) {
    for (Value *value : {get(op.getMap()), get(op.getAddress()), gate})
      add(value);
    add(op.getOrigin());
    return send({kind});
  }

  ScalarBuilder &b;
  const UnitOperands &get;
  SendToUnit sendWords;
  Values words;
};

} // namespace

Values emitUnitOnHost(ScalarBuilder &b, mlir::Operation *op, const UnitOperands &operands,
                      SendToUnit send) {
  return UnitOps::dispatch(op,
                           [&](auto known) { return UnitRequest(b, operands, send).emit(known); });
}

} // namespace kiln::codegen

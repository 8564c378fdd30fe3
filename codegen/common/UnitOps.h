// The operations of UnitOps.td that a back end has instructions for.
#pragma once

#include "codegen/math/ScalarBuilder.h"
#include "dialect/Ops.h"

#include "llvm/ADT/TypeSwitch.h"

namespace kiln::codegen {

template <typename... Ops>
struct OpList {
  static bool contains(mlir::Operation *op) { return mlir::isa<Ops...>(op); }

  /// Calls `emit` with `op` in its own type.
  static Values dispatch(mlir::Operation *op, auto emit) {
    return llvm::TypeSwitch<mlir::Operation *, Values>(op).template Case<Ops...>(emit);
  }
};

using UnitOps =
    OpList<ir::ReadCellsOp, ir::WarpMmaOp, ir::GroupMmaOp, ir::GroupWaitOp, ir::GateInitOp,
           ir::GateArriveOp, ir::GateFollowOp, ir::GateWaitOp, ir::ReadChunkOp, ir::ReadBoxOp,
           ir::WriteBoxOp, ir::DrainOp, ir::AsyncFenceOp>;

/// Those that only sm_90a has.
using WarpgroupOps = OpList<ir::GroupMmaOp, ir::GroupWaitOp, ir::ReadBoxOp, ir::WriteBoxOp,
                            ir::DrainOp, ir::AsyncFenceOp>;

/// What the operands of one of them have become.
class UnitOperands {
public:
  UnitOperands(const llvm::DenseMap<mlir::Value, Value *> &values,
               const llvm::DenseMap<mlir::Attribute, Value *> &maps)
      : values(values), maps(maps) {}

  /// Null for an operand that is absent.
  Value *operator()(mlir::Value value) const { return value ? values.at(value) : nullptr; }
  Values operator()(mlir::OperandRange range) const {
    return llvm::map_to_vector<4>(range, [&](mlir::Value value) { return values.at(value); });
  }
  /// A pointer to the launch's map.
  Value *operator()(ir::TensorMapAttr map) const { return maps.at(map); }

private:
  const llvm::DenseMap<mlir::Value, Value *> &values;
  const llvm::DenseMap<mlir::Attribute, Value *> &maps;
};

} // namespace kiln::codegen

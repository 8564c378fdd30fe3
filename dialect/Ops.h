// The dialect's operations. The .td files beside this one specify them.
#pragma once

#include "dialect/Types.h"
#include "support/Arguments.h"
#include "support/LaunchShape.h"
#include "support/Machine.h"
#include "support/TensorMap.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include <vector>

namespace kiln::ir {

class ViewOp;

mlir::LogicalResult verifyAccess(mlir::Operation *op);
mlir::LogicalResult verifySameShapes(mlir::Operation *op);

/// Marks an operation whose result, at each element, depends on its operands' same element alone.
template <typename Op>
class PerElement // NOLINT(bugprone-crtp-constructor-accessibility): MLIR constructs traits.
    : public mlir::OpTrait::TraitBase<Op, PerElement> {
public:
  static mlir::LogicalResult verifyTrait(mlir::Operation *op) { return verifySameShapes(op); }
};

/// Marks an operation that copies its one input's elements to places known when compiling.
template <typename Op>
class Rearranges // NOLINT(bugprone-crtp-constructor-accessibility): MLIR constructs traits.
    : public mlir::OpTrait::TraitBase<Op, Rearranges> {};

struct Console : mlir::SideEffects::Resource::Base<Console> {
  llvm::StringRef getName() final { return "Console"; }
};

struct Queue : mlir::SideEffects::Resource::Base<Queue> {
  llvm::StringRef getName() final { return "Queue"; }
};

} // namespace kiln::ir

#include "dialect/Interfaces.h.inc"
#define GET_OP_CLASSES
#include "dialect/Ops.h.inc"

namespace kiln::ir {

inline bool isTile(mlir::Value value) { return llvm::isa<TileType>(value.getType()); }

/// Whether `op`, which may be null, has the trait `Rearranges`.
inline bool rearranges(mlir::Operation *op) { return op && op->hasTrait<Rearranges>(); }

/// Whether there is an operation of one of these kinds within `op`.
template <typename... Ops>
bool holdsAny(mlir::Operation *op) {
  const auto search = [](mlir::Operation *inner) {
    return llvm::isa<Ops...>(inner) ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  return op->walk(search).wasInterrupted();
}

/// The scalar that fills `value`: itself, or a splat's input. Null for any other tile.
mlir::Value uniformScalarOf(mlir::Value value);

/// The value of an integer or `bool` constant, or of a splat of one, extended as its type says.
std::optional<int64_t> constantOf(mlir::Value value);

/// Whether `value` is a constant with no bit set, or a splat of one.
bool isZero(mlir::Value value);

/// The operation that makes `value`, if it is a binary one of this kind. Null otherwise.
BinaryOp definedAs(BinaryKind kind, mlir::Value value);

} // namespace kiln::ir

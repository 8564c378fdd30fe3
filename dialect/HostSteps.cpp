#include "dialect/HostSteps.h"

#include "dialect/Ops.h"

#include "llvm/ADT/TypeSwitch.h"

namespace kiln::ir {
namespace {

// The host has no step for an inexact function, nor for anything else that is not named here.

std::optional<Opcode> opcodeOf(UnaryKind kind) {
  switch (kind) {
  case UnaryKind::Neg:
    return Opcode::Neg;
  case UnaryKind::Abs:
    return Opcode::Abs;
  case UnaryKind::Not:
    return Opcode::Not;
  case UnaryKind::Popcount:
    return Opcode::Popcount;
  case UnaryKind::Clz:
    return Opcode::Clz;
  case UnaryKind::Floor:
    return Opcode::Floor;
  case UnaryKind::Ceil:
    return Opcode::Ceil;
  case UnaryKind::Trunc:
    return Opcode::Trunc;
  case UnaryKind::RoundEven:
    return Opcode::RoundEven;
  case UnaryKind::RoundAway:
    return Opcode::RoundAway;
  case UnaryKind::Sqrt:
    return Opcode::Sqrt;
  default:
    return std::nullopt;
  }
}

std::optional<Opcode> opcodeOf(BinaryKind kind) {
  switch (kind) {
  case BinaryKind::Add:
    return Opcode::Add;
  case BinaryKind::Sub:
    return Opcode::Sub;
  case BinaryKind::Mul:
    return Opcode::Mul;
  case BinaryKind::Min:
    return Opcode::Min;
  case BinaryKind::Max:
    return Opcode::Max;
  case BinaryKind::And:
    return Opcode::And;
  case BinaryKind::Or:
    return Opcode::Or;
  case BinaryKind::Xor:
    return Opcode::Xor;
  case BinaryKind::FloorDiv:
    return Opcode::FloorDiv;
  case BinaryKind::Mod:
    return Opcode::Mod;
  case BinaryKind::Shl:
    return Opcode::Shl;
  case BinaryKind::Shr:
    return Opcode::Shr;
  case BinaryKind::MulHi:
    return Opcode::MulHi;
  case BinaryKind::Div:
    return Opcode::Div;
  case BinaryKind::CopySign:
    return Opcode::CopySign;
  default:
    return std::nullopt;
  }
}

std::optional<Opcode> opcodeOf(Predicate predicate) {
  switch (predicate) {
  case Predicate::Eq:
    return Opcode::Eq;
  case Predicate::Ne:
    return Opcode::Ne;
  case Predicate::Lt:
    return Opcode::Lt;
  case Predicate::Le:
    return Opcode::Le;
  case Predicate::Gt:
    return Opcode::Gt;
  case Predicate::Ge:
    return Opcode::Ge;
  }
  llvm_unreachable("not a predicate");
}

std::optional<Opcode> opcodeOf(mlir::Operation *op) {
  return llvm::TypeSwitch<mlir::Operation *, std::optional<Opcode>>(op)
      .Case<UnaryOp, BinaryOp>([](auto typed) { return opcodeOf(typed.getKind()); })
      .Case([](CompareOp typed) { return opcodeOf(typed.getPredicate()); })
      .Case([](ConstantOp) { return Opcode::Constant; })
      .Case([](SelectOp) { return Opcode::Select; })
      .Case([](CastOp) { return Opcode::Cast; })
      .Case([](BitcastOp) { return Opcode::Bitcast; })
      .Case([](FmaOp) { return Opcode::Fma; })
      .Case([](RequireOp) { return Opcode::Require; })
      .Case([](GridOp) { return Opcode::Grid; })
      .Default(std::nullopt);
}

} // namespace

std::optional<Step> stepFor(mlir::Operation *op) {
  const std::optional<Opcode> opcode = opcodeOf(op);
  if (!opcode)
    return std::nullopt;
  if (auto constant = llvm::dyn_cast<ConstantOp>(op)) {
    auto number = llvm::dyn_cast<mlir::FloatAttr>(constant.getValue());
    const uint64_t bits =
        number ? number.getValue().bitcastToAPInt().getZExtValue() : *constantOf(constant);
    return Step{*opcode, dtypeOf(constant.getType()), {}, bits};
  }
  Step step{*opcode, dtypeOf(op->getOperands().back().getType())};
  if (step.isCast())
    step.immediate = static_cast<uint64_t>(dtypeOf(op->getResult(0).getType()));
  return step;
}

} // namespace kiln::ir

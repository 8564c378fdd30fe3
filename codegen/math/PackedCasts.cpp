#include "codegen/math/PackedCasts.h"

using mlir::Value;

namespace kiln::codegen {
namespace {

using support::DType;

DType dtypeOf(Value value) { return ir::dtypeOf(value.getType()); }

/// Looks through a change to `u8` that keeps the bits.
Value originalOf(Value value) {
  mlir::Operation *op = value.getDefiningOp();
  if (!mlir::isa_and_present<ir::CastOp, ir::BitcastOp>(op) || dtypeOf(value) != DType::U8)
    return value;
  const DType from = dtypeOf(op->getOperand(0));
  const bool keepsBits =
      from == DType::I8 || (from == DType::F4E2M1 && mlir::isa<ir::BitcastOp>(op));
  return keepsBits ? op->getOperand(0) : value;
}

/// What an element is made of: itself, or the two nibbles of `low | high << 4`.
llvm::SmallVector<Value, 2> partsOf(Value element) {
  if (ir::BinaryOp both = ir::definedAs(ir::BinaryKind::Or, element))
    if (ir::BinaryOp high = ir::definedAs(ir::BinaryKind::Shl, both.getRhs());
        high && ir::constantOf(high.getRhs()) == 4)
      return {originalOf(both.getLhs()), originalOf(high.getLhs())};
  return {originalOf(element)};
}

} // namespace

Value singleBehind(Value value) {
  auto cast = value.getDefiningOp<ir::CastOp>();
  return cast && cast.getInput().getType().isF32() ? cast.getInput() : Value();
}

std::optional<PackedCasts> findPackedCasts(ir::PackOp pack) {
  PackedCasts found{{}, dtypeOf(partsOf(pack.getElements()[0])[0])};
  for (Value element : pack.getElements()) {
    const llvm::SmallVector<Value, 2> parts = partsOf(element);
    if (parts.size() * support::bitWidth(found.dtype) != support::bitWidth(dtypeOf(element)))
      return std::nullopt;
    for (Value part : parts) {
      if (dtypeOf(part) != found.dtype || !singleBehind(part))
        return std::nullopt;
      found.singles.push_back(singleBehind(part));
    }
  }
  return found.singles.size() > 1 && support::bitWidth(found.dtype) <= 16 ? std::optional(found)
                                                                          : std::nullopt;
}

} // namespace kiln::codegen

#include "kernels_dsl/frontend/check/Product.h"

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "support/Try.h"

namespace kiln::frontend {
namespace {

using support::DType;

/// Narrow floats widen to `bf16` exactly, and only `f32` comes near the wider types.
DType nearestOperandType(DType dtype) {
  if (support::isStorage(dtype))
    return DType::BF16;
  return dtype == DType::Bool ? DType::I8 : DType::F32;
}

llvm::Expected<mlir::Value> toFactor(Context &context, const Operand &operand) {
  mlir::Value tile = KILN_TRY(toTile(context, operand));
  if (ir::DotOp::resultTypeFor(dtypeOf(tile)))
    return tile;
  return context.error(operand.text, Diag::ProductType,
                       {excerpt(operand.text), dtypeOf(tile), nearestOperandType(dtypeOf(tile))});
}

} // namespace

llvm::Expected<Value> multiplyMatrices(Context &context, llvm::StringRef user, const Operand &a,
                                       const Operand &b, const Operand *start) {
  mlir::Value left = KILN_TRY(toFactor(context, a));
  KILN_TRY(toFactor(context, b));
  mlir::Value right = KILN_TRY(toTyped(context, b, dtypeOf(left), user));
  if (shapeOf(left).size() != 2 || shapeOf(right).size() != 2 ||
      shapeOf(left)[1] != shapeOf(right)[0])
    return context.error(user, Diag::ProductShapes, {spell(shapeOf(left)), spell(shapeOf(right))});
  const Shape shape{shapeOf(left)[0], shapeOf(right)[1]};
  KILN_TRY(context.checkShape(user, shape));

  context.moveTo(user);
  ir::TileBuilder &builder = *context.builder;
  const DType sums = *ir::DotOp::resultTypeFor(dtypeOf(left));
  mlir::Value first =
      start ? KILN_TRY(toTyped(context, *start, sums, user)) : builder.constant(sums, 0);
  if (shapeOf(first).empty())
    first = builder.broadcast(first, shape);
  if (shapeOf(first) != llvm::ArrayRef(shape))
    return context.error(start->text, Diag::ProductStart,
                         {excerpt(start->text), spell(shapeOf(first)), spell(shape)});
  return mlir::Value(ir::DotOp::create(builder, first.getType(), left, right, first));
}

} // namespace kiln::frontend

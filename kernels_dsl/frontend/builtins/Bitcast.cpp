// `bitcast`. Between widths it becomes shifts along a new last axis.

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Builtin.h"
#include "kernels_dsl/frontend/check/Convert.h"

namespace kiln::frontend {
namespace {

using ir::BinaryKind;
using ir::TileBuilder;
using support::DType;

/// How far each part of a wide element is from its lowest bit. `parts` is [..., parts in one].
mlir::Value offsetsOf(TileBuilder &builder, const Shape &parts, DType narrow, DType wide) {
  Shape row(parts.size(), 1);
  row.back() = parts.back();
  return builder.broadcast(
      builder.mul(builder.iota(row, carrierOf(wide)), support::bitWidth(narrow)), parts);
}

mlir::Value widen(TileBuilder &builder, mlir::Value bits, DType from, DType to,
                  const Shape &shape) {
  Shape parts = shape;
  parts.push_back(support::bitWidth(to) / support::bitWidth(from));
  mlir::Value spread = builder.cast(builder.reshape(bits, parts), carrierOf(to));
  mlir::Value placed = builder.binary(BinaryKind::Shl, spread, offsetsOf(builder, parts, from, to));
  return builder.reshape(builder.reduce(BinaryKind::Or, placed, std::ssize(shape)), shape);
}

mlir::Value narrow(TileBuilder &builder, mlir::Value bits, DType from, DType to,
                   const Shape &shape) {
  Shape parts(shapeOf(bits));
  parts.push_back(1);
  mlir::Value column = builder.reshape(bits, parts);
  parts.back() = support::bitWidth(from) / support::bitWidth(to);
  mlir::Value copies = builder.broadcast(column, parts);
  mlir::Value lowered =
      builder.binary(BinaryKind::Shr, copies, offsetsOf(builder, parts, to, from));
  return builder.reshape(builder.cast(lowered, carrierOf(to)), shape);
}

llvm::Expected<Value> bitcast(const BuiltinCall &call) {
  mlir::Value value = KILN_TRY(toTyped(call.context, call[0]));
  DType from = dtypeOf(value), to = KILN_TRY(toDType(call.context, call[1]));
  int64_t fromWidth = support::bitWidth(from), toWidth = support::bitWidth(to);
  TileBuilder &builder = call.builder();
  if (fromWidth == toWidth)
    return builder.bitcast(value, to);
  if (from == DType::Bool || to == DType::Bool)
    return call.context.error(call.text, Diag::BitcastBool, {from, to});

  Shape shape(shapeOf(value));
  if (shape.empty() || shape.back() * fromWidth < toWidth)
    return call.context.error(
        call[0].text, Diag::BitcastWidth,
        {excerpt(call[0].text), describe(call[0].value), fromWidth, to, toWidth});
  shape.back() = shape.back() * fromWidth / toWidth;
  KILN_TRY(call.context.checkShape(call.text, shape));
  mlir::Value bits = builder.bitcast(value, carrierOf(from));
  return builder.bitcast((fromWidth < toWidth ? widen : narrow)(builder, bits, from, to, shape),
                         to);
}

constexpr Builtin kBuiltins[] = {{"bitcast", "v dtype", bitcast}};

} // namespace

DType carrierOf(DType dtype) {
  return *support::integerOf(8 * support::byteSize(dtype), /*isSigned=*/false);
}

llvm::ArrayRef<Builtin> bitcastBuiltins() { return kBuiltins; }

} // namespace kiln::frontend

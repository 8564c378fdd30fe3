// `x[...]` of a tensor, a tile or a tuple.

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Expression.h"

namespace kiln::frontend {
namespace {

struct Range {
  int64_t start;
  int64_t stop;
};

/// A position along `size` items. As in Python, a negative one counts from the end.
llvm::Expected<int64_t> toPosition(Context &context, const Operand &index, int64_t size,
                                   int64_t last) {
  int64_t given = KILN_TRY(toInteger(context, index));
  if (given < -size || given > last)
    return context.error(index.text, Diag::IndexOutOfRange, {given, size});
  return given < 0 ? given + size : given;
}

llvm::Expected<Range> evaluateSlice(Context &context, const ast::Slice &slice, int64_t size) {
  if (slice.step)
    return context.error(slice.step->text, Diag::SliceStep);
  auto bound = [&](const ast::ExprPtr &expr, int64_t absent) -> llvm::Expected<int64_t> {
    if (!expr)
      return absent;
    Operand position = KILN_TRY(evaluateOperand(context, *expr));
    return toPosition(context, position, size, size);
  };
  int64_t start = KILN_TRY(bound(slice.start, 0));
  int64_t stop = KILN_TRY(bound(slice.stop, size));
  return Range{start, std::max(start, stop)};
}

llvm::Expected<Value> indexTuple(Context &context, const Values &items, const ast::Expr &index) {
  int64_t size = std::ssize(items);
  if (const auto *slice = index.as<ast::Slice>()) {
    auto [start, stop] = KILN_TRY(evaluateSlice(context, *slice, size));
    return Value::group({items.begin() + start, items.begin() + stop});
  }
  Operand position = KILN_TRY(evaluateOperand(context, index));
  return items[KILN_TRY(toPosition(context, position, size, size - 1))];
}

llvm::Expected<Value> indexTensor(Context &context, const Tensor &tensor,
                                  const ast::Subscript &node, llvm::StringRef text) {
  KILN_TRY(context.needRunTime(text));
  Values indices;
  for (const ast::ExprPtr &expr : node.indices) {
    Operand given = KILN_TRY(evaluateOperand(context, *expr));
    const Values *tuple = node.indices.size() == 1 ? given.value.asTuple() : nullptr;
    for (const Value &index : tuple ? llvm::ArrayRef(*tuple) : llvm::ArrayRef(given.value)) {
      if (index.as<llvm::APInt>() && index.as<llvm::APInt>()->isNegative())
        return context.error(given.text, Diag::NegativeIndex, {spell(index)});
      context.moveTo(given.text);
      indices.push_back(KILN_TRY(toIndex(context, {index, given.text})));
    }
  }
  if (indices.size() != tensor.parameter->shape.size())
    return context.error(
        text, Diag::IndexCount,
        {excerpt(text), indices.size(), tensor.parameter->text, tensor.parameter->shape.size()});
  return Value::group(std::move(indices), &tensor);
}

llvm::Expected<Value> indexTile(Context &context, mlir::Value tile, const ast::Subscript &node,
                                llvm::StringRef text) {
  llvm::ArrayRef<int64_t> whole = shapeOf(tile);
  Shape offsets, box, shape;
  for (const ast::ExprPtr &expr : node.indices) {
    const auto *slice = expr->as<ast::Slice>();
    Operand index;
    if (!slice)
      index = KILN_TRY(evaluateOperand(context, *expr));
    if (!slice && index.value.isNone()) {
      KILN_TRY(checkHasResult(context, index));
      shape.push_back(1);
      continue;
    }
    if (box.size() == whole.size())
      return context.error(expr->text, Diag::TooManyIndices, {excerpt(text), describe(tile)});
    if (index.value.typed())
      return context.error(expr->text, Diag::RunTimeTileIndex, {excerpt(expr->text)});

    int64_t size = whole[box.size()];
    if (!slice) {
      offsets.push_back(KILN_TRY(toPosition(context, index, size, size - 1)));
      box.push_back(1);
      continue;
    }
    auto [start, stop] = KILN_TRY(evaluateSlice(context, *slice, size));
    if (!llvm::isPowerOf2_64(stop - start) || start % (stop - start) != 0)
      return context.error(expr->text, Diag::UnalignedSlice, {stop - start, start});
    offsets.push_back(start);
    box.push_back(stop - start);
    shape.push_back(stop - start);
  }
  for (int64_t size : whole.drop_front(box.size())) {
    offsets.push_back(0);
    box.push_back(size);
    shape.push_back(size);
  }
  KILN_TRY(context.checkShape(text, shape));

  context.moveTo(text);
  ir::TileBuilder &builder = *context.builder;
  if (!ir::uniformScalarOf(tile))
    tile = builder.createOrFold<ir::SliceOp>(ir::TileType::get(box, ir::elementOf(tile.getType())),
                                             tile, offsets);
  return builder.reshape(tile, shape);
}

} // namespace

llvm::Expected<Value> evaluate(Context &context, const ast::Subscript &node, llvm::StringRef text) {
  Operand base = KILN_TRY(evaluateOperand(context, *node.base));
  if (const auto *tensor = base.value.as<const Tensor *>())
    return indexTensor(context, **tensor, node, text);
  if (mlir::Value tile = base.value.typed())
    return indexTile(context, tile, node, text);
  if (!base.value.asTuple())
    return wrongKind(context, base, "a tensor, a tile or a tuple");
  if (node.indices.size() > 1)
    return context.error(node.indices[1]->text, Diag::TooManyIndices, {excerpt(text), "a tuple"});
  return indexTuple(context, *base.value.asTuple(), *node.indices.front());
}

} // namespace kiln::frontend

// Loads, stores and atomics. Lowering adds the masks that keep them in bounds.

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Builtin.h"
#include "kernels_dsl/frontend/check/Convert.h"

namespace kiln::frontend {
namespace {

using ir::AtomicKind;

/// The operands of an access, all of one shape.
struct Access {
  llvm::SmallVector<mlir::Value> indices;
  mlir::Value data; ///< What is stored, or a load's `other`, which may be null.
  mlir::Value mask; ///< May be null.
  Shape shape;
  bool streams;
};

llvm::Expected<const Tensor *> toTensor(const BuiltinCall &call) {
  KILN_TRY(call.context.needBody(call.text));
  const Group *place = call[0].value.asGroup();
  if (!place || !place->tensor)
    return wrongKind(call.context, call[0], "a tensor with its indices, such as x[i, j] or x[()]");
  return place->tensor;
}

llvm::Expected<Access> prepare(const BuiltinCall &call, const Tensor &tensor, const Operand *data,
                               const Operand &mask, const Operand &cache) {
  Context &context = call.context;
  llvm::SmallVector<mlir::Value> values;
  appendTyped(call[0].value, values);
  values.resize(values.size() + 2);
  if (data)
    values.end()[-2] = KILN_TRY(toTyped(context, *data, tensor.dtype, tensor.parameter->name));
  if (!mask.value.isNone())
    values.back() = KILN_TRY(toAlike(context, "mask", mask, Domain::Bool))[0];
  Shape shape = KILN_TRY(broadcastTogether(context, call.text, values));

  bool streams = !cache.value.isNone();
  if (streams && KILN_TRY(toText(context, cache)) != "stream")
    return context.error(cache.text, Diag::CacheHint, {excerpt(cache.text)});
  return Access{
      {values.begin(), values.end() - 2}, values.end()[-2], values.back(), shape, streams};
}

llvm::Expected<Value> load(const BuiltinCall &call) {
  const Tensor &tensor = *KILN_TRY(toTensor(call));
  if (tensor.parameter->access == support::Access::Out)
    return call.context.error(call[0].text, Diag::LoadFromOutput, {tensor.parameter->name});
  Access access = KILN_TRY(
      prepare(call, tensor, call[2].value.isNone() ? nullptr : &call[2], call[1], call[3]));
  mlir::Type type = call.builder().type(tensor.dtype);
  if (!access.shape.empty())
    type = ir::TileType::get(access.shape, type);
  return mlir::Value(ir::LoadOp::create(call.builder(), type, tensor.view, access.indices,
                                        access.mask, access.data, access.streams));
}

llvm::Expected<Value> store(const BuiltinCall &call) {
  const Tensor &tensor = *KILN_TRY(toTensor(call));
  if (tensor.parameter->access == support::Access::In)
    return call.context.error(call[0].text, Diag::StoreToInput, {tensor.parameter->name});
  Access access = KILN_TRY(prepare(call, tensor, &call[1], call[2], call[3]));
  ir::StoreOp::create(call.builder(), tensor.view, access.indices, access.data, access.mask,
                      access.streams);
  return None{call.name};
}

llvm::Expected<Value> update(const BuiltinCall &call, AtomicKind kind, Domain domain) {
  const Tensor &tensor = *KILN_TRY(toTensor(call));
  const std::string &name = tensor.parameter->name;
  if (tensor.parameter->access != support::Access::InOut)
    return call.context.error(call[0].text, Diag::AtomicAccess, {name, call.name});
  if (support::bitWidth(tensor.dtype) < 32)
    return call.context.error(call[0].text, Diag::AtomicWidth, {name, tensor.dtype, call.name});
  if (domain != Domain::Any && support::isFloat(tensor.dtype) != (domain == Domain::Floats))
    return call.context.error(call.name, Diag::AtomicAddKind, {name, tensor.dtype});
  Access access = KILN_TRY(prepare(call, tensor, &call[1], call[2], call[3]));
  ir::AtomicOp::create(call.builder(), kind, tensor.view, access.indices, access.data, access.mask);
  return None{call.name};
}

template <AtomicKind kKind, Domain kDomain = Domain::Any>
llvm::Expected<Value> atomic(const BuiltinCall &call) {
  return update(call, kKind, kDomain);
}

constexpr llvm::StringLiteral kStoreParameters = "place value mask? cache?";

constexpr Builtin kBuiltins[] = {
    {"load", "place mask? other? cache?", load},
    {"store", kStoreParameters, store},
    {"atomic_add", kStoreParameters, atomic<AtomicKind::Add, Domain::Integers>},
    {"atomic_min", kStoreParameters, atomic<AtomicKind::Min>},
    {"atomic_max", kStoreParameters, atomic<AtomicKind::Max>},
    {"unordered_add", kStoreParameters, atomic<AtomicKind::Add, Domain::Floats>},
};

} // namespace

llvm::ArrayRef<Builtin> memoryBuiltins() { return kBuiltins; }

} // namespace kiln::frontend

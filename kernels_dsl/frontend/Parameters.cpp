#include "kernels_dsl/frontend/Parameters.h"

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Expression.h"

namespace kiln::frontend {
namespace {

using support::InplacePair;
using Role = support::Argument::Role;

ir::Access accessOf(const Parameter &tensor) {
  switch (tensor.access) {
  case support::Access::In:
    return ir::Access::In;
  case support::Access::Out:
    return ir::Access::Out;
  case support::Access::InOut:
    return ir::Access::InOut;
  }
  llvm_unreachable("not an access");
}

void bindUnknown(Context &context, const Kernel &kernel, llvm::StringRef name) {
  Scope &scope = context.scope();
  scope.set(scope.slotOf(name), Fault{Diag::ValueNotKnown, kernel.syntax().name});
}

/// Binds all that the specialisation decides.
void bindKnown(Context &context, const Kernel &kernel, Tensors &tensors) {
  const Specialization &specialization = context.specialization;
  Scope &scope = context.scope();
  for (const TypeParameter &parameter : kernel.signature().typeParameters) {
    context.hiddenConstants.push_back(parameter.name);
    scope.assign(parameter.name, specialization.types.at(parameter.name));
  }
  for (const Parameter &parameter : kernel.signature().parameters) {
    context.hiddenConstants.push_back(parameter.name);
    auto constant = specialization.constants.find(parameter.name);
    if (!specialization.has(parameter)) {
      scope.assign(parameter.name, Absent{parameter.name});
    } else if (parameter.kind == Parameter::Kind::Tensor) {
      tensors.push_back({&parameter, specialization.dtypeOf(parameter), {}, {}});
      scope.assign(parameter.name, &std::as_const(tensors).back());
    } else if (parameter.kind == Parameter::Kind::Scalar) {
      scope.assign(parameter.name, Pending{parameter.name});
    } else if (constant != specialization.constants.end()) {
      scope.assign(parameter.name, valueOf(constant->second));
    } else {
      bindUnknown(context, kernel, parameter.name);
    }
  }
}

mlir::ArrayAttr findInplacePartners(Context &context, const Signature &signature,
                                    const Parameter &parameter) {
  llvm::SmallVector<llvm::StringRef> names;
  for (InplacePair pair : signature.inplace) {
    const Parameter &output = signature.parameters[pair.output];
    const Parameter &input = signature.parameters[pair.input];
    const Parameter &partner = &parameter == &output ? input : output;
    if ((&parameter == &output || &parameter == &input) && context.specialization.has(partner))
      names.push_back(partner.name);
  }
  return names.empty() ? nullptr : context.builder->getStrArrayAttr(names);
}

/// `layout` is the tensor's address, and then its strides.
llvm::Error emitView(Context &context, const Kernel &kernel, Tensor &tensor,
                     mlir::ValueRange layout) {
  const Parameter &parameter = *tensor.parameter;
  Values shape;
  llvm::SmallVector<mlir::Value> sizes;
  for (const ast::ExprPtr &axis : kernel.syntaxOf(parameter).shape) {
    Operand size = KILN_TRY(evaluateOperand(context, *axis));
    if (!size.value.typed())
      KILN_TRY(toExtent(context, size));
    context.moveTo(size.text);
    sizes.push_back(KILN_TRY(toScalarIndex(context, size)));
    shape.push_back(std::move(size.value));
  }
  tensor.shape = Value::group(std::move(shape));

  const Signature &signature = kernel.signature();
  ir::TileBuilder &builder = *context.builder;
  context.moveTo(kernel.syntaxOf(parameter).name);
  tensor.view = ir::ViewOp::create(
      builder, builder.getType<ir::ViewType>(builder.type(tensor.dtype), sizes.size()),
      parameter.name, accessOf(parameter), layout.front(), sizes, layout.drop_front(),
      findInplacePartners(context, signature, parameter));
  return llvm::Error::success();
}

} // namespace

void bindForFormulas(Context &context, const Kernel &kernel, const Extents &extents,
                     Tensors &tensors) {
  bindKnown(context, kernel, tensors);
  for (const std::string &name : kernel.signature().extents) {
    if (auto extent = extents.find(name); extent != extents.end())
      context.scope().assign(name, Value::integer(extent->second));
    else
      bindUnknown(context, kernel, name);
  }
}

llvm::Error bindForBody(Context &context, const Kernel &kernel,
                        llvm::ArrayRef<support::Argument> arguments, mlir::Block &entry,
                        Tensors &tensors) {
  bindKnown(context, kernel, tensors);
  for (const std::string &name : kernel.signature().extents)
    context.scope().assign(name, Absent{name});

  llvm::SmallVector<size_t> addresses;
  for (auto [index, argument] : llvm::enumerate(arguments)) {
    if (argument.role == Role::Address)
      addresses.push_back(index);
    else if (argument.role != Role::Stride)
      context.scope().assign(argument.name, mlir::Value(entry.getArgument(index)));
  }
  for (auto [tensor, address] : llvm::zip(tensors, addresses))
    KILN_TRY(emitView(context, kernel, tensor,
                      entry.getArguments().slice(address, 1 + tensor.parameter->shape.size())));
  return llvm::Error::success();
}

} // namespace kiln::frontend

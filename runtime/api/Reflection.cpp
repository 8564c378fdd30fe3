#include "runtime/api/Reflection.h"

#include "runtime/interface/DTypes.h"

#include "llvm/ADT/StringExtras.h"

namespace kiln::runtime {
namespace {

using support::Parameter;

int32_t kindOf(const Parameter &parameter) {
  if (parameter.kind != Parameter::Kind::Tensor)
    return parameter.kind == Parameter::Kind::Scalar ? KILN_PARAMETER_SCALAR
                                                     : KILN_PARAMETER_CONSTANT;
  if (parameter.access == support::Access::In)
    return KILN_PARAMETER_IN;
  return parameter.access == support::Access::Out ? KILN_PARAMETER_OUT : KILN_PARAMETER_INOUT;
}

std::string declarationOf(const support::Signature &signature) {
  std::vector<std::string> types;
  types.reserve(signature.typeParameters.size());
  for (const support::TypeParameter &type : signature.typeParameters)
    types.push_back(type.name + ": (" +
                    llvm::join(llvm::map_range(type.choices, support::nameOf), ", ") + ")");
  auto textOf = [](const Parameter &parameter) { return parameter.text; };
  return signature.name + (types.empty() ? "" : "[" + llvm::join(types, ", ") + "]") + "(" +
         llvm::join(llvm::map_range(signature.parameters, textOf), ", ") + ")";
}

} // namespace

Reflection::Reflection(const support::Signature &declared) : declaration(declarationOf(declared)) {
  for (const Parameter &parameter : declared.parameters)
    add(parameter);
  for (const support::TypeParameter &type : declared.typeParameters)
    add(type);
  for (const std::string &extent : declared.extents)
    extents.push_back(extent.c_str());
  signature = {declared.name.c_str(), declared.doc.c_str(), declaration.c_str(),
               parameterList.size(),  parameterList.data(), typeList.size(),
               typeList.data(),       extents.size(),       extents.data()};
}

void Reflection::add(const Parameter &parameter) {
  std::vector<const char *> &shape = shapes.emplace_back();
  for (const support::Axis &axis : parameter.shape)
    shape.push_back(axis.formula.text.c_str());
  parameters.push_back({parameter.name.c_str(), kindOf(parameter), parameter.optional,
                        parameter.dtype ? toPublic(*parameter.dtype) : KILN_NO_DTYPE,
                        parameter.typeParameter.empty() ? nullptr : parameter.typeParameter.c_str(),
                        static_cast<int32_t>(shape.size()), shape.data(),
                        parameter.defaultValue ? parameter.defaultValue->text.c_str() : nullptr});
  parameterList.push_back(&parameters.back());
}

void Reflection::add(const support::TypeParameter &type) {
  std::vector<kiln_dtype> &dtypes = choices.emplace_back();
  for (support::DType dtype : type.choices)
    dtypes.push_back(toPublic(dtype));
  types.push_back({type.name.c_str(), dtypes.size(), dtypes.data()});
  typeList.push_back(&types.back());
}

} // namespace kiln::runtime

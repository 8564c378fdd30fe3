#include "runtime/launch/VariantSource.h"

#include "runtime/interface/Failure.h"

namespace kiln::runtime {
namespace {

llvm::Error hasNoValue(const support::Formula &formula, const support::Parameter &parameter,
                       const support::Extents &extents) {
  std::string values;
  for (const std::string &name : formula.names)
    if (auto found = extents.find(name); found != extents.end())
      values += (values.empty() ? " for " : ", ") + name + " = " + std::to_string(found->second);
  return refuse("cannot work out '" + formula.text + "' in '" + parameter.text + "'" + values);
}

} // namespace

llvm::Expected<int64_t> VariantSource::sizeOf(const support::Parameter &tensor, size_t axis,
                                              const support::Specialization &,
                                              const support::Extents &extents) const {
  return hasNoValue(tensor.shape[axis].formula, tensor, extents);
}

llvm::Expected<uint64_t> VariantSource::defaultOf(const support::Parameter &scalar,
                                                  const support::Specialization &,
                                                  const support::Extents &extents) const {
  return hasNoValue(*scalar.defaultValue, scalar, extents);
}

llvm::Expected<support::Constant> VariantSource::constant(llvm::StringRef name,
                                                          const support::Specialization &,
                                                          const support::Extents &extents) const {
  const support::Parameter *parameter = kernel.signature.findParameter(name);
  if (parameter && parameter->defaultValue)
    return hasNoValue(*parameter->defaultValue, *parameter, extents);
  return refuse("the value of '" + name + "' is not known without the source of " + kernel.label());
}

} // namespace kiln::runtime

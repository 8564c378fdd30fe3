#include "support/Specialization.h"

#include "llvm/ADT/STLExtras.h"

#include <algorithm>
#include <bit>

namespace kiln::support {

DType typeOf(const Constant &constant) {
  if (std::holds_alternative<bool>(constant))
    return DType::Bool;
  return std::holds_alternative<double>(constant) ? DType::F64 : DType::I64;
}

uint64_t bitsOf(const Constant &constant) {
  if (const bool *truth = std::get_if<bool>(&constant))
    return *truth;
  if (const double *real = std::get_if<double>(&constant))
    return std::bit_cast<uint64_t>(*real);
  return std::get<int64_t>(constant);
}

Constant constantOf(DType dtype, uint64_t bits) {
  if (dtype == DType::Bool)
    return bits != 0;
  if (dtype == DType::F64)
    return std::bit_cast<double>(bits);
  return static_cast<int64_t>(bits);
}

bool isSame(const Constant &a, const Constant &b) {
  return typeOf(a) == typeOf(b) && bitsOf(a) == bitsOf(b);
}

std::optional<Constant> conformed(const Constant &constant, DType dtype) {
  const int64_t *integer = std::get_if<int64_t>(&constant);
  if (integer && dtype == DType::F64)
    return static_cast<double>(*integer);
  if (integer && dtype == DType::Bool && (*integer == 0 || *integer == 1))
    return *integer == 1;
  return typeOf(constant) == dtype ? std::optional(constant) : std::nullopt;
}

bool Specialization::operator==(const Specialization &other) const {
  auto agree = [](const auto &a, const auto &b) {
    return a.first == b.first && isSame(a.second, b.second);
  };
  return types == other.types && present == other.present && check == other.check &&
         std::ranges::equal(constants, other.constants, agree);
}

std::vector<Argument> argumentsOf(const Signature &signature,
                                  const Specialization &specialization) {
  using Role = Argument::Role;
  std::vector<Argument> arguments;
  std::set<llvm::StringRef> mentioned;
  for (const Parameter &parameter : signature.parameters) {
    if (parameter.kind == Parameter::Kind::Const || !specialization.has(parameter))
      continue;
    if (parameter.kind == Parameter::Kind::Scalar) {
      arguments.push_back({Role::Scalar, parameter.name, 0, specialization.dtypeOf(parameter)});
      continue;
    }
    arguments.push_back({Role::Address, parameter.name});
    for (auto [index, axis] : llvm::enumerate(parameter.shape)) {
      arguments.push_back({Role::Stride, parameter.name, static_cast<unsigned>(index)});
      mentioned.insert(axis.formula.names.begin(), axis.formula.names.end());
    }
  }
  for (const std::string &name : signature.extents)
    if (mentioned.contains(name) || specialization.present.contains(name))
      arguments.push_back({Role::Extent, name});
  return arguments;
}

} // namespace kiln::support

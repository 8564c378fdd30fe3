#include "runtime/interface/Guard.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

namespace kiln::runtime {
namespace {

using Kind = support::Assumption::Kind;
using Role = support::Argument::Role;

bool isProductOf(int64_t value, llvm::ArrayRef<int64_t> extents) {
  int64_t product = 1;
  for (int64_t extent : extents)
    if (llvm::MulOverflow(product, extent, product))
      return false;
  return value == product;
}

} // namespace

bool Guard::holds(int64_t value, llvm::ArrayRef<int64_t> shape) const {
  // A stride that no element's address depends on may be anything.
  if (argument.role == Role::Stride && (shape[argument.axis] == 1 || llvm::is_contained(shape, 0)))
    return true;
  switch (assumption.kind) {
  case Kind::MultipleOf:
    return value % assumption.value == 0;
  case Kind::Equals:
    return value == assumption.value;
  case Kind::Contiguous:
    return isProductOf(value, shape.drop_front(argument.axis + 1));
  }
  llvm_unreachable("not an assumption");
}

bool Guard::isVacuous() const {
  return argument.role != Role::Address && assumption == support::Assumption{};
}

bool implies(support::Assumption known, support::Assumption wanted) {
  if (wanted.kind != Kind::MultipleOf)
    return known == wanted;
  return wanted.value == 1 || (known.kind != Kind::Contiguous && known.value % wanted.value == 0);
}

std::vector<Guard> withExtents(std::vector<Guard> guards, const support::Extents &extents) {
  for (auto &[argument, assumption] : guards)
    if (const auto found = extents.find(argument.name);
        argument.role == Role::Extent && found != extents.end())
      assumption = {Kind::Equals, found->second};
  return guards;
}

std::string describe(const support::Argument &argument) {
  if (argument.role == Role::Stride)
    return llvm::formatv("{0}.stride({1})", argument.name, argument.axis);
  return argument.name;
}

std::string describe(const Guard &guard) {
  const std::string name = describe(guard.argument);
  const std::string value = std::to_string(guard.assumption.value);
  if (guard.argument.role == Role::Address)
    return name + " is " + value + "-byte aligned";
  switch (guard.assumption.kind) {
  case Kind::MultipleOf:
    return name + (guard.isVacuous() ? " is any number" : " is a multiple of " + value);
  case Kind::Equals:
    return name + " = " + value;
  case Kind::Contiguous:
    return name + " is the product of the later extents";
  }
  llvm_unreachable("not an assumption");
}

} // namespace kiln::runtime

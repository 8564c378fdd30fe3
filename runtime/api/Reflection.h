// A kernel's signature as the C ABI shows it.
#pragma once

#include "support/Signature.h"

#include <deque>
#include <kiln/kiln_c.h>

namespace kiln::runtime {

/// Borrows the strings of the signature that it is made from.
class Reflection {
public:
  explicit Reflection(const support::Signature &declared);
  Reflection(const Reflection &) = delete;
  Reflection &operator=(const Reflection &) = delete;

  kiln_signature signature{};

private:
  void add(const support::Parameter &parameter);
  void add(const support::TypeParameter &type);

  std::string declaration;
  std::deque<std::vector<const char *>> shapes;
  std::deque<std::vector<kiln_dtype>> choices;
  std::deque<kiln_parameter> parameters;
  std::deque<kiln_type_parameter> types;
  std::vector<const kiln_parameter *> parameterList;
  std::vector<const kiln_type_parameter *> typeList;
  std::vector<const char *> extents;
};

} // namespace kiln::runtime

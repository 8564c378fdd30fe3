// The plain data that describes a kernel, as JSON. Reading checks each value, and says where it
// found a wrong one. Steps are numerous, and so are arrays and not objects.
#pragma once

#include "support/Formulas.h"
#include "support/Header.h"

#include "llvm/Support/JSON.h"

namespace kiln::support {

#define KILN_DECLARE_JSON(Type)                                                                    \
  llvm::json::Value toJSON(const Type &data);                                                      \
  bool fromJSON(const llvm::json::Value &json, std::add_lvalue_reference_t<Type> data,             \
                llvm::json::Path path);

KILN_DECLARE_JSON(DType)
KILN_DECLARE_JSON(Argument)
KILN_DECLARE_JSON(Assumption)
KILN_DECLARE_JSON(Signature)
KILN_DECLARE_JSON(Specialization)
KILN_DECLARE_JSON(Formulas)
/// Whoever knows how many arguments there are must still ask whether its steps `areWellFormed`.
KILN_DECLARE_JSON(Header)

#undef KILN_DECLARE_JSON

/// Reads an array with one item for each of `fields`.
template <typename... Fields>
bool fromArray(const llvm::json::Value &json, llvm::json::Path path, Fields &...fields) {
  const llvm::json::Array *items = json.getAsArray();
  if (!items || items->size() != sizeof...(fields)) {
    path.report("expected an array of another length");
    return false;
  }
  unsigned next = 0;
  auto read = [&](auto &field) {
    const unsigned index = next++;
    return fromJSON((*items)[index], field, path.index(index));
  };
  return (read(fields) && ...);
}

/// Reports a fault unless `holds`, which it returns.
inline bool expect(bool holds, llvm::json::Path path, llvm::StringLiteral fault) {
  if (!holds)
    path.report(fault);
  return holds;
}

} // namespace kiln::support

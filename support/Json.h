// The plain data that describes a kernel, as JSON. Reading checks each value, and says where it
// found a wrong one. Steps are numerous, and so are arrays and not objects.
#pragma once

#include "support/Formulas.h"
#include "support/Header.h"

#include "llvm/Support/JSON.h"

namespace kiln::support {

llvm::json::Value toJSON(const DType &data);
bool fromJSON(const llvm::json::Value &json, DType &data, llvm::json::Path path);

llvm::json::Value toJSON(const Argument &data);
bool fromJSON(const llvm::json::Value &json, Argument &data, llvm::json::Path path);

llvm::json::Value toJSON(const Assumption &data);
bool fromJSON(const llvm::json::Value &json, Assumption &data, llvm::json::Path path);

llvm::json::Value toJSON(const Signature &data);
bool fromJSON(const llvm::json::Value &json, Signature &data, llvm::json::Path path);

llvm::json::Value toJSON(const Specialization &data);
bool fromJSON(const llvm::json::Value &json, Specialization &data, llvm::json::Path path);

llvm::json::Value toJSON(const Formulas &data);
bool fromJSON(const llvm::json::Value &json, Formulas &data, llvm::json::Path path);

llvm::json::Value toJSON(const Step &step);
bool fromJSON(const llvm::json::Value &json, Step &step, llvm::json::Path path);

/// Whoever knows how many arguments there are must still ask whether its steps `areWellFormed`.
llvm::json::Value toJSON(const Header &data);
bool fromJSON(const llvm::json::Value &json, Header &data, llvm::json::Path path);

/// LLVM's parser recurses, so text from outside must pass this first.
bool isShallow(llvm::StringRef text);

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

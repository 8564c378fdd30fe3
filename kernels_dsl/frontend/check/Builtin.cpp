#include "kernels_dsl/frontend/check/Builtin.h"

namespace kiln::frontend {
namespace {

using Table = llvm::MapVector<llvm::StringRef, const Builtin *>;

const Table &table() {
  // Never destroyed, as another thread may compile while the process exits.
  static const Table *const table = [] {
    auto *all = new Table;
    for (llvm::ArrayRef<Builtin> group :
         {elementwiseBuiltins(), memoryBuiltins(), tileBuiltins(), reductionBuiltins(),
          sortingBuiltins(), bitcastBuiltins(), programBuiltins()})
      for (const Builtin &builtin : group)
        all->insert({builtin.name, &builtin});
    return all;
  }();
  return *table;
}

} // namespace

const Builtin *findBuiltin(llvm::StringRef name) { return table().lookup(name); }

llvm::SmallVector<llvm::StringRef> builtinNames() {
  return llvm::to_vector_of<llvm::StringRef>(llvm::make_first_range(table()));
}

} // namespace kiln::frontend

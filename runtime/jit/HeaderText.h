// Spells a kernel's header in terms of its arguments alone, for readers who lack its source.
#pragma once

#include "runtime/interface/KernelInterface.h"

namespace kiln::runtime {

struct HeaderText {
  /// Such as "grid(M, cdiv(V, 1024))", where the source has `BLOCK`.
  std::string grid;
  /// The condition of each `require`.
  std::vector<std::string> conditions;
  /// Such as "t9 = ...", for the parts that are too long to stand in place.
  std::vector<std::string> definitions;
};

HeaderText spellHeader(const support::Header &header, llvm::ArrayRef<Guard> guards);

} // namespace kiln::runtime

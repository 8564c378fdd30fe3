#include "codegen/common/Passes.h"

#include "codegen/common/Placeholders.h"

namespace kiln::codegen {

void widenInPairs(ScalarBuilder &b) {
  replacePlaceholder(b, placeholder::kWidenE4M3, [&](ArrayRef<Value *> code) {
    const auto [word, byte] = findInWord(b, code[0]);
    return b.widenE4M3(b.CreateLShr(word, byte / 2 * 16), byte % 2);
  });
}

} // namespace kiln::codegen

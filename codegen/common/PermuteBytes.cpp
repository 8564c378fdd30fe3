#include "codegen/common/Passes.h"

#include "codegen/common/Placeholders.h"

using namespace llvm;

namespace kiln::codegen {
namespace {

Value *joinByPermuting(ScalarBuilder &b, ArrayRef<Value *> parts) {
  const unsigned bytes = parts[0]->getType()->getIntegerBitWidth() / 8;
  const PlaceInWord low = findInWord(b, parts[0]), high = findInWord(b, parts[1]);
  unsigned selector = 0;
  for (unsigned i = 0; i < bytes; ++i)
    selector |= (low.byte + i) << (4 * i) | (4 + high.byte + i) << (4 * (bytes + i));
  return b.permute(low.word, high.word, selector);
}

} // namespace

void permuteBytes(ScalarBuilder &b) {
  replacePlaceholder(b, placeholder::kJoinBytes,
                     [&](ArrayRef<Value *> parts) { return joinByPermuting(b, parts); });
  replacePlaceholder(b, placeholder::kJoinHalves, [&](ArrayRef<Value *> parts) {
    // Halves that lie in no word are joined in the form that ptxas merges into their conversions.
    return none_of(parts, IsaPred<TruncInst>) ? b.joinHalves(parts[0], parts[1])
                                              : joinByPermuting(b, parts);
  });
}

} // namespace kiln::codegen

#include "codegen/math/Words.h"

using namespace llvm;

namespace kiln::codegen {
namespace {

unsigned widthOf(Type *type) { return type->getScalarSizeInBits(); }

Value *extract(ScalarBuilder &b, Value *word, unsigned offset, Type *type) {
  Value *shifted = offset ? b.CreateLShr(word, offset) : word;
  return b.CreateBitCast(b.CreateTrunc(shifted, b.getIntNTy(widthOf(type))), type);
}

} // namespace

Values split(ScalarBuilder &b, Value *word, Type *part) {
  Values parts;
  for (unsigned offset = 0; offset < widthOf(word->getType()); offset += widthOf(part))
    parts.push_back(extract(b, word, offset, part));
  return parts;
}

Values toMemoryWords(ScalarBuilder &b, ArrayRef<Value *> values) {
  const size_t perWord = std::max(1U, kWordBits / widthOf(values[0]->getType()));
  Values words;
  for (size_t i = 0; i < values.size(); i += perWord) {
    const ArrayRef<Value *> parts = values.drop_front(i).take_front(perWord);
    words.push_back(parts.size() == 1 ? b.bitsOf(parts[0]) : b.join(parts));
  }
  return words;
}

Values fromMemoryWords(ScalarBuilder &b, ArrayRef<Value *> words, Type *type) {
  Values values;
  for (Value *word : words)
    values.append(split(b, word, type));
  return values;
}

Values moveAsWords(ScalarBuilder &b, ArrayRef<Value *> values,
                   function_ref<Values(ArrayRef<Value *>)> move) {
  struct Slot {
    size_t word;
    unsigned offset;
  };
  SmallVector<Slot> slots;
  Values words;
  Slot next{0, kWordBits}; // Where the next narrow value goes.
  for (Value *value : values) {
    const unsigned width = widthOf(value->getType());
    if (width >= kWordBits) {
      slots.push_back({words.size(), 0});
      words.append(split(b, b.bitsOf(value), b.getInt32Ty()));
      continue;
    }
    Value *wide = b.CreateZExt(value, b.getInt32Ty());
    if (next.offset + width > kWordBits) {
      next = {words.size(), 0};
      words.push_back(wide);
    } else {
      words[next.word] = b.CreateOr(words[next.word], b.CreateShl(wide, next.offset));
    }
    slots.push_back(next);
    next.offset += width;
  }

  words = move(words);
  Values results;
  for (auto [value, slot] : zip_equal(values, slots)) {
    Value *word = widthOf(value->getType()) > kWordBits
                      ? b.join(ArrayRef(words).slice(slot.word, 2))
                      : words[slot.word];
    results.push_back(extract(b, word, slot.offset, value->getType()));
  }
  return results;
}

} // namespace kiln::codegen

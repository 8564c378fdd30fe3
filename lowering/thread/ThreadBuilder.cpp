#include "lowering/thread/ThreadBuilder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

#include <map>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

bool isNarrowerThanByte(Type element) { return bitWidth(dtypeOf(element)) < 8; }

} // namespace

ThreadBuilder::ThreadBuilder(KernelOp kernel, Block *entry)
    : TileBuilder(kernel.getLoc(), kernel.getContext()), warpBits(kernel.getWarpBits()) {
  setInsertionPointToEnd(entry);
  thread = CoordinateOp::create(*this, Coordinate::Thread);
  if (kernel.getTeams())
    thread = bitAnd(thread, (kWarpSize << warpBits) - 1);
}

Value ThreadBuilder::moveBits(Value input, ArrayRef<unsigned> images) {
  // All the bits that move by the same distance take one mask and one shift.
  std::map<int, unsigned> bitsByDistance;
  for (auto [bit, image] : llvm::enumerate(images))
    for (unsigned rest = image; rest; rest &= rest - 1)
      bitsByDistance[llvm::countr_zero(rest) - static_cast<int>(bit)] |= 1U << bit;
  const unsigned allBits = input == thread ? (kWarpSize << warpBits) - 1 : ~0U;
  Value result = word(0);
  unsigned covered = 0;
  for (auto [distance, bits] : bitsByDistance) {
    const Value moved = binary(distance < 0 ? BinaryKind::Shr : BinaryKind::Shl,
                               bits == allBits ? input : bitAnd(input, bits), std::abs(distance));
    const unsigned targets = distance < 0 ? bits >> -distance : bits << distance;
    result = binary(covered & targets ? BinaryKind::Xor : BinaryKind::Or, result, moved);
    covered |= targets;
  }
  return result;
}

Value ThreadBuilder::threadHas(ThreadBits mask, ThreadBits bits) {
  return mask ? compare(Predicate::Eq, bitAnd(thread, mask.value()), bits.value()) : Value();
}

Values ThreadBuilder::selectEach(Value condition, const Values &ifTrue, const Values &ifFalse) {
  Values chosen;
  for (auto [a, b] : llvm::zip(ifTrue, ifFalse))
    chosen.push_back(select(condition, a, b));
  return chosen;
}

Tuples ThreadBuilder::shuffle(ShuffleKind kind, Value lane, ArrayRef<Values> registers) {
  // After a broadcast, many registers hold one value.
  DenseMap<Value, unsigned> positions;
  Values distinct;
  for (const Values &elements : registers)
    for (Value element : elements)
      if (positions.try_emplace(element, distinct.size()).second)
        distinct.push_back(element);
  auto op = ShuffleOp::create(*this, ValueRange(distinct).getTypes(), kind, lane, distinct);
  shuffles += distinct.size();

  Tuples received(registers);
  for (Values &elements : received)
    for (Value &element : elements)
      element = op.getResult(positions.lookup(element));
  return received;
}

SmallVector<Type> ThreadBuilder::wordTypes(Type element, unsigned count) {
  const unsigned size = byteSize(dtypeOf(element)), total = size * count;
  if (size >= kWordBytes)
    return SmallVector<Type>(count, element);
  const unsigned width = std::min(total, kWordBytes);
  return SmallVector<Type>(total / width, getIntegerType(8 * width, /*isSigned=*/false));
}

Values ThreadBuilder::toWords(ValueRange elements) {
  const Type element = elements[0].getType();
  if (byteSize(dtypeOf(element)) >= kWordBytes)
    return elements;
  Values bytes = elements;
  if (isNarrowerThanByte(element))
    for (Value &value : bytes)
      value = element.isInteger() ? cast(value, DType::U8) : bitcast(value, DType::U8);
  const SmallVector<Type> types = wordTypes(element, elements.size());
  const size_t perWord = elements.size() / types.size();
  Values words;
  for (auto [index, type] : llvm::enumerate(types))
    words.push_back(createOrFold<PackOp>(type, ValueRange(bytes).slice(index * perWord, perWord)));
  return words;
}

Values ThreadBuilder::fromWords(ValueRange words, Type element) {
  const DType dtype = dtypeOf(element);
  if (words[0].getType() == element)
    return words;
  const SmallVector<Type> types(byteSize(dtypeOf(words[0].getType())) / byteSize(dtype),
                                isNarrowerThanByte(element) ? type(DType::U8) : element);
  Values elements;
  for (Value packed : words) {
    Values unpacked;
    createOrFold<UnpackOp>(unpacked, types, packed);
    llvm::append_range(elements, unpacked);
  }
  if (isNarrowerThanByte(element))
    for (Value &value : elements)
      value = element.isInteger() ? cast(value, dtype) : bitcast(value, dtype);
  return elements;
}

/// A constant term stays outermost, where it can move into the instruction.
Value ThreadBuilder::addressInShared(Value offset) {
  if (constantOf(spaceStart) == 0)
    return offset;
  if (BinaryOp sum = definedAs(BinaryKind::Add, offset); sum && constantOf(sum.getRhs()))
    return add(addressInShared(sum.getLhs()), Value(sum.getRhs()));
  return add(spaceStart, offset);
}

Values ThreadBuilder::readShared(Value offset, Type element, unsigned count, Value predicate,
                                 ValueRange fallbacks) {
  auto read =
      ReadOp::create(*this, wordTypes(element, count), StringAttr(), addressInShared(offset),
                     predicate, predicate ? toWords(fallbacks) : Values());
  return fromWords(read.getValues(), element);
}

void ThreadBuilder::writeShared(Value offset, ValueRange elements, Value predicate) {
  WriteOp::create(*this, StringAttr(), addressInShared(offset), predicate, toWords(elements));
}

Values ThreadBuilder::branch(Value condition, function_ref<Values()> ifTrue,
                             function_ref<Values()> ifFalse) {
  Values yielded;
  std::array<Region, 2> regions;
  for (auto [region, build] : llvm::zip(regions, std::array{ifTrue, ifFalse})) {
    if (!build)
      continue;
    const InsertionGuard guard(*this);
    setInsertionPointToEnd(&region.emplaceBlock());
    yielded = build();
    scf::YieldOp::create(*this, yielded);
  }
  auto op = scf::IfOp::create(*this, ValueRange(yielded).getTypes(), condition);
  for (auto [target, region] : llvm::zip(op->getRegions(), regions))
    target.takeBody(region);
  return op.getResults();
}

void ThreadBuilder::when(Value condition, function_ref<void()> ifTrue,
                         function_ref<void()> ifFalse) {
  if (!condition)
    return ifTrue();
  const auto yieldingNothing = [](function_ref<void()> build) {
    return [build] {
      build();
      return Values();
    };
  };
  if (ifFalse)
    branch(condition, yieldingNothing(ifTrue), yieldingNothing(ifFalse));
  else
    branch(condition, yieldingNothing(ifTrue));
}

} // namespace kiln::lowering

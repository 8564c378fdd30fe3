// A merged store: threads put their pieces side by side in shared memory, then copy it out.

#include "lowering/thread/Accesses.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// The sum of `steps[b]` over the bits `b` that are set in `number`.
Value weighBits(ThreadBuilder &builder, Value number, ArrayRef<int64_t> steps) {
  Value sum = builder.word(0);
  // Bits whose steps double are one field of the number, and take one multiplication.
  for (size_t first = 0, end = 1; first < steps.size(); first = end++) {
    while (end < steps.size() && steps[end] == 2 * steps[end - 1])
      ++end;
    const Value field =
        builder.bitAnd(builder.binary(BinaryKind::Shr, number, first), (1U << (end - first)) - 1);
    sum = builder.add(sum, builder.mul(field, steps[first]));
  }
  return sum;
}

void stage(ThreadBuilder &builder, const Fragment &value, ArrayRef<int64_t> place) {
  const Layout &layout = value.layout;
  const unsigned size = byteSize(dtypeOf(value.registers[0][0].getType()));
  IndexFacts offset = IndexFacts::constant(DType::I64, place[0] * size).splat(place.size() - 1);
  for (auto [step, elements] : llvm::zip(offset.steps, place.drop_front()))
    step = elements * size;
  const BitMap run = AccessPattern(offset, size).plan(layout).run;

  const auto threadSteps =
      llvm::map_to_vector(layout.threads, [&](unsigned bit) { return offset.offsetAt(bit); });
  const Value base = weighBits(builder, builder.threadId(), threadSteps);
  const Value isOwner = builder.isOwner(layout);
  for (unsigned number = 0; number < layout.registerCount(); ++number) {
    const unsigned first = layout.registers(number);
    if (first & run.reach())
      continue;
    Values elements;
    for (unsigned position = 0; position < 1U << run.size(); ++position)
      elements.push_back(value.at(first | run(position))[0]);
    builder.writeShared(builder.add(base, place[0] * size + offset.offsetAt(first)), elements,
                        isOwner);
  }
}

/// The widest instruction for which every range starts and ends aligned.
unsigned chunkBytesOf(MergedStoreOp op, unsigned size, const IndexAnalysis &analysis) {
  unsigned zeros =
      std::min<unsigned>(analysis[op.getOrigin()].baseZeros, llvm::countr_zero(op.getLength()));
  for (Value step : op.getRangeSteps())
    zeros = std::min(zeros, analysis[step].baseZeros);
  const Value address = op.getTensor().getDefiningOp<ViewOp>().getAddress();
  zeros = std::min(
      {zeros + llvm::Log2_32(size), analysis[address].baseZeros, llvm::Log2_32(kMaxAccessBytes)});
  return std::max(size, 1U << zeros);
}

} // namespace

unsigned lowerMergedStore(ThreadBuilder &builder, MergedStoreOp op, const IndexAnalysis &analysis,
                          RegistersOf registersOf, bool isChecked) {
  const Type element = op.getTensor().getType().getElementType();
  const unsigned size = byteSize(dtypeOf(element)), chunkBytes = chunkBytesOf(op, size, analysis);
  const unsigned chunksPerRange = op.getLength() * size / chunkBytes;
  const unsigned chunks = chunksPerRange << op.getRangeSteps().size();
  builder.useSharedMemory(chunks * chunkBytes);

  for (auto [value, place] : llvm::zip(op.getValues(), op.getPlaces()))
    stage(builder, Fragment::of(builder.layoutOf(value), {registersOf(value)}),
          cast<DenseI64ArrayAttr>(place).asArrayRef());
  builder.barrier();

  auto view = op.getTensor().getDefiningOp<ViewOp>();
  const auto inBytes = [&](Value elements) { return builder.mul(registersOf(elements)[0], size); };
  const Value origin = builder.add(registersOf(view.getAddress())[0], inBytes(op.getOrigin()));
  const Value zero = builder.constant(DType::I64, 0);
  const unsigned threads = kWarpSize << builder.warpBits;
  Values notedAddresses, notedPredicates;
  for (unsigned first = 0; first < chunks; first += threads) {
    const Value chunk = builder.add(builder.threadId(), first);
    const Value exists =
        first + threads > chunks ? builder.compare(Predicate::Lt, chunk, chunks) : Value();
    const Value range = op.getRangeSteps().empty()
                            ? builder.word(0)
                            : builder.binary(BinaryKind::FloorDiv, chunk, chunksPerRange);
    const Value within = builder.sub(chunk, builder.mul(range, chunksPerRange));
    Value address = builder.add(origin, builder.cast(builder.mul(within, chunkBytes), DType::I64));
    for (auto [bit, step] : llvm::enumerate(op.getRangeSteps())) {
      const Value isSet = builder.compare(Predicate::Ne, builder.bitAnd(range, 1U << bit), 0);
      address = builder.add(address, builder.select(isSet, inBytes(step), zero));
    }
    const Values zeros(chunkBytes / size, builder.constant(element, 0));
    const Values elements =
        builder.readShared(builder.mul(chunk, chunkBytes), element, zeros.size(), exists, zeros);
    WriteOp::create(builder, view.getNameAttr(), address, exists, builder.toWords(elements),
                    op.getStream());
    for (unsigned offset = 0; isChecked && offset < chunkBytes; offset += size) {
      notedAddresses.push_back(builder.add(address, offset));
      notedPredicates.push_back(exists ? exists : builder.constant(DType::Bool, 1));
    }
  }
  if (isChecked)
    NoteOp::create(builder, Effect::Store, view.getName(), notedAddresses, notedPredicates);
  return chunkBytes;
}

} // namespace kiln::lowering

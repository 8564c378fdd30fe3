#include "lowering/thread/SharedRanges.h"

#include "lowering/analysis/AccessPattern.h"
#include "lowering/thread/SharedTiles.h"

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

void scatter(Distributor &thread, Value tile, ArrayRef<int64_t> place, unsigned start) {
  ThreadBuilder &builder = thread.builder;
  const Layout layout = builder.layoutOf(tile);
  const unsigned size = byteSize(dtypeOf(tile.getType()));
  const int64_t origin = start + place[0] * size;
  IndexFacts offset = IndexFacts::constant(DType::I64, origin).splat(place.size() - 1);
  for (auto [step, elements] : llvm::zip(offset.steps, place.drop_front()))
    step = elements * size;
  const Run run = AccessPattern(offset, size).directPlan(layout).run;

  const auto threadSteps =
      llvm::map_to_vector(layout.threads, [&](IndexBits bit) { return offset.offsetAt(bit); });
  const Value base = weighBits(builder, builder.threadId(), threadSteps);
  const Value isOwner = builder.isOwner(layout);
  for (RegisterBits first : layout.eachRegister()) {
    if (layout.registers(first) & run.reach())
      continue;
    Values elements;
    for (RegisterBits number : registersOfRun(layout, run, first))
      elements.push_back(thread.registersOf(tile)[number]);
    builder.writeShared(builder.add(base, origin + offset.offsetAt(layout.registers(first))),
                        elements, isOwner);
  }
}

/// In elements.
uint64_t rangeLengthOf(SharedCopyOp op) {
  return op.getBuffer().getType().getCapacity() >> op.getRangeSteps().size();
}

/// The widest instruction for which every range starts and ends aligned.
unsigned chunkBytesOf(SharedCopyOp op, unsigned size, const IndexAnalysis &analysis) {
  unsigned zeros =
      std::min<unsigned>(analysis[op.getOrigin()].baseZeros, llvm::countr_zero(rangeLengthOf(op)));
  for (Value step : op.getRangeSteps())
    zeros = std::min(zeros, analysis[step].baseZeros);
  const Value address = op.getTensor().getDefiningOp<ViewOp>().getAddress();
  zeros = std::min(
      {zeros + llvm::Log2_32(size), analysis[address].baseZeros, llvm::Log2_32(kMaxAccessBytes)});
  return std::max(size, 1U << zeros);
}

} // namespace

void lowerSharedScatter(Distributor &thread, SharedScatterOp op) {
  for (auto [tile, place] : llvm::zip(op.getValues(), op.getPlaces()))
    scatter(thread, tile, cast<DenseI64ArrayAttr>(place), startOf(op.getBuffer()));
}

void lowerSharedCopy(Distributor &thread, SharedCopyOp op) {
  ThreadBuilder &builder = thread.builder;
  const Type element = op.getTensor().getType().getElementType();
  const unsigned size = byteSize(dtypeOf(element)),
                 chunkBytes = chunkBytesOf(op, size, thread.analysis);
  const unsigned chunksPerRange = rangeLengthOf(op) * size / chunkBytes;
  const unsigned chunks = chunksPerRange << op.getRangeSteps().size();

  auto view = op.getTensor().getDefiningOp<ViewOp>();
  const auto inBytes = [&](Value elements) { return builder.mul(thread.scalarOf(elements), size); };
  const Value origin = builder.add(thread.scalarOf(view.getAddress()), inBytes(op.getOrigin()));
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
    const Value source = builder.add(builder.mul(chunk, chunkBytes), startOf(op.getBuffer()));
    const Values elements = builder.readShared(source, element, zeros.size(), exists, zeros);
    WriteOp::create(builder, view.getNameAttr(), address, exists, builder.toWords(elements),
                    op.getStream());
    for (unsigned offset = 0; thread.isChecked && offset < chunkBytes; offset += size) {
      notedAddresses.push_back(builder.add(address, offset));
      notedPredicates.push_back(exists ? exists : builder.constant(DType::Bool, 1));
    }
  }
  if (thread.isChecked)
    NoteOp::create(builder, Effect::Store, view.getName(), notedAddresses, notedPredicates);
  thread.report(op, {.operation = "store",
                     .tensor = view.getName().str(),
                     .bytes = chunkBytes,
                     .method = AccessReport::Method::Merged});
}

} // namespace kiln::lowering

#include "lowering/thread/Accesses.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

Effect effectOf(Operation *op) {
  auto atomic = dyn_cast<AtomicOp>(op);
  if (!atomic)
    return isa<LoadOp>(op) ? Effect::Load : Effect::Store;
  switch (atomic.getKind()) {
  case AtomicKind::Add:
    return Effect::AtomicAdd;
  case AtomicKind::Min:
    return Effect::AtomicMin;
  case AtomicKind::Max:
    return Effect::AtomicMax;
  }
  llvm_unreachable("not an atomic kind");
}

} // namespace

ThreadAccess::ThreadAccess(Distributor &thread, AccessOpInterface access)
    : thread(thread), builder(thread.builder), access(access), view(access.getView()),
      layout(builder.layoutOf(access.getData())), pattern(access, thread.analysis),
      plan(pattern.plan(layout)), anchors(layout.registerCount(), Value()) {
  for (RegisterBits number : layout.eachRegister())
    if (!(layout.registers(number) & plan.run.reach()))
      runs.push_back(registersOfRun(layout, plan.run, number));
  buildAnchors();
}

void ThreadAccess::buildAnchors() {
  const IndexAnalysis &analysis = thread.analysis;
  const auto weigh = [&](Value sum, function_ref<Value(Value)> amountOf) {
    for (auto [index, stride] : llvm::zip(access.getIndices(), view.getStrides())) {
      const Value bytes = builder.mul(thread.scalarOf(stride), pattern.elementBytes);
      sum = builder.add(sum, builder.mul(amountOf(index), bytes));
    }
    return sum;
  };
  // Along these register bits every index moves by a constant, so one addition reaches the next
  // row.
  RegisterBits strided = layout.registers.inputs();
  for (Value index : access.getIndices())
    strided &= layout.registers.preimage(analysis[index].regular);

  Registers steps(layout.registerCount(), Value());
  for (RegisterBits number : layout.eachRegister()) {
    if (anchorOf(number) != number)
      continue;
    const RegisterBits bit = (number & strided).highest();
    if (!bit) {
      anchors[number] = weigh(thread.scalarOf(view.getAddress()),
                              [&](Value index) { return thread.registersOf(index)[number]; });
      continue;
    }
    Value &step = steps[bit];
    if (!step)
      step = weigh(builder.constant(DType::I64, 0), [&](Value index) {
        return builder.constant(DType::I64, analysis[index].offsetAt(layout.registers(bit)));
      });
    const Value previous = anchors[number ^ bit];
    anchors[number] = builder.add(previous, step);
  }
}

RegisterBits ThreadAccess::anchorOf(RegisterBits number) const {
  return number & ~layout.registers.preimage(pattern.address.regular);
}

int64_t ThreadAccess::offsetOf(RegisterBits number) const {
  return pattern.address.offsetAt(layout.registers(number));
}

Value ThreadAccess::addressOf(RegisterBits number) {
  return builder.add(anchors[anchorOf(number)], offsetOf(number));
}

/// Registers that lie a multiple of `bytes` apart get the same expression, and so share it.
Value ThreadAccess::misalignmentOf(RegisterBits number, unsigned bytes) {
  if (plan.alignment >= bytes)
    return builder.word(0);
  const int64_t lowBits = bytes - 1;
  return builder.bitAnd(
      builder.add(lowWordOf(anchors[anchorOf(number)]), offsetOf(number) & lowBits), lowBits);
}

Value ThreadAccess::maskOf(RegisterBits number) const {
  const Value mask = AccessOpInterface(access).getMask();
  return mask ? thread.registersOf(mask)[number] : Value();
}

RunMask ThreadAccess::maskOf(const RunRegisters &run) const {
  return {builder,
          llvm::map_to_vector<4>(run, [&](RegisterBits number) { return maskOf(number); })};
}

Values ThreadAccess::read(Value address, TypeRange types, Value predicate, ValueRange fallbacks) {
  return ReadOp::create(builder, types, view.getNameAttr(), address, predicate,
                        predicate ? fallbacks : ValueRange(),
                        /*invariant=*/view.isInvariant(), cast<LoadOp>(*access).getStream())
      .getValues();
}

void ThreadAccess::write(Value address, ValueRange words, Value predicate) {
  WriteOp::create(builder, view.getNameAttr(), address, predicate, words,
                  cast<StoreOp>(*access).getStream());
}

Registers ThreadAccess::emitLoad() {
  const Type element = elementOf(access.getData().getType());
  const Value other = cast<LoadOp>(*access).getOther();
  Registers results = thread.fallbacksOf(access.getData(), other);
  if (plan.method == AccessPlan::Method::Window)
    return loadWindows(std::move(results));

  // Runs with one address and one mask, as after a broadcast, are read once.
  const RegisterBits repeats =
      layout.registers.preimage(pattern.address.uniformBits() & pattern.uniformMask);
  DenseMap<unsigned, std::pair<Values, Values>> fallbacksAndElements;
  for (const RunRegisters &run : runs) {
    const Values fallbacks = valuesOf(results, run);
    auto &[earlierFallbacks, elements] = fallbacksAndElements[(run[0] & ~repeats).value()];
    if (earlierFallbacks != fallbacks) {
      const Value mask = maskOf(run[0]);
      earlierFallbacks = fallbacks;
      elements = builder.fromWords(read(addressOf(run[0]), builder.wordTypes(element, run.size()),
                                        mask, mask ? builder.toWords(fallbacks) : Values()),
                                   element);
    }
    for (auto [number, value] : llvm::zip(run, elements))
      results[number] = value;
  }
  return results;
}

void ThreadAccess::emitWrite() {
  if (plan.method == AccessPlan::Method::Window)
    return storeWindows();
  const Registers &data = thread.registersOf(access.getData());
  const Value isOwner = builder.isOwner(layout);
  for (const RunRegisters &run : runs) {
    const Value predicate = builder.both(isOwner, maskOf(run[0]));
    const Values elements = valuesOf(data, run);
    if (auto atomic = dyn_cast<AtomicOp>(*access))
      UpdateOp::create(builder, atomic.getKind(), view.getName(), addressOf(run[0]), elements[0],
                       predicate);
    else
      write(addressOf(run[0]), builder.toWords(elements), predicate);
  }
}

void ThreadAccess::emitNote() {
  // Every thread that holds a copy of an element loads it, but its owner alone writes it.
  const Value takesPart = builder.both(builder.constant(DType::Bool, 1),
                                       isa<LoadOp>(*access) ? Value() : builder.isOwner(layout));
  Values addresses, predicates;
  for (RegisterBits number : layout.eachRegister()) {
    addresses.push_back(addressOf(number));
    predicates.push_back(builder.both(takesPart, maskOf(number)));
  }
  NoteOp::create(builder, effectOf(access), view.getName(), addresses, predicates);
}

} // namespace kiln::lowering

#include "lowering/thread/Accesses.h"

#include "lowering/analysis/Hazards.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

Effect effectOf(Operation *op) {
  if (auto atomic = dyn_cast<AtomicOp>(op)) {
    constexpr std::array kEffects = {Effect::AtomicAdd, Effect::AtomicMin, Effect::AtomicMax};
    return kEffects[static_cast<size_t>(atomic.getKind())];
  }
  return isa<LoadOp>(op) ? Effect::Load : Effect::Store;
}

} // namespace

ThreadAccess::ThreadAccess(ThreadBuilder &builder, AccessOpInterface access,
                           const IndexAnalysis &analysis, RegistersOf registersOf)
    : builder(builder), access(access), view(access.getView()), registersOf(registersOf),
      layout(builder.layoutOf(access.getData())), pattern(access, analysis),
      plan(pattern.plan(layout)) {
  for (unsigned number = 0; number < layout.registerCount(); ++number) {
    if (layout.registers(number) & plan.run.reach())
      continue;
    Run &run = runs.emplace_back();
    for (unsigned position = 0; position < 1U << plan.run.size(); ++position)
      run.push_back(number | layout.registers.preimage(plan.run(position)));
  }
  buildAnchors(analysis);
}

void ThreadAccess::buildAnchors(const IndexAnalysis &analysis) {
  const auto weigh = [&](Value sum, function_ref<Value(Value)> amountOf) {
    for (auto [index, stride] : llvm::zip(access.getIndices(), view.getStrides())) {
      const Value bytes = builder.mul(registersOf(stride)[0], pattern.elementBytes);
      sum = builder.add(sum, builder.mul(amountOf(index), bytes));
    }
    return sum;
  };
  // Along these register bits every index moves by a constant, so one addition reaches the next
  // row.
  unsigned strided = layout.registerCount() - 1;
  for (Value index : access.getIndices())
    strided &= layout.registers.preimage(analysis[index].regular);

  DenseMap<unsigned, Value> steps;
  for (unsigned number = 0; number < layout.registerCount(); ++number) {
    if (anchorOf(number) != number)
      continue;
    const unsigned bit = llvm::bit_floor(number & strided);
    if (!bit) {
      anchors[number] = weigh(registersOf(view.getAddress())[0],
                              [&](Value index) { return registersOf(index)[number]; });
      continue;
    }
    Value &step = steps[bit];
    if (!step)
      step = weigh(builder.constant(DType::I64, 0), [&](Value index) {
        return builder.constant(DType::I64, analysis[index].offsetAt(layout.registers(bit)));
      });
    const Value previous = anchors.at(number ^ bit);
    anchors[number] = builder.add(previous, step);
  }
}

unsigned ThreadAccess::anchorOf(unsigned number) const {
  return number & ~layout.registers.preimage(pattern.address.regular);
}

int64_t ThreadAccess::offsetOf(unsigned number) const {
  return pattern.address.offsetAt(layout.registers(number));
}

Value ThreadAccess::addressOf(unsigned number) {
  return builder.add(anchors.at(anchorOf(number)), offsetOf(number));
}

Value ThreadAccess::maskOf(unsigned number) const {
  const Value mask = AccessOpInterface(access).getMask();
  return mask ? registersOf(mask)[number] : Value();
}

Values ThreadAccess::read(Value address, TypeRange types, Value predicate, ValueRange fallbacks) {
  return ReadOp::create(builder, types, view.getNameAttr(), address, predicate,
                        predicate ? fallbacks : ValueRange(),
                        /*invariant=*/!HazardAnalysis::touchesMutableTensor(access),
                        cast<LoadOp>(*access).getStream())
      .getValues();
}

Values ThreadAccess::emitLoad() {
  const Type element = elementOf(access.getData().getType());
  const Value other = cast<LoadOp>(*access).getOther();
  Values results =
      other ? registersOf(other) : Values(layout.registerCount(), builder.constant(element, 0));

  if (plan.method == AccessPlan::Method::Window) {
    const Values words = readWindows();
    const Values elements = builder.fromWords(words, element);
    const Value *next = elements.begin();
    for (const Run &run : runs)
      for (unsigned number : run) {
        const Value value = *next++;
        results[number] =
            maskOf(number) ? builder.select(maskOf(number), value, results[number]) : value;
      }
    return results;
  }

  // Runs with one address and one mask, as after a broadcast, are read once.
  const unsigned repeats =
      layout.registers.preimage(pattern.address.uniformBits() & pattern.uniformMask);
  DenseMap<unsigned, std::pair<Values, Values>> fallbacksAndElements;
  for (const Run &run : runs) {
    const Values fallbacks = llvm::map_to_vector<4>(run, [&](unsigned n) { return results[n]; });
    auto &[earlierFallbacks, elements] = fallbacksAndElements[run[0] & ~repeats];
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
  const Values &data = registersOf(access.getData());
  const Value isOwner = builder.isOwner(layout);
  for (const Run &run : runs) {
    const Value predicate = builder.both(isOwner, maskOf(run[0]));
    const Values elements = llvm::map_to_vector<4>(run, [&](unsigned n) { return data[n]; });
    if (auto atomic = dyn_cast<AtomicOp>(*access))
      UpdateOp::create(builder, atomic.getKind(), view.getName(), addressOf(run[0]), elements[0],
                       predicate);
    else
      WriteOp::create(builder, view.getNameAttr(), addressOf(run[0]), predicate,
                      builder.toWords(elements), cast<StoreOp>(*access).getStream());
  }
}

void ThreadAccess::emitNote() {
  // Every thread that holds a copy of an element loads it, but its owner alone writes it.
  const Value takesPart = builder.both(builder.constant(DType::Bool, 1),
                                       isa<LoadOp>(*access) ? Value() : builder.isOwner(layout));
  Values addresses, predicates;
  for (unsigned number = 0; number < layout.registerCount(); ++number) {
    addresses.push_back(addressOf(number));
    predicates.push_back(builder.both(takesPart, maskOf(number)));
  }
  NoteOp::create(builder, effectOf(access), view.getName(), addresses, predicates);
}

} // namespace kiln::lowering

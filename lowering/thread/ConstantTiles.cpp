#include "lowering/thread/ConstantTiles.h"

#include "lowering/analysis/KnownBits.h"

#include <map>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {

void lowerTable(Distributor &thread, TableOp op) {
  ThreadBuilder &builder = thread.builder;
  const Layout layout = builder.layoutOf(op);
  DenseMap<Attribute, Value> constants;
  SmallVector<Value> elements;
  for (Attribute value : op.getValues()) {
    Value &constant = constants[value];
    constant = constant ? constant : ConstantOp::create(builder, cast<TypedAttr>(value));
    elements.push_back(constant);
  }
  // Each bit that threads hold halves the elements that are still in question.
  IndexBits left = layout.anywhere();
  for (IndexBits bit : layout.threads.reach().each()) {
    const Value isClear = builder.threadHas(layout.threads.preimage(bit));
    left ^= bit;
    for (IndexBits index : left.subsets())
      elements[index.value()] =
          builder.select(isClear, elements[index.value()], elements[(index | bit).value()]);
  }
  Registers registers;
  for (RegisterBits number : layout.eachRegister())
    registers.push_back(elements[layout.registers(number).value()]);
  thread.define(op, std::move(registers));
}

bool lowerConstantCompare(Distributor &thread, CompareOp op) {
  const std::optional<KnownBits> known = evaluateConstantTile(op);
  if (!known)
    return false;
  ThreadBuilder &builder = thread.builder;
  const Layout layout = builder.layoutOf(op);
  const auto ofThreads = layout.threads.reach().subsets();
  std::map<std::vector<bool>, Value> tests;
  Registers registers;
  for (RegisterBits number : layout.eachRegister()) {
    const IndexBits ofRegister = layout.registers(number);
    std::vector<bool> outcomes;
    for (IndexBits ofThread : ofThreads)
      outcomes.push_back((*known)[ofThread | ofRegister]);
    Value &test = tests[outcomes];
    if (!test)
      test = llvm::all_equal(outcomes)
                 ? builder.constant(DType::Bool, outcomes.front())
                 : builder.compare(op.getPredicate(), thread.registersOf(op.getLhs())[number],
                                   thread.registersOf(op.getRhs())[number]);
    registers.push_back(test);
  }
  thread.define(op, std::move(registers));
  return true;
}

} // namespace kiln::lowering

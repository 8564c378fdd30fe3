#include "lowering/thread/Elementwise.h"

#include "lowering/analysis/Recomputable.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Decides `index < bound`, or its negation, for registers that are known offsets from an anchor.
/// The room between the anchor and the bound is found once; then each test is one 32-bit compare
/// with a constant, instead of a 64-bit addition and compare.
class BoundTest {
public:
  static std::optional<BoundTest> match(Operation *op, const IndexAnalysis &analysis,
                                        const Layout &layout) {
    auto compare = dyn_cast<CompareOp>(op);
    if (!compare ||
        (compare.getPredicate() != Predicate::Lt && compare.getPredicate() != Predicate::Ge))
      return std::nullopt;
    const IndexFacts &index = analysis[compare.getLhs()], &bound = analysis[compare.getRhs()];
    const unsigned along = index.regular & bound.uniformBits() & layout.inRegisters();
    const unsigned varying = along & ~analysis[compare].uniformBits();
    const std::optional<Interval> offsets = index.keeping(along).offsets();
    if (index.dtype != DType::I64 || llvm::popcount(varying) < 2 || !index.isExact() ||
        !bound.range.minus(index.range) || !offsets || !llvm::isInt<31>(offsets->min) ||
        !llvm::isInt<31>(offsets->max))
      return std::nullopt;
    return BoundTest(compare, index, layout.registers.preimage(along), *offsets);
  }

  Value build(ThreadBuilder &builder, unsigned number, const Layout &layout,
              RegistersOf registersOf) {
    const unsigned anchor = number & ~offsetBits;
    Value &room = rooms[anchor];
    if (!room) {
      room =
          builder.sub(registersOf(compare.getRhs())[anchor], registersOf(compare.getLhs())[anchor]);
      room = builder.binary(BinaryKind::Max, room, offsets.min);
      room = builder.cast(builder.binary(BinaryKind::Min, room, offsets.max + 1), DType::I32);
    }
    return builder.compare(compare.getPredicate() == Predicate::Lt ? Predicate::Gt : Predicate::Le,
                           room, index.offsetAt(layout.registers(number & offsetBits)));
  }

private:
  BoundTest(CompareOp compare, const IndexFacts &index, unsigned offsetBits, Interval offsets)
      : compare(compare), index(index), offsetBits(offsetBits), offsets(offsets) {}

  CompareOp compare;
  const IndexFacts &index;
  unsigned offsetBits; ///< Of a register's number.
  Interval offsets;
  DenseMap<unsigned, Value> rooms;
};

} // namespace

Values lowerElementwise(ThreadBuilder &builder, Operation *op, const IndexAnalysis &analysis,
                        RegistersOf registersOf) {
  const Value result = op->getResult(0);
  const Layout layout = builder.layoutOf(result);
  const IndexFacts &facts = analysis[result];
  const unsigned regular = layout.registers.preimage(facts.regular);
  std::optional<BoundTest> boundTest = BoundTest::match(op, analysis, layout);

  Values registers;
  for (unsigned number = 0; number < layout.registerCount(); ++number) {
    // A register that is a known step from an earlier one is not computed again.
    if (number & regular) {
      const Value anchor = registers[number & ~regular];
      const int64_t offset = facts.offsetAt(layout.registers(number));
      registers.push_back(offset ? builder.add(anchor, offset) : anchor);
    } else if (isa<IotaOp>(op)) {
      registers.push_back(builder.cast(builder.fromThread(layout.threads), facts.dtype));
    } else if (boundTest) {
      registers.push_back(boundTest->build(builder, number, layout, registersOf));
    } else {
      const auto operands = llvm::map_to_vector<3>(
          op->getOperands(), [&](Value operand) { return registersOf(operand)[number]; });
      registers.push_back(buildLike(builder, op, operands));
    }
  }
  return registers;
}

} // namespace kiln::lowering

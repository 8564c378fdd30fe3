#include "lowering/thread/Elementwise.h"

#include "lowering/analysis/Recomputable.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Compares an index with a bound, for registers that are known offsets from an anchor. The room
/// between the anchor and the bound is found once; then each test is one 32-bit compare with a
/// constant, instead of a 64-bit addition and compare.
struct BoundTest {
  static std::optional<BoundTest> match(Operation *op, const IndexAnalysis &analysis,
                                        const Layout &layout) {
    auto compare = dyn_cast<CompareOp>(op);
    if (!compare)
      return std::nullopt;
    const IndexFacts &index = analysis[compare.getLhs()], &bound = analysis[compare.getRhs()];
    const unsigned along = index.regular & bound.uniformBits() & layout.inRegisters();
    const std::optional<Interval> offsets = index.keeping(along).offsets();
    const std::optional<Interval> beyond = index.range.plus({-1, 1});
    if (index.dtype != DType::I64 || llvm::popcount(along & ~analysis[compare].uniformBits()) < 2 ||
        !beyond || !beyond->minus(index.range) || !offsets || !llvm::isInt<31>(offsets->min) ||
        !llvm::isInt<31>(offsets->max))
      return std::nullopt;
    const bool canOverflow = !bound.range.minus(index.range);
    return BoundTest{compare, index, layout.registers.preimage(along), *offsets->plus({-1, 1}),
                     canOverflow ? beyond : std::nullopt};
  }

  Value build(ThreadBuilder &builder, unsigned number, const Layout &layout,
              RegistersOf registersOf) {
    const auto clamp = [&](Value value, Interval limits) {
      return builder.binary(BinaryKind::Min, builder.binary(BinaryKind::Max, value, limits.min),
                            limits.max);
    };
    const unsigned anchor = number & ~offsetBits;
    Value &room = rooms[anchor];
    if (!room) {
      const Value bound = registersOf(compare.getRhs())[anchor];
      room = builder.sub(boundLimits ? clamp(bound, *boundLimits) : bound,
                         registersOf(compare.getLhs())[anchor]);
      room = builder.cast(clamp(room, roomLimits), DType::I32);
    }
    const int64_t offset = index.offsetAt(layout.registers(number & offsetBits));
    return builder.compare(compare.getPredicate(), builder.constant(DType::I32, offset), room);
  }

  CompareOp compare;
  const IndexFacts &index;
  unsigned offsetBits; ///< Of a register's number.
  // Clamping to just past every offset, or every index, changes no outcome.
  Interval roomLimits;
  std::optional<Interval> boundLimits;
  DenseMap<unsigned, Value> rooms{};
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

#include "lowering/analysis/TripSteps.h"

#include "dialect/HostSteps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

using StepNumber = uint16_t;

class StepWriter {
public:
  StepNumber add(Opcode opcode, std::array<StepNumber, 3> operands, uint64_t immediate = 0) {
    return add({opcode, DType::I64, operands, immediate});
  }

  /// Empty if the host cannot compute it.
  std::optional<StepNumber> compute(Value value, unsigned depth = 0) {
    if (const auto found = known.find(value); found != known.end())
      return found->second;
    const std::optional<StepNumber> number = translate(value, depth);
    return known[value] = number;
  }

  /// Leaves room for the steps that put the counts together.
  bool isLong() const { return steps.size() > kMaxSteps / 2; }

  std::vector<Step> steps{kFirstStep};

private:
  static constexpr unsigned kMaxDepth = 32;

  StepNumber add(const Step &step) {
    steps.push_back(step);
    return steps.size() - 1;
  }

  std::optional<StepNumber> translate(Value value, unsigned depth) {
    if (isLong() || depth > kMaxDepth || isTile(value))
      return std::nullopt;
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      if (!isa<KernelOp>(argument.getOwner()->getParentOp()))
        return std::nullopt;
      return add({Opcode::Argument, dtypeOf(value.getType()), {}, argument.getArgNumber()});
    }
    Operation *op = value.getDefiningOp();
    std::optional<Step> step = isa<GridOp>(op) ? std::nullopt : stepFor(op);
    if (!step)
      return std::nullopt;
    for (auto [slot, operand] : llvm::zip(step->operands, op->getOperands())) {
      const std::optional<StepNumber> number = compute(operand, depth + 1);
      if (!number)
        return std::nullopt;
      slot = *number;
    }
    return add(*step);
  }

  DenseMap<Value, std::optional<StepNumber>> known;
};

bool recalls(SpreadOp loop) { return holdsAny<RecallOp>(loop); }

} // namespace

std::vector<Step> findTripSteps(KernelOp kernel) {
  StepWriter writer;
  const StepNumber none = writer.add(Opcode::Constant, {}, 0);
  const StepNumber unknown = writer.add(Opcode::Constant, {}, kWays);
  StepNumber most = none, mostRecalling = none;
  kernel.walk([&](SpreadOp loop) {
    if (writer.isLong())
      return;
    StepNumber trips = writer.compute(loop.getCount()).value_or(unknown);
    for (Region *side = loop->getParentRegion(); side != &kernel.getRegion();
         side = side->getParentRegion()) {
      auto branch = dyn_cast<scf::IfOp>(side->getParentOp());
      if (const auto condition = branch ? writer.compute(branch.getCondition()) : std::nullopt)
        trips = side == &branch.getThenRegion()
                    ? writer.add(Opcode::Select, {*condition, trips, none})
                    : writer.add(Opcode::Select, {*condition, none, trips});
    }
    most = writer.add(Opcode::Max, {most, trips});
    if (recalls(loop))
      mostRecalling = writer.add(Opcode::Max, {mostRecalling, trips});
  });
  for (StepNumber result : {most, mostRecalling})
    writer.add(Opcode::Max, {result, none});
  return std::move(writer.steps);
}

} // namespace kiln::lowering

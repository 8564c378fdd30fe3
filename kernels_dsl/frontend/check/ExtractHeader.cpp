#include "kernels_dsl/frontend/check/ExtractHeader.h"

#include "dialect/HostSteps.h"
#include "dialect/Ops.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace kiln::frontend {
namespace {

using support::DType;
using support::Header;
using support::Opcode;
using support::Step;

/// A step, before the needless ones are dropped and the rest are numbered.
struct Node {
  Opcode opcode;
  DType dtype = DType::Bool;
  std::array<unsigned, 3> operands = {};
  uint64_t immediate = 0;
  bool isNeeded = false;
  mlir::Operation *op = nullptr;
};

constexpr unsigned kTrue = 0;

std::string placeOf(mlir::Operation *op) {
  auto place = op->getLoc()->findInstanceOf<mlir::FileLineColLoc>();
  return (place.getFilename().strref() + ":" + llvm::Twine(place.getLine()) + ":" +
          llvm::Twine(place.getColumn()))
      .str();
}

class Extractor {
public:
  explicit Extractor(Context &context) : context(context), parts(*context.header) {
    nodes.push_back({Opcode::Constant, DType::Bool, {}, 1, true});
  }

  llvm::Error run(mlir::Operation *grid, llvm::StringRef text) {
    for (mlir::BlockArgument argument : grid->getBlock()->getArguments())
      known[argument] = add({Opcode::Argument, dtypeOf(argument), {}, argument.getArgNumber()});
    translate(*grid->getBlock(), kTrue);

    for (const HeaderParts::Requirement &requirement : parts.requirements) {
      KILN_TRY(need(requirement.op, requirement.text));
      for (const Operand &witness : requirement.witnesses)
        if (auto entry = known.find(witness.value.typed()); entry != known.end())
          nodes[entry->second].isNeeded = true;
    }
    KILN_TRY(need(grid, text));
    KILN_TRY(number(text));

    for (const HeaderParts::Requirement &requirement : parts.requirements)
      describeRequirement(requirement);
    describeGrid(grid, text);
    return llvm::Error::success();
  }

private:
  unsigned add(Node node) {
    nodes.push_back(node);
    return nodes.size() - 1;
  }

  /// Both sides of a branch are computed, and `path` says whether this one counts.
  void translate(mlir::Block &block, unsigned path) {
    for (mlir::Operation &op : block) {
      if (auto choice = llvm::dyn_cast<mlir::scf::IfOp>(op))
        translateIf(choice, path);
      else if (!op.hasTrait<mlir::OpTrait::IsTerminator>())
        translate(&op, path);
      isPastSignature |= &op == parts.signatureEnd;
    }
  }

  void translateIf(mlir::scf::IfOp op, unsigned path) {
    if (blame(op.getCondition(), op.getResults()))
      return;
    unsigned condition = known[op.getCondition()];
    unsigned opposite = add({Opcode::Not, DType::Bool, {condition}});
    translate(*op.thenBlock(), add({Opcode::And, DType::Bool, {path, condition}}));
    translate(*op.elseBlock(), add({Opcode::And, DType::Bool, {path, opposite}}));
    for (auto [result, ifTrue, ifFalse] :
         llvm::zip(op.getResults(), op.thenYield().getOperands(), op.elseYield().getOperands())) {
      if (blame({ifTrue, ifFalse}, result))
        continue;
      unsigned chosen =
          add({Opcode::Select, dtypeOf(result), {condition, known[ifTrue], known[ifFalse]}});
      known[result] = chosen;
    }
  }

  void translate(mlir::Operation *op, unsigned path) {
    const std::optional<Step> step = ir::stepFor(op);
    if (!step) {
      for (mlir::Value result : op->getResults())
        obstacles[result] = op;
      return;
    }
    if (blame(op->getOperands(), op->getResults()))
      return;

    Node node{.opcode = step->opcode, .dtype = step->dtype, .immediate = step->immediate, .op = op};
    for (auto [slot, operand] : llvm::zip(node.operands, op->getOperands()))
      slot = known[operand];
    const bool mayOverflow = step->mayOverflow();
    if (mayOverflow)
      node.operands[2] = path;
    node.isNeeded = llvm::isa<ir::RequireOp, ir::GridOp>(op) || (isPastSignature && mayOverflow);

    unsigned index = add(node);
    nodeOf[op] = index;
    if (op->getNumResults() == 1)
      known[op->getResult(0)] = index;
  }

  /// If the host cannot compute one of `operands`, marks `results` likewise and returns true.
  bool blame(mlir::ValueRange operands, mlir::ValueRange results) {
    for (mlir::Value operand : operands) {
      if (mlir::Operation *obstacle = obstacles.lookup(operand)) {
        for (mlir::Value result : results)
          obstacles[result] = obstacle;
        return true;
      }
    }
    return false;
  }

  llvm::Error need(mlir::Operation *op, llvm::StringRef text) {
    for (mlir::Value operand : op->getOperands()) {
      if (mlir::Operation *obstacle = obstacles.lookup(operand)) {
        bool isLoop = llvm::isa<mlir::scf::ForOp, mlir::scf::WhileOp>(obstacle);
        bool isFunction = llvm::isa<ir::UnaryOp, ir::BinaryOp>(obstacle);
        return context.error(text, Diag::HostCannotCompute,
                             {isLoop       ? "a run-time loop"
                              : isFunction ? "an inexact function"
                                           : "a tile",
                              placeOf(obstacle)});
      }
    }
    return llvm::Error::success();
  }

  /// Keeps the nodes that are needed, as steps.
  llvm::Error number(llvm::StringRef text) {
    for (const Node &node : llvm::reverse(nodes))
      for (unsigned operand : node.operands)
        nodes[operand].isNeeded |= node.isNeeded;

    std::vector<Step> &steps = parts.result.steps;
    for (const Node &node : nodes) {
      stepOf.push_back(steps.size());
      if (!node.isNeeded)
        continue;
      if (steps.size() == support::kMaxSteps)
        return context.error(text, Diag::HeaderTooLong, {support::kMaxSteps});
      auto [a, b, c] = node.operands;
      steps.push_back({node.opcode, node.dtype, {stepOf[a], stepOf[b], stepOf[c]}, node.immediate});
      if (steps.back().mayOverflow())
        describeFailure(node.op,
                        (traitsOf(node.opcode).overflow + " overflows " +
                         support::nameOf(node.dtype) + " in the header")
                            .str(),
                        {"a", "b"});
    }
    return llvm::Error::success();
  }

  /// A failure of `op` that shows its operands under these names.
  Header::Failure &describeFailure(mlir::Operation *op, std::string message,
                                   llvm::ArrayRef<llvm::StringRef> names) {
    Header::Failure failure{stepOf[nodeOf[op]], placeOf(op), std::move(message), {}};
    for (auto [name, operand] : llvm::zip(names, op->getOperands()))
      failure.witnesses.push_back({name.str(), dtypeOf(operand), stepOf[known[operand]]});
    return parts.result.failures.emplace_back(std::move(failure));
  }

  void describeRequirement(const HeaderParts::Requirement &requirement) {
    Header::Failure &failure = describeFailure(requirement.op, requirement.message, {});
    for (const Operand &witness : requirement.witnesses)
      if (mlir::Value value = witness.value.typed(); known.contains(value))
        failure.witnesses.push_back({witness.text.str(), dtypeOf(value), stepOf[known[value]]});
  }

  void describeGrid(mlir::Operation *grid, llvm::StringRef text) {
    parts.result.gridText = oneLine(text);
    constexpr llvm::StringRef kAxes[] = {"axis 0", "axis 1", "axis 2"};
    describeFailure(grid, "'" + excerpt(text) + "' has a negative size, or 2^31 programs or more",
                    llvm::ArrayRef(kAxes).take_front(context.gridRank));
  }

  Context &context;
  HeaderParts &parts;
  bool isPastSignature = false;
  std::vector<Node> nodes;
  std::vector<uint16_t> stepOf;
  llvm::DenseMap<mlir::Operation *, unsigned> nodeOf;
  /// Each value has its node here, or in `obstacles` the reason that it has none.
  llvm::DenseMap<mlir::Value, unsigned> known;
  llvm::DenseMap<mlir::Value, mlir::Operation *> obstacles;
};

} // namespace

llvm::Error extractHeader(Context &context, mlir::Operation *grid, llvm::StringRef text) {
  return Extractor(context).run(grid, text);
}

} // namespace kiln::frontend

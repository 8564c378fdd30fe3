// Tiles that follow the rows of a matrix are mostly padding when the rows are short. Numbering the
// elements right through wastes nothing, but then each index is a division, and nothing is known of
// the addresses. Where the rows lie end to end the division can be undone (linearisation):
//
//     v = load(x[i // N, i % N])        if x.stride(0) == N * x.stride(1):
//                                           v = load(flat_x[i])
//                                       else:
//                                           v = load(x[i // N, i % N])
//
// The first side is affine, so it gets full tiles, wide instructions and merged stores. The test is
// made at run time, so one piece of code serves every width and every stride.
//
// A shape class knows nothing of any stride of a tensor whose rows are out of line. So in a stack
// of such matrices, a first twin tests that each matrix starts aligned.
//
// Where the rows lie apart, a tile that keeps within one of them is affine too. So a large load
// tests for that next, and then divides its first number alone.

#include "lowering/passes/Passes.h"

#include "dialect/ControlFlow.h"
#include "dialect/TileBuilder.h"
#include "lowering/analysis/FlatIndex.h"
#include "lowering/analysis/Provenance.h"
#include "lowering/analysis/Recomputable.h"
#include "lowering/passes/BuildElement.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// A smaller tile may be packed with other programs', which would then take both sides of a test.
constexpr int64_t kLargeTile = 1024;

struct Member {
  AccessOpInterface access;
  FlatIndex index;
  /// The test leaves out what is known already.
  bool isAligned, holdsWholeSteps;
  /// Those before the flattened pair whose strides may be out of line.
  SmallVector<unsigned, 1> looseAxes;
  /// How far the numbers reach beyond the first, if the tile is to be tested for keeping to a row.
  std::optional<int64_t> reach;
};

/// Successive loads, or successive writes, that share a branch. So the loads are in flight together
/// and the stores can be merged. The branch stands where the last of them does.
class Group {
public:
  bool empty() const { return members.empty(); }

  bool admits(Operation *access) const {
    return empty() ||
           (access->getName() == members.front().access->getName() && !needsResults(access));
  }

  void add(Member member) {
    results.insert_range(member.access->getResults());
    members.push_back(std::move(member));
  }

  /// Notes an operation with no effects that comes after a member.
  void pass(Operation *op) {
    if (!needsResults(op))
      return;
    results.insert_range(op->getResults());
    dependents.push_back(op);
  }

  void branch();

private:
  /// Puts the members on the second side of a branch, whose first has a `twin` of each.
  scf::IfOp offer(function_ref<Value(TileBuilder &, Member &)> test,
                  function_ref<Operation *(TileBuilder &, Member &)> twin);

  bool needsResults(Operation *op) const {
    const auto isResult = [&](Value operand) { return results.contains(operand); };
    const auto search = [&](Operation *inner) {
      return llvm::any_of(inner->getOperands(), isResult) ? WalkResult::interrupt()
                                                          : WalkResult::advance();
    };
    return !results.empty() && op->walk(search).wasInterrupted();
  }

  SmallVector<Member, 2> members;
  SmallVector<Operation *> dependents;
  DenseSet<Value> results; ///< Of the members and their dependents.
};

/// Whether the flat view holds the same elements. It must be aligned as well, since a shape class
/// does not test the address of a tensor whose rows are out of line.
Value buildDenseTest(TileBuilder &builder, Member &member) {
  ViewOp view = member.access.getView();
  FlatIndex &index = member.index;
  const Value extent = view.getShape()[index.axis + 1], stride = view.getStrides()[index.axis + 1];
  // With a stride of 0, no span would keep the product of the extents from wrapping.
  Value holds = builder.compare(Predicate::Ne, stride, 0);
  const auto require = [&](Value found, auto wanted) {
    holds = builder.bitAnd(holds, builder.compare(Predicate::Eq, found, wanted));
  };
  require(view.getStrides()[index.axis], builder.mul(extent, stride));
  const Value width = builder.binary(BinaryKind::FloorDiv, extent, index.scale);
  require(uniformScalarOf(index.quotient.getRhs()), width);
  require(uniformScalarOf(index.remainder.getRhs()), width);
  if (!member.holdsWholeSteps)
    require(builder.binary(BinaryKind::Mod, extent, index.scale), 0);
  if (!member.isAligned)
    require(builder.bitAnd(view.getAddress(), kMaxAccessBytes - 1), 0);
  return holds;
}

int64_t elementsOfAnAccess(ViewOp view) {
  return kMaxAccessBytes / byteSize(dtypeOf(view.getType().getElementType()));
}

Value buildAlignedStackTest(TileBuilder &builder, Member &member) {
  ViewOp view = member.access.getView();
  Value holds = buildDenseTest(builder, member);
  for (const unsigned axis : member.looseAxes) {
    const Value excess = builder.bitAnd(view.getStrides()[axis], elementsOfAnAccess(view) - 1);
    holds = builder.bitAnd(holds, builder.compare(Predicate::Eq, excess, 0));
  }
  return holds;
}

/// The view with its two axes as one. What the test has shown is spelt out for the index facts.
Value buildFlatView(Member &member, ArrayRef<unsigned> alignedAxes) {
  ViewOp view = member.access.getView();
  const unsigned axis = member.index.axis;
  TileBuilder builder(view);
  SmallVector<Value> shape(view.getShape()), strides(view.getStrides());
  Value address = view.getAddress(), extent = shape[axis + 1];
  if (!member.isAligned)
    address = builder.bitAnd(address, -int64_t{kMaxAccessBytes});
  if (!member.holdsWholeSteps)
    extent = builder.sub(extent, builder.binary(BinaryKind::Mod, extent, member.index.scale));
  for (const unsigned aligned : alignedAxes)
    strides[aligned] = builder.bitAnd(strides[aligned], -elementsOfAnAccess(view));
  shape[axis + 1] = builder.mul(shape[axis], extent);
  shape.erase(shape.begin() + axis);
  strides.erase(strides.begin() + axis);
  const auto type = ViewType::get(view.getContext(), view.getType().getElementType(), shape.size());
  return ViewOp::create(builder, type, view.getName(), view.getAccess(), address, shape, strides,
                        view.getInplaceAttr(), /*flat=*/true);
}

/// The second index, with `number` for the remainder.
Value buildColumn(TileBuilder &builder, const FlatIndex &index, Value number) {
  for (OpOperand *use : index.path) {
    Operation *step = builder.clone(*use->getOwner());
    step->setOperand(use->getOperandNumber(), number);
    number = step->getResult(0);
  }
  return number;
}

Operation *buildFlatAccess(TileBuilder &builder, Member &member, ArrayRef<unsigned> alignedAxes) {
  FlatIndex &index = member.index;
  SmallVector<Value> indices(member.access.getIndices());
  indices[index.axis + 1] = buildColumn(builder, index, index.remainder.getLhs());
  indices.erase(indices.begin() + index.axis);

  auto flat = cast<AccessOpInterface>(builder.clone(*member.access));
  flat->replaceUsesOfWith(flat.getTensor(), buildFlatView(member, alignedAxes));
  flat.getIndicesMutable().assign(indices);
  return flat;
}

Value buildOneRowTest(TileBuilder &builder, Member &member) {
  FlatIndex &index = member.index;
  const Value width = uniformScalarOf(index.remainder.getRhs());
  const Value first = buildElement(builder, index.remainder.getLhs(), {});
  const Value room = builder.sub(width, builder.binary(BinaryKind::Mod, first, width));
  return builder.bitAnd(
      builder.compare(Predicate::Gt, room, *member.reach),
      builder.compare(Predicate::Eq, uniformScalarOf(index.quotient.getRhs()), width));
}

Operation *buildOneRowAccess(TileBuilder &builder, Member &member) {
  FlatIndex &index = member.index;
  const Value numbers = index.remainder.getLhs(), width = uniformScalarOf(index.remainder.getRhs());
  const Value row = builder.binary(BinaryKind::FloorDiv, buildElement(builder, numbers, {}), width);
  const Value rowStart = builder.splatLike(builder.mul(row, width), numbers.getType());
  SmallVector<Value> indices(member.access.getIndices());
  indices[index.axis] = builder.splatLike(row, indices[index.axis].getType());
  indices[index.axis + 1] = buildColumn(builder, index, builder.sub(numbers, rowStart));

  auto inRow = cast<AccessOpInterface>(builder.clone(*member.access));
  inRow.getIndicesMutable().assign(indices);
  return inRow;
}

scf::IfOp Group::offer(function_ref<Value(TileBuilder &, Member &)> test,
                       function_ref<Operation *(TileBuilder &, Member &)> twin) {
  TileBuilder builder(members.back().access);
  Value holds;
  SmallVector<Value> loaded, twinLoaded;
  for (Member &member : members) {
    holds = builder.both(holds, test(builder, member));
    llvm::append_range(loaded, member.access->getResults());
  }
  auto choice = scf::IfOp::create(builder, ValueRange(loaded).getTypes(), holds,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  markTail(choice, Tail::Rare);
  for (auto [value, result] : llvm::zip_equal(loaded, choice.getResults()))
    value.replaceAllUsesWith(result);

  builder.setInsertionPointToEnd(choice.thenBlock());
  for (Member &member : members) {
    llvm::append_range(twinLoaded, twin(builder, member)->getResults());
    member.access->moveBefore(choice.elseBlock(), choice.elseBlock()->end());
  }
  scf::YieldOp::create(builder, twinLoaded);
  builder.setInsertionPointToEnd(choice.elseBlock());
  scf::YieldOp::create(builder, loaded);
  return choice;
}

void Group::branch() {
  const auto inAlignedStack = [](TileBuilder &builder, Member &member) {
    return buildFlatAccess(builder, member, member.looseAxes);
  };
  const auto inAnyStack = [](TileBuilder &builder, Member &member) {
    return buildFlatAccess(builder, member, {});
  };
  const scf::IfOp choice = offer(buildAlignedStackTest, inAlignedStack);
  for (Operation *op : llvm::reverse(dependents))
    if (op->isBeforeInBlock(choice))
      op->moveAfter(choice);
  if (llvm::any_of(members, [](const Member &member) { return !member.looseAxes.empty(); }))
    offer(buildDenseTest, inAnyStack);
  // The twin of a store, or of a load that may be ragged, would cost dense rows registers.
  const auto gains = [](Member &member) {
    return isa<LoadOp>(member.access) && member.isAligned && member.holdsWholeSteps &&
           elementCount(member.access.getData().getType()) >= kLargeTile;
  };
  if (llvm::any_of(members, gains) &&
      llvm::all_of(members, [](const Member &member) { return member.reach.has_value(); }))
    offer(buildOneRowTest, buildOneRowAccess);
}

std::optional<int64_t> reachOf(Value numbers, const IndexAnalysis &analysis,
                               const RecomputableTiles &recomputable) {
  const IndexFacts &facts = analysis[numbers];
  const std::optional<Interval> offsets = facts.offsets();
  const bool rises = facts.isAffine() && facts.isExact() && offsets && offsets->min == 0;
  return rises && recomputable.contains(numbers) ? std::optional(offsets->max) : std::nullopt;
}

std::optional<Member> asMember(Operation *op, KernelOp kernel, const IndexAnalysis &analysis,
                               const RecomputableTiles &recomputable) {
  auto access = dyn_cast<AccessOpInterface>(op);
  std::optional<FlatIndex> index = access ? FlatIndex::of(access, analysis) : std::nullopt;
  if (!index)
    return std::nullopt;
  // A fault in such an index is reported with its axis and its value.
  const auto comesFromData = [](Value value) {
    return isComputedFrom(value, [](Value source) { return source.getDefiningOp<LoadOp>(); });
  };
  if (kernel.getChecked() && llvm::any_of(access.getIndices(), comesFromData))
    return std::nullopt;
  const auto isMultiple = [&](Value value, uint64_t of) {
    return llvm::isPowerOf2_64(of) && analysis[value].baseZeros >= llvm::Log2_64(of);
  };
  ViewOp view = access.getView();
  SmallVector<unsigned, 1> looseAxes;
  for (unsigned axis = 0; axis < index->axis; ++axis)
    if (!isMultiple(view.getStrides()[axis], elementsOfAnAccess(view)))
      looseAxes.push_back(axis);
  return Member{access,
                *index,
                isMultiple(view.getAddress(), kMaxAccessBytes),
                isMultiple(view.getShape()[index->axis + 1], index->scale),
                looseAxes,
                reachOf(index->remainder.getLhs(), analysis, recomputable)};
}

bool dividesATile(KernelOp kernel) {
  const auto search = [](BinaryOp op) {
    return op.getKind() == BinaryKind::FloorDiv && isTile(op) ? WalkResult::interrupt()
                                                              : WalkResult::advance();
  };
  return kernel.walk(search).wasInterrupted();
}

} // namespace

void flattenAccesses(KernelOp kernel) {
  if (!dividesATile(kernel)) // Most kernels are spared the analysis.
    return;
  const IndexAnalysis analysis(kernel);
  const RecomputableTiles recomputable(kernel);
  // Hazards are judged index by index between views of one type, so those must flatten alike.
  DenseMap<Type, unsigned> axes;
  const auto keepsAxis = [&](Member &member) {
    const Type type = member.access.getTensor().getType();
    return axes.try_emplace(type, member.index.axis).first->second == member.index.axis;
  };
  std::vector<Group> groups;
  kernel.walk([&](Block *block) {
    Group open;
    const auto close = [&] {
      if (!open.empty())
        groups.push_back(std::exchange(open, {}));
    };
    for (Operation &op : *block) {
      if (isMemoryEffectFree(&op)) {
        open.pass(&op);
        continue;
      }
      std::optional<Member> member = asMember(&op, kernel, analysis, recomputable);
      if (member && !keepsAxis(*member))
        member.reset();
      if (!member || !open.admits(&op))
        close();
      if (member)
        open.add(std::move(*member));
    }
    close();
  });
  for (Group &group : groups)
    group.branch();
}

} // namespace kiln::lowering

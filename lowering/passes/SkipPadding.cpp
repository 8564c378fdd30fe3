// A row of 5,120 in a tile of 8,192 leaves three registers in eight with nothing but padding. Which
// they are depends on an extent that is known only at run time, so this pass versions the kernel:
//
//     if 4096 < N <= 5120:     the body, with clamp(N, 4097, 5120) for N
//     elif 5120 < N <= 6144:   the body, with clamp(N, 5121, 6144) for N
//     else:                    the body
//
// A clamp changes no value, and so no bits. It tells the analyses a range, from which `distribute`
// decides the masks of whole registers, and `drop-masked` removes what those turn off.

#include "lowering/passes/SchedulePasses.h"

#include "dialect/Teams.h"
#include "dialect/TileBuilder.h"
#include "dialect/Work.h"
#include "lowering/analysis/AccessPattern.h"
#include "lowering/passes/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// A thread holds runs of about this many neighbours, and can skip only whole ones. Rows that start
/// anywhere are mostly moved an element at a time.
constexpr int64_t kAlignedRun = 8, kMisalignedRun = 2;
/// Versions of a longer thread would cost more to compile than they save.
constexpr int64_t kMaxVersionedLength = 30'000;

struct PaddedAxis {
  Value extent;
  int64_t size = 0;
};

/// The longest `arange(size) < extent`.
PaddedAxis findPaddedAxis(KernelOp kernel) {
  PaddedAxis longest;
  kernel.walk([&](CompareOp compare) {
    const Value bound = uniformScalarOf(compare.getRhs());
    const int64_t size = elementCount(compare.getType());
    if (compare.getPredicate() == Predicate::Lt && compare.getLhs().getDefiningOp<IotaOp>() &&
        dtypeOf(compare.getLhs().getType()) == DType::I64 && bound && !constantOf(bound) &&
        size > longest.size && llvm::any_of(bound.getUsers(), llvm::IsaPred<ViewOp>))
      longest = {bound, size};
  });
  return longest;
}

bool areRowsAligned(Value extent, const IndexAnalysis &analysis) {
  return llvm::all_of(extent.getUsers(), [&](Operation *user) {
    auto view = dyn_cast<ViewOp>(user);
    return !view || view.getShape().size() < 2 || startsAligned(view, analysis);
  });
}

/// The operations after the kernel's header, which is where its views and its grid must stay.
SmallVector<Operation *> bodyOf(KernelOp kernel) {
  SmallVector<Operation *> body;
  for (Operation &op : *kernel.getBody())
    if (isa<ViewOp, GridOp>(op))
      body.clear();
    else
      body.push_back(&op);
  return body;
}

} // namespace

void skipPadding(KernelOp kernel) {
  const auto [extent, size] = findPaddedAxis(kernel);
  const unsigned warps = kernel.getWarps().value_or(kMaxWarps);
  const auto stepFor = [&](int64_t run) {
    return std::max<int64_t>(size / 8, run * kWarpSize * warps);
  };
  if (stepFor(kMisalignedRun) > size / 4 || hasSpreadLoop(kernel) || kernel.getChecked() ||
      holdsAny<MultiplyOp>(kernel) || codeLength(kernel, warps) > kMaxVersionedLength)
    return;
  const IndexAnalysis analysis(kernel);
  const int64_t step = stepFor(areRowsAligned(extent, analysis) ? kAlignedRun : kMisalignedRun);
  if (step > size / 4)
    return;

  const SmallVector<Operation *> body = bodyOf(kernel);
  // The clamp must keep what is known to divide the extent.
  const int64_t multiple = int64_t{1} << std::min(analysis[extent].baseZeros, kMaxIndexBits);
  TileBuilder builder(body.front());
  // The last eighth is worth a version only where its registers would be spilt.
  const int64_t widest = kernel.getRegisters() ? size - step : size / 4 * 3;
  for (int64_t above = size / 2; above < widest; above += step) {
    const int64_t least = above + std::min(multiple, step), most = above + step;
    const Value isWithin = builder.bitAnd(builder.compare(Predicate::Ge, extent, least),
                                          builder.compare(Predicate::Le, extent, most));
    auto branch = scf::IfOp::create(builder, isWithin, /*withElseRegion=*/true);
    builder.setInsertionPointToStart(branch.thenBlock());
    IRMapping values;
    values.map(extent, builder.binary(BinaryKind::Min,
                                      builder.binary(BinaryKind::Max, extent, least), most));
    for (Operation *op : body)
      builder.clone(*op, values);
    builder.setInsertionPoint(branch.elseYield());
  }
  for (Operation *op : body)
    op->moveBefore(builder.getInsertionBlock(), builder.getInsertionPoint());
  proveMasks(kernel);
  simplify(kernel);
}

} // namespace kiln::lowering

#include "lowering/passes/DescribeAccesses.h"

#include "dialect/ControlFlow.h"
#include "lowering/analysis/AccessPattern.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

using Cause = Narrowness::Cause;

/// An access, and what memory alone allows it.
struct Subject {
  Type data;
  Layout layout;
  Narrowness limit;
  unsigned bytes;
};

/// Why an access that memory allows 16 bytes has a layout that gives it fewer.
Narrowness blameLayout(const Subject &narrow, ArrayRef<Subject> all, KernelOp kernel,
                       unsigned largestBits) {
  const auto findPartner = [&](auto suits) -> std::optional<unsigned> {
    for (auto [place, other] : llvm::enumerate(all))
      if (isa<TileType>(other.data) && suits(other))
        return place;
    return std::nullopt;
  };
  // One that cannot be wide gains from a layout in which neighbouring threads are neighbours.
  if (const auto partner = findPartner([&](const Subject &other) {
        return other.layout == narrow.layout && other.limit.cause != Cause::None;
      }))
    return {.cause = Cause::Partner, .partner = partner};
  if (indexBits(narrow.data) < largestBits)
    return {Cause::LargerTile};
  const int64_t elements = elementCount(narrow.data);
  if (elements * byteSize(dtypeOf(narrow.data)) <
      int64_t{*kernel.getWarps()} * kWarpSize * kMaxAccessBytes)
    return {.cause = Cause::FewElements, .number = elements};
  // Wider elements fill an instruction with a shorter run, in this tile or in one stretched to it.
  const auto runOf = [](const Subject &one) { return one.bytes / byteSize(dtypeOf(one.data)); };
  auto partner = findPartner([&](const Subject &other) {
    return other.bytes == kMaxAccessBytes && other.layout == narrow.layout;
  });
  if (!partner)
    partner = findPartner([&](const Subject &other) {
      return other.bytes == kMaxAccessBytes && runOf(other) == runOf(narrow);
    });
  return {.cause = partner ? Cause::Partner : Cause::Cheaper, .partner = partner};
}

} // namespace

std::vector<AccessReport> describeAccesses(KernelOp kernel) {
  const IndexAnalysis analysis(kernel);
  std::vector<AccessReport> reports;
  std::vector<Subject> subjects;
  unsigned largestBits = 0;
  kernel.walk([&](Operation *op) {
    for (Type type : op->getResultTypes())
      largestBits = std::max(largestBits, indexBits(type));
    auto access = dyn_cast<AccessOpInterface>(op);
    if (!access || isa<FetchOp>(op)) // A copy is reported as it is distributed.
      return;
    const Type data = access.getData().getType();
    const Layout layout = Layout::of(data, kernel.getWarpBits());
    const AccessPlan plan = AccessPattern(access, analysis).plan(layout);
    subjects.push_back({data, layout, findMemoryLimit(access, analysis), plan.runBytes});
    reports.push_back({.position = positionOf(op),
                       .operation = op->getName().stripDialect().str(),
                       .tensor = access.getView().getName().str(),
                       .bytes = plan.runBytes,
                       .masked = access.getMask() != nullptr,
                       .inTail = isInTail(op),
                       .method = plan.method == AccessPlan::Method::Window
                                     ? AccessReport::Method::Window
                                     : AccessReport::Method::Direct});
  });
  for (auto [report, subject] : llvm::zip_equal(reports, subjects))
    report.narrowness = subject.limit.cause == Cause::None && subject.bytes < kMaxAccessBytes
                            ? blameLayout(subject, subjects, kernel, largestBits)
                            : subject.limit;
  return reports;
}

SourcePosition positionOf(Operation *op) {
  const auto position = op->getLoc()->findInstanceOf<FileLineColLoc>();
  if (!position)
    return {};
  return {position.getFilename().str(), position.getLine(), position.getColumn()};
}

} // namespace kiln::lowering

#include "kernels_dsl/frontend/check/Context.h"

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Record.h"

namespace kiln::frontend {
namespace {

/// Of a longer chain of calls, the innermost and the kernel's own are shown.
constexpr size_t kMaxShownCalls = 12;

/// The usual mend is to give the first value the type that the second has.
std::string hintFor(const Clash &clash) {
  const ast::RecordDecl *first = clash.first.record(), *second = clash.second.record();
  if (first && second && first != second)
    return "; these are different records, so make both the same one";
  bool isFirstTyped = clash.second.isNumber() && clash.first.typed();
  const Value &loose = isFirstTyped ? clash.second : clash.first;
  mlir::Value model = (isFirstTyped ? clash.first : clash.second).typed();
  if (!model)
    return "";
  std::string dtype = spell(dtypeOf(model));
  std::string start = loose.isNumber() ? spell(loose) : "...";
  if (!shapeOf(model).empty() && (!loose.typed() || shapeOf(loose.typed()).empty()))
    return "; write full(" + spell(shapeOf(model)) + ", " + start + ", " + dtype + ")";
  return loose.isNumber() ? "; write " + dtype + "(" + start + ")" : "";
}

} // namespace

Frame::Frame(Context &context, const SourceFile &file, const ast::DefDecl *def,
             llvm::StringRef callSite)
    : file(file), def(def), caller(context.frame), callSite(callSite), context(context) {
  if (def && context.builder) {
    context.moveTo(callSite);
    callLocation = context.builder->getLoc();
  }
  context.frame = this;
}

Frame::~Frame() {
  context.frame = caller;
  if (callLocation)
    context.builder->setLoc(callLocation);
}

llvm::Error Context::error(llvm::StringRef place, Diag diag, Words words) const {
  std::vector<Note> notes;
  for (const Frame *callee = frame; callee->def; callee = callee->caller) {
    if (notes.size() == kMaxShownCalls)
      notes.pop_back();
    notes.push_back({callee->caller->file.source.get(), callee->callSite,
                     "in '" + callee->def->name.str() + "', called here"});
  }
  return diagnose(*frame->file.source, place, diag, words, notes);
}

llvm::Error Context::error(llvm::StringRef place, llvm::StringRef name, const Fault &fault) const {
  unsigned line = frame->file.source->locate(fault.cause).line;
  const Clash clash = narrowToField({name.str(), fault.first, fault.second});
  return error(place, fault.diag,
               {clash.name, line, describe(clash.first), describe(clash.second), hintFor(clash)});
}

void Context::moveTo(llvm::StringRef place) const {
  if (!builder)
    return;
  const Source &source = *frame->file.source;
  auto [line, column] = source.locate(place);
  mlir::Location here =
      mlir::FileLineColLoc::get(builder->getContext(), source.path(), line, column);
  builder->setLoc(frame->callLocation ? mlir::CallSiteLoc::get(here, frame->callLocation) : here);
}

llvm::Error Context::spend(llvm::StringRef place, size_t operations) {
  spent += operations;
  if (spent > kOperationBudget)
    return error(place, Diag::OverBudget, {kOperationBudget});
  return llvm::Error::success();
}

llvm::Error Context::descend(llvm::StringRef place) {
  if (++depth > kMaxInlinedNesting)
    return error(place, Diag::InlinedTooDeep, {kMaxInlinedNesting});
  return spend(place);
}

llvm::Error Context::enterRegion(llvm::StringRef place) {
  if (++regions > kMaxNesting)
    return error(place, Diag::RegionsTooDeep, {kMaxNesting});
  return needRunTime(place);
}

llvm::Error Context::needRunTime(llvm::StringRef place) const {
  if (phase == Phase::Formula)
    return error(place, Diag::RunTimeInSignature, {excerpt(place)});
  return llvm::Error::success();
}

llvm::Error Context::needBody(llvm::StringRef place) const {
  if (phase == Phase::Constant || phase == Phase::Header)
    return error(place, Diag::BeforeGrid, {excerpt(place)});
  if (phase == Phase::Combiner)
    return error(place, Diag::ImpureCombiner, {excerpt(place)});
  return needRunTime(place);
}

llvm::Error Context::checkShape(llvm::StringRef place, llvm::ArrayRef<int64_t> shape) {
  if (shape.empty())
    return llvm::Error::success();
  if (phase == Phase::Combiner)
    return needBody(place);
  if (shape.size() > kMaxTileRank)
    return error(place, Diag::TileRank, {shape.size(), kMaxTileRank});
  int64_t elements = 1;
  for (int64_t size : shape) {
    if (size <= 0 || !llvm::isPowerOf2_64(size))
      return error(place, Diag::TileAxis, {spell(shape), size});
    if (size > support::kMaxTileElements / elements)
      return error(place, Diag::TileTooLarge, {spell(shape), support::kMaxTileElements});
    elements *= size;
  }
  largestTile = std::max(largestTile, elements);
  KILN_TRY(checkFitsWarps(place, elements));
  return needRunTime(place);
}

llvm::Error Context::checkFitsWarps(llvm::StringRef place, int64_t elements) const {
  int64_t needed = elements / (support::kMaxElementsPerThread * support::kWarpSize);
  const unsigned warps = schedule.warps;
  if (warps == 0 || needed <= warps)
    return llvm::Error::success();
  return error(place, Diag::TooFewWarps,
               {elements, elements / (warps * support::kWarpSize), warps,
                support::kMaxElementsPerThread, needed});
}

} // namespace kiln::frontend

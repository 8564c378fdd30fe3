#include "runtime/jit/Compiler.h"

#include "dialect/Context.h"
#include "kernels_dsl/frontend/Compile.h"
#include "lowering/Pipeline.h"
#include "runtime/interface/Failure.h"
#include "support/FloatMode.h"
#include "support/ForkGuard.h"
#include "support/Stopwatch.h"

#include "dialect/Ops.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FileSystem.h"

namespace kiln::runtime {
namespace {

/// One compile's IR. While it lives, constants fold alike whatever floating-point mode the
/// caller's thread is in.
class Workspace {
public:
  llvm::Expected<frontend::HostPart> runFrontEnd(const frontend::Kernel &kernel,
                                                 const support::Specialization &specialization,
                                                 const support::Schedule &schedule) {
    llvm::Expected<frontend::HostPart> part =
        frontend::compile(kernel, specialization, schedule, module());
    if (!part)
      return withStatus(KILN_ERROR_SOURCE, part.takeError());
    return part;
  }

  mlir::ModuleOp module() { return *owned; }

private:
  support::ForkGuard guard;
  support::DefaultFloatMode mode;
  std::unique_ptr<mlir::MLIRContext> context = ir::createContext();
  mlir::OwningOpRef<mlir::ModuleOp> owned =
      mlir::ModuleOp::create(mlir::UnknownLoc::get(context.get()));
};

/// Gives each location the real path of its file, if that is a file on disk.
void resolvePaths(mlir::ModuleOp module, llvm::ArrayRef<std::string> files) {
  llvm::StringMap<mlir::StringAttr> resolved;
  for (const std::string &file : files)
    if (llvm::SmallString<128> real; !llvm::sys::fs::real_path(file, real) && real != file)
      resolved[file] = mlir::StringAttr::get(module.getContext(), real);
  if (resolved.empty())
    return;
  mlir::AttrTypeReplacer replacer;
  replacer.addReplacement([&](mlir::FileLineColLoc place) -> mlir::Attribute {
    const mlir::StringAttr path = resolved.lookup(place.getFilename());
    return path ? mlir::FileLineColLoc::get(path, place.getLine(), place.getColumn()) : place;
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/false, /*replaceLocs=*/true);
}

lowering::Stage stageFor(Product product) {
  if (product == Product::Ir)
    return lowering::Stage::Ir;
  return product == Product::Layout ? lowering::Stage::Layout : lowering::Stage::Thread;
}

llvm::Expected<codegen::Artifact> emit(mlir::ModuleOp module, Product product,
                                       const support::Target &target) {
  if (product == Product::Code)
    return codegen::generate(module, target);
  if (product == Product::Llvm)
    return codegen::generate(module, target, codegen::Output::Llvm);
  codegen::Artifact text;
  llvm::raw_string_ostream stream(text.contents);
  module.print(stream);
  return text;
}

} // namespace

llvm::Expected<Compiled> compile(const Request &request, Product product, AcceptHeader accept,
                                 Purpose purpose) {
  support::Stopwatch frontEndTime;
  Workspace workspace;
  Compiled compiled;
  frontend::HostPart part = KILN_TRY(
      workspace.runFrontEnd(request.source.kernel(), request.specialization, request.schedule));
  compiled.header = std::move(part.header);
  KILN_TRY(accept(compiled.header));
  if (purpose == Purpose::Launch && request.target.isGpu())
    resolvePaths(workspace.module(), request.source.interface().files);
  const lowering::PassTime frontEnd{"front end", frontEndTime.milliseconds()};

  std::vector<support::Assumption> assumptions;
  for (const Guard &guard : request.guards)
    assumptions.push_back(guard.assumption);
  const lowering::Options options{.machine = request.target.machine,
                                  .schedule = part.schedule,
                                  .assumptions = assumptions,
                                  .explains = purpose == Purpose::Explain,
                                  .keepsRecipe = purpose == Purpose::Output};
  compiled.report = KILN_TRY(lowering::lower(workspace.module(), options, stageFor(product)));

  support::Stopwatch codegenTime;
  KILN_TRY(emit(workspace.module(), product, request.target).moveInto(compiled.code));
  std::vector<lowering::PassTime> &times = compiled.report.passTimes;
  times.insert(times.begin(), frontEnd);
  times.push_back({"code generation", codegenTime.milliseconds()});
  return compiled;
}

llvm::Expected<Outline> checkBody(const frontend::Kernel &kernel,
                                  const support::Specialization &specialization,
                                  const support::Schedule &schedule) {
  Workspace workspace;
  frontend::HostPart part = KILN_TRY(workspace.runFrontEnd(kernel, specialization, schedule));
  return Outline{std::move(part.header), ir::holdsAny<ir::DotOp>(workspace.module())};
}

} // namespace kiln::runtime

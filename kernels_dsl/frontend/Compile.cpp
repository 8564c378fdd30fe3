#include "kernels_dsl/frontend/Compile.h"

#include "dialect/TileBuilder.h"
#include "dialect/Work.h"
#include "kernels_dsl/frontend/Module.h"
#include "kernels_dsl/frontend/Parameters.h"
#include "kernels_dsl/frontend/check/Expression.h"
#include "kernels_dsl/frontend/check/ExtractHeader.h"
#include "kernels_dsl/frontend/check/Statement.h"
#include "kernels_dsl/frontend/source/Diagnostics.h"
#include "kernels_dsl/frontend/source/Limits.h"

#include "mlir/IR/BuiltinOps.h"

namespace kiln::frontend {
namespace {

/// Charges each operation that is emitted to the budget.
struct OperationCounter : mlir::OpBuilder::Listener {
  explicit OperationCounter(Context &context) : context(context) {}
  void notifyOperationInserted(mlir::Operation *, mlir::OpBuilder::InsertPoint) override {
    ++context.spent;
  }
  Context &context;
};

/// A default that is wrong would otherwise go unseen until a launch left its scalar out.
llvm::Error checkDefaults(const Kernel &kernel, const Specialization &specialization) {
  for (const Parameter &parameter : kernel.signature().parameters)
    if (parameter.kind == Parameter::Kind::Scalar && parameter.defaultValue &&
        parameter.defaultValue->names.empty())
      KILN_TRY(kernel.defaultOf(parameter, specialization, {}));
  return llvm::Error::success();
}

/// The budget counts an operation on a tile once, but each thread repeats it for all that it holds.
llvm::Error checkLength(const Context &context, llvm::StringRef place, ir::KernelOp op) {
  const unsigned warps =
      context.schedule.warps ? context.schedule.warps : ir::warpsForLargestTile(op);
  const int64_t length = ir::codeLength(op, warps);
  if (length <= kMaxThreadInstructions)
    return llvm::Error::success();
  return context.error(place, Diag::ThreadTooLong,
                       {llvm::alignTo(length, 10'000), warps, kMaxThreadInstructions});
}

} // namespace

llvm::Expected<HostPart> compile(const Kernel &kernel, const Specialization &specialization,
                                 const support::Schedule &requested, mlir::ModuleOp into) {
  KILN_TRY(checkDefaults(kernel, specialization));
  into.getContext()->loadDialect<ir::KilnDialect>();
  const SourceFile &file = kernel.module().mainFile();
  Context context(file, specialization);
  OperationCounter counter(context);
  ir::TileBuilder builder(into.getLoc(), into.getContext(), &counter);
  HeaderParts header;
  context.builder = &builder;
  context.header = &header;
  context.schedule = requested;
  context.phase = Phase::Header;
  Frame frame(context, file);

  std::vector<support::Argument> arguments = argumentsOf(kernel.signature(), specialization);
  if (arguments.size() > kMaxLaunchValues)
    return diagnose(*file.source, kernel.syntax().name, Diag::TooManyLaunchValues,
                    {arguments.size(), kMaxLaunchValues});
  context.moveTo(kernel.syntax().name);
  mlir::OwningOpRef<ir::KernelOp> op =
      ir::KernelOp::create(builder, kernel.signature().name, arguments);
  mlir::Block &entry = *op->getBody();
  builder.setInsertionPointToEnd(&entry);
  context.prologueEnd = builder.constant(support::DType::Bool, 0).getDefiningOp();

  Tensors tensors;
  KILN_TRY(bindForBody(context, kernel, arguments, entry, tensors));
  header.signatureEnd = &entry.back();
  for (const ast::ConstDecl &constant : file.syntax.constants)
    KILN_TRY(evaluateConstant(context, file, constant, constant.name));
  KILN_TRY(executeBlock(context, kernel.syntax().header));
  KILN_TRY(executeBlock(context, kernel.syntax().body));
  KILN_TRY(checkLength(context, kernel.syntax().name, *op));

  op->setChecked(specialization.check);
  into.push_back(op.release());
  return HostPart{std::move(header.result), context.schedule};
}

} // namespace kiln::frontend

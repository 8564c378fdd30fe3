// Names, and members of modules, records, tensors and tiles.

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Builtin.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Expression.h"
#include "kernels_dsl/frontend/check/Record.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/SaveAndRestore.h"

namespace kiln::frontend {
namespace {

llvm::Expected<Value> valueOfMember(Context &context, const SourceFile &file,
                                    const SourceFile::Member &member, llvm::StringRef use) {
  if (const auto *def = std::get_if<const ast::DefDecl *>(&member))
    return Function{*def, &file};
  if (const auto *record = std::get_if<const ast::RecordDecl *>(&member))
    return *record;
  if (const auto *imported = std::get_if<const SourceFile *>(&member))
    return *imported;
  Value value =
      KILN_TRY(evaluateConstant(context, file, *std::get<const ast::ConstDecl *>(member), use));
  llvm::SmallVector<mlir::Value> typed;
  appendTyped(value, typed);
  for (mlir::Value part : typed)
    KILN_TRY(context.checkShape(use, shapeOf(part)));
  return value;
}

std::optional<Value> findPredefined(llvm::StringRef name) {
  if (const Builtin *builtin = findBuiltin(name))
    return builtin;
  if (std::optional<support::DType> dtype = support::parseDType(name))
    return *dtype;
  if (name == "inf")
    return std::numeric_limits<double>::infinity();
  if (name == "nan")
    return std::numeric_limits<double>::quiet_NaN();
  return std::nullopt;
}

llvm::Error refuseKernel(Context &context, const SourceFile &file, llvm::StringRef name) {
  for (const ast::KernelDecl &kernel : file.syntax.kernels)
    if (kernel.name == name)
      return context.error(name, Diag::KernelAsValue, {name});
  return llvm::Error::success();
}

llvm::Error refuseName(Context &context, llvm::StringRef name) {
  if (llvm::is_contained({"grid", "inplace", "schedule", "require"}, name))
    return context.error(name, Diag::OutsideHeader, {name});
  KILN_TRY(refuseKernel(context, context.frame->file, name));
  llvm::SmallVector<llvm::StringRef> known = context.scope().names();
  llvm::append_range(known, llvm::make_first_range(context.frame->file.members));
  llvm::append_range(known, builtinNames());
  llvm::append_range(known, llvm::map_range(support::kAllDTypes, support::nameOf));
  known.append({"inf", "nan", "True", "False", "None"});
  return context.error(name, Diag::UnknownName, {excerpt(name), suggest(name, known)});
}

llvm::Expected<Value> memberOfModule(Context &context, const SourceFile &file,
                                     const ast::Member &node) {
  if (const SourceFile::Member *member = file.find(node.name)) {
    if (node.name.starts_with("_"))
      return context.error(node.name, Diag::PrivateMember, {node.name, excerpt(node.base->text)});
    return valueOfMember(context, file, *member, node.name);
  }
  KILN_TRY(refuseKernel(context, file, node.name));
  return context.error(node.name, Diag::UnknownMember,
                       {excerpt(node.base->text), node.name,
                        suggest(node.name, llvm::to_vector_of<llvm::StringRef>(
                                               llvm::make_first_range(file.members)))});
}

/// What the caller put in place of a constant of the kernel's own file.
std::optional<Value> findReplacement(const Context &context, llvm::StringRef name) {
  if (llvm::is_contained(context.hiddenConstants, name))
    return std::nullopt;
  const support::Specialization &given = context.specialization;
  if (auto entry = given.constants.find(std::string_view(name)); entry != given.constants.end())
    return valueOf(entry->second);
  if (auto entry = given.types.find(std::string_view(name)); entry != given.types.end())
    return entry->second;
  return std::nullopt;
}

} // namespace

llvm::Expected<Value> evaluateConstant(Context &context, const SourceFile &file,
                                       const ast::ConstDecl &constant, llvm::StringRef use) {
  if (&file == &context.mainFile)
    if (std::optional<Value> replacement = findReplacement(context, constant.name))
      return *replacement;
  if (auto [entry, isNew] = context.constants.try_emplace(&constant); !isNew) {
    if (!entry->second)
      return context.error(use, Diag::ConstantCycle, {constant.name});
    return *entry->second;
  }

  Frame frame(context, file);
  llvm::SaveAndRestore phase(context.phase, context.builder ? Phase::Constant : Phase::Formula);
  std::optional<mlir::OpBuilder::InsertionGuard> guard;
  if (context.builder) {
    guard.emplace(*context.builder);
    context.builder->setInsertionPoint(context.prologueEnd);
  }
  llvm::Expected<Operand> result = evaluateOperand(context, *constant.value);
  if (!result) {
    context.constants.erase(&constant);
    return result.takeError();
  }
  context.constants[&constant] = result->value;
  return result->value;
}

llvm::Expected<Value> evaluate(Context &context, const ast::Name &node, llvm::StringRef) {
  Scope &scope = context.scope();
  if (std::optional<Slot> slot = scope.find(node.name); slot && !scope[*slot].isUnset()) {
    const Binding &binding = scope[*slot];
    if (binding.fault)
      return context.error(node.name, node.name, *binding.fault);
    scope.usedFrom(*slot) |= binding.carriedBy;
    return binding.value;
  }
  const SourceFile &file = context.frame->file;
  if (const SourceFile::Member *member = file.find(node.name))
    return valueOfMember(context, file, *member, node.name);
  if (std::optional<Value> predefined = findPredefined(node.name))
    return *predefined;
  return refuseName(context, node.name);
}

llvm::Expected<Value> evaluate(Context &context, const ast::Member &node, llvm::StringRef text) {
  Operand base = KILN_TRY(evaluateOperand(context, *node.base));
  if (const auto *file = base.value.as<const SourceFile *>())
    return memberOfModule(context, **file, node);
  if (base.value.record())
    return fieldOf(context, base, node.name);

  const auto *tensor = base.value.as<const Tensor *>();
  mlir::Value typed = base.value.typed();
  if (!tensor && !typed)
    return wrongKind(context, base, "a module, a record, a tensor or a typed value");
  if (node.name == "dtype")
    return tensor ? (*tensor)->dtype : dtypeOf(typed);
  if (node.name != "shape")
    return context.error(node.name, Diag::UnknownMember,
                         {excerpt(base.text), node.name, "; it has 'shape' and 'dtype'"});
  if (!tensor)
    return Value::group(llvm::map_to_vector<0>(shapeOf(typed), Value::integer));
  if ((*tensor)->shape.isNone())
    return context.error(text, Diag::RunTimeInSignature, {excerpt(text)});
  return (*tensor)->shape;
}

} // namespace kiln::frontend

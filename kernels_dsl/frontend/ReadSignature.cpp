#include "kernels_dsl/frontend/ReadSignature.h"

#include "kernels_dsl/frontend/source/Diagnostics.h"
#include "kernels_dsl/frontend/source/Limits.h"
#include "support/Try.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

namespace kiln::frontend {
namespace {

using support::Access;
using support::Axis;
using support::DType;
using support::Formula;
using support::Parameter;
using support::Signature;
using support::TypeParameter;

class SignatureReader {
public:
  SignatureReader(const SourceFile &file, const ast::KernelDecl &kernel)
      : file(file), kernel(kernel) {}

  llvm::Expected<Signature> read() {
    signature.name = kernel.name;
    signature.doc = kernel.doc;
    if (kernel.parameters.size() + kernel.typeParameters.size() > kMaxParameters)
      return error(kernel.name, Diag::TooManyParameters, {kMaxParameters});
    for (const ast::TypeParameter &parameter : kernel.typeParameters)
      KILN_TRY(readTypeParameter(parameter));
    for (const ast::KernelParameter &parameter : kernel.parameters)
      KILN_TRY(readParameter(parameter));

    // An extent may name a `const` that is declared later, and a default an extent.
    for (auto [parameter, syntax] : llvm::zip(signature.parameters, kernel.parameters))
      for (const ast::ExprPtr &extent : syntax.shape)
        parameter.shape.push_back(KILN_TRY(readAxis(*extent)));
    for (auto [parameter, syntax] : llvm::zip(signature.parameters, kernel.parameters))
      if (syntax.defaultValue)
        parameter.defaultValue = readFormula(*syntax.defaultValue);
    signature.extents = {extents.begin(), extents.end()};

    for (const ast::Stmt &statement : kernel.header) {
      const auto *directive = statement.as<ast::Directive>();
      if (directive && directive->kind == ast::Directive::Kind::Inplace)
        KILN_TRY(readInplace(statement.text, directive->arguments));
    }
    return std::move(signature);
  }

private:
  llvm::Error error(llvm::StringRef place, Diag diag, Words words = {}) const {
    return diagnose(*file.source, place, diag, words);
  }

  bool isTaken(llvm::StringRef name) const {
    return signature.findParameter(name) || signature.findTypeParameter(name);
  }

  bool isConstParameter(llvm::StringRef name) const {
    const Parameter *parameter = signature.findParameter(name);
    return parameter && parameter->kind == Parameter::Kind::Const;
  }

  llvm::Expected<DType> readDType(llvm::StringRef name) const {
    if (std::optional<DType> dtype = support::parseDType(name))
      return *dtype;
    llvm::SmallVector<llvm::StringRef> names(llvm::map_range(support::kAllDTypes, support::nameOf));
    return error(name, Diag::UnknownType, {name, llvm::join(names, ", ")});
  }

  llvm::Error readTypeParameter(const ast::TypeParameter &syntax) {
    if (isTaken(syntax.name))
      return error(syntax.name, Diag::RepeatedParameter, {syntax.name});
    TypeParameter parameter{syntax.name.str(), {}};
    for (llvm::StringRef choice : syntax.choices)
      parameter.choices.push_back(KILN_TRY(readDType(choice)));
    signature.typeParameters.push_back(std::move(parameter));
    return llvm::Error::success();
  }

  llvm::Error readParameter(const ast::KernelParameter &syntax) {
    if (isTaken(syntax.name))
      return error(syntax.name, Diag::RepeatedParameter, {syntax.name});
    Parameter parameter;
    parameter.name = syntax.name;
    parameter.text = oneLine(syntax.text);
    parameter.optional = syntax.isOptional;
    parameter.kind = syntax.qualifier == "const" ? Parameter::Kind::Const
                     : syntax.isTensor           ? Parameter::Kind::Tensor
                                                 : Parameter::Kind::Scalar;
    parameter.access = syntax.qualifier == "out"     ? Access::Out
                       : syntax.qualifier == "inout" ? Access::InOut
                                                     : Access::In;

    llvm::ArrayRef<DType> types;
    if (const TypeParameter *type = signature.findTypeParameter(syntax.type)) {
      parameter.typeParameter = syntax.type;
      types = type->choices;
    } else if (!syntax.type.empty()) {
      parameter.dtype = KILN_TRY(readDType(syntax.type));
      types = *parameter.dtype;
    }

    if (parameter.kind == Parameter::Kind::Const) {
      if (syntax.isTensor || syntax.isOptional ||
          !llvm::is_contained({"", "i64", "f64", "bool"}, syntax.type))
        return error(syntax.text, Diag::ConstType, {excerpt(syntax.text)});
    } else if (!syntax.isTensor && parameter.access != Access::In) {
      return error(syntax.text, Diag::ScalarOutput, {syntax.name, syntax.qualifier, syntax.type});
    } else if (syntax.defaultValue && (syntax.isTensor || syntax.isOptional)) {
      return error(syntax.defaultValue->text, Diag::DefaultNotAllowed, {syntax.name});
    } else if (llvm::is_contained(types, DType::F4E2M1)) {
      return error(syntax.type, Diag::NibbleParameter, {syntax.name});
    }
    signature.parameters.push_back(std::move(parameter));
    return llvm::Error::success();
  }

  llvm::Expected<Axis> readAxis(const ast::Expr &syntax) {
    llvm::StringRef clash;
    ast::forEachName(syntax, ast::Names::Operands, [&](llvm::StringRef name) {
      if (isTaken(name) && !isConstParameter(name))
        clash = name;
      else if (!isTaken(name) && !file.findConstant(name))
        extents.insert(name);
    });
    if (!clash.empty())
      return error(clash, Diag::ExtentIsParameter, {clash});

    Axis axis{Axis::Kind::Computed, readFormula(syntax)};
    if (syntax.as<ast::Name>() && !axis.formula.names.empty()) {
      axis.formula.text = axis.formula.names.front();
      axis.kind = isConstParameter(axis.formula.text) ? Axis::Kind::Const : Axis::Kind::Extent;
    }
    return axis;
  }

  Formula readFormula(const ast::Expr &syntax) const {
    llvm::SmallSetVector<llvm::StringRef, 4> names;
    ast::forEachName(syntax, ast::Names::Operands, [&](llvm::StringRef name) {
      if (extents.contains(name) || isConstParameter(name))
        names.insert(name);
    });
    return {oneLine(syntax.text), {names.begin(), names.end()}};
  }

  llvm::Error readInplace(llvm::StringRef place, llvm::ArrayRef<ast::Argument> arguments) {
    llvm::SmallVector<const Parameter *> tensors;
    for (const ast::Argument &argument : arguments) {
      const auto *name = argument.value->as<ast::Name>();
      const Parameter *tensor = name ? signature.findParameter(name->name) : nullptr;
      if (!tensor || tensor->kind != Parameter::Kind::Tensor || !argument.keyword.empty())
        return error(argument.value->text, Diag::InplaceForm, {excerpt(place)});
      tensors.push_back(tensor);
    }
    if (tensors.size() != 2 || tensors[0] == tensors[1] || tensors[0]->access == Access::In)
      return error(place, Diag::InplaceForm, {excerpt(place)});
    const Parameter *first = signature.parameters.data();
    signature.inplace.push_back(
        {static_cast<unsigned>(tensors[0] - first), static_cast<unsigned>(tensors[1] - first)});
    return llvm::Error::success();
  }

  const SourceFile &file;
  const ast::KernelDecl &kernel;
  Signature signature;
  llvm::SetVector<llvm::StringRef> extents;
};

} // namespace

llvm::Expected<Signature> readSignature(const SourceFile &file, const ast::KernelDecl &kernel) {
  return SignatureReader(file, kernel).read();
}

} // namespace kiln::frontend

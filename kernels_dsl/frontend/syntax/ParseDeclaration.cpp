// What a file holds: imports, constants, records, defs and kernels.

#include "kernels_dsl/frontend/source/Limits.h"
#include "kernels_dsl/frontend/syntax/Parser.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace kiln::frontend {
namespace {

using Kind = Token::Kind;

/// Takes away the margin that a docstring's later lines share, and the blanks around it all.
std::string cleanDoc(llvm::StringRef text) {
  llvm::SmallVector<llvm::StringRef> lines;
  text.split(lines, '\n');
  size_t margin = llvm::StringRef::npos;
  for (llvm::StringRef line : llvm::drop_begin(lines))
    margin = std::min(margin, line.find_first_not_of(" \t"));
  for (llvm::StringRef &line : llvm::drop_begin(lines))
    line = line.substr(margin).rtrim();
  return llvm::StringRef(llvm::join(lines, "\n")).trim().str();
}

const std::string *docOf(const ast::Stmt &statement) {
  const auto *evaluate = statement.as<ast::Evaluate>();
  const auto *literal = evaluate ? evaluate->value->as<ast::Literal>() : nullptr;
  return literal ? std::get_if<std::string>(&literal->value) : nullptr;
}

bool isDirective(const ast::Stmt &statement, ast::Directive::Kind kind) {
  const auto *directive = statement.as<ast::Directive>();
  return directive && directive->kind == kind;
}

} // namespace

llvm::Expected<ast::File> Parser::parseFile() {
  ast::File file;
  while (peek().kind != Kind::End) {
    if (peek().kind == Kind::String) {
      bool opensFile = position == 0;
      std::string text = KILN_TRY(parseStrings());
      if (opensFile)
        file.doc = cleanDoc(text);
      KILN_TRY(expectEndOfLine());
    } else if (peek().is("import")) {
      file.imports.push_back(KILN_TRY(parseImport()));
    } else if (accept("const")) {
      file.constants.push_back(KILN_TRY(parseConst()));
    } else if (accept("record")) {
      file.records.push_back(KILN_TRY(parseRecord()));
    } else if (accept("def")) {
      file.defs.push_back(KILN_TRY(parseDef()));
    } else if (accept("kernel")) {
      file.kernels.push_back(KILN_TRY(parseKernel()));
    } else {
      return unexpected("'import', 'const', 'record', 'def' or 'kernel'");
    }
  }
  return file;
}

llvm::Expected<ast::Import> Parser::parseImport() {
  llvm::StringRef keyword = advance();
  ast::Import import;
  import.name = KILN_TRY(expectName("a module's name"));
  import.isLibrary = import.name == "kiln" && accept(".");
  if (import.isLibrary)
    import.name = KILN_TRY(expectName("a library module's name"));
  import.text = since(keyword);
  KILN_TRY(expectEndOfLine());
  return import;
}

llvm::Expected<ast::ConstDecl> Parser::parseConst() {
  ast::ConstDecl constant;
  constant.name = KILN_TRY(expectName("the constant's name"));
  KILN_TRY(expect("="));
  constant.value = KILN_TRY(parseExpressions());
  KILN_TRY(expectEndOfLine());
  return constant;
}

llvm::Expected<ast::RecordDecl> Parser::parseRecord() {
  ast::RecordDecl record;
  record.name = KILN_TRY(expectName("the record's name"));
  KILN_TRY(expect("("));
  llvm::StringSet<> names;
  KILN_TRY(parseList(")", [&]() -> llvm::Error {
    llvm::StringRef field = KILN_TRY(expectName("a field's name"));
    if (!names.insert(field).second)
      return diagnose(source, field, Diag::RepeatedField, {record.name, field});
    if (names.size() > kMaxTupleItems)
      return diagnose(source, record.name, Diag::TooManyFields, {kMaxTupleItems});
    if (peek().is(":") || peek().is("="))
      return diagnose(source, peek().text, Diag::FieldIsOnlyAName, {field});
    record.fields.push_back(field);
    return llvm::Error::success();
  }));
  KILN_TRY(expectEndOfLine());
  return record;
}

llvm::Expected<ast::DefDecl> Parser::parseDef() {
  ast::DefDecl def;
  def.name = KILN_TRY(expectName("the function's name"));
  KILN_TRY(expect("("));
  llvm::StringSet<> names;
  KILN_TRY(parseList(")", [&]() -> llvm::Error {
    ast::DefParameter parameter;
    parameter.name = KILN_TRY(expectName("a parameter's name"));
    if (!names.insert(parameter.name).second)
      return diagnose(source, parameter.name, Diag::RepeatedParameter, {parameter.name});
    if (names.size() > kMaxParameters)
      return diagnose(source, def.name, Diag::TooManyParameters, {kMaxParameters});
    if (peek().is(":"))
      return diagnose(source, peek().text, Diag::TypeOnDef);
    if (accept("="))
      parameter.defaultValue = KILN_TRY(parseExpression());
    def.parameters.push_back(std::move(parameter));
    return llvm::Error::success();
  }));
  if (peek().is("->"))
    return diagnose(source, peek().text, Diag::TypeOnDef);
  sawReturnedValue = false;
  def.body = KILN_TRY(parseBlock());
  def.returnsValue = sawReturnedValue;
  return def;
}

llvm::Expected<ast::KernelDecl> Parser::parseKernel() {
  ast::KernelDecl kernel;
  kernel.name = KILN_TRY(expectName("the kernel's name"));
  if (accept("[")) {
    KILN_TRY(parseList("]", [&]() -> llvm::Error {
      kernel.typeParameters.push_back(KILN_TRY(parseTypeParameter()));
      return llvm::Error::success();
    }));
  }
  KILN_TRY(expect("("));
  KILN_TRY(parseList(")", [&]() -> llvm::Error {
    kernel.parameters.push_back(KILN_TRY(parseKernelParameter()));
    return llvm::Error::success();
  }));

  inHeader = true;
  ast::Block statements = KILN_TRY(parseBlock());
  if (inHeader)
    return diagnose(source, kernel.name, Diag::MissingGrid, {kernel.name});
  KILN_TRY(splitHeader(kernel, std::move(statements)));
  return kernel;
}

llvm::Expected<ast::TypeParameter> Parser::parseTypeParameter() {
  ast::TypeParameter parameter;
  parameter.name = KILN_TRY(expectName("a type parameter's name"));
  if (!accept(":") || !accept("(") || peek().is(")"))
    return unexpected("the types to choose from, as in 'T: (bf16, f32)'");
  KILN_TRY(parseList(")", [&]() -> llvm::Error {
    parameter.choices.push_back(KILN_TRY(expectName("a type")));
    return llvm::Error::success();
  }));
  return parameter;
}

llvm::Expected<ast::KernelParameter> Parser::parseKernelParameter() {
  llvm::StringRef start = peek().text;
  ast::KernelParameter parameter;
  if ((start == "out" || start == "inout" || start == "const") && peek(1).kind == Kind::Name)
    parameter.qualifier = advance();
  parameter.name = KILN_TRY(expectName("a parameter's name"));
  if (accept(":")) {
    parameter.type = KILN_TRY(expectName("a type"));
    parameter.isTensor = accept("[");
    if (parameter.isTensor)
      KILN_TRY(parseItems("]", parameter.shape));
    parameter.isOptional = accept("?");
  } else if (parameter.qualifier != "const" || !peek().is("=")) {
    return unexpected("':' and the type of '" + parameter.name.str() + "'");
  }
  if (accept("="))
    parameter.defaultValue = KILN_TRY(parseExpression());
  parameter.text = since(start);
  return parameter;
}

llvm::Error Parser::splitHeader(ast::KernelDecl &kernel, ast::Block statements) const {
  if (const std::string *doc = docOf(statements.front()))
    kernel.doc = cleanDoc(*doc);
  ast::Block *part = &kernel.header;
  for (ast::Stmt &statement : statements) {
    part->push_back(std::move(statement));
    if (isDirective(part->back(), ast::Directive::Kind::Grid))
      part = &kernel.body;
  }
  return checkHeader(kernel.header, /*isNested=*/false);
}

llvm::Error Parser::checkHeader(llvm::ArrayRef<ast::Stmt> statements, bool isNested) const {
  for (const ast::Stmt &statement : statements) {
    if (const auto *choice = statement.as<ast::If>()) {
      for (const ast::Branch &branch : choice->branches)
        KILN_TRY(checkHeader(branch.body, /*isNested=*/true));
      KILN_TRY(checkHeader(choice->otherwise, /*isNested=*/true));
    } else if (statement.as<ast::Directive>()) {
      if (isNested)
        return diagnose(source, statement.text, Diag::NestedDirective, {excerpt(statement.text)});
    } else if (statement.as<ast::For>() || statement.as<ast::While>() ||
               statement.as<ast::Return>()) {
      return diagnose(source, statement.text, Diag::StatementInHeader, {excerpt(statement.text)});
    }
  }
  return llvm::Error::success();
}

} // namespace kiln::frontend

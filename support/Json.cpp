#include "support/Json.h"

#include "llvm/ADT/STLExtras.h"

namespace kiln::support {

namespace json = llvm::json;

namespace {

template <typename Enum>
using Named = std::pair<Enum, llvm::StringLiteral>;

constexpr Named<Access> kAccesses[] = {
    {Access::In, "in"}, {Access::Out, "out"}, {Access::InOut, "inout"}};
constexpr Named<Parameter::Kind> kParameterKinds[] = {{Parameter::Kind::Tensor, "tensor"},
                                                      {Parameter::Kind::Scalar, "scalar"},
                                                      {Parameter::Kind::Const, "const"}};
constexpr Named<Axis::Kind> kAxisKinds[] = {{Axis::Kind::Extent, "extent"},
                                            {Axis::Kind::Const, "const"},
                                            {Axis::Kind::Computed, "computed"}};
constexpr Named<Argument::Role> kRoles[] = {{Argument::Role::Address, "address"},
                                            {Argument::Role::Stride, "stride"},
                                            {Argument::Role::Extent, "extent"},
                                            {Argument::Role::Scalar, "scalar"}};
constexpr Named<Assumption::Kind> kAssumptionKinds[] = {
    {Assumption::Kind::MultipleOf, "multiple_of"},
    {Assumption::Kind::Equals, "equals"},
    {Assumption::Kind::Contiguous, "contiguous"}};

template <typename Enum, size_t kCount>
llvm::StringRef nameIn(const Named<Enum> (&table)[kCount], Enum value) {
  for (const auto &[candidate, name] : table)
    if (candidate == value)
      return name;
  llvm_unreachable("an enumerator has no name");
}

template <typename Enum, size_t kCount>
bool findIn(const Named<Enum> (&table)[kCount], llvm::StringRef wanted, Enum &value,
            json::Path path) {
  for (const auto &[candidate, name] : table) {
    if (name == wanted) {
      value = candidate;
      return true;
    }
  }
  path.report("unknown kind");
  return false;
}

bool toStepIndex(uint64_t number, uint16_t &index, json::Path path) {
  index = number;
  return expect(number < kMaxSteps, path, "no such step");
}

} // namespace

bool isShallow(llvm::StringRef text) {
  constexpr int kDeepest = 32;
  int depth = 0;
  bool inString = false;
  for (size_t at = 0; at < text.size() && depth <= kDeepest; ++at) {
    if (text[at] == '"')
      inString = !inString;
    else if (inString)
      at += text[at] == '\\';
    else
      depth += (text[at] == '[' || text[at] == '{') - (text[at] == ']' || text[at] == '}');
  }
  return depth <= kDeepest;
}

json::Value toJSON(const DType &data) { return nameOf(data); }

bool fromJSON(const json::Value &json, DType &data, json::Path path) {
  const std::optional<DType> dtype = parseDType(json.getAsString().value_or(""));
  data = dtype.value_or(DType{});
  return expect(dtype.has_value(), path, "expected a dtype");
}

json::Value toJSON(const Argument &data) {
  return json::Array{nameIn(kRoles, data.role), data.name, data.axis, data.dtype};
}

bool fromJSON(const json::Value &json, Argument &data, json::Path path) {
  std::string role;
  return fromArray(json, path, role, data.name, data.axis, data.dtype) &&
         findIn(kRoles, role, data.role, path);
}

json::Value toJSON(const Assumption &data) {
  return json::Array{nameIn(kAssumptionKinds, data.kind), data.value};
}

bool fromJSON(const json::Value &json, Assumption &data, json::Path path) {
  std::string kind;
  return fromArray(json, path, kind, data.value) &&
         findIn(kAssumptionKinds, kind, data.kind, path) &&
         expect(data.kind != Assumption::Kind::MultipleOf || data.value > 0, path,
                "expected a positive multiple");
}

// LLVM's JSON finds the functions for parts by argument, so they cannot be in an unnamed namespace.

json::Value toJSON(const Step &step) {
  const auto [a, b, c] = step.operands;
  return json::Array{traitsOf(step.opcode).name,
                     step.dtype,
                     a,
                     b,
                     c,
                     step.isCast() ? toJSON(step.resultType()) : json::Value(step.immediate)};
}

bool fromJSON(const json::Value &json, Step &step, json::Path path) {
  const json::Array *items = json.getAsArray();
  const std::optional<Opcode> opcode = items && !items->empty()
                                           ? parseOpcode(items->front().getAsString().value_or(""))
                                           : std::nullopt;
  if (!opcode)
    return expect(false, path, "expected a step");
  step.opcode = *opcode;

  std::string name;
  uint64_t a = 0, b = 0, c = 0;
  DType result{};
  if (!(step.isCast() ? fromArray(json, path, name, step.dtype, a, b, c, result)
                      : fromArray(json, path, name, step.dtype, a, b, c, step.immediate)))
    return false;
  if (step.isCast())
    step.immediate = static_cast<uint64_t>(result);
  return toStepIndex(a, step.operands[0], path) && toStepIndex(b, step.operands[1], path) &&
         toStepIndex(c, step.operands[2], path);
}

static json::Value toJSON(const Header::Witness &witness) {
  return json::Array{witness.name, witness.dtype, witness.step};
}

static bool fromJSON(const json::Value &json, Header::Witness &witness, json::Path path) {
  uint64_t step = 0;
  return fromArray(json, path, witness.name, witness.dtype, step) &&
         toStepIndex(step, witness.step, path);
}

static json::Value toJSON(const Header::Failure &failure) {
  return json::Array{failure.step, failure.place, failure.message, failure.witnesses};
}

static bool fromJSON(const json::Value &json, Header::Failure &failure, json::Path path) {
  uint64_t step = 0;
  return fromArray(json, path, step, failure.place, failure.message, failure.witnesses) &&
         toStepIndex(step, failure.step, path);
}

json::Value toJSON(const Header &data) {
  return json::Object{{"steps", data.steps}, {"failures", data.failures}, {"grid", data.gridText}};
}

bool fromJSON(const json::Value &json, Header &data, json::Path path) {
  json::ObjectMapper fields(json, path);
  return fields && fields.map("steps", data.steps) && fields.map("failures", data.failures) &&
         fields.map("grid", data.gridText) &&
         expect(!data.steps.empty() && data.steps.back().opcode == Opcode::Grid, path,
                "the header does not end in a grid");
}

static json::Value toJSON(const Formula &formula) {
  return json::Object{{"text", formula.text}, {"names", formula.names}};
}

static bool fromJSON(const json::Value &json, Formula &formula, json::Path path) {
  json::ObjectMapper fields(json, path);
  return fields && fields.map("text", formula.text) && fields.map("names", formula.names);
}

static json::Value toJSON(const Axis &axis) {
  return json::Array{nameIn(kAxisKinds, axis.kind), toJSON(axis.formula)};
}

static bool fromJSON(const json::Value &json, Axis &axis, json::Path path) {
  std::string kind;
  return fromArray(json, path, kind, axis.formula) && findIn(kAxisKinds, kind, axis.kind, path);
}

static json::Value toJSON(const TypeParameter &type) {
  return json::Object{{"name", type.name}, {"choices", type.choices}};
}

static bool fromJSON(const json::Value &json, TypeParameter &type, json::Path path) {
  json::ObjectMapper fields(json, path);
  return fields && fields.map("name", type.name) && fields.map("choices", type.choices);
}

static json::Value toJSON(const Parameter &parameter) {
  return json::Object{{"name", parameter.name},
                      {"kind", nameIn(kParameterKinds, parameter.kind)},
                      {"access", nameIn(kAccesses, parameter.access)},
                      {"optional", parameter.optional},
                      {"dtype", parameter.dtype},
                      {"type_parameter", parameter.typeParameter},
                      {"shape", parameter.shape},
                      {"default", parameter.defaultValue},
                      {"text", parameter.text}};
}

static bool fromJSON(const json::Value &json, Parameter &parameter, json::Path path) {
  json::ObjectMapper fields(json, path);
  std::string kind, access;
  return fields && fields.map("name", parameter.name) && fields.map("kind", kind) &&
         findIn(kParameterKinds, kind, parameter.kind, path) && fields.map("access", access) &&
         findIn(kAccesses, access, parameter.access, path) &&
         fields.map("optional", parameter.optional) && fields.map("dtype", parameter.dtype) &&
         fields.map("type_parameter", parameter.typeParameter) &&
         fields.map("shape", parameter.shape) && fields.map("default", parameter.defaultValue) &&
         fields.map("text", parameter.text);
}

static json::Value toJSON(const InplacePair &pair) { return json::Array{pair.output, pair.input}; }

static bool fromJSON(const json::Value &json, InplacePair &pair, json::Path path) {
  return fromArray(json, path, pair.output, pair.input);
}

json::Value toJSON(const Signature &data) {
  return json::Object{{"name", data.name},
                      {"doc", data.doc},
                      {"type_parameters", data.typeParameters},
                      {"parameters", data.parameters},
                      {"extents", data.extents},
                      {"inplace", data.inplace}};
}

bool fromJSON(const json::Value &json, Signature &data, json::Path path) {
  json::ObjectMapper fields(json, path);
  return fields && fields.map("name", data.name) && fields.map("doc", data.doc) &&
         fields.map("type_parameters", data.typeParameters) &&
         fields.map("parameters", data.parameters) && fields.map("extents", data.extents) &&
         fields.map("inplace", data.inplace);
}

namespace {

/// JSON has no NaN, so a constant is stored as its bits.
struct StoredConstant {
  DType dtype{};
  uint64_t bits = 0;
};

bool fromJSON(const json::Value &json, StoredConstant &constant, json::Path path) {
  return fromArray(json, path, constant.dtype, constant.bits);
}

} // namespace

json::Value toJSON(const Specialization &data) {
  json::Object types, constants;
  for (const auto &[name, dtype] : data.types)
    types[name] = dtype;
  for (const auto &[name, value] : data.constants)
    constants[name] = json::Array{typeOf(value), bitsOf(value)};
  return json::Object{{"types", std::move(types)},
                      {"constants", std::move(constants)},
                      {"present", json::Array(data.present)},
                      {"check", data.check}};
}

bool fromJSON(const json::Value &json, Specialization &data, json::Path path) {
  json::ObjectMapper fields(json, path);
  std::map<std::string, DType> types;
  std::map<std::string, StoredConstant> constants;
  std::vector<std::string> present;
  if (!fields || !fields.map("types", types) || !fields.map("constants", constants) ||
      !fields.map("present", present) || !fields.map("check", data.check))
    return false;
  data.types = {types.begin(), types.end()};
  data.present = {present.begin(), present.end()};
  data.constants.clear();
  for (const auto &[name, stored] : constants)
    data.constants.emplace(name, constantOf(stored.dtype, stored.bits));
  return true;
}

static json::Value toJSON(const LoweredFormula &formula) {
  return json::Object{
      {"names", formula.names}, {"steps", formula.steps}, {"result", formula.result}};
}

static bool fromJSON(const json::Value &json, LoweredFormula &formula, json::Path path) {
  json::ObjectMapper fields(json, path);
  uint64_t result = 0;
  return fields && fields.map("names", formula.names) && fields.map("steps", formula.steps) &&
         fields.map("result", result) && toStepIndex(result, formula.result, path) &&
         expect(formula.steps.empty() || (areWellFormed(formula.steps, formula.names.size()) &&
                                          result < formula.steps.size()),
                path, "the steps are not well formed");
}

static json::Value toJSON(const Formulas::OfParameter &formulas) {
  return json::Object{{"shape", formulas.shape}, {"default", toJSON(formulas.defaultValue)}};
}

static bool fromJSON(const json::Value &json, Formulas::OfParameter &formulas, json::Path path) {
  json::ObjectMapper fields(json, path);
  return fields && fields.map("shape", formulas.shape) &&
         fields.map("default", formulas.defaultValue);
}

json::Value toJSON(const Formulas &data) {
  return json::Object{{"chosen", data.chosen}, {"parameters", data.parameters}};
}

bool fromJSON(const json::Value &json, Formulas &data, json::Path path) {
  json::ObjectMapper fields(json, path);
  return fields && fields.map("chosen", data.chosen) && fields.map("parameters", data.parameters);
}

} // namespace kiln::support

// A `Header` as JSON, for the disk cache.

#include "kernels_dsl/frontend/Opcode.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/JSON.h"

namespace kiln::frontend {

namespace json = llvm::json;

namespace {

constexpr llvm::StringLiteral kOpcodeNames[] = {
    "constant", "argument", "require", "grid",       "select",     "cast", "bitcast",
    "fma",      "neg",      "abs",     "add",        "sub",        "mul",  "floor_div",
    "shl",      "mod",      "shr",     "mul_hi",     "not",        "and",  "or",
    "xor",      "popcount", "clz",     "min",        "max",        "div",  "copysign",
    "floor",    "ceil",     "trunc",   "round_even", "round_away", "sqrt", "eq",
    "ne",       "lt",       "le",      "gt",         "ge"};
static_assert(std::size(kOpcodeNames) == static_cast<size_t>(Header::Opcode::Ge) + 1);

template <typename T>
bool mapName(json::ObjectMapper &object, llvm::StringLiteral key, T &result,
             std::optional<T> (*parse)(llvm::StringRef)) {
  std::string name;
  std::optional<T> parsed = object.map(key, name) ? parse(name) : std::nullopt;
  result = parsed.value_or(T());
  return parsed.has_value();
}

bool mapStep(json::ObjectMapper &object, llvm::StringLiteral key, uint16_t &step) {
  uint64_t number = 0;
  bool isMapped = object.map(key, number);
  step = number;
  return isMapped && number < Header::kMaxSteps;
}

} // namespace

llvm::StringRef nameOf(Header::Opcode opcode) { return kOpcodeNames[static_cast<size_t>(opcode)]; }

std::optional<Header::Opcode> parseOpcode(llvm::StringRef name) {
  const llvm::StringLiteral *found = llvm::find(kOpcodeNames, name);
  if (found == std::end(kOpcodeNames))
    return std::nullopt;
  return static_cast<Header::Opcode>(found - kOpcodeNames);
}

// LLVM's JSON finds these by argument, so they cannot be in an unnamed namespace.

static json::Value toJSON(const Header::Step &step) {
  return json::Object{{"op", nameOf(step.opcode)}, {"type", support::nameOf(step.dtype)},
                      {"a", step.operands[0]},     {"b", step.operands[1]},
                      {"c", step.operands[2]},     {"immediate", step.immediate}};
}

static bool fromJSON(const json::Value &value, Header::Step &step, json::Path path) {
  json::ObjectMapper object(value, path);
  return object && mapName(object, "op", step.opcode, parseOpcode) &&
         mapName(object, "type", step.dtype, support::parseDType) &&
         mapStep(object, "a", step.operands[0]) && mapStep(object, "b", step.operands[1]) &&
         mapStep(object, "c", step.operands[2]) && object.map("immediate", step.immediate);
}

static json::Value toJSON(const Header::Witness &witness) {
  return json::Object{
      {"name", witness.name}, {"type", support::nameOf(witness.dtype)}, {"step", witness.step}};
}

static bool fromJSON(const json::Value &value, Header::Witness &witness, json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("name", witness.name) &&
         mapName(object, "type", witness.dtype, support::parseDType) &&
         mapStep(object, "step", witness.step);
}

static json::Value toJSON(const Header::Failure &failure) {
  return json::Object{{"step", failure.step},
                      {"place", failure.place},
                      {"message", failure.message},
                      {"witnesses", failure.witnesses}};
}

static bool fromJSON(const json::Value &value, Header::Failure &failure, json::Path path) {
  json::ObjectMapper object(value, path);
  return object && mapStep(object, "step", failure.step) && object.map("place", failure.place) &&
         object.map("message", failure.message) && object.map("witnesses", failure.witnesses);
}

json::Value toJSON(const Header &header) {
  return json::Object{
      {"steps", header.steps}, {"failures", header.failures}, {"grid", header.gridText}};
}

bool fromJSON(const json::Value &value, Header &header, json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("steps", header.steps) && object.map("failures", header.failures) &&
         object.map("grid", header.gridText) && !header.steps.empty() &&
         header.steps.size() <= Header::kMaxSteps &&
         header.steps.back().opcode == Header::Opcode::Grid;
}

} // namespace kiln::frontend

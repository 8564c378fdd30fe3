#include "runtime/HeaderText.h"

#include "kernels_dsl/frontend/Casts.h"
#include "kernels_dsl/frontend/Opcode.h"
#include "runtime/Scalar.h"

#include "llvm/ADT/StringExtras.h"

namespace kiln::runtime {
namespace {

using Opcode = frontend::Header::Opcode;
using Step = frontend::Header::Step;

/// Steps share operands, so text that always stood in place could double with each one.
constexpr size_t kLongestInPlace = 80;

constexpr std::pair<Opcode, const char *> kOperators[] = {
    {Opcode::Add, "+"},  {Opcode::Sub, "-"},       {Opcode::Mul, "*"}, {Opcode::Div, "/"},
    {Opcode::Mod, "%"},  {Opcode::FloorDiv, "//"}, {Opcode::And, "&"}, {Opcode::Or, "|"},
    {Opcode::Xor, "^"},  {Opcode::Shl, "<<"},      {Opcode::Eq, "=="}, {Opcode::Ne, "!="},
    {Opcode::Shr, ">>"}, {Opcode::Lt, "<"},        {Opcode::Le, "<="}, {Opcode::Gt, ">"},
    {Opcode::Ge, ">="}};

size_t arityOf(Opcode opcode) {
  if (opcode == Opcode::Fma)
    return 3;
  return llvm::is_contained({Opcode::Min, Opcode::Max, Opcode::MulHi, Opcode::CopySign}, opcode)
             ? 2
             : 1;
}

std::string spellConstant(uint64_t bits, support::DType dtype) {
  if (dtype == support::DType::Bool)
    return formatConstant(bits != 0);
  if (!support::isFloat(dtype))
    return support::isSigned(dtype) ? std::to_string(static_cast<int64_t>(bits))
                                    : std::to_string(bits);
  const llvm::APFloat number(frontend::semanticsOf(dtype),
                             llvm::APInt(support::bitWidth(dtype), bits));
  return formatConstant(number.convertToDouble());
}

class Speller {
public:
  Speller(const frontend::Header &header, const Request &request)
      : steps(header.steps), request(request) {}

  HeaderText run() {
    terms.push_back({"True"});
    for (const Step &step : steps.drop_front()) {
      if (const std::string &condition = terms[step.operands[0]].text;
          step.opcode == Opcode::Require && !llvm::is_contained(result.conditions, condition))
        result.conditions.push_back(condition);
      if (step.opcode == Opcode::Grid)
        result.grid = spellGrid(step);
      Term term =
          step.opcode == Opcode::Require || step.opcode == Opcode::Grid ? Term{} : spell(step);
      if (term.text.size() > kLongestInPlace) {
        const std::string name = "t" + std::to_string(terms.size());
        result.definitions.push_back(name + " = " + term.text);
        term = {name};
      }
      terms.push_back(std::move(term));
    }
    return std::move(result);
  }

private:
  struct Term {
    std::string text;
    bool isInfix = false;

    std::string operand() const { return isInfix ? "(" + text + ")" : text; }
  };

  Term call(const llvm::Twine &name, llvm::ArrayRef<uint16_t> operands) const {
    auto textOf = [&](uint16_t operand) { return terms[operand].text; };
    return {(name + "(" + llvm::join(llvm::map_range(operands, textOf), ", ") + ")").str()};
  }

  Term spell(const Step &step) const {
    const llvm::ArrayRef<uint16_t> operands = step.operands;
    if (step.opcode == Opcode::Constant)
      return {spellConstant(step.immediate, step.dtype)};
    if (step.opcode == Opcode::Argument) {
      const support::Assumption &assumption = request.assumptions[step.immediate];
      return {assumption.isPassed() ? request.arguments[step.immediate].name
                                    : std::to_string(assumption.value)};
    }
    if (step.opcode == Opcode::Cast || step.opcode == Opcode::Bitcast)
      return call((step.opcode == Opcode::Cast ? "" : "bitcast_to_") +
                      support::nameOf(static_cast<support::DType>(step.immediate)),
                  operands.front());
    if (step.opcode == Opcode::Select)
      return spellChoice(terms[operands[0]], terms[operands[1]], terms[operands[2]]);
    if (isCeilingDivision(step))
      return call("cdiv", llvm::ArrayRef(steps[operands[0]].operands).take_front(2));
    for (auto [opcode, symbol] : kOperators)
      if (opcode == step.opcode)
        return {terms[operands[0]].operand() + " " + symbol + " " + terms[operands[1]].operand(),
                true};
    return call(frontend::nameOf(step.opcode).lower(), operands.take_front(arityOf(step.opcode)));
  }

  static Term spellChoice(const Term &condition, const Term &yes, const Term &no) {
    if (no.text == "False")
      return {condition.operand() + " and " + yes.operand(), true};
    if (yes.text == "True")
      return {condition.operand() + " or " + no.operand(), true};
    return {yes.operand() + " if " + condition.operand() + " else " + no.operand(), true};
  }

  /// Whether this is `a // b + i64(a % b != 0)`.
  bool isCeilingDivision(const Step &step) const {
    const Step &quotient = steps[step.operands[0]];
    if (step.opcode != Opcode::Add || quotient.opcode != Opcode::FloorDiv)
      return false;
    return terms[step.operands[1]].text == "i64((" + terms[quotient.operands[0]].operand() + " % " +
                                               terms[quotient.operands[1]].operand() + ") != 0)";
  }

  std::string spellGrid(const Step &step) const {
    llvm::ArrayRef<uint16_t> sizes = step.operands;
    while (sizes.size() > 1 && terms[sizes.back()].text == "1")
      sizes = sizes.drop_back();
    return call("grid", sizes).text;
  }

  llvm::ArrayRef<Step> steps;
  const Request &request;
  std::vector<Term> terms; ///< One for each step so far.
  HeaderText result;
};

} // namespace

HeaderText spellHeader(const frontend::Header &header, const Request &request) {
  return Speller(header, request).run();
}

} // namespace kiln::runtime

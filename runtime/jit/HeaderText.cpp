#include "runtime/jit/HeaderText.h"

#include "runtime/launch/Scalar.h"
#include "support/Casts.h"

#include "llvm/ADT/StringExtras.h"

namespace kiln::runtime {
namespace {

using support::DType;
using support::Opcode;
using support::Step;

/// Steps share operands, so text that always stood in place could double with each one.
constexpr size_t kLongestInPlace = 80;

std::string spellConstant(uint64_t bits, DType dtype) {
  if (dtype == DType::Bool)
    return formatConstant(bits != 0);
  if (!support::isFloat(dtype))
    return support::isSigned(dtype) ? std::to_string(static_cast<int64_t>(bits))
                                    : std::to_string(bits);
  return formatConstant(support::floatOf(bits, dtype).convertToDouble());
}

class Speller {
public:
  Speller(const support::Header &header, llvm::ArrayRef<Guard> guards)
      : steps(header.steps), guards(guards) {}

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
      const auto &[argument, assumption] = guards[step.immediate];
      return {assumption.isPassed() ? argument.name : std::to_string(assumption.value)};
    }
    if (step.isCast())
      return call((step.opcode == Opcode::Cast ? "" : "bitcast_to_") +
                      support::nameOf(step.resultType()),
                  operands.front());
    if (step.opcode == Opcode::Select)
      return spellChoice(step);
    if (isCeilingDivision(step))
      return call("cdiv", llvm::ArrayRef(steps[operands[0]].operands).take_front(2));
    const support::OpcodeTraits &traits = traitsOf(step.opcode);
    if (!traits.infix.empty())
      return {terms[operands[0]].operand() + " " + traits.infix.str() + " " +
                  terms[operands[1]].operand(),
              true};
    return call(traits.name, operands.take_front(traits.operands));
  }

  bool isConstant(uint16_t index, uint64_t value) const {
    const Step &step = steps[index];
    if (step.opcode == Opcode::Argument)
      return guards[step.immediate].assumption ==
             support::Assumption{support::Assumption::Kind::Equals, static_cast<int64_t>(value)};
    return step.opcode == Opcode::Constant && step.immediate == value;
  }

  /// Whether two steps are one, or are equal constants.
  bool areSame(uint16_t a, uint16_t b) const {
    return a == b || (steps[a].opcode == Opcode::Constant && steps[a] == steps[b]);
  }

  Term spellChoice(const Step &step) const {
    const auto [condition, yes, no] = step.operands;
    auto operand = [&](uint16_t index) { return terms[index].operand(); };
    if (step.dtype == DType::Bool && isConstant(no, 0))
      return {operand(condition) + " and " + operand(yes), true};
    if (step.dtype == DType::Bool && isConstant(yes, 1))
      return {operand(condition) + " or " + operand(no), true};
    return {operand(yes) + " if " + operand(condition) + " else " + operand(no), true};
  }

  /// Whether this is `a // b + T(a % b != 0)`, which is what the front end makes of `cdiv(a, b)`.
  bool isCeilingDivision(const Step &sum) const {
    const Step &quotient = steps[sum.operands[0]];
    const Step &carry = steps[sum.operands[1]];
    const Step &test = steps[carry.operands[0]];
    const Step &rest = steps[test.operands[0]];
    return sum.opcode == Opcode::Add && quotient.opcode == Opcode::FloorDiv &&
           carry.opcode == Opcode::Cast && test.opcode == Opcode::Ne &&
           isConstant(test.operands[1], 0) && rest.opcode == Opcode::Mod &&
           areSame(rest.operands[0], quotient.operands[0]) &&
           areSame(rest.operands[1], quotient.operands[1]);
  }

  std::string spellGrid(const Step &step) const {
    llvm::ArrayRef<uint16_t> sizes = step.operands;
    while (sizes.size() > 1 && isConstant(sizes.back(), 1))
      sizes = sizes.drop_back();
    return call("grid", sizes).text;
  }

  llvm::ArrayRef<Step> steps;
  llvm::ArrayRef<Guard> guards;
  std::vector<Term> terms; ///< One for each step so far.
  HeaderText result;
};

} // namespace

HeaderText spellHeader(const support::Header &header, llvm::ArrayRef<Guard> guards) {
  return Speller(header, guards).run();
}

} // namespace kiln::runtime

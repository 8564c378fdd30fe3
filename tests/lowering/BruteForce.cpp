#include "tests/lowering/BruteForce.h"

#include "llvm/ADT/StringMap.h"

#include <bit>

namespace kiln::lowering::test {
namespace {

using fuzz::Wide;

Wide sumOfSteps(const IndexFacts &facts, size_t index) {
  Wide sum = 0;
  for (unsigned position = 0; position < facts.bits; ++position)
    sum += index >> position & 1 ? facts.steps[position] : 0;
  return sum;
}

bool isMultiple(uint64_t bits, unsigned zeros) {
  return std::cmp_greater_equal(std::countr_zero(bits), zeros);
}

/// The first rule of the struct's own that `facts` breaks, or null.
const char *flawIn(const IndexFacts &facts) {
  const Interval limits = Interval::of(facts.dtype);
  if (facts.regular & ~facts.allBits() || facts.baseZeros > IndexFacts::kAllZeros)
    return "bits past its own";
  if (facts.range.min < limits.min || facts.range.max > limits.max ||
      (!facts.isOrdered() && facts.range != limits))
    return "a range that its type cannot have";
  for (auto [position, step] : llvm::enumerate(facts.steps))
    if (step != 0 && (!(facts.regular & IndexBits::at(position)) || !isInteger(facts.dtype) ||
                      !llvm::isIntN(bitWidth(facts.dtype), step)))
      return "a step that it cannot have";
  if (facts.origin && (facts.dtype != DType::I64 || !facts.isAffine()))
    return "an origin that it cannot have";
  return nullptr;
}

/// The first claim that is false of element `index`, or null.
const char *falseClaimAt(const IndexFacts &facts, const Tile &tile, size_t index) {
  const fuzz::Element type = tile.type.element;
  const uint64_t element = tile.elements[index];
  const uint64_t base = tile.elements[index & ~facts.regular.value()];
  const Wide offset = sumOfSteps(facts, index);
  if (element != fuzz::wrap(type, base + offset))
    return "its steps";
  if (!isMultiple(base, facts.baseZeros))
    return "its base";
  if (element != tile.elements[index & ~facts.uniformBits().value()])
    return "uniformBits";
  if (isFloat(facts.dtype))
    return nullptr;

  const Wide number = fuzz::widen(type, element);
  if (facts.isOrdered() && (number < facts.range.min || number > facts.range.max))
    return "its range";
  if (facts.asConstant() && number != *facts.asConstant())
    return "asConstant";
  if (facts.isExact() && number != fuzz::widen(type, base) + offset)
    return "isExact";
  if (!isMultiple(element, facts.trailingZeros(~IndexBits(index))))
    return "trailingZeros";
  if (facts.offsetAt(IndexBits(index)) != static_cast<int64_t>(offset))
    return "offsetAt";
  if (const std::optional<Interval> offsets = facts.offsets();
      offsets && (offset < offsets->min || offset > offsets->max))
    return "offsets";
  return nullptr;
}

} // namespace

fuzz::Element elementFor(DType dtype) {
  static const auto kByName = [] {
    llvm::StringMap<fuzz::Element> byName;
    for (size_t number = 0; number < support::kAllDTypes.size(); ++number) {
      const auto element = static_cast<fuzz::Element>(number);
      byName[fuzz::spelling(element)] = element;
    }
    return byName;
  }();
  return kByName.at(nameOf(dtype));
}

int64_t numberAt(const Tile &tile, size_t index) {
  return fuzz::toInt64(tile.type.element, tile.elements[index]);
}

std::string describe(const Tile &tile) {
  std::string text = fuzz::spelling(tile.type.element);
  for (size_t index = 0; index < tile.elements.size(); ++index)
    text += " " + std::to_string(numberAt(tile, index));
  return text;
}

std::string describe(const IndexFacts &facts) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  facts.print(stream);
  return text;
}

fuzz::ElementFunction referenceFor(llvm::StringRef keyword, DType operands) {
  static const llvm::StringMap<std::string> kSpellings = {
      {"add", "+"},  {"sub", "-"},  {"mul", "*"},       {"div", "/"},       {"floor_div", "//"},
      {"mod", "%"},  {"and", "&"},  {"or", "|"},        {"xor", "^"},       {"not", "~"},
      {"shl", "<<"}, {"shr", ">>"}, {"min", "minimum"}, {"max", "maximum"}, {"select", "where"},
      {"eq", "=="},  {"ne", "!="},  {"lt", "<"},        {"le", "<="},       {"gt", ">"},
      {"ge", ">="}};
  const auto spelling = kSpellings.find(keyword);
  return fuzz::exactFunction(spelling == kSpellings.end() ? keyword.str() : spelling->second,
                             elementFor(operands));
}

Tile apply(llvm::StringRef keyword, llvm::ArrayRef<Tile> operands, DType result) {
  const fuzz::Element type = operands.back().type.element;
  const fuzz::ElementFunction function =
      referenceFor(keyword, *support::parseDType(fuzz::spelling(type)));
  if (!function)
    llvm::reportFatalInternalError("the tests have no reference for '" + keyword + "'");
  Tile tile = operands[0];
  tile.type.element = elementFor(result);
  for (auto [index, element] : llvm::enumerate(tile.elements))
    element = function(type, element, operands[1 % operands.size()].elements[index],
                       operands.back().elements[index]);
  return tile;
}

Tile converted(Tile tile, DType target) {
  const fuzz::Element from = std::exchange(tile.type.element, elementFor(target));
  for (uint64_t &element : tile.elements)
    element = fuzz::convert(from, tile.type.element, element);
  return tile;
}

int64_t someNumber(Random &random, DType dtype) {
  const unsigned width = bitWidth(dtype);
  const uint64_t power = uint64_t{1} << random.below(random.percent(75) ? 6 : width);
  const uint64_t half = uint64_t{1} << (width - 1), few = random.between(0, 5);
  const std::array<uint64_t, 10> choices = {power,       few,          power - 1,    -power,
                                            power * few, -few,         half - power, half + power,
                                            half - few,  random.bits()};
  const uint64_t bits = choices[random.weighted({30, 15, 10, 8, 12, 6, 6, 3, 7, 3})];
  return fuzz::toInt64(elementFor(dtype), fuzz::wrap(elementFor(dtype), bits));
}

testing::AssertionResult holds(const IndexFacts &facts, const Tile &tile,
                               llvm::function_ref<int64_t(mlir::Value)> valueOfSymbol) {
  const auto failure = [&] {
    return testing::AssertionFailure() << "'" << describe(facts) << "' of " << describe(tile);
  };
  if (elementFor(facts.dtype) != tile.type.element ||
      size_t{1} << facts.bits != tile.elements.size())
    return failure() << " has another type";
  if (const char *flaw = flawIn(facts))
    return failure() << " has " << flaw;
  for (size_t index = 0; index < tile.elements.size(); ++index)
    if (const char *claim = falseClaimAt(facts, tile, index))
      return failure() << " is wrong in " << claim << " at element " << index;
  if (facts.origin) {
    uint64_t first = facts.origin->constant;
    for (auto [symbol, coefficient] : facts.origin->terms)
      first += static_cast<uint64_t>(valueOfSymbol(symbol)) * coefficient;
    if (first != tile.elements[0])
      return failure() << " is wrong in its origin";
  }
  return testing::AssertionSuccess();
}

} // namespace kiln::lowering::test

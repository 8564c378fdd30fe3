#include "runtime/bundle/Facts.h"

#include "runtime/interface/Failure.h"
#include "runtime/launch/Scalar.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace kiln::runtime {
namespace {

constexpr const char *kPresent = "present", *kAbsent = "absent", *kAsDeclared = "as declared";

std::optional<std::string> valueOf(const support::Specialization &specialization,
                                   const std::string &name) {
  if (auto type = specialization.types.find(name); type != specialization.types.end())
    return support::nameOf(type->second).str();
  if (auto number = specialization.constants.find(name); number != specialization.constants.end())
    return formatConstant(number->second);
  return std::nullopt;
}

/// `facts` may leave out an extent, or a constant of the file.
Fact factAbout(const std::string &name, const Facts &facts, const KernelInterface &kernel) {
  if (const auto found = std::ranges::find(facts, name, &Fact::name); found != facts.end())
    return *found;
  return {name, llvm::is_contained(kernel.signature.extents, name) ? kAbsent : kAsDeclared};
}

template <typename T>
void addOnce(std::vector<T> &list, T item) {
  if (!llvm::is_contained(list, item))
    list.push_back(std::move(item));
}

} // namespace

std::string Fact::text() const {
  return name + (value == kPresent || value == kAbsent || value == kAsDeclared ? " " : " = ") +
         value;
}

Facts factsOf(const KernelInterface &kernel, const support::Specialization &specialization) {
  Facts facts;
  auto addValueOf = [&](const std::string &name) {
    if (std::optional<std::string> value = valueOf(specialization, name))
      addOnce(facts, {name, std::move(*value)});
  };
  for (const support::TypeParameter &type : kernel.signature.typeParameters)
    addValueOf(type.name);
  for (const support::Parameter &parameter : kernel.signature.parameters) {
    if (parameter.optional)
      facts.push_back({parameter.name, specialization.has(parameter) ? kPresent : kAbsent});
    else
      addValueOf(parameter.name);
  }
  for (const std::string &extent : kernel.signature.extents)
    if (specialization.present.contains(extent))
      facts.push_back({extent, kPresent});
  llvm::for_each(kernel.fileConstants, addValueOf);
  return facts;
}

std::string describe(const Facts &facts) {
  return llvm::join(llvm::map_range(facts, [](const Fact &fact) { return fact.text(); }), ", ");
}

llvm::Error refuseChoice(llvm::StringRef bundle, const BundledKernel &kernel,
                         const support::Specialization &wanted) {
  const KernelInterface &interface = kernel.interface;
  const Facts asked = factsOf(interface, wanted);
  std::vector<Facts> held;
  for (const BundledChoice &choice : kernel.choices)
    for (const BundledProgram &program : choice.programs)
      held.push_back(factsOf(interface, program.specialization));

  std::vector<std::string> names;
  for (const Fact &fact : asked)
    names.push_back(fact.name);
  for (const Facts &facts : held)
    for (const Fact &fact : facts)
      if (!interface.signature.findParameter(fact.name))
        addOnce(names, fact.name);

  // The cause is each value that no choice has, or else the way that those which vary are combined.
  std::vector<std::string> lacking, varying;
  for (const std::string &name : names) {
    const Fact fact = factAbout(name, asked, interface);
    const auto count = llvm::count_if(
        held, [&](const Facts &facts) { return factAbout(name, facts, interface) == fact; });
    if (count < std::ssize(held))
      (count == 0 ? lacking : varying).push_back(name);
  }
  auto describeCause = [&](const Facts &facts) {
    Facts shown;
    for (const std::string &name : lacking.empty() ? varying : lacking)
      shown.push_back(factAbout(name, facts, interface));
    return describe(shown);
  };
  std::vector<std::string> choices;
  for (const Facts &facts : held)
    addOnce(choices, describeCause(facts));
  return refuse(llvm::formatv("{0} has no code of kernel '{1}' for {2}; it has code for {3}",
                              bundle, interface.signature.name, describeCause(asked),
                              llvm::join(choices, "; for ")));
}

} // namespace kiln::runtime

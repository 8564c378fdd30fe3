#include "tools/kiln/KernelSource.h"

#include "tools/kiln/Commands.h"
#include "tools/tensorfile/Inputs.h"

#include "tools/kiln/Bundle.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

namespace kiln::tool {
namespace {

using llvm::is_contained;
using llvm::StringRef;

[[noreturn]] void refuseLibraryName(const std::string &name) {
  std::vector<std::string> known;
  for (const std::string &module : libraryModules()) {
    if (!StringRef(name).contains('.'))
      known.push_back(module);
    else
      for (const std::string &kernel : Module::fromLibrary(module).kernelNames())
        known.push_back((module + ".").append(kernel));
  }
  throw ArgumentError(quote(name) + " is neither a .kiln file nor in the library" +
                      hintFor(name, known, "library's names"));
}

std::string chooseKernel(const KernelSource &source, const CommandLine &line) {
  const std::string &operand = source.operand;
  const std::vector<std::string> &kernels = source.kernels;
  if (const std::optional<std::string> name = line.text(kKernel)) {
    source.requireKernel(*name);
    return *name;
  }
  if (kernels.empty())
    throw ArgumentError(operand + " has no kernel");
  if (kernels.size() > 1)
    throw ArgumentError(operand + " has several kernels (" + llvm::join(kernels, ", ") +
                        "); choose one with --kernel NAME");
  return kernels.front();
}

} // namespace

KernelSource KernelSource::open(const std::string &operand) {
  const auto [moduleName, kernelName] = StringRef(operand).split('.');
  const bool namesFile = operand.ends_with(".kiln") || namesBundle(operand);
  if (is_contained(libraryModules(), moduleName) && !namesFile) {
    const Module module = Module::fromLibrary(moduleName.str());
    const std::string prefix = moduleName.str() + ".";
    if (operand == moduleName)
      return {operand, module, prefix, module.kernelNames()};
    if (is_contained(module.kernelNames(), kernelName))
      return {operand, module, prefix, {kernelName.str()}};
  }
  if (!namesFile && !StringRef(operand).contains('/') && !llvm::sys::fs::exists(operand))
    refuseLibraryName(operand);
  const Module module =
      namesBundle(operand) ? Module::fromBundle(operand) : Module::fromFile(operand);
  for (const std::string &path : module.filePaths())
    tensorfile::noteInput(path, tensorfile::Reading::Whole);
  return {operand, module, "", module.kernelNames()};
}

void KernelSource::requireKernel(const std::string &name) const {
  if (!is_contained(kernels, name))
    throw ArgumentError(operand + " has no kernel " + quote(name) +
                        hintFor(name, kernels, "kernels"));
}

ChosenKernel ChosenKernel::from(const CommandLine &line, Extents extents) {
  KernelOptions options = optionsOf(line);
  const KernelSource source = KernelSource::open(line.operands().front());
  const std::string name = chooseKernel(source, line);

  const ChosenKernel plain = {source.prefix + name, source.module,
                              source.module.kernel(name, options)};
  const std::vector<std::string> extentNames = plain.kernel.extentNames();
  for (const Assignment &given : line.assignments(kShape)) {
    const Parameter *parameter = plain.findParameter(given.name);
    if (parameter && parameter->kind == Parameter::Kind::Constant)
      continue;
    if (!is_contained(extentNames, given.name))
      throw ArgumentError(plain.name + " has no extent " + quote(given.name) +
                          hintFor(given.name, extentNames, "extents"));
    if (extents == Extents::CompiledIn)
      options.fixedExtents.push_back(given.name);
  }
  return {plain.name, source.module, source.module.kernel(name, options)};
}

const Parameter *ChosenKernel::findParameter(const std::string &wanted) const {
  const auto found = std::ranges::find(parameters, wanted, &Parameter::name);
  return found == parameters.end() ? nullptr : &*found;
}

const Parameter &ChosenKernel::parameter(const std::string &wanted) const {
  if (const Parameter *found = findParameter(wanted))
    return *found;
  std::vector<std::string> known(parameters.size());
  std::ranges::transform(parameters, known.begin(), &Parameter::name);
  throw ArgumentError(name + " has no parameter " + quote(wanted) +
                      hintFor(wanted, known, "parameters"));
}

std::vector<std::string> ChosenKernel::optionalsNamedBy(const CommandLine &line,
                                                        const Option &option) const {
  const std::vector<std::string> names = line.list(option);
  for (const std::string &word : names)
    if (!parameter(word).optional)
      throw ArgumentError(option.name.str() + " names " + quote(word) + ", which is not optional");
  return names;
}

std::string ChosenKernel::compile(const CommandLine &line, Emit emit) const {
  std::vector<Argument> arguments = definitionsOf(line);
  const std::vector<std::string> with = optionalsNamedBy(line, kWith);
  const std::vector<std::string> without = optionalsNamedBy(line, kWithout);
  for (const Parameter &parameter : parameters) {
    const bool wanted = is_contained(with, parameter.name);
    const bool unwanted = is_contained(without, parameter.name);
    if (wanted && unwanted)
      throw UsageError("both --with and --without name " + quote(parameter.name));
    if (wanted || (parameter.optional && parameter.kind == Parameter::Kind::Out && !unwanted))
      arguments.emplace_back(parameter.name, present);
  }
  return kernel.compile(arguments, {emit, line.text(kTarget).value_or(""), line.has(kGeneric)});
}

KernelOptions optionsOf(const CommandLine &line) {
  // The runtime knows which counts are valid, but takes 0 to mean that none is given.
  const std::optional<std::string> text = line.text(kWarps);
  int warps = 0;
  if (text && (StringRef(*text).getAsInteger(10, warps) || warps <= 0))
    throw UsageError("--warps is " + quote(*text) + ", not a power of two up to 32");
  return {.warps = warps, .schedule = line.text(kSchedule).value_or("")};
}

Argument argumentOf(const std::string &name, Number number) {
  return std::visit([&](auto value) { return Argument(name, value); }, number);
}

Argument definitionOf(const Assignment &given) {
  if (const std::optional<Number> number = parseNumber(given.value))
    return argumentOf(given.name, *number);
  if (const std::optional<DType> dtype = parseDType(given.value))
    return {given.name, *dtype};
  throw ArgumentError(given.name + "=" + given.value +
                      ": the value is not a number, True, False or a dtype such as bf16");
}

std::vector<Argument> definitionsOf(const CommandLine &line) {
  std::vector<Argument> arguments;
  for (const Option *option : {&kDefine, &kShape})
    for (const Assignment &given : line.assignments(*option))
      arguments.push_back(definitionOf(given));
  return arguments;
}

} // namespace kiln::tool

// `kiln bundle`.
#include "tools/kiln/Bundle.h"

#include "tools/kiln/Commands.h"
#include "tools/kiln/Json.h"
#include "tools/kiln/KernelSource.h"
#include "tools/tensorfile/OutputFile.h"

#include "llvm/ADT/StringExtras.h"

#include <filesystem>

namespace kiln::tool {
namespace {

using llvm::StringRef;

std::vector<Argument> alternativesOf(const CommandLine &line) {
  std::vector<Argument> arguments;
  for (const Option *option : {&kDefines, &kShapes})
    for (const Assignment &given : line.assignments(*option))
      for (const std::string &value : CommandLine::splitList(given.value, *option))
        arguments.push_back(definitionOf({given.name, value}));
  for (const std::string &name : line.list(kWith))
    arguments.emplace_back(name, present);
  for (const std::string &name : line.list(kWithout))
    arguments.emplace_back(name, absent);
  return arguments;
}

std::vector<std::string> chosenKernels(const KernelSource &source, const CommandLine &line) {
  const std::vector<std::string> names = line.list(kKernels);
  for (const std::string &name : names)
    source.requireKernel(name);
  return names.empty() ? source.kernels : names;
}

std::vector<const char *> pointersTo(const std::vector<std::string> &strings) {
  std::vector<const char *> pointers(strings.size());
  std::ranges::transform(strings, pointers.begin(), &std::string::c_str);
  return pointers;
}

std::string compileBundle(const KernelSource &source, const CommandLine &line) {
  const std::vector<std::string> kernels = chosenKernels(source, line);
  const std::vector<std::string> targets = line.list(kTargets);
  const std::vector<const char *> kernelNames = pointersTo(kernels);
  const std::vector<const char *> targetNames = pointersTo(targets);
  const std::string schedule = line.text(kSchedule).value_or("");
  const kiln_bundle_options options{sizeof options,     kernelNames.data(), kernelNames.size(),
                                    targetNames.data(), targetNames.size(), schedule.c_str()};
  const std::vector<Argument> alternatives = alternativesOf(line);
  const detail::CArguments list(alternatives);

  kiln_bytes bytes{};
  const std::string warnings = detail::bytesFrom(kiln_module_bundle, source.module.raw(), list.data,
                                                 list.size, &options, &bytes);
  for (StringRef warning : llvm::split(warnings, '\n'))
    if (!warning.empty())
      llvm::errs() << "kiln: warning: " << warning << "\n";
  return detail::take(bytes);
}

/// The file need not exist.
std::filesystem::path resolved(const std::string &path) {
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path));
}

/// As Make and Ninja read a path.
std::string escaped(const std::string &path) {
  std::string text;
  for (const char letter : std::filesystem::absolute(path).string()) {
    if (letter == ' ' || letter == '#' || letter == '$')
      text += letter == '$' ? '$' : '\\';
    text += letter;
  }
  return text;
}

void write(tensorfile::OutputFile &file, const std::string &contents) {
  file.writeAt(0, std::as_bytes(std::span(contents)));
  file.commit();
}

} // namespace

llvm::json::Object choicesIn(const Module &bundle) {
  llvm::json::Object contents = parseReport(detail::bytesFrom(kiln_bundle_contents, bundle.raw()));
  return std::move(*contents.getObject("kernels"));
}

void printChoices(const llvm::json::Object &choices, StringRef kernel) {
  for (const llvm::json::Object &entry : objectsOf(choices, kernel)) {
    const std::string choice = textOf(entry, "choice");
    const std::vector<std::string> cubins = stringsOf(entry, "cubins");
    llvm::outs() << "  " << choice << (choice.empty() ? "" : ": ")
                 << counted(entry.getInteger("variants").value_or(0), "variant") << ", PTX for "
                 << llvm::join(stringsOf(entry, "ptx"), ", ")
                 << (cubins.empty() ? ", no cubins" : ", cubins for " + llvm::join(cubins, ", "))
                 << "\n";
  }
}

ExitStatus bundle(const CommandLine &line) {
  const std::optional<std::string> path = line.text(kOutput);
  if (!path || *path == "-")
    throw UsageError("a bundle needs a file; name one with -o FILE.kilnb");
  const std::optional<std::string> rulePath = line.text(kDepfile);
  if (rulePath && resolved(*rulePath) == resolved(*path))
    throw UsageError("--depfile and -o both name " + quote(*path));
  const KernelSource source = KernelSource::open(line.operands().front());

  // Opened first, so that a long compile is not lost to a misspelt folder.
  tensorfile::OutputFile file(*path);
  std::optional<tensorfile::OutputFile> rule;
  if (rulePath)
    rule.emplace(*rulePath);
  const std::string bytes = compileBundle(source, line);
  write(file, bytes);
  if (rule)
    write(*rule, escaped(*path) + ": " +
                     llvm::join(llvm::map_range(source.module.filePaths(), escaped), " ") + "\n");
  llvm::errs() << "kiln: wrote " << *path << " (" << formatBytes(bytes.size()) << ")\n";
  return kSuccess;
}

} // namespace kiln::tool

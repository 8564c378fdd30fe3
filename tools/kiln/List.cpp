// `kiln list`.
#include "tools/kiln/Commands.h"
#include "tools/kiln/Json.h"
#include "tools/kiln/KernelSource.h"

#include "tools/kiln/Bundle.h"
#include "llvm/ADT/StringExtras.h"

namespace kiln::tool {
namespace {

namespace json = llvm::json;

json::Value orNull(const std::string &text) { return text.empty() ? json::Value(nullptr) : text; }

const char *spell(Parameter::Kind kind) {
  switch (kind) {
  case Parameter::Kind::In:
    return "in";
  case Parameter::Kind::Out:
    return "out";
  case Parameter::Kind::InOut:
    return "inout";
  case Parameter::Kind::Scalar:
    return "scalar";
  case Parameter::Kind::Constant:
    return "const";
  }
  llvm_unreachable("not a kind of parameter");
}

json::Object toJson(const Parameter &parameter) {
  return json::Object{
      {"name", parameter.name},
      {"kind", spell(parameter.kind)},
      {"optional", parameter.optional},
      {"dtype", orNull(parameter.dtype ? nameOf(*parameter.dtype) : parameter.typeParameter)},
      {"shape", parameter.isTensor() ? json::Value(parameter.shape) : nullptr},
      {"default", orNull(parameter.defaultValue)}};
}

struct Listed : ChosenKernel {
  std::optional<json::Object> choices; ///< Of its bundle.
};

json::Object toJson(const Listed &chosen) {
  json::Object types;
  for (const TypeParameter &type : chosen.kernel.typeParameters())
    types[type.name] = json::Array(llvm::map_range(type.choices, nameOf));
  json::Array parameters;
  for (const Parameter &parameter : chosen.parameters)
    parameters.push_back(toJson(parameter));
  json::Object fields{{"name", chosen.name},
                      {"doc", chosen.kernel.doc()},
                      {"declaration", chosen.kernel.declaration()},
                      {"types", std::move(types)},
                      {"parameters", std::move(parameters)},
                      {"extents", chosen.kernel.extentNames()}};
  if (chosen.choices)
    fields["bundled"] = *chosen.choices->get(chosen.name);
  return fields;
}

/// The first sentence of a doc string, on one line.
std::string summaryOf(llvm::StringRef doc) {
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(doc.split("\n\n").first, words);
  const auto *last = llvm::find_if(words, [](llvm::StringRef word) { return word.ends_with("."); });
  words.truncate(std::min<size_t>(last - words.begin() + 1, words.size()));
  return llvm::join(words, " ");
}

void printInFull(const Listed &chosen) {
  const std::string doc = chosen.kernel.doc();
  llvm::outs() << chosen.name << chosen.kernel.declaration().substr(chosen.kernel.name().size())
               << "\n";
  if (!doc.empty())
    for (llvm::StringRef text : llvm::split(llvm::StringRef(doc).trim(), '\n'))
      llvm::outs() << (text.empty() ? "" : "    ") << text << "\n";
  if (chosen.choices)
    printChoices(*chosen.choices, chosen.name);
}

} // namespace

ExitStatus list(const CommandLine &line) {
  std::vector<Listed> kernels;
  for (const std::string &operand : line.operands().empty() ? libraryModules() : line.operands()) {
    const KernelSource source = KernelSource::open(operand);
    const auto choices =
        namesBundle(operand) ? std::optional(choicesIn(source.module)) : std::nullopt;
    for (const std::string &name : source.kernels)
      kernels.push_back(
          {{source.prefix + name, source.module, source.module.kernel(name)}, choices});
  }

  if (line.has(kJson)) {
    json::Array all;
    for (const Listed &chosen : kernels)
      all.push_back(toJson(chosen));
    printJson(std::move(all));
  } else if (line.operands().empty()) {
    Table rows;
    for (const Listed &chosen : kernels)
      rows.push_back({chosen.name, summaryOf(chosen.kernel.doc())});
    printTable(rows);
  } else {
    llvm::interleave(kernels, printInFull, [] { llvm::outs() << "\n"; });
  }
  return kSuccess;
}

} // namespace kiln::tool

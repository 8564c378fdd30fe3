#include "runtime/interface/Bundle.h"

#include "runtime/interface/Agreement.h"
#include "support/Json.h"
#include "support/Try.h"

#include "llvm/ADT/STLExtras.h"

namespace kiln::runtime {

namespace json = llvm::json;

// LLVM's JSON finds the functions for parts by argument, so they cannot be in an unnamed namespace.

static json::Value toJSON(const BundledVariant &variant) {
  return json::Object{{"assumptions", variant.assumptions},
                      {"capability", variant.isa.capability},
                      {"is_specific", variant.isa.isSpecific},
                      {"shared_bytes", variant.sharedBytes},
                      {"sm_count", variant.smCount},
                      {"interface", variant.interface},
                      {"ptx", variant.ptx},
                      {"cubin", variant.cubin},
                      {"registers", variant.registers}};
}

static bool fromJSON(const json::Value &json, BundledVariant &variant, json::Path path) {
  json::ObjectMapper fields(json, path);
  return fields && fields.map("assumptions", variant.assumptions) &&
         fields.map("capability", variant.isa.capability) &&
         fields.map("is_specific", variant.isa.isSpecific) &&
         fields.map("shared_bytes", variant.sharedBytes) &&
         fields.map("sm_count", variant.smCount) && fields.map("interface", variant.interface) &&
         fields.map("ptx", variant.ptx) && fields.map("cubin", variant.cubin) &&
         fields.map("registers", variant.registers) &&
         support::expect(variant.registers.value_or(0) <=
                             support::Machine::standard().registersPerThread,
                         path, "a thread has too many registers");
}

static json::Value toJSON(const BundledProgram &program) {
  return json::Object{{"specialization", program.specialization}, {"variants", program.variants}};
}

static bool fromJSON(const json::Value &json, BundledProgram &program, json::Path path) {
  json::ObjectMapper fields(json, path);
  return fields && fields.map("specialization", program.specialization) &&
         fields.map("variants", program.variants);
}

static json::Value toJSON(const BundledChoice &choice) {
  return json::Object{{"formulas", choice.formulas},
                      {"file_constants", choice.fileConstants},
                      {"programs", choice.programs}};
}

static bool fromJSON(const json::Value &json, BundledChoice &choice, json::Path path) {
  json::ObjectMapper fields(json, path);
  return fields && fields.map("formulas", choice.formulas) &&
         fields.map("file_constants", choice.fileConstants) &&
         fields.map("programs", choice.programs) &&
         support::expect(!choice.programs.empty(), path, "a choice has no code");
}

json::Value toJSON(const BundledKernel &kernel) {
  return json::Object{{"interface", kernel.interface}, {"choices", kernel.choices}};
}

static bool fromJSON(const json::Value &json, BundledKernel &kernel, json::Path path) {
  json::ObjectMapper fields(json, path);
  return fields && fields.map("interface", kernel.interface) &&
         fields.map("choices", kernel.choices) &&
         support::expect(!kernel.choices.empty(), path, "a kernel has no choice");
}

static json::Value toJSON(const BundleIndex::Entry &entry) {
  return json::Array{entry.name, entry.section};
}

static bool fromJSON(const json::Value &json, BundleIndex::Entry &entry, json::Path path) {
  return support::fromArray(json, path, entry.name, entry.section);
}

json::Value toJSON(const BundleIndex &index) {
  return json::Object{{"producer", index.producer},
                      {"targets", index.targets},
                      {"schedule", index.schedule},
                      {"kernels", index.kernels}};
}

static bool fromJSON(const json::Value &json, BundleIndex &index, json::Path path) {
  json::ObjectMapper fields(json, path);
  return fields && fields.map("producer", index.producer) && fields.map("targets", index.targets) &&
         fields.map("schedule", index.schedule) && fields.map("kernels", index.kernels);
}

namespace {

llvm::Error inSection(const BundleFile &file, SectionId section, llvm::Error error) {
  if (!error)
    return error;
  return file.damaged("in section " + llvm::Twine(section) + ", " +
                      llvm::toString(std::move(error)));
}

template <typename Data>
llvm::Expected<Data> parse(const BundleFile &file, SectionId section) {
  const std::string text = KILN_TRY(file.section(section));
  if (!support::isShallow(text))
    return inSection(file, section, llvm::createStringError("the JSON nests too deeply"));
  llvm::Expected<Data> data = json::parse<Data>(text);
  if (!data)
    return inSection(file, section, data.takeError());
  return data;
}

llvm::Error checkKernel(const BundledKernel &kernel, llvm::StringRef name) {
  const support::Signature &signature = kernel.interface.signature;
  if (signature.name != name)
    return llvm::createStringError("the kernel is not '" + name + "'");
  KILN_TRY(checkSignature(signature));
  for (const BundledChoice &choice : kernel.choices) {
    KILN_TRY(checkFormulas(signature, choice.formulas));
    for (const BundledProgram &program : choice.programs) {
      KILN_TRY(checkSpecialization(signature, program.specialization));
      const size_t count = argumentsOf(signature, program.specialization).size();
      for (const BundledVariant &variant : program.variants)
        if (variant.assumptions.size() != count)
          return llvm::createStringError("a variant has not one assumption for each argument");
    }
  }
  return llvm::Error::success();
}

} // namespace

const BundledProgram *
BundledKernel::findProgram(const support::Specialization &specialization) const {
  for (const BundledChoice &choice : choices)
    for (const BundledProgram &program : choice.programs)
      if (program.specialization == specialization)
        return &program;
  return nullptr;
}

llvm::Expected<BundleIndex> readIndex(const BundleFile &file) {
  return parse<BundleIndex>(file, 0);
}

llvm::Expected<BundledKernel> readKernel(const BundleFile &file, const BundleIndex::Entry &entry) {
  BundledKernel kernel = KILN_TRY(parse<BundledKernel>(file, entry.section));
  KILN_TRY(inSection(file, entry.section, checkKernel(kernel, entry.name)));
  return kernel;
}

llvm::Expected<VariantInterface> readVariant(const BundleFile &file,
                                             const support::Signature &signature,
                                             const BundledProgram &program,
                                             const BundledVariant &variant) {
  VariantInterface code = KILN_TRY(parse<VariantInterface>(file, variant.interface));
  if (code.specialization != program.specialization ||
      !std::ranges::equal(code.guards, variant.assumptions, {}, &Guard::assumption))
    return inSection(file, variant.interface,
                     llvm::createStringError("the variant is not the one that its kernel lists"));
  KILN_TRY(inSection(file, variant.interface, checkVariant(signature, code)));
  return code;
}

} // namespace kiln::runtime

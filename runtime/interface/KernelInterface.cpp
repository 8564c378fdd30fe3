#include "runtime/interface/KernelInterface.h"

#include "support/Json.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace kiln::runtime {

namespace json = llvm::json;

namespace {

/// In hexadecimal, since a path need not be UTF-8.
json::Array pathsToJSON(llvm::ArrayRef<std::string> paths) {
  return json::Array(llvm::map_range(paths, [](llvm::StringRef one) { return llvm::toHex(one); }));
}

bool mapPaths(json::ObjectMapper &fields, std::vector<std::string> &paths, json::Path path) {
  auto decode = [](std::string &one) { return llvm::tryGetFromHex(std::string(one), one); };
  return fields.mapOptional("files", paths) &&
         support::expect(llvm::all_of(paths, decode), path, "a path is not in hexadecimal");
}

} // namespace

// LLVM's JSON finds these two by argument, so they cannot be in an unnamed namespace.

static json::Value toJSON(const Guard &guard) {
  return json::Array{guard.argument, guard.assumption};
}

static bool fromJSON(const json::Value &json, Guard &guard, json::Path path) {
  return support::fromArray(json, path, guard.argument, guard.assumption) &&
         support::expect(guard.assumption.kind != support::Assumption::Kind::Contiguous ||
                             guard.argument.role == support::Argument::Role::Stride,
                         path, "only a stride can be contiguous");
}

json::Value toJSON(const KernelInterface &kernel) {
  return json::Object{{"module", kernel.module},
                      {"digest", kernel.digest},
                      {"signature", kernel.signature},
                      {"file_constants", kernel.fileConstants},
                      {"files", pathsToJSON(kernel.files)}};
}

bool fromJSON(const json::Value &json, KernelInterface &kernel, json::Path path) {
  json::ObjectMapper fields(json, path);
  return fields && fields.map("module", kernel.module) && fields.map("digest", kernel.digest) &&
         fields.map("signature", kernel.signature) &&
         fields.map("file_constants", kernel.fileConstants) && mapPaths(fields, kernel.files, path);
}

support::LaunchShape VariantInterface::largestShape() const {
  support::LaunchShape shape = launch;
  if (chooser && shape.asksForShared)
    shape.sharedBytes = chooser->sharedBytes;
  return shape;
}

json::Value toJSON(const VariantInterface &variant) {
  return json::Object{{"specialization", variant.specialization},
                      {"guards", variant.guards},
                      {"header", variant.header},
                      {"passed", variant.passed},
                      {"entry", variant.entry},
                      {"schedule", variant.schedule},
                      {"launch", variant.launch},
                      {"chooser", variant.chooser},
                      {"maps", variant.maps},
                      {"files", pathsToJSON(variant.files)}};
}

bool fromJSON(const json::Value &json, VariantInterface &variant, json::Path path) {
  json::ObjectMapper fields(json, path);
  auto isArgument = [&](unsigned index) { return index < variant.guards.size(); };
  return fields && fields.map("specialization", variant.specialization) &&
         fields.map("guards", variant.guards) && fields.map("header", variant.header) &&
         fields.map("passed", variant.passed) && fields.map("entry", variant.entry) &&
         fields.map("schedule", variant.schedule) && fields.map("launch", variant.launch) &&
         fields.map("chooser", variant.chooser) && fields.mapOptional("maps", variant.maps) &&
         mapPaths(fields, variant.files, path) &&
         support::expect(!variant.chooser ||
                             areWellFormed(variant.chooser->trips, variant.guards.size()),
                         path, "the steps of its loops' counts are not well formed") &&
         support::expect(areWellFormed(variant.header.steps, variant.guards.size()), path,
                         "the header's steps are not well formed") &&
         support::expect(llvm::all_of(variant.passed, isArgument), path,
                         "the code takes an argument that there is not");
}

} // namespace kiln::runtime

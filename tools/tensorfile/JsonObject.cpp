#include "tools/tensorfile/JsonObject.h"

namespace kiln::tensorfile {
namespace {

namespace json = llvm::json;
using llvm::StringRef;
using llvm::Twine;

constexpr int kMaxNesting = 32;
constexpr int kMaxJsonValues = 4'000'000; // About half a million tensors.

/// LLVM's parser recurses, and spends some hundred bytes on a value, so both are bounded first.
void checkJsonLimits(const InputFile &file, StringRef text, const Twine &what) {
  int depth = 0;
  int values = 0;
  bool inString = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"')
      inString = !inString;
    else if (inString)
      at += c == '\\';
    else if ((c == '[' || c == '{') && ++depth > kMaxNesting)
      file.fail(what + " nests more than " + Twine(kMaxNesting) + " deep");
    else if (c == ',' && ++values > kMaxJsonValues)
      file.fail(what + " has more than " + Twine(kMaxJsonValues) + " values");
    else if (c == ']' || c == '}')
      depth = std::max(depth - 1, 0);
  }
}

} // namespace

json::Object parseJsonObject(const InputFile &file, StringRef text, const Twine &what) {
  text.consume_front("\xEF\xBB\xBF"); // An editor's byte-order mark.
  checkJsonLimits(file, text, what);
  llvm::Expected<json::Value> value = json::parse(text);
  if (!value)
    file.fail(what + " is not valid JSON: " + llvm::toString(value.takeError()));
  if (!value->getAsObject())
    file.fail(what + " is not a JSON object");
  return std::move(*value->getAsObject());
}

} // namespace kiln::tensorfile

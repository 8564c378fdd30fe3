#include "tools/kiln-quantize/ModelConfig.h"

#include "tools/tensorfile/JsonObject.h"

#include "llvm/Support/FormatVariadic.h"

namespace kiln::quantize {
namespace {

namespace json = llvm::json;
using llvm::StringRef;

constexpr StringRef kQuantizationKey = "\"quantization_config\"";
constexpr uint64_t kLargestConfig = 100'000'000;

/// Calls `visit` with each place outside a string, an opening quote too, and its depth in braces.
void forEachPlace(StringRef text, llvm::function_ref<void(size_t at, int depth)> visit) {
  bool inString = false;
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (!inString) {
      visit(at, depth);
      depth += (c == '{') - (c == '}');
    }
    if (c == '"')
      inString = !inString;
    else if (inString && c == '\\')
      ++at;
  }
}

/// Each number that is not finite becomes a zero of the same width, so messages keep their columns.
std::string asStrictJson(StringRef text) {
  std::string strict = text.str();
  forEachPlace(text, [&](size_t at, int) {
    for (StringRef word : {"Infinity", "NaN"})
      if (text.substr(at).starts_with(word))
        strict.replace(at, word.size(), "0" + std::string(word.size() - 1, ' '));
  });
  return strict;
}

/// The `null` of a "quantization_config" that the top level has already, or else nothing.
StringRef findPlaceholder(StringRef text) {
  StringRef found;
  forEachPlace(text, [&](size_t at, int depth) {
    StringRef rest = text.substr(at);
    if (depth == 1 && rest.consume_front(kQuantizationKey) && rest.ltrim().starts_with(":"))
      found = rest.ltrim().drop_front().ltrim().take_front(StringRef("null").size());
  });
  return found == "null" ? found : "";
}

} // namespace

ModelConfig::ModelConfig(const std::string &path) {
  const tensorfile::InputFile file(path);
  file.refuseLookalike(".json");
  if (file.size() > kLargestConfig)
    file.fail("it is too large to be a model's config");
  const auto buffer = file.read(0, file.size(), "the config");
  StringRef contents = buffer->getBuffer();
  if (contents.starts_with("\xFF\xFE") || contents.starts_with("\xFE\xFF"))
    file.fail("the config is UTF-16; save it as UTF-8");
  contents.consume_front("\xEF\xBB\xBF"); // Python's parser refuses a byte-order mark.
  text = contents.str();
  values = tensorfile::parseJsonObject(file, asStrictJson(text), "the config");
}

std::vector<const json::Object *> ModelConfig::scopes() const {
  std::vector<const json::Object *> found = {&values};
  for (StringRef key : {"text_config", "llm_config", "language_config"})
    if (const json::Object *part = values.getObject(key))
      found.push_back(part);
  return found;
}

std::vector<std::string> ModelConfig::modelTypes() const {
  std::vector<std::string> types;
  for (const json::Object *scope : scopes())
    if (const std::optional<StringRef> type = scope->getString("model_type"))
      types.push_back(type->str());
  return types;
}

bool ModelConfig::hasOwnHead() const {
  std::optional<bool> isTied;
  for (const json::Object *scope : scopes())
    if (const std::optional<bool> says = scope->getBoolean("tie_word_embeddings"))
      isTied = isTied.value_or(false) || *says;
  return !isTied.value_or(true);
}

bool ModelConfig::isQuantized() const {
  for (const json::Object *scope : scopes())
    for (StringRef key : {"quantization_config", "compression_config"})
      if (const json::Value *value = scope->get(key); value && !value->getAsNull())
        return true;
  return false;
}

std::string ModelConfig::textWith(const json::Value &quantization) const {
  std::string indented;
  for (char c : llvm::formatv("{0:2}", quantization).str())
    indented += c == '\n' ? "\n  " : std::string(1, c);

  if (const StringRef placeholder = findPlaceholder(text); !placeholder.empty())
    return std::string(text).replace(placeholder.data() - text.data(), placeholder.size(),
                                     indented);
  const StringRef members = StringRef(text).rtrim().drop_back().rtrim();
  return (members + (values.empty() ? "" : ",") + "\n  " + kQuantizationKey + ": " + indented +
          "\n}\n")
      .str();
}

} // namespace kiln::quantize

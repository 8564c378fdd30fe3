// Reads the runtime's JSON reports, and prints the tool's.
#pragma once

#include "llvm/Support/JSON.h"

#include <kiln/kiln.h>

#include <array>

namespace kiln::tool {

inline void printJson(const llvm::json::Value &value) {
  llvm::json::OStream(llvm::outs(), 2).value(value);
  llvm::outs() << "\n";
}

inline llvm::json::Object parseReport(llvm::StringRef text) {
  std::optional<llvm::json::Value> value = llvm::expectedToOptional(llvm::json::parse(text));
  if (!value || !value->getAsObject())
    throw Error(Status::Bug, "the runtime's report is not a JSON object, which is a bug in Kiln");
  return std::move(*value->getAsObject());
}

inline bool isSet(const llvm::json::Object &object, llvm::StringRef key) {
  return object.getBoolean(key).value_or(false);
}

/// The string or integer under `key`, or "".
inline std::string textOf(const llvm::json::Object &object, llvm::StringRef key) {
  if (const std::optional<int64_t> integer = object.getInteger(key))
    return std::to_string(*integer);
  return object.getString(key).value_or("").str();
}

/// The fields of a schedule in a report, in the order that the source has them.
inline constexpr std::array kScheduleFields = {"warps", "unroll", "stages", "cluster", "pack"};

/// The strings of the array under `key`.
inline std::vector<std::string> stringsOf(const llvm::json::Object &object, llvm::StringRef key) {
  std::vector<std::string> strings;
  if (const llvm::json::Array *array = object.getArray(key))
    for (const llvm::json::Value &item : *array)
      strings.emplace_back(item.getAsString().value_or(""));
  return strings;
}

/// The objects of the array under `key`.
inline std::vector<llvm::json::Object> objectsOf(const llvm::json::Object &object,
                                                 llvm::StringRef key) {
  std::vector<llvm::json::Object> objects;
  if (const llvm::json::Array *array = object.getArray(key))
    for (const llvm::json::Value &item : *array)
      if (item.getAsObject())
        objects.push_back(*item.getAsObject());
  return objects;
}

} // namespace kiln::tool

#include "support/Schedule.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace kiln::support {
namespace {

llvm::Error check(const ScheduleField &field, unsigned value) {
  if (llvm::is_contained(field.choices(), value))
    return llvm::Error::success();
  return llvm::createStringError(
      llvm::formatv("{0} is {1}, but it must be {2} {3}", field.noun, static_cast<int>(value),
                    field.isPowerOfTwo ? "a power of two up to" : "from 1 to", field.most));
}

llvm::Error parseField(llvm::StringRef text, Schedule &schedule) {
  const auto [name, number] = text.split('=');
  const auto isNamed = [name = name.trim()](const ScheduleField &f) { return f.name == name; };
  const auto *field = llvm::find_if(kScheduleFields, isNamed);
  if (field == kScheduleFields.end()) {
    const auto nameOf = [](const ScheduleField &known) -> llvm::StringRef { return known.name; };
    return llvm::createStringError("a schedule has no field '" + name.trim() + "'; it has " +
                                   llvm::join(llvm::map_range(kScheduleFields, nameOf), ", "));
  }
  unsigned &value = schedule.*field->member;
  if (value != 0)
    return llvm::createStringError("the schedule gives '" + field->name + "' twice");
  if (number.trim().getAsInteger(10, value))
    return llvm::createStringError("'" + text.trim() + "' is not of the form '" + field->name +
                                   "=NUMBER'");
  return check(*field, value);
}

} // namespace

llvm::SmallVector<unsigned> ScheduleField::choices() const {
  llvm::SmallVector<unsigned> values;
  for (unsigned value = 1; value <= most; value += isPowerOfTwo ? value : 1)
    values.push_back(value);
  return values;
}

llvm::Expected<Schedule> Schedule::parse(llvm::StringRef text) {
  Schedule schedule;
  if (!text.trim().empty())
    for (llvm::StringRef field : llvm::split(text, ','))
      if (llvm::Error error = parseField(field, schedule))
        return error;
  return schedule;
}

std::string Schedule::text() const {
  llvm::SmallVector<std::string> given;
  for (const ScheduleField &field : kScheduleFields)
    if (const unsigned value = this->*field.member)
      given.push_back(llvm::formatv("{0}={1}", field.name, value));
  return llvm::join(given, ", ");
}

llvm::Error Schedule::validate() const {
  for (const ScheduleField &field : kScheduleFields)
    if (const unsigned value = this->*field.member)
      if (llvm::Error error = check(field, value))
        return error;
  return llvm::Error::success();
}

Schedule Schedule::orElse(const Schedule &other) const {
  Schedule merged = *this;
  for (const ScheduleField &field : kScheduleFields)
    if (merged.*field.member == 0)
      merged.*field.member = other.*field.member;
  return merged;
}

llvm::json::Value toJSON(const Schedule &schedule) {
  llvm::json::Object fields;
  for (const ScheduleField &field : kScheduleFields)
    fields[field.name] = schedule.*field.member;
  return fields;
}

bool fromJSON(const llvm::json::Value &json, Schedule &schedule, llvm::json::Path path) {
  llvm::json::ObjectMapper fields(json, path);
  return fields && llvm::all_of(kScheduleFields, [&](const ScheduleField &field) {
           return fields.mapOptional(field.name, schedule.*field.member);
         });
}

} // namespace kiln::support

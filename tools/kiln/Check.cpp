// `kiln check`.
#include "tools/kiln/Commands.h"
#include "tools/kiln/Json.h"
#include "tools/kiln/KernelSource.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Regex.h"

namespace kiln::tool {
namespace {

namespace json = llvm::json;
using llvm::StringRef;

struct Finding {
  std::string operand;
  std::optional<std::string> kernel; ///< None for a fault that stops the whole file.
  Error error;
};

/// A fault in a body ends the check of the module, so then each kernel is tried by itself.
void checkOperand(const std::string &operand, const std::vector<Argument> &definitions,
                  const KernelOptions &options, std::vector<Finding> &findings) {
  const KernelSource source = KernelSource::open(operand);
  try {
    source.module.check(definitions, options);
  } catch (const Error &error) {
    if (error.status() != Status::Source)
      throw;
    const detail::CArguments list(definitions);
    for (const std::string &name : source.module.kernelNames()) {
      const Kernel kernel = source.module.kernel(name, options);
      if (const kiln_status status = kiln_kernel_check(kernel.raw(), list.data, list.size))
        findings.push_back({operand, name, Error(static_cast<Status>(status), kiln_last_error())});
    }
  }
}

/// The places that a message names, the error's first and then its notes'. Each is a line such as
/// `file:3:7: error: what`, and then the source and a line of marks.
std::vector<json::Object> placesIn(StringRef message) {
  const llvm::Regex heading("^(.+):([0-9]+):([0-9]+): (error|note): (.*)$"), marks("^ *(\\^~*)$");
  llvm::SmallVector<StringRef> lines, parts;
  message.split(lines, '\n');
  std::vector<json::Object> places;
  for (size_t at = 0; at < lines.size(); ++at) {
    if (!heading.match(lines[at], &parts))
      continue;
    json::Object place{{"file", parts[1].str()},
                       {"line", std::stoll(parts[2].str())},
                       {"column", std::stoll(parts[3].str())},
                       {"length", 1},
                       {"message", parts[5].str()}};
    if (at + 2 < lines.size() && marks.match(lines[at + 2], &parts)) {
      place["length"] = parts[1].size();
      at += 2;
    }
    places.push_back(std::move(place));
  }
  return places;
}

json::Value toJson(const Finding &finding) {
  StringRef message = finding.error.what();
  std::vector<json::Object> places = placesIn(message);
  message.consume_front(finding.operand + ": error: ");
  json::Object result = places.empty() ? json::Object{{"file", finding.operand},
                                                      {"line", nullptr},
                                                      {"column", nullptr},
                                                      {"length", nullptr},
                                                      {"message", message.str()}}
                                       : places.front();
  result["kernel"] = finding.kernel;
  json::Array notes;
  for (json::Object &note : llvm::drop_begin(places, places.empty() ? 0 : 1))
    notes.push_back(std::move(note));
  result["notes"] = std::move(notes);
  return result;
}

} // namespace

ExitStatus check(const CommandLine &line) {
  const std::vector<Argument> definitions = definitionsOf(line);
  const KernelOptions options = optionsOf(line);
  std::vector<Finding> findings;
  for (const std::string &operand : line.operands()) {
    try {
      checkOperand(operand, definitions, options, findings);
    } catch (const Error &error) {
      findings.push_back({operand, std::nullopt, error});
    } catch (const std::runtime_error &error) {
      findings.push_back({operand, std::nullopt, Error(Status::Argument, error.what())});
    }
  }

  ExitStatus worst = kSuccess;
  llvm::StringSet<> reported; // Kernels that share a faulty constant would each say the same.
  for (const Finding &finding : findings) {
    worst = std::max(worst, statusFor(finding.error));
    if (!line.has(kJson) && reported.insert(finding.operand + finding.error.what()).second)
      reportError(finding.error);
  }
  if (line.has(kJson))
    printJson(json::Array(llvm::map_range(findings, toJson)));
  return worst;
}

} // namespace kiln::tool

#include "runtime/jit/Explain.h"

#include "kernels_dsl/frontend/Module.h"
#include "runtime/jit/Advice.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <map>

namespace kiln::runtime {
namespace {

namespace json = llvm::json;
using Role = support::Argument::Role;

std::string meaningOf(const support::Signature &signature, const support::Argument &argument) {
  switch (argument.role) {
  case Role::Address:
    return "the address of " + signature.findParameter(argument.name)->text;
  case Role::Stride:
    return "in elements";
  case Role::Extent:
    return "an extent";
  case Role::Scalar:
    break;
  }
  return signature.findParameter(argument.name)->text;
}

/// Paths and source lines need not be UTF-8.
json::Value text(llvm::StringRef bytes) {
  return json::isUTF8(bytes) ? bytes.str() : json::fixUTF8(bytes);
}

json::Object place(const frontend::Module &module, const lowering::SourcePosition &position,
                   const std::string &operation) {
  return json::Object{{"file", text(position.file)},
                      {"line", position.line},
                      {"column", position.column},
                      {"source", text(module.sourceLine(position.file, position.line).trim())},
                      {"operation", operation}};
}

/// Takes a word, or a number, and the blanks before it.
bool consume(llvm::StringRef &text, llvm::StringRef word) {
  text = text.ltrim();
  return text.consume_front(word);
}
bool consume(llvm::StringRef &text, unsigned &number) {
  text = text.ltrim();
  return !text.consumeInteger(10, number);
}

/// The path among `paths` that a `.file` directive stands for. It has escapes for all but printable
/// ASCII, and `_` for a double quote.
llvm::StringRef findPath(llvm::ArrayRef<std::string> paths, llvm::StringRef directive) {
  const llvm::StringRef quoted = directive.split('"').second.rsplit('"').first;
  for (const std::string &path : paths) {
    std::string plain = path, spelt;
    std::ranges::replace(plain, '"', '_');
    llvm::raw_string_ostream(spelt).write_escaped(plain);
    if (spelt == quoted)
      return path;
  }
  return quoted;
}

/// Puts each source line, as a comment, before the PTX that came from it.
std::string interleave(const frontend::Module &module, llvm::StringRef ptx) {
  const std::vector<std::string> paths = module.sourcePaths();
  std::map<unsigned, llvm::StringRef> files;
  for (llvm::StringRef line : llvm::split(ptx, '\n'))
    if (unsigned file = 0; consume(line, ".file") && consume(line, file))
      files[file] = findPath(paths, line);

  std::string result;
  std::pair<unsigned, unsigned> shown;
  for (llvm::StringRef line : llvm::split(ptx.rtrim(), '\n')) {
    llvm::StringRef rest = line;
    std::pair<unsigned, unsigned> at;
    if (!consume(rest, ".loc") || !consume(rest, at.first) || !consume(rest, at.second))
      result += line.str() + "\n";
    else if (at.second != 0 && std::exchange(shown, at) != at)
      result += llvm::formatv("// {0}:{1}: {2}\n", files[at.first], at.second,
                              module.sourceLine(files[at.first], at.second).trim());
  }
  return result;
}

std::string describeMap(const support::TensorMap &map) {
  std::vector<unsigned> box(map.axes.size(), 1);
  box[0] = map.columns;
  box[1] = map.rows;
  const unsigned line = map.columns * map.elementBytes;
  return llvm::formatv(
      "axes ({0}), box ({1}), {2}", llvm::iterator_range(map.axes), llvm::iterator_range(box),
      line > support::kMaxAccessBytes ? std::to_string(line) + "-byte swizzle" : "no swizzle");
}

llvm::StringRef nameOf(lowering::OperandReport::Path path) {
  using enum lowering::OperandReport::Path;
  switch (path) {
  case Registers:
    return "registers";
  case Stored:
    return "st.shared";
  case Chunks:
    return "cp.async";
  case Boxes:
    return "TMA";
  }
  llvm_unreachable("not a path");
}

json::Value describeProduct(const frontend::Module &module,
                            const lowering::ProductReport &product) {
  json::Array operands;
  for (const lowering::OperandReport &operand : product.operands)
    operands.push_back(json::Object{
        {"path", nameOf(operand.path)}, {"stages", operand.stages}, {"note", operand.obstacle}});
  json::Object entry = place(module, product.position, "dot");
  entry["shape"] = json::Array(product.shape);
  entry["dtype"] = support::nameOf(product.dtype);
  entry["instruction"] = product.instruction;
  entry["note"] = product.obstacle;
  entry["operands"] = std::move(operands);
  return entry;
}

json::Value launchOf(const support::LaunchShape &shape) {
  return json::Object{{"block", json::Array{shape.threads / shape.slots, shape.slots, 1}},
                      {"cluster", shape.cluster},
                      {"pack", shape.pack},
                      {"persistent_blocks", shape.persistentBlocks},
                      {"dynamic_shared_bytes", shape.dynamicSharedBytes()}};
}

} // namespace

std::string describeLaunch(llvm::StringRef grid, const support::LaunchShape &shape) {
  std::string lines;
  llvm::raw_string_ostream out(lines);
  out << "Grid: " << grid << "\n";
  if (shape.persistentBlocks)
    out << "  Each block runs one program after another, so launch (min(x * y * z, "
        << shape.persistentBlocks << "), 1, 1) instead.\n";
  else if (shape.pack > 1)
    out << "  A block runs " << shape.pack << " programs, so launch (cdiv(x * y * z, " << shape.pack
        << "), 1, 1) instead.\n";
  else
    out << "  If its second or third size is above " << support::kMaxGridYZ
        << ", launch (x * y * z, 1, 1) instead.\n";
  if (shape.cluster > 1)
    out << "Cluster: " << shape.cluster << " blocks (" << shape.cluster
        << ", 1, 1); multiply the first size of the grid by " << shape.cluster << "\n";
  out << "Block: " << shape.threads << " threads (" << shape.threads / shape.slots << ", "
      << shape.slots << ", 1)\n"
      << "Shared memory: " << shape.sharedBytes << " bytes, "
      << (shape.dynamicSharedBytes() == 0 ? "static; ask for none\n"
                                          : "dynamic; ask for them, and allow them with "
                                            "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES\n");
  return lines;
}

std::string Explanation::launchComment() const {
  const codegen::Artifact &code = compiled.code;
  std::string recipe;
  llvm::raw_string_ostream out(recipe);
  out << "Entry: " << code.entry << "\n"
      << "Parameters:\n";
  for (auto [index, argument] : llvm::enumerate(code.arguments))
    out << llvm::formatv("  {0,2}  {1,-7}  {2,-20}  {3}\n", index,
                         argument.role == Role::Address ? "pointer"
                                                        : support::nameOf(argument.dtype),
                         describe(argument), meaningOf(request.signature(), argument));
  for (auto [index, map] : llvm::enumerate(code.maps))
    out << llvm::formatv("  {0,2}  {1,-7}  {2,-20}  {3}\n", code.arguments.size() + index, "map",
                         map.tensor, describeMap(map));
  if (!code.maps.empty())
    out << "Maps: each is a CUtensorMap from cuTensorMapEncodeTiled, with the tensor's axes in the "
           "order given,\n  element strides of 1, no interleave, and zeros out of range. Each "
           "extent is from 1 to 2^30.\n";
  out << describeLaunch(header.grid, code.launch);
  return comment("//", recipe);
}

std::string Explanation::comment(llvm::StringRef marker, llvm::StringRef recipe) const {
  std::string body;
  llvm::raw_string_ostream out(body);
  out << request.source.interface().label() << ", compiled by Kiln " KILN_VERSION " for "
      << request.target.name() << "\n\n"
      << recipe << "Assumptions:";
  for (const std::string &line : premises.assumptions)
    out << "\n  " << line;
  if (!header.definitions.empty())
    out << "\nWhere:\n  " << llvm::join(header.definitions, "\n  ");
  for (const std::string &warning : premises.warnings)
    out << "\nWarning: " << warning;

  std::string lines;
  for (llvm::StringRef line : llvm::split(body, '\n')) {
    lines += marker.str() + (line.empty() ? "" : " ");
    for (char letter : line) // PTX is ASCII, in comments too.
      lines += llvm::isPrint(letter) ? letter : '?';
    lines += '\n';
  }
  return lines + "\n";
}

std::string Explanation::report(const Widths &widths, const std::optional<cuda::Cubin> &cubin,
                                const std::optional<support::LaunchShape> &shape) const {
  const frontend::Module &module = request.source.kernel().module();
  const support::Target &target = request.target;
  const lowering::Report &lowered = compiled.report;
  json::Array accesses;
  for (const lowering::AccessReport &access : lowered.accesses) {
    json::Object entry = place(module, access.position, access.operation);
    entry["tensor"] = access.tensor;
    entry["bytes"] = access.bytes;
    entry["masked"] = access.masked;
    entry["in_tail"] = access.inTail;
    const Advice advice = adviseOn(access, lowered, request, widths);
    entry["note"] = text(advice.cause);
    entry["remedy"] = text(advice.remedy);
    accesses.push_back(std::move(entry));
  }
  json::Array exchanges;
  for (const lowering::ExchangeReport &exchange : lowered.exchanges) {
    json::Object entry = place(module, exchange.position, exchange.operation);
    entry["shuffles"] = exchange.shuffles;
    entry["barriers"] = exchange.barriers;
    entry["in_loop"] = exchange.inLoop;
    entry["in_tail"] = exchange.inTail;
    exchanges.push_back(std::move(entry));
  }
  json::Array products;
  for (const lowering::ProductReport &product : lowered.products)
    products.push_back(describeProduct(module, product));
  json::Array stages;
  for (const lowering::PassTime &time : lowered.passTimes)
    stages.push_back(json::Object{{"name", time.pass}, {"milliseconds", time.milliseconds}});

  const llvm::StringRef ptx = target.isGpu() ? llvm::StringRef(compiled.code.contents) : "";
  const json::Value whole = json::Object{
      {"kernel", text(request.source.interface().label())},
      {"target", target.name()},
      {"warps", lowered.schedule.warps},
      {"schedule", lowered.schedule},
      {"launch", shape ? launchOf(*shape) : nullptr},
      {"shared_bytes", shape.value_or(compiled.code.launch).sharedBytes},
      {"grid", text(compiled.header.gridText)},
      {"same_bits", lowered.inexactBuiltins.empty()},
      {"inexact_builtins", lowered.inexactBuiltins},
      {"assumptions", json::Array(llvm::map_range(premises.assumptions, text))},
      {"warnings", json::Array(llvm::map_range(premises.warnings, text))},
      {"reads_all_of", lowered.wholeTensors.read},
      {"writes_all_of", lowered.wholeTensors.written},
      {"accesses", std::move(accesses)},
      {"exchanges", std::move(exchanges)},
      {"products", std::move(products)},
      {"band_height", lowered.bandHeight},
      {"registers", cubin ? cubin->registers : std::nullopt},
      {"spill_bytes", cubin ? cubin->spillBytes : std::nullopt},
      {"assembler", cubin ? json::Value(cubin->assembler) : nullptr},
      {"stages", std::move(stages)},
      {"ptx_bytes", ptx.size()},
      {"annotated_ptx", text(ptx.empty() ? "" : interleave(module, ptx))},
  };
  return llvm::formatv("{0:2}\n", whole);
}

} // namespace kiln::runtime

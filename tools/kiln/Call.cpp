#include "tools/kiln/Call.h"

#include "tools/kiln/Commands.h"
#include "tools/kiln/Value.h"
#include "tools/tensorfile/SafetensorsReader.h"

#include "llvm/ADT/StringExtras.h"

#include "tools/kiln/Bundle.h"
#include <set>

namespace kiln::tool {
namespace {

using Kind = Parameter::Kind;

Device deviceOf(const CommandLine &line) {
  const std::string name = line.text(kDevice).value_or("auto");
  if (name == "auto" && !line.has(kCheck) && namesBundle(line.operands().front()) &&
      cudaDeviceCount() == 0)
    throw ArgumentError("a bundle has code only for GPUs, but " + whyNoCuda());
  if (name == "cpu" || name == "auto")
    return name == "cpu" || line.has(kCheck) ? Device::cpu() : Device::best();

  uint16_t index = 0;
  if (llvm::StringRef rest = name;
      name != "cuda" && (!rest.consume_front("cuda:") || rest.getAsInteger(10, index)))
    throw UsageError("--device is " + quote(name) + ", not auto, cpu, cuda or cuda:N");
  if (line.has(kCheck))
    throw UsageError("--check runs on the CPU, so it cannot go with --device " + name);
  if (const int count = cudaDeviceCount(); index >= count)
    throw ArgumentError(
        "--device " + name + " is not available: " +
        (count == 0 ? whyNoCuda() : "the last is cuda:" + std::to_string(count - 1)));
  const Device gpu = name == "cuda" ? Device::best() : Device::cuda(index);
  gpu.target(); // Refuses a GPU that is too old, before any tensor is copied to it.
  return gpu;
}

std::string declarationOf(const Parameter &parameter) {
  const std::string dtype = parameter.dtype ? nameOf(*parameter.dtype) : parameter.typeParameter;
  return quote(parameter.name + ": " + dtype + "[" + llvm::join(parameter.shape, ", ") + "]");
}

/// Lets `1e6` stand for an integer, and `1` for True. The runtime rounds floats, and refuses the
/// rest.
Number convertedIfExact(Number number, const Parameter &scalar) {
  if (scalar.dtype && !isFloat(*scalar.dtype))
    if (const std::optional<uint64_t> bits = convertedBits(number, *scalar.dtype))
      return numberFromBits(*bits, *scalar.dtype);
  return number;
}

Tensor viewOf(const HostTensor &tensor) {
  // Outputs too are viewed here, to infer shapes, and nothing is written through the view.
  return {const_cast<std::byte *>(tensor.bytes().data()), tensor.type().dtype, tensor.type().shape};
}

} // namespace

const HostTensor &Operand::fetch() {
  if (onGpu)
    onGpu->read(host.mutableBytes().data(), onGpu->size());
  return host;
}

Call::Call(const CommandLine &line)
    : place(deviceOf(line)), callee(ChosenKernel::from(line)), bound(definitionsOf(line)) {
  Given given = readValues(line);
  for (const TensorInfo &info : inferTensors(given, line)) {
    const tensorfile::TensorType type = {info.dtype, {info.shape.begin(), info.shape.end()}};
    auto tensor = given.tensors.extract(info.name);
    const bool isZero = !tensor && !given.fills.contains(info.name);
    tensors.push_back({callee.parameter(info.name),
                       tensor   ? std::move(tensor.mapped())
                       : isZero ? HostTensor(type)
                                : filledTensor(info.name, type, given.fills.at(info.name))});
    bound.emplace_back(info.name, placeOnDevice(tensors.back(), isZero));
  }
}

Call::Given Call::readValues(const CommandLine &line) {
  const uint64_t seed = line.integer(kSeed, 0, INT64_MAX).value_or(0);
  const std::vector<std::string> without = callee.optionalsNamedBy(line, kWithout);
  std::set<std::string> settled(without.begin(), without.end());

  Given given;
  for (const std::string &word : llvm::drop_begin(line.operands())) {
    const Assignment assignment = CommandLine::splitAssignment(word);
    const std::string &name = assignment.name;
    if (!settled.insert(name).second)
      throw ArgumentError(quote(name) + (llvm::is_contained(without, name)
                                             ? " has a value, but --without names it"
                                             : " is given twice"));
    const Parameter *parameter = callee.findParameter(name);
    const std::optional<Number> number = parseNumber(assignment.value);
    if (number && parameter && parameter->isTensor()) {
      given.fills.emplace(name, *number);
    } else if (number && parameter) {
      bound.push_back(argumentOf(name, convertedIfExact(*number, *parameter)));
    } else if (number || (!parameter && parseDType(assignment.value))) {
      bound.push_back(definitionOf(assignment));
    } else {
      const Parameter &taker = callee.parameter(name);
      bindTensor(taker, loadTensor(assignment, seed), given);
    }
  }

  // An `out` tensor is not taken from a file, so that a file of expected results stays just that.
  for (const std::string &path : line.all(kInputs)) {
    const tensorfile::SafetensorsReader reader(path);
    for (const Parameter &parameter : callee.parameters)
      if (parameter.kind != Kind::Out && reader.contains(parameter.name) &&
          settled.insert(parameter.name).second)
        bindTensor(parameter, reader.read(parameter.name), given);
  }
  return given;
}

void Call::bindTensor(const Parameter &parameter, HostTensor tensor, Given &given) {
  const tensorfile::TensorType type = tensor.type();
  if (parameter.isTensor())
    given.tensors.emplace(parameter.name, std::move(tensor));
  else if (type.shape.empty() && type.dtype == parameter.dtype.value_or(type.dtype))
    bound.push_back(argumentOf(parameter.name, elementOf(tensor, 0)));
  else
    throw ArgumentError(quote(parameter.name) + " is given a tensor of " + formatType(type) +
                        ", but is a scalar; give it a number");
}

std::vector<TensorInfo> Call::inferTensors(const Given &given, const CommandLine &line) const {
  const std::vector<std::string> without = callee.optionalsNamedBy(line, kWithout);
  std::vector<Argument> known = bound;
  std::vector<const Parameter *> unshaped;
  for (const Parameter &parameter : callee.parameters) {
    const std::string &name = parameter.name;
    if (!parameter.isTensor() || llvm::is_contained(without, name))
      continue;
    if (given.tensors.contains(name))
      known.emplace_back(name, viewOf(given.tensors.at(name)));
    else if (given.fills.contains(name) || parameter.kind == Kind::Out)
      unshaped.push_back(&parameter);
    else if (!parameter.optional)
      throw ArgumentError(callee.name + " has no value for " + declarationOf(parameter) + "; add " +
                          name + "=VALUE");
  }
  for (const Parameter *parameter : unshaped) {
    requireExtents(*parameter, given, line);
    known.emplace_back(parameter->name, present);
  }
  return callee.kernel.tensors(known);
}

void Call::requireExtents(const Parameter &unshaped, const Given &given,
                          const CommandLine &line) const {
  std::vector<std::string> open = callee.kernel.extentNames();
  for (const auto &[name, tensor] : given.tensors)
    for (const std::string &axis : callee.parameter(name).shape)
      std::erase(open, axis);
  for (const auto &words : {line.all(kShape), line.all(kDefine), line.operands()})
    for (llvm::StringRef word : words)
      std::erase(open, word.split('=').first);
  for (const std::string &axis : unshaped.shape)
    if (llvm::is_contained(open, axis))
      throw ArgumentError("no input fixes the extent " + quote(axis) + " of " +
                          declarationOf(unshaped) + "; add --shape " + axis + "=SIZE");
}

Tensor Call::placeOnDevice(Operand &operand, bool isZero) const {
  HostTensor &host = operand.host;
  const tensorfile::TensorType type = host.type();
  if (!place.isCuda())
    return operand.isWritten() ? Tensor(host.mutableBytes().data(), type.dtype, type.shape)
                               : Tensor(host.bytes().data(), type.dtype, type.shape);
  Buffer &buffer = operand.onGpu.emplace(place, host.bytes().size());
  if (!isZero)
    buffer.write(host.bytes().data(), buffer.size());
  return {buffer, type.dtype, type.shape};
}

std::string Call::describeDevice() const {
  return (place.isCuda() ? "cuda:" + std::to_string(place.index()) : "cpu") + " (" + place.name() +
         ")";
}

} // namespace kiln::tool

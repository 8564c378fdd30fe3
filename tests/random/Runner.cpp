#include "tests/random/Runner.h"

#include "tests/random/Printer.h"

#include <kiln/kiln.h>

#include <cstdlib>

namespace kiln::fuzz {
namespace {

DType dtypeOf(Element type) { return *parseDType(spelling(type)); }

Argument numberArgument(const ScalarParameter &scalar) {
  if (scalar.element == Element::Bool)
    return {scalar.name, scalar.bits != 0};
  if (isFloat(scalar.element))
    return {scalar.name, static_cast<double>(decode(scalar.element, scalar.bits))};
  if (isSigned(scalar.element))
    return {scalar.name, toInt64(scalar.element, scalar.bits)};
  return {scalar.name, scalar.bits};
}

/// The index of the element at `position`, or words for a place that is none.
std::string describePlace(const Placement &tensor, int64_t position) {
  int64_t flat = 0, found = -1;
  tensor.forEachPosition([&](int64_t at) { found = at == position ? flat : found, ++flat; });
  if (found < 0)
    return "'s guard at " + std::to_string(position - tensor.origin);
  Dims index = tensor.shape;
  for (size_t axis = index.size(); axis-- > 0; found /= tensor.shape[axis])
    index[axis] = found % tensor.shape[axis];
  return printDims(index);
}

/// A NaN in a tensor may have any pattern. Guard bytes must not change at all.
std::string difference(const Placement &tensor, Bytes actual, const Bytes &expected) {
  if (actual == expected)
    return "";
  Element type = tensor.element;
  tensor.forEachPosition([&](int64_t at) {
    Bits wanted = readElement(expected, type, at);
    if (isNan(type, wanted) && isNan(type, readElement(actual, type, at)))
      writeElement(actual, type, at, wanted);
  });
  std::string text;
  int64_t count = 0;
  for (int64_t at = 0; at < std::ssize(expected) / bytesOf(type); ++at) {
    Bits got = readElement(actual, type, at), wanted = readElement(expected, type, at);
    if (got != wanted && ++count <= 4)
      text += "\n  " + tensor.buffer + describePlace(tensor, at) + " is " + printNumber(type, got) +
              ", not " + printNumber(type, wanted);
  }
  return count == 0 ? "" : std::to_string(count) + " wrong in " + tensor.buffer + ":" + text;
}

/// One launch's memory and arguments.
class Launch {
public:
  Launch(const Program &program, const Memory &memory, Device device) {
    for (const auto &[name, bytes] : memory.buffers)
      buffers.try_emplace(name, device, bytes.size())
          .first->second.write(bytes.data(), bytes.size());
    for (const auto &[name, tensor] : memory.tensors) {
      auto *start = static_cast<char *>(buffers.at(tensor.buffer).data());
      arguments.emplace_back(name,
                             Tensor(start + tensor.origin * bytesOf(tensor.element),
                                    dtypeOf(tensor.element), tensor.shape, tensor.strides, device));
    }
    for (const ScalarParameter &scalar : program.scalars)
      if (scalar.role != ScalarParameter::Role::Absent)
        arguments.push_back(numberArgument(scalar));
    if (program.typeParameter)
      arguments.emplace_back("T", dtypeOf(*program.typeParameter));
  }

  std::optional<Fault> compare(const Memory &expected, const std::string &how) const {
    for (const auto &[name, buffer] : buffers) {
      Bytes actual(buffer.size());
      buffer.read(actual.data(), actual.size());
      std::string text = difference(expected.tensors.at(name), actual, expected.buffers.at(name));
      if (!text.empty())
        return Fault{Fault::Kind::WrongBits, how + text};
    }
    return std::nullopt;
  }

  std::vector<Argument> arguments;

private:
  std::map<std::string, Buffer> buffers;
};

std::string scheduleOf(const Program &program) {
  std::string text;
  for (auto [name, value] : {std::pair{"warps=", program.warps},
                             {"unroll=", program.unroll},
                             {"stages=", program.stages},
                             {"cluster=", program.cluster},
                             {"pack=", program.pack}})
    if (value != 0)
      text += (text.empty() ? "" : ", ") + (name + std::to_string(value));
  return text;
}

Kernel kernelOf(const Program &program) {
  KernelOptions options{.schedule = scheduleOf(program)};
  for (const ScalarParameter &scalar : program.scalars)
    if (scalar.role == ScalarParameter::Role::FixedExtent)
      options.fixedExtents.push_back(scalar.name);
  return Module::fromString(printSource(program), "random.kiln").kernel("k", options);
}

/// Compiles for a launch in which `tidiedFirst` is aligned and contiguous, or a multiple of 16.
void prepareTidier(const Kernel &kernel, Program program, Device device) {
  for (TensorParameter &tensor : program.tensors)
    if (tensor.name == program.tidiedFirst)
      tensor.view = {};
  for (ScalarParameter &scalar : program.scalars)
    if (scalar.name == program.tidiedFirst)
      scalar.bits = (scalar.bits + 15) / 16 * 16;
  kernel.prepare(Launch(program, Memory(program), device).arguments);
}

/// Check mode must find no fault, and warn of just the outputs that are left partly unwritten.
std::optional<Fault> runChecked(const Kernel &kernel, const Program &program,
                                const Evaluation &expected) {
  Launch launch(program, expected.before, Device::cpu());
  std::vector<std::string> warnings = kernel.launchChecked(launch.arguments);
  if (warnings.size() == expected.partlyWritten.size())
    return launch.compare(expected.after, "in check mode, ");
  std::string text = "check mode should warn of these outputs and no others:";
  for (const std::string &name : expected.partlyWritten)
    text += " " + name;
  for (const std::string &warning : warnings)
    text += "\n  " + warning;
  return Fault{Fault::Kind::Error, text};
}

} // namespace

TensorCore tensorCoreOf(Target target) {
  bool isAmpere = false;
  if (target == Target::Cuda) {
    // Only the report on a GPU's tensors says which sums it has.
    Buffer buffer(Device::cuda(), sizeof(float));
    Tensor x(buffer.data(), DType::F32, {1}, Device::cuda());
    Module module = Module::fromString("kernel k(inout x: f32[1]):\n"
                                       "    grid(1)\n"
                                       "    t = bf16(load(x[arange(1)[:, None]]))\n"
                                       "    store(x[arange(1)[:, None]], t @ t)\n");
    isAmpere = module.kernel("k").compile({x}, {Emit::Report}).find("\"same_bits\": false") !=
               std::string::npos;
  } else if (const char *machine = std::getenv("KILN_MACHINE")) {
    isAmpere = std::string_view(machine).starts_with("sm_8");
  }
  return isAmpere ? TensorCore::Ampere : TensorCore::Hopper;
}

std::optional<Fault> run(const Program &program, const Evaluation &expected, Target target) {
  try {
    Device device = target == Target::Cuda ? Device::cuda() : Device::cpu();
    Kernel kernel = kernelOf(program);
    Launch launch(program, expected.before, device);
    if (!program.tidiedFirst.empty())
      prepareTidier(kernel, program, device);
    if (!program.otherTarget.empty() && !device.isCuda())
      kernel.compile(launch.arguments, {.target = program.otherTarget});
    kernel.launch(launch.arguments);
    std::optional<Fault> fault = launch.compare(expected.after, "");
    return fault || !program.checked || device.isCuda() ? fault
                                                        : runChecked(kernel, program, expected);
  } catch (const Error &error) {
    return Fault{Fault::Kind::Error, error.what()};
  }
}

std::string ptxOf(const Program &program) {
  return kernelOf(program).compile(Launch(program, Memory(program), Device::cpu()).arguments,
                                   {.target = "sm_90a"});
}

void askKiln(const std::string &name, std::vector<Bits> &values) {
  static std::map<std::string, Kernel> kernels;
  if (!kernels.contains(name)) {
    std::string source = "kernel k(inout x: f32[N]):\n"
                         "    grid(1)\n"
                         "    for start in range(0, N, 32):\n"
                         "        i = start + arange(32)\n"
                         "        store(x[i], " +
                         name + "(load(x[i])))\n";
    kernels.emplace(name, Module::fromString(source).kernel("k", {.warps = 1}));
  }
  std::vector<uint32_t> words(values.begin(), values.end());
  kernels.at(name).launch({Tensor(words.data(), DType::F32, {words.size()})});
  values.assign(words.begin(), words.end());
}

std::string describe(const Program &program) {
  std::string text = printSource(program) + "\n# schedule(" + scheduleOf(program) + ")";
  if (!program.otherTarget.empty())
    text += ", also for " + program.otherTarget;
  if (!program.tidiedFirst.empty())
    text += ", after a call with a tidier " + program.tidiedFirst;
  for (const ScalarParameter &scalar : program.scalars)
    if (scalar.role != ScalarParameter::Role::Absent)
      text += ", " + scalar.name + " = " + printNumber(scalar.element, scalar.bits) +
              (scalar.role == ScalarParameter::Role::FixedExtent ? " (compiled in)" : "");
  if (program.typeParameter)
    text += std::string(", T = ") + spelling(*program.typeParameter);
  for (const auto &[name, tensor] : Memory(program).tensors) {
    text += "\n# " + name + ": ";
    text += name != tensor.buffer
                ? "the same view as " + tensor.buffer
                : "shape " + printDims(tensor.shape) + ", strides " + printDims(tensor.strides) +
                      ", address % 16 = " +
                      std::to_string(tensor.origin * bytesOf(tensor.element) % 16);
  }
  return text + "\n";
}

} // namespace kiln::fuzz

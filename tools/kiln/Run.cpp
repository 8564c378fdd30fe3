// `kiln run`.
#include "tools/kiln/Call.h"
#include "tools/kiln/Commands.h"
#include "tools/tensorfile/Inputs.h"
#include "tools/tensorfile/SafetensorsWriter.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/raw_ostream.h"

#include <cmath>
#include <cstdio>

namespace kiln::tool {
namespace {

/// A tensor with more elements is shown by its ends and its statistics.
constexpr size_t kMostShown = 32;
constexpr size_t kShownAtEachEnd = 4;

/// Of the finite elements, with the others counted.
class Statistics {
public:
  explicit Statistics(const HostTensor &tensor) : dtype(tensor.type().dtype) {
    // Narrow floats are slow to decode, but have few values.
    if (tensor.elementSize() == 1)
      addByValue<uint8_t>(tensor);
    else if (tensor.elementSize() == 2)
      addByValue<uint16_t>(tensor);
    else
      for (size_t index = 0, count = tensor.elementCount(); index < count; ++index)
        add(elementOf(tensor, index), 1);
  }

  void print() const {
    llvm::outs() << "  ";
    if (finite > 0)
      llvm::outs() << "min " << formatNumber(least, dtype) << ", max " << formatNumber(most, dtype)
                   << ", mean " << llvm::format("%.6g", sum / finite);
    if (nans + infinities > 0)
      llvm::outs() << (finite > 0 ? ", apart from " : "") << nans << " NaN and " << infinities
                   << " infinite";
    llvm::outs() << "\n";
  }

private:
  template <typename Bits>
  void addByValue(const HostTensor &tensor) {
    std::vector<size_t> counts(size_t{1} << 8 * sizeof(Bits));
    for (Bits bits :
         std::span(reinterpret_cast<const Bits *>(tensor.bytes().data()), tensor.elementCount()))
      ++counts[bits];
    for (size_t bits = 0; bits < counts.size(); ++bits)
      if (counts[bits] > 0)
        add(numberFromBits(bits, dtype), counts[bits]);
  }

  void add(Number element, size_t count) {
    const double value = toReal(element);
    if (!std::isfinite(value)) {
      (std::isnan(value) ? nans : infinities) += count;
      return;
    }
    least = finite > 0 ? std::min(least, element) : element;
    most = finite > 0 ? std::max(most, element) : element;
    sum += value * count;
    finite += count;
  }

  DType dtype;
  Number least, most;
  double sum = 0;
  size_t finite = 0, nans = 0, infinities = 0;
};

void printSummary(const std::string &name, const HostTensor &tensor) {
  const size_t count = tensor.elementCount();
  const bool isScalar = tensor.type().shape.empty();
  llvm::outs() << name << ": " << formatType(tensor.type()) << (isScalar ? " = " : " = [");
  for (size_t index = 0; index < count; ++index) {
    if (count > kMostShown && index == kShownAtEachEnd) {
      llvm::outs() << ", ...";
      index = count - kShownAtEachEnd;
    }
    llvm::outs() << (index ? ", " : "")
                 << formatNumber(elementOf(tensor, index), tensor.type().dtype);
  }
  llvm::outs() << (isScalar ? "\n" : "]\n");
  if (count > kMostShown)
    Statistics(tensor).print();
}

void launch(const Call &call, bool checked) {
  const Kernel &kernel = call.chosen().kernel;
  if (checked)
    for (llvm::StringRef warning : kernel.launchChecked(call.arguments()))
      llvm::errs() << (warning.contains("warning: ") ? "" : "kiln: warning: ") << warning << "\n";
  else
    kernel.launch(call.arguments());
  call.device().synchronize();
  tensorfile::finishReading();
  std::fflush(stdout); // What the kernel printed comes before the summary.
  llvm::errs() << "kiln: ran " << call.chosen().name << " on " << call.describeDevice() << "\n";
}

} // namespace

ExitStatus run(const CommandLine &line) {
  const std::optional<std::string> path = line.text(kOutput);
  if (const llvm::StringRef name = path ? llvm::StringRef(*path) : "";
      name.ends_with_insensitive(".npy") || name.ends_with_insensitive(".npz") || name == "-")
    throw UsageError("-o is " + quote(*path) + ", but the outputs go to a .safetensors file");

  Call call(line);
  std::map<std::string, Operand *> outputs;
  std::map<std::string, tensorfile::StoredType> types;
  for (Operand &operand : call.operands()) {
    if (operand.isWritten()) {
      outputs[operand.parameter.name] = &operand;
      types[operand.parameter.name] = operand.host.type();
    }
  }

  // Opened first, so that a long run is not lost to a misspelt folder.
  std::optional<tensorfile::SafetensorsWriter> writer;
  if (path)
    writer.emplace(*path, types);
  launch(call, line.has(kCheck));

  if (writer) {
    for (const std::string &name : writer->names())
      writer->write(name, outputs.at(name)->fetch());
    writer->commit();
    return kSuccess;
  }
  for (Operand &operand : call.operands())
    if (operand.isWritten())
      printSummary(operand.parameter.name, operand.fetch());
  return kSuccess;
}

} // namespace kiln::tool

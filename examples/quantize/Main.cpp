// kiln-quantize: turns a .safetensors checkpoint's weights to NVFP4, one tensor at a time.
#include "examples/quantize/Quantizer.h"
#include "tools/tensorfile/FileError.h"
#include "tools/tensorfile/Process.h"
#include "tools/tensorfile/SafetensorsReader.h"
#include "tools/tensorfile/SafetensorsWriter.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/raw_ostream.h"

#include <cmath>

namespace quantize {
namespace {

namespace cl = llvm::cl;
using kiln::tensorfile::SafetensorsReader;
using kiln::tensorfile::SafetensorsWriter;

enum class Place : uint8_t { Auto, Cpu, Cuda };

cl::OptionCategory category("Options");
cl::opt<std::string> inputPath(cl::Positional, cl::Required, cl::cat(category),
                               cl::desc("<.safetensors file, index or model folder>"));
cl::opt<std::string> outputPath("o", cl::Required, cl::cat(category), cl::value_desc("file"),
                                cl::desc("The .safetensors file to write"));
cl::opt<Calibration> calibration(
    "calibration", cl::init(Calibration::Max), cl::cat(category),
    cl::desc("How each block's scale is chosen"),
    cl::values(clEnumValN(Calibration::Max, "max", "From its largest magnitude (the default)"),
               clEnumValN(Calibration::Mse, "mse", "For the least squared error")));
cl::list<std::string> keptParts(
    "keep", cl::CommaSeparated, cl::cat(category), cl::value_desc("text,..."),
    cl::list_init<std::string>({"embed", "lm_head", "wte", "wpe"}),
    cl::desc("Copy the weights whose names hold any of these (default: embed,lm_head,wte,wpe)"));
cl::opt<Place>
    place("device", cl::init(Place::Auto), cl::cat(category), cl::desc("Where to run"),
          cl::values(clEnumValN(Place::Auto, "auto", "A GPU if there is one"),
                     clEnumValN(Place::Cpu, "cpu", "The CPU"),
                     clEnumValN(Place::Cuda, "cuda", "The first GPU that Kiln supports")));

/// Redrawn in place on a terminal. In a log it takes a line for each tenth.
class ProgressBar {
public:
  explicit ProgressBar(int64_t total) : total(std::max<int64_t>(total, 1)) {}

  void advance(int64_t bytes) {
    constexpr int64_t kWidth = 40;
    int64_t before = percent();
    done += bytes;
    bool redraws = llvm::errs().is_displayed();
    if (redraws ? percent() == before : percent() / 10 == before / 10)
      return;
    llvm::errs() << llvm::formatv("[{0,-40}] {1,3}%", std::string(percent() * kWidth / 100, '#'),
                                  percent())
                 << (redraws && done < total ? '\r' : '\n');
  }

private:
  int64_t percent() const { return 100 * done / total; }

  int64_t total;
  int64_t done = 0;
};

struct Measurement {
  std::string name;
  std::string shape;
  double squaredError = 0;
  double squaredNorm = 0;
};

void printTable(std::vector<Measurement> rows) {
  Measurement all{"all quantised weights", ""};
  size_t width = all.name.size();
  for (const Measurement &row : rows) {
    all.squaredError += row.squaredError;
    all.squaredNorm += row.squaredNorm;
    width = std::max(width, row.name.size());
  }
  rows.push_back(all);
  auto print = [&](const std::string &name, const std::string &shape, const std::string &error) {
    llvm::outs() << llvm::left_justify(name, width)
                 << llvm::formatv("  {0,-16}  {1,14}\n", shape, error);
  };
  print("tensor", "shape", "relative error");
  for (const Measurement &row : rows) {
    double error = row.squaredError == 0 ? 0 : std::sqrt(row.squaredError / row.squaredNorm);
    print(row.name, row.shape, llvm::formatv("{0:P3}", error));
  }
}

bool isChosen(const SafetensorsReader &reader, const std::string &name) {
  auto isInName = [&](const std::string &part) {
    return !part.empty() && llvm::StringRef(name).contains(part);
  };
  return name.ends_with(".weight") && llvm::none_of(keptParts, isInName) &&
         isQuantizable(reader.typeOf(name));
}

std::map<std::string, TensorType> outputTypes(const SafetensorsReader &reader) {
  std::map<std::string, TensorType> types;
  bool choseAny = false;
  auto declare = [&](const std::string &name, const TensorType &type) {
    if (!types.emplace(name, type).second)
      throw std::runtime_error(inputPath + " already has a tensor named " + name);
  };
  for (const std::string &name : reader.names()) {
    if (!isChosen(reader, name)) {
      declare(name, reader.typeOf(name));
      continue;
    }
    choseAny = true;
    for (auto [suffix, type] : llvm::zip(kSuffixes, packedTypes(reader.typeOf(name))))
      declare(name + suffix, type);
  }
  if (!choseAny)
    throw std::runtime_error(inputPath + " has nothing to quantise: no bf16, f16 or f32 matrix is "
                                         "named *.weight, a multiple of 16 wide, and not kept");
  return types;
}

void run() {
  SafetensorsReader reader(inputPath);
  const kiln::Device device = place == Place::Cpu ? kiln::Device::cpu() : kiln::Device::best();
  if (place == Place::Cuda && !device.isCuda())
    throw std::runtime_error("--device cuda is not available: " + kiln::whyNoCuda());
  Quantizer quantizer(device, calibration);
  SafetensorsWriter writer(outputPath, outputTypes(reader), reader.metadata());
  llvm::errs() << "quantising on " + device.name() + "\n";

  int64_t totalBytes = 0;
  for (const std::string &name : reader.names())
    totalBytes += *reader.typeOf(name).byteSize();
  ProgressBar progress(totalBytes);
  std::vector<Measurement> measurements;
  for (const std::string &name : reader.names()) {
    HostTensor tensor = reader.read(name);
    if (isChosen(reader, name)) {
      Quantized result = quantizer(tensor);
      for (auto [suffix, part] : llvm::zip(kSuffixes, result.tensors))
        writer.write(name + suffix, part);
      measurements.push_back({name, kiln::tensorfile::formatShape(tensor.type().shape),
                              result.squaredError, result.squaredNorm});
    } else {
      writer.write(name, tensor);
    }
    progress.advance(*tensor.type().byteSize());
  }
  writer.commit();
  printTable(std::move(measurements));
  // A caller that has closed standard output does not want the table.
  if (std::error_code code = kiln::tensorfile::finishPrinting();
      code && code != std::errc::bad_file_descriptor)
    throw kiln::tensorfile::FileError("standard output", "write", code);
}

} // namespace
} // namespace quantize

int main(int argc, char **argv) {
  kiln::tensorfile::prepareProcess("kiln-quantize");
  llvm::cl::HideUnrelatedOptions(quantize::category);
  if (!llvm::cl::ParseCommandLineOptions(
          argc, argv, "Quantises a checkpoint to NVFP4, with Model Optimizer's tensor names.\n",
          &llvm::errs()))
    return 2;
  try {
    quantize::run();
  } catch (const std::exception &error) {
    llvm::errs() << "kiln-quantize: error: " << error.what() << "\n";
    return 1;
  }
  return 0;
}

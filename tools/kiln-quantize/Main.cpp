// kiln-quantize: turns a model's weights to NVFP4. docs/quantize.md is its manual.
#include "tools/kiln-quantize/Caveats.h"
#include "tools/kiln-quantize/ModelFolder.h"
#include "tools/tensorfile/FileError.h"
#include "tools/tensorfile/Process.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"

namespace kiln::quantize {
namespace {

namespace cl = llvm::cl;
namespace fs = llvm::sys::fs;
using tensorfile::FileError;

enum class Place : uint8_t { Auto, Cpu, Cuda };

cl::OptionCategory category("Options");
cl::opt<std::string> inputPath(cl::Positional, cl::Required, cl::cat(category),
                               cl::desc("<model folder, .safetensors file or index>"));
cl::opt<std::string> outputPath(
    "o", cl::Required, cl::cat(category), cl::value_desc("folder/ or file"),
    cl::desc("A folder for a model that loads, or a .safetensors file for its tensors alone"));
cl::opt<Layout> layout("layout", cl::init(Layout::ModelOptimizer), cl::cat(category),
                       cl::desc("Whose tensor names and config to write"),
                       cl::values(clEnumValN(Layout::ModelOptimizer, "modelopt",
                                             "Model Optimizer's (the default)"),
                                  clEnumValN(Layout::CompressedTensors, "compressed-tensors",
                                             "compressed-tensors', which Transformers loads")));
cl::opt<Calibration> calibration(
    "calibration", cl::init(Calibration::Max), cl::cat(category),
    cl::desc("How each block's scale is chosen"),
    cl::values(clEnumValN(Calibration::Max, "max", "From its largest magnitude (the default)"),
               clEnumValN(Calibration::Mse, "mse", "For the least squared error")));
cl::list<std::string> keptTexts(
    "keep", cl::CommaSeparated, cl::cat(category), cl::value_desc("text,..."),
    cl::desc("Copy the weights whose names hold any of these (default: embed,lm_head,wte,wpe)"));
cl::list<std::string> linearTexts(
    "linear", cl::CommaSeparated, cl::cat(category), cl::value_desc("text,..."),
    cl::desc("Take unknown matrices whose names hold any of these for Linears' weights"));
cl::opt<Place>
    place("device", cl::init(Place::Auto), cl::cat(category), cl::desc("Where to run"),
          cl::values(clEnumValN(Place::Auto, "auto", "A GPU if there is one"),
                     clEnumValN(Place::Cpu, "cpu", "The CPU"),
                     clEnumValN(Place::Cuda, "cuda", "The first GPU that Kiln supports")));

bool isOutputAFolder() {
  const StringRef path = outputPath;
  return fs::is_directory(path) || path.ends_with("/") ||
         (layout.getNumOccurrences() && !path.empty() && !fs::exists(path) &&
          !path.ends_with_insensitive(".safetensors"));
}

/// A single file can do without one.
std::optional<ModelConfig> readConfig(const std::optional<Path> &folder, bool isNeeded) {
  if (!folder && isNeeded)
    throw FileError(inputPath, "it is not its folder's whole model, so the config does not "
                               "describe it; give the folder, or a file for -o");
  const std::string path = folder ? *folder / kConfigFile.str() : "";
  if (!fs::exists(path) && !fs::is_symlink_file(path)) {
    if (isNeeded)
      throw FileError(folder->native(), "it has no config.json, which a model that loads needs; "
                                        "for the tensors alone, give a file for -o");
    return std::nullopt;
  }
  std::optional<ModelConfig> config;
  try {
    config.emplace(path);
  } catch (const FileError &error) {
    if (isNeeded)
      throw;
    printRemark({true, "going on without the config"}, {error.what()});
  }
  if (config && config->isQuantized())
    throw FileError(path, "the model is quantised already, as it has a \"quantization_config\"; "
                          "start from its bf16, f16 or f32 weights");
  return config;
}

Plan planFor(const SafetensorsReader &input, const std::optional<ModelConfig> &config,
             bool toFolder) {
  StoredTypes tensors;
  for (const std::string &name : input.names())
    tensors[name] = input.storedTypeOf(name);
  Request request;
  if (keptTexts.getNumOccurrences())
    request.keep.emplace(keptTexts.begin(), keptTexts.end());
  request.linear.assign(linearTexts.begin(), linearTexts.end());
  request.mustLoad = toFolder;
  if (config && !config->modelTypes().empty())
    request.modelType = config->modelTypes().back();
  request.hasOwnHead = config && config->hasOwnHead();

  Plan plan = makePlan(tensors, request);
  if (plan.quantized.empty()) {
    printRemarks(plan);
    throw std::runtime_error(
        inputPath + " has nothing to quantise: " +
        (plan.kept.empty() ? "it holds no matrix" : "each matrix is left alone, as listed above"));
  }
  if (toFolder && layout == Layout::CompressedTensors)
    addTransformersCaveats(plan, tensors, *config);
  return plan;
}

Device chooseDevice() {
  const Device device = place == Place::Cpu ? Device::cpu() : Device::best();
  if (place == Place::Cuda && !device.isCuda())
    throw std::runtime_error("--device cuda is not available: " + whyNoCuda());
  return device;
}

void run() {
  const SafetensorsReader input(inputPath);
  const bool toFolder = isOutputAFolder();
  const std::optional<Path> source = findModelFolder(inputPath.getValue(), toFolder);
  const std::optional<ModelConfig> config = readConfig(source, toFolder);
  const Plan plan = planFor(input, config, toFolder);
  Weights weights(input, plan, layout);
  const Device device = chooseDevice();

  if (toFolder) {
    const ModelFolder folder(*source, outputPath.getValue(), input, weights,
                             configFiles(layout, *config, plan));
    tensorfile::Metadata metadata = input.metadata();
    metadata.emplace("format", "pt"); // Transformers 4 loads no file without it.
    auto measurements = weights.write(folder.weightFiles(), metadata, device, calibration);
    folder.commit();
    printErrors(std::move(measurements));
    printRemarks(plan);
    folder.printRemarks();
  } else {
    printErrors(
        weights.write({{outputPath, input.names()}}, input.metadata(), device, calibration));
    printRemarks(plan);
    if (config)
      llvm::errs() << "kiln-quantize: note: this file holds the tensors alone; for a model that "
                      "loads, give -o a folder, with a / at its end\n";
  }
  // A caller that has closed standard output does not want the table.
  if (std::error_code code = tensorfile::finishPrinting();
      code && code != std::errc::bad_file_descriptor)
    throw FileError("standard output", "write", code);
}

} // namespace
} // namespace kiln::quantize

int main(int argc, char **argv) {
  kiln::tensorfile::prepareProcess("kiln-quantize");
  llvm::cl::HideUnrelatedOptions(kiln::quantize::category);
  if (!llvm::cl::ParseCommandLineOptions(argc, argv, "Quantises a model's weights to NVFP4.\n",
                                         &llvm::errs()))
    return 2;
  try {
    kiln::quantize::run();
  } catch (const std::exception &error) {
    llvm::errs() << "kiln-quantize: error: " << error.what() << "\n";
    return 1;
  }
  return 0;
}

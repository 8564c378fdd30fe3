#include "tools/kiln-quantize/Weights.h"

namespace kiln::quantize {
namespace {

using tensorfile::SafetensorsWriter;

/// The largest magnitude in each fused module, measured when the first of its weights is reached.
class FusedMagnitudes {
public:
  FusedMagnitudes(const SafetensorsReader &input, const Plan &plan, const Quantizer &quantizer)
      : input(input), quantizer(quantizer) {
    for (const auto &[weight, module] : plan.quantized)
      weights[module].push_back(weight);
  }

  float of(const std::string &module) {
    const auto [entry, isNew] = largest.try_emplace(module, 0);
    if (isNew)
      for (const std::string &weight : weights.at(module))
        entry->second = std::max(entry->second, quantizer.largestMagnitude(input.read(weight)));
    return entry->second;
  }

private:
  const SafetensorsReader &input;
  const Quantizer &quantizer;
  std::map<std::string, std::vector<std::string>> weights;
  std::map<std::string, float> largest;
};

} // namespace

Weights::Weights(const SafetensorsReader &input, const Plan &plan, Layout layout)
    : input(input), plan(plan), layout(layout) {
  for (const auto &[weight, module] : plan.quantized)
    for (const auto &[name, type] : outputTypes({weight}))
      if (name != weight && input.contains(name))
        throw std::runtime_error(input.fileOf(name) + " already has a tensor named " + name);
}

StoredTypes Weights::outputTypes(const std::vector<std::string> &names) const {
  StoredTypes types;
  for (const std::string &name : names)
    if (plan.quantized.contains(name))
      types.merge(packedTypes(layout, name, input.typeOf(name).shape));
    else
      types[name] = input.storedTypeOf(name);
  return types;
}

std::vector<Measurement> Weights::write(const Shards &files, const tensorfile::Metadata &metadata,
                                        Device device, Calibration calibration) {
  const Quantizer quantizer(device, calibration);
  FusedMagnitudes magnitudes(input, plan, quantizer);
  int64_t totalBytes = 0;
  for (const auto &[path, names] : files) {
    writers.emplace_back(path, outputTypes(names), metadata);
    for (const std::string &name : names)
      totalBytes += *input.storedTypeOf(name).byteSize();
  }
  llvm::errs() << "quantising on " + device.name() + "\n";

  ProgressBar progress(totalBytes);
  std::vector<Measurement> measurements;
  for (auto [writer, names] : llvm::zip(writers, llvm::make_second_range(files))) {
    for (const std::string &name : names) {
      if (plan.quantized.contains(name)) {
        const float largest = magnitudes.of(plan.quantized.at(name));
        Quantized result = quantizer.quantize(input.read(name), largest);
        measurements.push_back({name, tensorfile::formatShape(input.typeOf(name).shape),
                                result.squaredError, result.squaredNorm});
        for (const auto &[part, tensor] : packedTensors(layout, name, std::move(result)))
          writer.write(part, tensor);
      } else {
        writer.writeBytes(name, input.readBytes(name).bytes());
      }
      progress.advance(*input.storedTypeOf(name).byteSize());
    }
  }
  // Only now, since the first commit ends the watch on the inputs.
  for (SafetensorsWriter &writer : writers)
    writer.commit();
  return measurements;
}

} // namespace kiln::quantize

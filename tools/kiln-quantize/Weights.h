// Carries out a plan: reads each tensor, and writes it packed or as it is.
#pragma once

#include "tools/kiln-quantize/Layout.h"
#include "tools/kiln-quantize/Report.h"
#include "tools/tensorfile/SafetensorsReader.h"
#include "tools/tensorfile/SafetensorsWriter.h"

#include <list>

namespace kiln::quantize {

using tensorfile::SafetensorsReader;

/// The names of the input's tensors that go to each file.
using Shards = std::map<std::string, std::vector<std::string>>;

class Weights {
public:
  /// Throws `std::runtime_error` if a scale's name is taken.
  Weights(const SafetensorsReader &input, const Plan &plan, Layout layout);

  /// The tensors that these of the input become.
  StoredTypes outputTypes(const std::vector<std::string> &names) const;

  /// The keys of `files` are paths. It shows its progress.
  std::vector<Measurement> write(const Shards &files, const tensorfile::Metadata &metadata,
                                 Device device, Calibration calibration);

private:
  const SafetensorsReader &input;
  const Plan &plan;
  Layout layout;
  /// They outlive `write`, since they keep what is printed out of a stream (OutputFile.h).
  std::list<tensorfile::SafetensorsWriter> writers;
};

} // namespace kiln::quantize

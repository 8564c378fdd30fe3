// Binds a command line's values to a kernel's parameters, on a device.
#pragma once

#include "tools/kiln/KernelSource.h"

#include <map>

namespace kiln::tool {

/// A tensor parameter that is present.
struct Operand {
  Parameter parameter;
  HostTensor host;
  std::optional<Buffer> onGpu = {};

  bool isWritten() const { return parameter.kind != Parameter::Kind::In; }
  /// Brings `host` up to date with what the kernel wrote.
  const HostTensor &fetch();
};

class Call {
public:
  /// Loads the inputs, allocates the outputs, and copies them to the device.
  explicit Call(const CommandLine &line);

  const ChosenKernel &chosen() const { return callee; }
  Device device() const { return place; }
  /// Such as "cuda:0 (NVIDIA H100 80GB HBM3)".
  std::string describeDevice() const;

  Arguments arguments() const { return bound; }
  /// In the order of the parameters.
  std::vector<Operand> &operands() { return tensors; }

private:
  /// What the command line gives for tensor parameters, by name.
  struct Given {
    std::map<std::string, HostTensor> tensors;
    std::map<std::string, Number> fills;
  };

  Given readValues(const CommandLine &line);
  void bindTensor(const Parameter &parameter, HostTensor tensor, Given &given);
  std::vector<TensorInfo> inferTensors(const Given &given, const CommandLine &line) const;
  void requireExtents(const Parameter &unshaped, const Given &given, const CommandLine &line) const;
  Tensor placeOnDevice(Operand &operand, bool isZero) const;

  Device place;
  ChosenKernel callee;
  std::vector<Argument> bound;
  std::vector<Operand> tensors;
};

} // namespace kiln::tool

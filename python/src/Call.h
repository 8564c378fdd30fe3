// The arguments of a Python call, as the runtime takes them.
#pragma once

#include "DLPack.h"

namespace kiln::python {

/// It borrows from `positional` and `named`, and needs the GIL only to be made and destroyed.
class Call {
public:
  /// Without a `stream`, it is the current one of the first CUDA tensor's library.
  Call(const Kernel &kernel, const nb::tuple &positional, const nb::dict &named,
       std::optional<Stream> stream = std::nullopt);

  Arguments arguments() const { return list; }
  Stream stream() const { return chosenStream.value_or(nullptr); }

private:
  void add(const char *name, nb::handle value);
  Argument convert(nb::handle value);
  std::string describeNext(const char *name) const;

  const Kernel &kernel;
  std::optional<Stream> chosenStream;
  std::vector<Argument> list;
  std::vector<nb::object> capsules;
};

} // namespace kiln::python

// Views of Python's tensors, and the CUDA stream that their library is working on.
#pragma once

#include <kiln/kiln.h>
#include <nanobind/nanobind.h>

namespace kiln::python {

namespace nb = nanobind;

/// DLPack's C exchange API: the way to a tensor that runs no Python code and allocates nothing.
class Exchange {
public:
  /// None if the value's type does not offer it.
  static std::optional<Exchange> of(nb::handle value);

  /// Valid for as long as `tensor` is alive and keeps its memory.
  Tensor view(nb::handle tensor) const;
  Stream currentStream(Device device) const;

private:
  struct Table;
  explicit Exchange(const Table *table) : table(table) {}

  const Table *table;
};

/// What `__dlpack__` gives. The capsule keeps the memory alive.
struct Exported {
  nb::object capsule;
  Tensor view;
};

/// Exports a tensor, making it safe to use on `stream`. If there is no stream yet and the tensor is
/// on CUDA, it becomes the one that the tensor's library names, else the default one.
Exported exportTensor(nb::handle tensor, std::optional<Stream> &stream);

} // namespace kiln::python

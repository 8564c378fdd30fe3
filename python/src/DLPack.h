// Views of Python's tensors, and the CUDA stream that their library is working on.
#pragma once

#include <kiln/kiln.h>
#include <nanobind/nanobind.h>

namespace kiln::python {

namespace nb = nanobind;

/// DLPack's C exchange API: the way to a tensor that runs no Python code and allocates nothing.
class Exchange {
public:
  /// None if the type does not offer it.
  static std::optional<Exchange> of(nb::handle type);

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

bool isOnCuda(nb::handle tensor);

/// From the number by which Python knows it. Both spellings of the default stream give null.
Stream streamOf(nb::handle number);

/// Exports a tensor. One that is on CUDA needs a `consumer`, on which it becomes safe to use.
Exported exportTensor(nb::handle tensor, std::optional<Stream> consumer);

} // namespace kiln::python

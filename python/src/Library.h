// How to treat the values of one Python type, beyond what DLPack says of them.
#pragma once

#include "DLPack.h"

namespace kiln::python {

/// The exchange API, and the fields of `Library` in kiln/_libraries.py, which describes them. A
/// function that the type does not need is null.
struct Library {
  /// Looked up once for each type. Like the type, it is kept for good.
  static const Library &of(nb::handle value);

  /// `view` is of what `tensor` was unwrapped to.
  Tensor withOwnDType(const Tensor &view, nb::handle tensor) const;
  /// Throws unless the memory that `view` names holds the values of `tensor`.
  void requireValuesIn(const Tensor &view, nb::handle tensor) const;

  std::optional<Exchange> exchange;
  nb::object unwrap;
  nb::object hiddenDType;
  nb::object currentStream;
  nb::object isNegated;
  nb::object storageOffset;
  nb::object markWritten;
  bool isImmutable = false;
};

} // namespace kiln::python

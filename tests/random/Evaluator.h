// Runs a program tree one grid point and one whole tile at a time. It is the tests' reference.
#pragma once

#include "tests/random/Memory.h"
#include "tests/random/Products.h"

#include <stdexcept>

namespace kiln::fuzz {

/// The program has no defined result, or would take too long.
struct InvalidProgram : std::runtime_error {
  explicit InvalidProgram(const std::string &why, const Statement *culprit = nullptr)
      : std::runtime_error(why), culprit(culprit) {}

  const Statement *culprit; ///< A write that races or a false `assert`, if that is the cause.
};

/// How telling a run was.
struct Activity {
  int64_t written = 0;       ///< Elements, by stores and atomics.
  int64_t zeroOrNan = 0;     ///< Among those, of types other than `bool`.
  int64_t fromDots = 0;      ///< Among those, by statements that depend on a `dot`.
  int64_t masked = 0;        ///< Elements that writes skipped.
  bool borrowedBits = false; ///< Whether it used an `InexactFunction`.
};

struct Evaluation {
  Memory before;
  Memory after;
  std::set<std::string> partlyWritten = {}; ///< The `out` tensors with elements left unwritten.
  Activity activity = {};
};

/// Applies `exp`, `tanh` or the like to `f32` values, in place. The language fixes only their
/// error, and that their bits are the same everywhere.
using InexactFunction = std::function<void(const std::string &name, std::vector<Bits> &values)>;

Evaluation evaluate(const Program &program, const InexactFunction &inexact,
                    TensorCore core = TensorCore::Hopper);

} // namespace kiln::fuzz

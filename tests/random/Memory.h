// The bytes behind a program's tensors: seeded data, with guard bytes around it and in its gaps.
#pragma once

#include "tests/random/Program.h"
#include "tests/random/Random.h"

#include <map>

namespace kiln::fuzz {

/// Where a tensor's elements are. Positions count elements from the start of its buffer.
struct Placement {
  std::string buffer;
  Element element;
  Dims shape;
  Dims strides;
  int64_t origin;

  void forEachPosition(const std::function<void(int64_t)> &visit) const;
};

using Bytes = std::vector<uint8_t>;

Bits readElement(const Bytes &buffer, Element type, int64_t position);
void writeElement(Bytes &buffer, Element type, int64_t position, Bits bits);

struct Memory {
  /// Lays out and fills the tensors that are present.
  explicit Memory(const Program &program);

  std::map<std::string, Placement> tensors;
  std::map<std::string, Bytes> buffers; ///< Each is named after the first tensor in it.
};

/// The value of an expression of numbers and the program's scalars.
int64_t extentValue(const Program &program, const Expr &extent);

Bits randomElement(Random &random, Element type, TensorParameter::Fill fill);

} // namespace kiln::fuzz

// What the fuzzers of the file readers share.
#pragma once

#include "tools/tensorfile/FileError.h"
#include "tools/tensorfile/HostTensor.h"

#include <cstdlib>
#include <string>
#include <sys/mman.h>
#include <unistd.h>

namespace kiln::tensorfile {

/// Calls `read` with the path of a file in memory that holds `contents`. It may refuse the file.
template <typename Read>
void fuzzReader(std::span<const uint8_t> contents, Read read) {
  static const int descriptor = memfd_create("input", 0);
  if (ftruncate(descriptor, contents.size()) != 0 ||
      pwrite(descriptor, contents.data(), contents.size(), 0) != std::ssize(contents))
    std::abort();
  try {
    read("/proc/self/fd/" + std::to_string(descriptor));
  } catch (const FileError &) {
    return;
  }
}

/// Aborts unless `tensor` is aligned and has the bytes that its type says, all of them readable.
inline void checkTensor(const HostTensor &tensor) {
  if (tensor.type().byteSize() != std::ssize(tensor.bytes()) ||
      reinterpret_cast<uintptr_t>(tensor.bytes().data()) % tensor.elementSize() != 0)
    std::abort();
  tensor.clone();
}

} // namespace kiln::tensorfile

// What the mock driver reads of the code that it is given. Its own compiler leaves PTX as it is, so
// code is either that text or a cubin from `ptxas`.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace mock {

struct Code {
  explicit Code(const void *image);

  std::string ptx; ///< Empty for a cubin.
  int capability = 0;
  int ptxVersion = 0; ///< 81 is PTX 8.1.
  /// For each kernel, the size of each parameter.
  std::map<std::string, std::vector<size_t>> parameterSizes;

private:
  void readPtx();
  void readCubin(const char *image);
};

} // namespace mock

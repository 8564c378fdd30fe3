#include "tests/fuzzers/FileFuzzer.h"
#include "tools/tensorfile/Npy.h"

using namespace kiln::tensorfile;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzzReader({data, size}, [](const std::string &path) { checkTensor(readNpy(path)); });
  return 0;
}

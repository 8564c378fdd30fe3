#include "tests/fuzzers/FileFuzzer.h"
#include "tools/tensorfile/SafetensorsReader.h"

using namespace kiln::tensorfile;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzzReader({data, size}, [](const std::string &path) {
    const SafetensorsReader reader(path);
    for (const std::string &name : reader.names())
      checkTensor(reader.read(name));
  });
  return 0;
}

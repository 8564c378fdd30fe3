#include "kernels_dsl/frontend/syntax/Parser.h"

using namespace kiln::frontend;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  auto source = Source::decode({reinterpret_cast<const char *>(data), size}, "fuzz.kiln");
  llvm::consumeError(source ? parse(**source).takeError() : source.takeError());
  return 0;
}

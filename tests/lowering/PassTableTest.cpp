#include "lowering/PassTable.h"

#include "llvm/Support/MemoryBuffer.h"

#include <gtest/gtest.h>

namespace kiln::lowering {
namespace {

TEST(PassTable, EachPassHasATestOfItsOwn) {
  for (const Pass &pass : passTable()) {
    const std::string path = (KILN_PASS_TESTS "/" + pass.name + ".mlir").str();
    const auto test = llvm::MemoryBuffer::getFile(path);
    EXPECT_TRUE(test && (*test)->getBuffer().contains((" --" + pass.name).str()))
        << path << " must run the pass";
  }
}

} // namespace
} // namespace kiln::lowering

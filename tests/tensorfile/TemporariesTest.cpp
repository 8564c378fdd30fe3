#include "tools/tensorfile/Temporaries.h"
#include "tests/tensorfile/FileTest.h"

#include <csignal>

namespace kiln::tensorfile {
namespace {

using Temporaries = FileTest;

TEST_F(Temporaries, ADelayedSignalLetsTheWorkFinish) {
  std::filesystem::create_directory(pathOf("staging"));
  save("staging/file", "whole");
  const auto moveWhileInterrupted = [&] {
    removeAtEnd(pathOf("staging"));
    removeAtEnd(pathOf("staging/file"));
    const SignalDelay delay;
    std::raise(SIGUSR1);
    std::filesystem::rename(pathOf("staging/file"), pathOf("file"));
  };
  EXPECT_EXIT(moveWhileInterrupted(), testing::KilledBySignal(SIGUSR1), "");
  EXPECT_TRUE(std::filesystem::exists(pathOf("file")));
  EXPECT_FALSE(std::filesystem::exists(pathOf("staging")));
}

} // namespace
} // namespace kiln::tensorfile

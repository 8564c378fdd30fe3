// The disk cache, as separate processes meet it.
#include "tests/runtime/Support.h"

#include <csignal>
#include <cstdio>
#include <sys/wait.h>

namespace kiln::test {
namespace {

namespace fs = std::filesystem;
using ::testing::EndsWith;
using ::testing::StartsWith;

class DiskCacheTest : public DeviceTest {
protected:
  DiskCacheTest() {
    writeFile("helper.kiln", "def f(v):\n    return v * 2.0\n");
    writeFile("main.kiln", "import helper\n"
                           "kernel k(x: f32[N], out y: f32[N], const C = 0.0):\n"
                           "    grid(N)\n"
                           "    store(y[program_id(0)], helper.f(load(x[program_id(0)])) + C)\n");
  }

  FILE *startWorker(const std::string &words, const std::string &where) const {
    const fs::path worker = fs::read_symlink("/proc/self/exe").parent_path() / "runtime_worker";
    const std::string command = "CUDA_CACHE_DISABLE=1 exec '" + worker.string() + "' '" +
                                (folder / "main.kiln").string() + "' " + where + " " + words +
                                " 2>&1";
    return popen(command.c_str(), "r"); // NOLINT(bugprone-command-processor): our own words.
  }

  /// Its output, or how it died.
  static std::string finishWorker(FILE *worker) {
    std::string output(4096, 0);
    output.resize(std::fread(output.data(), 1, output.size(), worker));
    const int status = pclose(worker);
    return WIFSIGNALED(status) ? "signal " + std::to_string(WTERMSIG(status)) : output;
  }

  std::string runWorker(const std::string &words = "0") const {
    return finishWorker(startWorker(words, GetParam()));
  }

  std::vector<fs::path> files() const { return {fs::directory_iterator(cacheFolder), {}}; }
};

TEST_P(DiskCacheTest, EightProcessesStartTogether) {
  std::array<FILE *, 8> workers{};
  for (FILE *&worker : workers)
    worker = startWorker("0.5", GetParam());
  for (FILE *worker : workers)
    EXPECT_THAT(finishWorker(worker), StartsWith("2.5 4.5 6.5 c"));
  EXPECT_EQ(files().size(), 1);
  EXPECT_EQ(runWorker("0.5"), "2.5 4.5 6.5 cached");
}

TEST_P(DiskCacheTest, MissesWhenAnythingInTheKeyChanges) {
  EXPECT_EQ(runWorker(), "2 4 6 compiled");
  EXPECT_EQ(runWorker(), "2 4 6 cached");
  EXPECT_EQ(runWorker("1"), "3 5 7 compiled");
  if (device.isCuda()) {
    EXPECT_EQ(finishWorker(startWorker("0", "cpu")), "2 4 6 compiled");
  }
  writeFile("helper.kiln", "def f(v):\n    return v * 3.0\n");
  EXPECT_EQ(runWorker(), "3 6 9 compiled");
}

TEST_P(DiskCacheTest, RecompilesADamagedEntry) {
  runWorker();
  const fs::path entry = files().at(0);
  const auto size = static_cast<std::streamoff>(fs::file_size(entry));
  setenv("KILN_LOG", "compile", 1);
  auto expectRecompile = [&] {
    EXPECT_THAT(runWorker(), EndsWith("its cache entry was damaged\n2 4 6 compiled"));
  };
  for (std::streamoff kept : {std::streamoff{0}, size / 2}) {
    fs::resize_file(entry, kept);
    expectRecompile();
  }
  {
    std::fstream file(entry, std::ios::in | std::ios::out | std::ios::binary);
    const int byte = file.seekg(size / 2).get();
    file.seekp(size / 2).put(static_cast<char>(~byte));
  }
  expectRecompile();
  EXPECT_EQ(runWorker(), "2 4 6 cached");
}

TEST_P(DiskCacheTest, DoesWithoutAFolderThatIsFullOrReadOnly) {
  EXPECT_EQ(runWorker("0 full"), "2 4 6 compiled");
  EXPECT_THAT(files(), ElementsAre());
  fs::permissions(folder, fs::perms{0755});
  fs::permissions(cacheFolder, fs::perms{0555});
  EXPECT_EQ(runWorker("0 unprivileged"), "2 4 6 compiled");
  EXPECT_THAT(files(), ElementsAre());
}

TEST_P(DiskCacheTest, IsWrittenByAProgramWhoseStandardDescriptorsAreClosed) {
  setenv("KILN_LOG", "compile", 1);
  EXPECT_EQ(runWorker("0 closed"), "");
  EXPECT_EQ(runWorker(), "2 4 6 cached");
}

TEST_P(DiskCacheTest, SurvivesAWriterThatIsKilled) {
  ASSERT_EQ(runWorker("0 killed"), "signal " + std::to_string(SIGXFSZ));
  const fs::path part = files().at(0);
  EXPECT_EQ(fs::file_size(part), 100);
  EXPECT_EQ(cacheInfo().entries, 0);

  fs::last_write_time(part, fs::last_write_time(part) - std::chrono::hours(1));
  EXPECT_EQ(runWorker(), "2 4 6 compiled");
  EXPECT_EQ(runWorker(), "2 4 6 cached");
  EXPECT_FALSE(fs::exists(part));
}

KILN_ON_EACH_DEVICE(DiskCacheTest);

} // namespace
} // namespace kiln::test

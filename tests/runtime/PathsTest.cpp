// Code is shared by text, and messages name the caller's own paths.
#include "tests/runtime/Support.h"

namespace kiln::test {
namespace {

namespace fs = std::filesystem;
using ::testing::StartsWith;

constexpr const char *kMain = R"(import helper
kernel k(out y: f32[N], limit: i64, index: i64 = 0):
    require N <= limit, "too long"
    grid(1)
    helper.put(y, index)
)";

constexpr const char *kHelper = R"(def put(y, index):
    assert index >= 0, "negative"
    store(y[index], 2.0)
)";

class PathsTest : public RuntimeTest {
protected:
  PathsTest() {
    for (const char *name : {"a", "copy \xFF"}) {
      fs::create_directory(folder / name);
      writeFile(std::string(name) + "/helper.kiln", kHelper);
    }
    writeFile("a/k.kiln", kMain);
    writeFile("copy \xFF/other.kiln", kMain);
    fs::create_directory_symlink("a", folder / "link");
    paths = {folder / "copy \xFF/other.kiln", folder / "a/k.kiln", folder / "a/../a/./k.kiln",
             folder / "link/k.kiln", fs::relative(folder / "a/k.kiln")};
  }

  void expectOwnPaths(const fs::path &path) const {
    const Kernel kernel = Module::fromFile(path).kernel();
    const Tensor y = output.view({2});
    const auto inMain = StartsWith(path.string() + ":3:");
    EXPECT_THAT(refusalOf(kernel, {output.view({3}), 2}), inMain);
    kernel.launch({y, 2});
    EXPECT_THAT(refusalOf(kernel, {y, 1}), inMain);
    EXPECT_THAT(failureOf([&] { kernel.prepare({y, 2}).launch({output.view({3}), 2}); }), inMain);

    const auto inHelper = [&](const char *line) {
      return StartsWith((path.parent_path() / "helper.kiln").string() + line);
    };
    EXPECT_THAT(failureOf([&] { kernel.launchChecked({y, 2, -1}); }, Status::Check),
                inHelper(":2:"));
    EXPECT_THAT(kernel.launchChecked({y, 2}), ElementsAre(inHelper(":3:")));
  }

  /// Empties the cache in memory alone.
  void forget() const {
    setenv("KILN_CACHE_DIR", "", 1);
    clearCache();
    setenv("KILN_CACHE_DIR", cacheFolder.c_str(), 1);
  }

  std::vector<fs::path> paths;
  Array<float> output{4};
};

TEST_F(PathsTest, SpellingsLinksAndCopiesShareCodeInMemory) {
  setenv("KILN_CACHE_DIR", "", 1);
  for (const fs::path &path : paths)
    expectOwnPaths(path);
  EXPECT_EQ(compiles(), 2); // With checks, and without.
}

TEST_F(PathsTest, SpellingsLinksAndCopiesShareCodeOnDisk) {
  for (const fs::path &path : paths) {
    expectOwnPaths(path);
    forget();
  }
  EXPECT_EQ(compiles(), 2);
  EXPECT_EQ(diskHits(), 2 * (paths.size() - 1));
}

TEST_F(PathsTest, ACopyWithAnotherImportHasItsOwnCode) {
  writeFile("a/helper.kiln", "def put(y, index):\n    store(y[index], 5.0)\n");
  Module::fromFile(paths[0]).kernel().launch({output.view({2}), 2, 0});
  Module::fromFile(paths[1]).kernel().launch({output.view({2}), 2, 1});
  EXPECT_THAT(output.read(), ElementsAre(2, 5, 0, 0));
}

} // namespace
} // namespace kiln::test

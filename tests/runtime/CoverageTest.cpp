// The report's claims that a launch touches every element of a tensor.
#include "tests/runtime/Support.h"

#include <regex>

namespace kiln::test {
namespace {

using CoverageTest = RuntimeTest;

bool claims(const std::string &report, const std::string &key, const std::string &tensor) {
  return std::regex_search(report.substr(report.find("\"" + key + "\"")),
                           std::regex("^[^\\]]*\"" + tensor + "\""));
}

/// Each is a grid and a body, with `r = program_id(0)`. Whether it writes all of `y` depends on the
/// shape, and the proof should tell exactly.
constexpr std::pair<const char *, const char *> kProvable[] = {
    {"M", "store(y[r, arange(32)], 1.0)"},
    {"4", "store(y[r, arange(64)], 1.0)"},
    {"M", "store(y[r, 1 + arange(64)], 1.0)"},
    {"M", "store(y[M - 1 - r, 31 - arange(32)], 1.0)"},
    {"M", "store(y[r, 2 * arange(32)], 1.0)"},
    {"M", "store(y[r, arange(16)], 1.0)\n    store(y[r, 17 + arange(32)], 1.0)"},
    {"M", "store(y[r, arange(16)], 1.0)\n    store(y[r, 16 + arange(16)], 1.0)"},
    {"M", "store(y[r, arange(64)], 1.0, mask=arange(64) < 32)"},
    {"M", "store(y[r, arange(64)], 1.0, mask=arange(64) >= N // 33)"},
    {"64", "store(y[r, r], 1.0)"},
    {"M, cdiv(N, 16)", "store(y[r, program_id(1) * 16 + arange(16)], 1.0)"},
    {"M, N // 16", "store(y[r, program_id(1) * 16 + arange(16)], 1.0)"},
    {"M * 2", "store(y[r // 2, r % 2 * 16 + arange(16)], 1.0)"},
    {"M", "i = r * 32 + arange(32)\n    store(y[i // N, i % N], 1.0)"},
    {"M", "for c in range(0, N - 15, 16):\n        store(y[r, c + arange(16)], 1.0)"},
    {"M", "for c in range(0, N, 32):\n        store(y[r, c + arange(16)], 1.0)"},
    {"M", "for c in range(r, 4):\n        store(y[r, arange(64)], 1.0)"},
    {"2", "for m in range(r, M, 2):\n        store(y[m, arange(32)], 1.0)"},
    {"M // 2",
     "for m in range(2 * r, minimum(M, 2 * r + 2)):\n        store(y[m, arange(64)], 1.0)"},
    {"M", "if r >= 4:\n        return\n    store(y[r, arange(64)], 1.0)"},
    {"M", "if load(x[r]) > 0.0:\n        store(y[r, arange(64)], 1.0)"},
    {"M", "if load(x[r]) > 0.0:\n        store(y[r, arange(32)], 1.0)\n        return\n"
          "    store(y[r, arange(32)], 1.0)"},
    {"M", "if load(x[0]) > 0.0:\n        store(y[r, arange(64)], 1.0)\n    else:\n"
          "        store(y[r, arange(64)], 1.0, mask=r < 0)"},
};

/// These write all of `y` for some data, so no claim may be made.
constexpr const char *kUnprovable[] = {
    "store(y[r + i64(load(x[r])), arange(64)], 1.0)",
    "store(y[r, arange(64)], 1.0, mask=load(x[r]) == 0.0)",
    "for c in range(64 - i64(load(x[r]))):\n        store(y[r, c], 1.0)",
    ("if load(x[r]) > 0.0:\n        store(y[r, arange(64)], 1.0)\n    else:\n"
     "        store(y[M - 1 - r, arange(64)], 1.0)"),
};

Kernel kernelWith(const std::string &grid, const std::string &body) {
  return kernelFrom("kernel k(x: f32[M], out y: f32[M, N]):\n    grid(" + grid +
                        ")\n    r = program_id(0)\n    " + body + "\n",
                    {.warps = 1, .fixedExtents = {"M", "N"}});
}

TEST_F(CoverageTest, AgreesWithWhatALaunchWrites) {
  const Array<float> x(8);
  for (const auto &[grid, body] : kProvable) {
    const Kernel kernel = kernelWith(grid, body);
    for (const Shape &shape : {Shape(4, 32), Shape(5, 33), Shape(2, 1)}) {
      const Array<float> y(shape.elements());
      const std::vector<Argument> arguments = {x.view({shape[0]}), y.view(shape)};
      kernel.launch(arguments);
      const bool isWhole = ::testing::Value(y.read(), Each(1));
      const bool isClaimed =
          claims(kernel.compile(arguments, {Emit::Report, "cpu"}), "writes_all_of", "y");
      // One column is whole by luck under many patterns, which need no proof.
      EXPECT_TRUE(isClaimed == isWhole || (isWhole && shape[1] == 1))
          << body << "\nis whole: " << isWhole << ", with N = " << shape[1];
    }
  }
}

TEST_F(CoverageTest, ClaimsNothingThatDataDecides) {
  for (const char *body : kUnprovable) {
    const std::string report =
        kernelWith("M", body).compile({{"M", 4}, {"N", 32}}, {Emit::Report, "cpu"});
    EXPECT_FALSE(claims(report, "writes_all_of", "y")) << body;
    EXPECT_TRUE(claims(report, "reads_all_of", "x")) << body;
  }
}

TEST_F(CoverageTest, ProvesThatTheLibraryTouchesItsMatricesWhole) {
  for (const std::string &name : libraryModules()) {
    const Module module = Module::fromLibrary(name);
    for (const std::string &kernelName : module.kernelNames()) {
      const std::vector<std::string> extents = module.kernel(kernelName).extentNames();
      // These pass over some columns of their small tables, or gather a few rows.
      if (kernelName == "merge" || kernelName == "finish" || kernelName == "accept" ||
          kernelName == "pick")
        continue;
      const Kernel kernel = module.kernel(kernelName, {.fixedExtents = extents});
      std::vector<Argument> sizes;
      sizes.reserve(extents.size());
      for (const std::string &extent : extents)
        sizes.emplace_back(extent, extent == "V" ? 50257 : extent == "M" ? 37 : 96);
      const std::string report = kernel.compile(sizes, {Emit::Report, "cpu"});
      for (const TensorInfo &tensor : kernel.tensors(sizes)) {
        const char *key = tensor.kind == Parameter::Kind::In ? "reads_all_of" : "writes_all_of";
        EXPECT_TRUE(tensor.shape.elements() < 1000 || claims(report, key, tensor.name))
            << name << "." << kernelName << ": " << tensor.name;
      }
    }
  }
}

} // namespace
} // namespace kiln::test

// The report names the cause of each narrow access, and its advice widens the access.
#include "tests/runtime/Support.h"

#include <regex>

namespace kiln::test {
namespace {

/// A kernel, and how its tensor `x` is passed. `body` may use `row` and `i = arange(1024)`.
struct Attempt {
  std::string body = "store(y[row, i], load(x[row, i]))";
  std::string parameters = "x: f32[M, N], out y: f32[M, 1024]";
  Shape shape = {8, 4096};
  Shape strides = {4096, 1};
  int64_t offset = 0;
  int warps = 0;
};

struct Case {
  const char *name;
  Attempt narrow;
  const char *cause;
  const char *remedy;
  Attempt wide; ///< After following it.
};

Attempt loading(const std::string &value, const std::string &more = "") {
  return {"store(y[row, i], " + value + ")", "x: f32[M, N], out y: f32[M, 1024]" + more};
}

Attempt storing(const std::string &body, const std::string &parameters = "out x: f32[M, N]",
                const Shape &shape = {8, 4096}, const Shape &strides = {4096, 1}) {
  return {body, parameters, shape, strides};
}

constexpr const char *kFill = "store(x[row, i], 1.0)";
constexpr const char *kPeaks = "store(x[i], sum(load(w[i[:, None], arange(4)[None, :]]), axis=1))";

const Case kCases[] = {
    {"OddStride",
     {.strides = {4097, 1}},
     "x.stride(0) is not known to be a multiple of 4",
     "pad the rows of x to a multiple of 4",
     {.strides = {4100, 1}}},
    {"InnerOddStride",
     storing("store(x[row, row, i], 1.0)", "out x: f32[M, H, N]", {8, 4, 1025}, {4100, 1025, 1}),
     "x.stride(1) is not known", "pad the rows",
     storing("store(x[row, row, i], 1.0)", "out x: f32[M, H, N]", {8, 4, 1025}, {4112, 1028, 1})},
    {"ConstantOddStride", storing(kFill, "out x: f32[M, 1026]", {8, 1026}, {1026, 1}),
     "x.stride(0) is 1026", "pad the axes after axis 0",
     storing(kFill, "out x: f32[M, 1028]", {8, 1028}, {1028, 1})},
    {"NoUnitStride",
     {.strides = {8192, 2}},
     "x.stride(1) is not known to be 1",
     "pass a contiguous x",
     {}},
    {"ColumnMajor", {.strides = {1, 8}}, "only axis 0 has a stride of 1", "lay x out", {}},
    {"Address", {.offset = 1}, "the address of x is not known", "16-byte aligned", {.offset = 4}},
    {"Offset", loading("load(x[row, start + i])", ", start: i64"), "not known to start at",
     "start // 4 * 4", loading("load(x[row, start // 4 * 4 + i])", ", start: i64")},
    {"Extent", storing(kFill, "out x: f32[M, N]", {8, 1001}), "as N is not known to be a multiple",
     "make N a multiple of 16", storing(kFill, "out x: f32[M, N]", {8, 1008})},
    {"ComputedExtent", storing(kFill, "out x: f32[M, N // 32], w: f32[M, N]", {8, 128}),
     "as N // 32 is not known", "declare 'const N: i64'",
     storing(kFill, "out x: f32[M, N // 32], w: f32[M, N], const N: i64", {8, 128})},
    {"Batch", storing(kPeaks, "w: f32[M, N], out x: f32[M]", {8}, {1}),
     "so that a new M needs no compile", "declare 'const M: i64'",
     storing(kPeaks, "w: f32[M, N], out x: f32[M], const M: i64", {8}, {1})},
    {"Mask", storing("store(x[row, i], 1.0, mask=i < n)", "out x: f32[M, N], n: i64"),
     "its mask may change within a run of 4", "written as a multiple of 4",
     storing("store(x[row, i], 1.0, mask=i < n // 4 * 4)", "out x: f32[M, N], n: i64")},
    {"PatternedMask", loading("load(x[row, i], mask=i % 3 == 0)"), "its mask may change",
     "choose the values with where", loading("where(i % 3 == 0, load(x[row, i]), 0.0)")},
    {"Gather", loading("load(x[row, load(w[i])])", ", w: i64[1024]"), "it is a gather",
     "index[:, None] * 4 + arange(4)[None, :]",
     loading(
         "reshape(load(x[row, load(w[arange(256)])[:, None] * 4 + arange(4)[None, :]]), [1024])",
         ", w: i64[1024]")},
    {"Permutation", loading("load(x[row, i ^ 1])"), "is not known to rise by 1",
     "reorder values with take", loading("take(load(x[row, i]), i ^ 1)")},
    {"Clamp",
     loading("load(x[row, minimum(i, N - 1)])"),
     "is not known to rise by 1",
     "leave bounds to the mask",
     {}},
    {"Reversal", loading("load(x[row, 1023 - i])"), "steps by -1", "reverse the values with take",
     loading("take(load(x[row, i]), 1023 - i)")},
    {"SteppedLoad", loading("load(x[row, 2 * i])"), "steps by 2", "load the whole range",
     loading("reshape(load(x[row, arange(2048)]), [1024, 2])[:, 0]")},
    {"SteppedStore", storing("store(x[row, 2 * i], 1.0)"), "steps by 2", "the elements between",
     storing("store(x[row, 2 * i], 1.0)\n    store(x[row, 2 * i + 1], 0.0)")},
    {"Column", storing("store(x[i, 0], 1.0)"), "the tile takes 1 element along it",
     "index axis 1 with arange(4)", storing("store(x[i[:, None], arange(4)[None, :]], 1.0)")},
    {"ShortTile", storing("store(x[row, arange(2)], 1.0)"), "its tile has only 2 elements",
     "at least 4", storing("store(x[row, arange(128)], 1.0)")},
    {"TooManyWarps",
     {.body = "store(y[row, i], exp(load(x[row, i])))", .warps = 32},
     "too small to give each of 1024 threads 4 elements",
     "write schedule(warps=8)",
     {.body = "store(y[row, i], exp(load(x[row, i])))", .warps = 8}},
    {"NarrowPartner",
     storing("store(x[row, i], load(w[row, 1023 - i]))", "w: f32[M, N], out x: f32[M, N]"),
     "its layout suits the load of w at <string>:4", "widen that load first",
     storing("store(x[row, i], take(load(w[row, i]), 1023 - i))",
             "w: f32[M, N], out x: f32[M, N]")},
    {"WiderPartner",
     storing("store(x[row, i], f32(load(w[row, i])))", "w: f64[M, N], out x: f32[M, N]"),
     "its layout suits the load of w", "give x and w elements of one size",
     storing("store(x[row, i], load(w[row, i]))", "w: f32[M, N], out x: f32[M, N]")},
};

struct Access {
  int bytes;
  std::string note, remedy;
};

class AdviceTest : public RuntimeTest, public ::testing::WithParamInterface<Case> {
protected:
  /// Of `x`, those for full tiles first.
  std::vector<Access> accessesOf(const Attempt &attempt) const {
    const Kernel kernel =
        kernelFrom("kernel k(" + attempt.parameters + "):\n    grid(M)\n" +
                       "    row, i = program_id(0), arange(1024)\n    " + attempt.body + "\n",
                   {.warps = attempt.warps, .schedule = "pack=1"});
    std::vector<Argument> arguments = {
        {"x", memory.view(attempt.shape, attempt.strides, attempt.offset)}};
    if (attempt.parameters.find("w: f32[M, N]") != std::string::npos)
      arguments.emplace_back("N", 4096);
    const std::string report = kernel.compile(arguments, {Emit::Report, "cpu"});

    static const std::regex kEntry(
        R"re("bytes": (\d+),[^}]*"note": "(.*)",[^}]*"remedy": "(.*)",[^}]*"tensor": "x")re");
    std::vector<Access> accesses;
    for (std::sregex_iterator at(report.begin(), report.end(), kEntry), end; at != end; ++at)
      accesses.push_back({std::stoi((*at)[1]), (*at)[2], (*at)[3]});
    return accesses;
  }

  Array<float> memory{16}; // Compiling reads no element.
};

TEST_P(AdviceTest, NamesTheCauseAndWidensTheAccess) {
  const Case &tried = GetParam();
  const std::vector<Access> before = accessesOf(tried.narrow);
  const auto blamed = std::ranges::find_if(before, [&](const Access &access) {
    return ::testing::Value(access.note, HasSubstr(tried.cause));
  });
  ASSERT_NE(blamed, before.end()) << before.at(0).note;
  EXPECT_THAT(blamed->remedy, HasSubstr(tried.remedy));

  // A tail may be gone.
  const std::vector<Access> all = accessesOf(tried.wide);
  const Access &after = all.at(std::min<size_t>(blamed - before.begin(), all.size() - 1));
  EXPECT_EQ(after.bytes, 16) << after.note;
  EXPECT_EQ(after.note, "");
}

INSTANTIATE_TEST_SUITE_P(, AdviceTest, ::testing::ValuesIn(kCases),
                         [](const auto &each) { return each.param.name; });

} // namespace
} // namespace kiln::test

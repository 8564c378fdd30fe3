// Records, which go wherever tuples do.

#include "tests/language/Snippet.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

namespace kiln::test {
namespace {

TEST(Record, IsMadeByPositionOrNameAndReadByName) {
  EXPECT_TRUE(gives(R"(
def main(zero):
    a = Moments(zero + 1, 2.5, weighted=arange(2))
    b = Moments(weighted=4, top=5, total=6)
    return a.top, a.total, a.weighted, b.top, b.total, b.weighted, len(Nothing())
record Moments(
    top, total,  # Declarations come in any order.
    weighted,
)
record Nothing()
)",
                    {1, 2.5, 0, 1, 5, 6, 4, 0}));
}

TEST(Record, IsATuple) {
  EXPECT_TRUE(gives(R"(
record Point(x, y)
record Size(rows, columns)
def main(zero):
    p = Point(zero + 3, 4)
    x, y = p
    total = 0
    for i in unroll(len(p)):
        total += p[i]
    tile = full(Size(2, 1), 7, i32)
    facts = Point(1, 2) == (1, 2), Point(1, 2) != Size(1, 2), 2 in Point(1, 2), has(p), Point == Size
    return (x, y, p[-1], total, sum(tile, axis=Size(0, 1))) + p + p[1:] + facts
)",
                    {3, 4, 4, 7, 14, 3, 4, 4, 1, 0, 1, 1, 0}));
}

TEST(Record, HoldsAnythingAndPassesThroughCalls) {
  EXPECT_TRUE(gives(R"(
record Box(shape, dtype)
record Job(step, box, missing)
const UNIT = Box([2], dtype=i32)
const TYPED = Box(i32(5), UNIT)
def double(v): return v * 2
def run(job, box=UNIT):
    return Box(job.step(full(job.box.shape, 3, box.dtype)), has(job.missing))
def build(kind, v): return kind(v, v + 1)
def main(zero):
    result = run(Job(double, TYPED.dtype, None))
    _, (shape, _), _ = Job(0, UNIT, 0)
    return result.shape, result.dtype, shape[0], TYPED.shape, build(Box, zero).dtype
)",
                    {6, 6, 0, 2, 5, 1}));
}

TEST(Record, KeepsItsNamesThroughBranchesAndLoops) {
  EXPECT_TRUE(gives(R"(
record Pair(a, b)
record Walk(pair, steps)
def ordered(a, b):
    if a > b:
        return Pair(b, a)
    return Pair(a, b)
def first_past(limit):
    p = Pair(0, 1)
    while True:
        if p.b > limit:
            return p
        p = Pair(p.b, p.a + p.b)
def main(zero):
    walk = Walk(Pair(zeros([2], i64), 0.5), 0)
    for i in range(zero + 10):
        if i == 1:
            continue
        walk = Walk(Pair(walk.pair.a + i * arange(2), walk.pair.b * 2.0), walk.steps + 1)
        if walk.steps == 3:
            break
    if zero == 0:
        chosen = Pair(1, 2)
    else:
        chosen = Pair(3, 4)
    other = Pair(5, 6) if zero != 0 else Pair(7, 8)
    return (walk.pair.a, walk.pair.b, walk.steps, chosen.b, other.a, ordered(zero + 9, zero).b,
            first_past(zero + 20).a)
)",
                    {0, 5, 4, 3, 2, 7, 9, 13}));
}

TEST(Record, GivesItsNamesToAPlainTupleThatItMeets) {
  EXPECT_TRUE(gives(R"(
record Pair(a, b)
def main(zero):
    first = (1, 2) if zero == 0 else Pair(3, 4)
    second = Pair(5, 6) if zero != 0 else (7, 8)
    named, plain, unchanged = Pair(0, Pair(0, 1)), (0, 10), (zero, zero + 1)
    for i in range(zero + 3):
        named = named.a + 1, (i, named.b.b * 2)
        plain = Pair(plain[0] + 1, plain[1])
        unchanged = Pair(unchanged[0], unchanged[1])
    return first.b, second.a, named.a, named.b.a, named.b.b, plain.a, plain.b, unchanged.b
)",
                    {2, 7, 3, 2, 8, 3, 10, 1}));
}

TEST(Record, IsReducedAndScanned) {
  EXPECT_TRUE(gives(R"(
record Best(value, index)
record Affine(gain, offset)
def better(a, b):
    if a.value > b.value or (a.value == b.value and a.index < b.index):
        return a
    return b
def follow(first, second):
    return first.gain * second.gain, first.offset * second.gain + second.offset
def main(zero):
    i = arange(4) + zero
    best = reduce(better, Best(i * 3 % 4, i))
    steps = scan(follow, Affine(gain=i + 1, offset=i))
    return best.value, best.index, steps.gain, steps.offset
)",
                    {3, 1, 1, 2, 6, 24, 0, 1, 5, 23}));
}

TEST(Record, ServesSignaturesHeadersAndIndices) {
  Outputs outputs =
      runSource(R"(
record Size(rows, columns)
const TILE = Size(2, 4)
def tiles(size): return Size(cdiv(size.rows, TILE.rows), cdiv(size.columns, TILE.columns))
kernel k(x: i32[M, N], out y: i32[tiles(Size(M, N)).rows, Size(M, N + 3).columns // TILE.columns],
         const GAIN = TILE.columns):
    count = tiles(Size(M, N))
    require count.rows > 0
    grid(count.rows, count.columns)
    at = Size(program_id(0), program_id(1))
    store(y[at], load(x[at.rows * TILE.rows, at.columns * TILE.columns]) * GAIN)
)",
                {{"x", Array(DType::I32, {3, 5}, {1, 0, 0, 0, 2, 0, 0, 0, 0, 0, 3, 0, 0, 0, 4})}});
  EXPECT_EQ(outputs.at("y").shape, std::vector<int64_t>({2, 2}));
  EXPECT_EQ(outputs.at("y").values(), Values({4, 8, 12, 16}));
}

TEST(Record, IsImported) {
  std::string folder = testing::TempDir() + "kiln-records-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  std::ofstream(folder + "/shapes.kiln") << R"(
record Size(rows, columns)
record _Secret(area)
def measure(size): return _Secret(size.rows * size.columns)
def square(side): return Size(side, side)
)";
  Module module = Module::fromString(R"(
import shapes
kernel k(out y: i64[2], n: i64):
    grid(1)
    size = shapes.Size(n, columns=5) if n > 0 else shapes.square(n)
    store(y[0], size.columns)
    store(y[1], shapes.measure(size).area)
)",
                                     folder + "/main.kiln");
  std::filesystem::remove_all(folder);
  EXPECT_EQ(run(module, "", {{"n", 3}}).at("y").values(), Values({5, 15}));
}

TEST(Record, IsAKeywordOnlyWhereItOpensADeclaration) {
  EXPECT_TRUE(gives(R"(
record record(record)
record sum(of)
def main(zero):
    made = record(record=zero + 1)
    record = made.record
    record += sum(2).of
    return (record,)
)",
                    {3}));
}

TEST(Record, PrintsWithItsNames) {
  Kernel kernel = Module::fromString(R"(
record Span(low, high)
kernel k(n: i32):
    grid(1)
    print(Span(n, Span(2.5, (n, f32))))
)")
                      .kernel();
  testing::internal::CaptureStdout();
  kernel.launch({-1});
  EXPECT_EQ(testing::internal::GetCapturedStdout(),
            "program (0): Span(low=-1, high=Span(low=2.5, high=(-1, f32)))\n");
}

} // namespace
} // namespace kiln::test

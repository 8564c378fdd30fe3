// Accesses that are moved in wider pieces than the kernel wrote them in: at every misalignment,
// under masks that end anywhere, and where loads overlap.

#include "tests/language/Snippet.h"

namespace kiln::test {
namespace {

/// Exact in every type that is tested, and different from its neighbours and from the fillers.
double valueAt(int64_t index) { return static_cast<double>(index % 101 + 1); }

Array ramp(DType dtype, std::vector<int64_t> shape) {
  Array array(dtype, std::move(shape));
  for (int64_t i = 0; i < std::ssize(array.bits); ++i)
    array.set(i, valueAt(i));
  return array;
}

/// The sum over axes 0 and 2 gains from a layout with long runs, so the accesses are wide.
constexpr const char *kMoveRange = R"(
kernel k[T: (u8, bf16, f32)](
    x: T[N], inout y: T[N], out sums: f32[64], source: i32, target: i32, low: i32, high: i32,
    hole: i32, const HOLED: bool, const RUN: i64,
):
    grid(1)
    i = reshape(arange(4 * 64 * RUN), [4, 64, RUN])
    is_wanted = (i >= i64(low)) & (i <= i64(high))
    if HOLED:
        is_wanted = is_wanted & (i != i64(hole))
    value = load(x[i64(source) + i], mask=is_wanted, other=120)
    store(y[i64(target) + i], value, mask=is_wanted)
    store(sums[arange(64)], sum(f32(value), axis=(0, 2)))
)";

struct Move {
  int64_t source, target, low, high, hole;
};

TEST(WideAccesses, MoveJustTheWantedElementsAtEveryMisalignment) {
  const Module module = Module::fromString(kMoveRange);
  for (const auto &[dtype, length] :
       {std::pair{DType::U8, 16}, {DType::U8, 8}, {DType::BF16, 8}, {DType::F32, 4}})
    for (const bool isHoled : {false, true}) {
      const int64_t tile = 4 * 64 * length, extent = tile + 9;
      for (int64_t shift = 0; shift <= length; ++shift)
        for (const Move move :
             {Move{shift, length - shift, 0, tile, -1},
              Move{-shift, shift - 3, shift, tile - 1 - 3 * shift, 32 * length + shift},
              Move{3, shift, 64 * length + 1, 64 * length + shift, 0}}) {
          Values y(extent, 125), sums(64);
          for (int64_t i = 0; i < tile; ++i) {
            const bool isWanted = move.low <= i && i <= move.high && !(isHoled && i == move.hole);
            const int64_t from = move.source + i, to = move.target + i;
            const double value = isWanted && 0 <= from && from < extent ? valueAt(from) : 120;
            sums[i / length % 64] += value;
            if (isWanted && 0 <= to && to < extent)
              y[to] = value;
          }
          const Call call = {{"x", ramp(dtype, {extent})},
                             {"y", Array(dtype, {extent}, {125})},
                             {"source", move.source},
                             {"target", move.target},
                             {"low", move.low},
                             {"high", move.high},
                             {"hole", move.hole},
                             {"HOLED", isHoled},
                             {"RUN", length}};
          const Outputs outputs =
              run(module, "k", call, {.warps = isHoled ? 2 : 1, .checked = true});
          ASSERT_EQ(outputs.at("y").values(), y) << "runs of " << length << ", shift " << shift;
          ASSERT_EQ(outputs.at("sums").values(), sums)
              << "runs of " << length << ", shift " << shift;
        }
    }
}

/// A lane writes its neighbour's elements, which that neighbour must have read by then.
TEST(WideAccesses, UpdateRowsOfAnyWidthInPlace) {
  const Module module = Module::fromString(R"(
kernel k(x: bf16[M, N], out y: bf16[M, N]):
    inplace(y, x)
    grid(cdiv(N, 1024), cdiv(M, 4))
    rows = program_id(1) * 4 + arange(4)[:, None]
    cols = program_id(0) * 1024 + arange(1024)[None, :]
    store(y[rows, cols], bf16(-f32(load(x[rows, cols]))))
)");
  for (const int64_t width : {1, 7, 197, 1000, 1025, 2055})
    for (const Layout layout : {Layout::Contiguous, Layout::Padded}) {
      const Array x = ramp(DType::BF16, {9, width});
      Values negated = x.values();
      for (double &value : negated)
        value = -value;
      const How how{.layout = layout, .warps = 1, .checked = true, .inPlace = {{"y", "x"}}};
      EXPECT_EQ(run(module, "k", {{"x", x}}, how).at("y").values(), negated) << width;
    }
}

/// The span ends between two chunks for some counts of blocks, and within one for others.
TEST(WideAccesses, ReadBlocksOfBytesWithinTheirSpan) {
  const Module module = Module::fromString(R"(
kernel k(w: u8[H, B, 34], out y: i32[H, B]):
    grid(H)
    row, b = program_id(0), arange(32)[:, None]
    scale = i32(bitcast(load(w[row, b, arange(2)[None, :]]), u16))
    codes = i32(load(w[row, b, 2 + arange(32)[None, :]]))
    store(y[row, arange(32)], sum(codes * scale, axis=1))
)");
  for (const int64_t blocks : {1, 3, 16, 32}) {
    Values expected;
    for (int64_t first = 0; first < 3 * blocks * 34; first += 34) {
      double &total = expected.emplace_back(0);
      for (int64_t at = first + 2; at < first + 34; ++at)
        total += valueAt(at) * (valueAt(first) + 256 * valueAt(first + 1));
    }
    const Call call = {{"w", ramp(DType::U8, {3, blocks, 34})}};
    EXPECT_EQ(run(module, "k", call, {.checked = true}).at("y").values(), expected) << blocks;
  }
}

TEST(OverlappingLoads, GiveWhatEachWouldAlone) {
  const Module module = Module::fromString(R"(
kernel k[T: (u8, bf16, f32)](x: T[H, N], out y: T[7, H, N]):
    grid(cdiv(N, 256), cdiv(H, 4))
    rows = program_id(1) * 4 + arange(4)[:, None]
    cols = program_id(0) * 256 + arange(256)[None, :]
    shifts = (1, -3, 0, -4, 2, 40, 43)
    for j in unroll(7):
        at = cols + shifts[j]
        store(y[j, rows, cols], load(x[rows - 1, at], mask=(at >= 0) & (rows - 1 < H), other=120))
)");
  constexpr int64_t kHeight = 6;
  for (const DType dtype : {DType::U8, DType::BF16, DType::F32})
    for (const int64_t width : {3, 301, 800}) {
      Values expected;
      for (const int64_t shift : {1, -3, 0, -4, 2, 40, 43})
        for (int64_t row = -1; row < kHeight - 1; ++row)
          for (int64_t at = shift; at < width + shift; ++at)
            expected.push_back(row >= 0 && 0 <= at && at < width ? valueAt(row * width + at) : 120);
      EXPECT_EQ(run(module, "k", {{"x", ramp(dtype, {kHeight, width})}}).at("y").values(), expected)
          << width;
    }
}

// The body of each row lies misaligned in the shared memory where the two stores are merged.
TEST(WideAccesses, MergeAHeadOfAnyLengthWithItsBody) {
  const Module module = Module::fromString(R"(
kernel k[T: (u8, bf16, f32)](x: T[32, 64], out y: T[32, 64 + HEAD], const HEAD: i64):
    grid(1)
    rows, cols, first = arange(32)[:, None], arange(64)[None, :], arange(HEAD)[None, :]
    body, head = load(x[rows, cols]), load(x[rows, first])
    store(y[rows, cols + HEAD], body)
    store(y[rows, first], head)
)");
  for (const DType dtype : {DType::U8, DType::BF16, DType::F32})
    for (const int64_t head : {1, 2, 4}) {
      Values expected;
      for (int64_t row = 0; row < 32; ++row)
        for (int64_t col = 0; col < head + 64; ++col)
          expected.push_back(valueAt(row * 64 + (col < head ? col : col - head)));
      const Call call = {{"x", ramp(dtype, {32, 64})}, {"HEAD", head}};
      EXPECT_EQ(run(module, "k", call, {.checked = true}).at("y").values(), expected) << head;
    }
}

} // namespace
} // namespace kiln::test

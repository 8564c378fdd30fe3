// A view may span memory that is not mapped, as a growing cache does. A load that wants none of
// that memory must not touch it.

#include "tests/runtime/Support.h"

#include <sys/mman.h>
#include <unistd.h>

namespace kiln::test {
namespace {

constexpr const char *kSource = R"(
kernel between[T: (i8, i16, i32, i64)](x: T[N], out y: T[1024], start: i64, low: i64, high: i64):
    grid(1)
    i = start + arange(1024)
    store(y[arange(1024)], load(x[i], mask=(low <= i) & (i < high), other=-1))

kernel pairs[T: (i8, i16, i32, i64)](x: T[N], out y: T[1024], start: i64, low: i64, high: i64):
    grid(1)
    j = 2 * arange(512)
    is_wanted = (low <= start + j) & (start + j + 1 < high)
    first, second = load(x[start + j], mask=is_wanted), load(x[start + j + 1], mask=is_wanted)
    store(y[j], where(is_wanted, first, -1))
    store(y[j + 1], where(is_wanted, second, -1))

kernel looped[T: (i8, i16, i32, i64)](x: T[N], out y: T[1024], start: i64, stop: i64):
    grid(1)
    last = zeros([1024], T)
    for at in range(start, stop, 1024):
        last = load(x[at + arange(1024)])
    store(y[arange(1024)], last)
)";

/// A view of three stretches of memory, of which only the middle one can be read.
template <typename T>
class Unmapped : public RuntimeTest {
protected:
  Unmapped() {
    mprotect(elements + low, stretchBytes, PROT_READ | PROT_WRITE);
    for (int64_t i = low; i < high; ++i)
      elements[i] = valueAt(i);
  }
  ~Unmapped() override { munmap(elements, 3 * stretchBytes); }

  static T valueAt(int64_t index) { return static_cast<T>(index % 101); }
  Tensor view() const { return {elements, {3 * low}, Device::cpu()}; }

  static constexpr int64_t kTile = 1024;
  /// Enough starts for every misalignment.
  static constexpr int64_t kShifts = 16 / sizeof(T) + 1;

  const size_t stretchBytes = 8 * sysconf(_SC_PAGESIZE);
  const int64_t low = static_cast<int64_t>(stretchBytes / sizeof(T));
  const int64_t high = 2 * low;
  T *const elements = static_cast<T *>(
      mmap(nullptr, 3 * stretchBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const Module module = Module::fromString(kSource);
  const Array<T> y{kTile};
};

using Integers = ::testing::Types<int8_t, int16_t, int32_t, int64_t>;
TYPED_TEST_SUITE(Unmapped, Integers, );

TYPED_TEST(Unmapped, MemoryIsNotReadWhereAMaskExcludesIt) {
  using T = TypeParam;
  const int64_t low = this->low, high = this->high, tile = this->kTile;
  for (const int64_t run : {1, 2}) {
    const Kernel kernel = this->module.kernel(run == 1 ? "between" : "pairs", {.warps = 1});
    for (const int64_t near : {low - tile, low - 512, low - 8, high - tile, high - 512, high - 8})
      for (int64_t start = near; start < near + this->kShifts; ++start) {
        std::vector<T> expected(tile, -1);
        for (int64_t at = 0; at < tile; ++at)
          if (const int64_t first = start + at - at % run; low <= first && first + run <= high)
            expected[at] = this->valueAt(start + at);
        kernel.launch({this->view(), this->y.view({tile}), start, low, high});
        ASSERT_EQ(this->y.read(), expected) << "runs of " << run << " from " << start;
      }
  }
}

TYPED_TEST(Unmapped, MemoryIsNotReadPastALoopsLastTile) {
  const int64_t tile = this->kTile;
  for (const bool prefetch : {false, true}) {
    const Kernel kernel =
        this->module.kernel("looped", {.warps = 1, .unroll = 2, .prefetch = prefetch});
    for (int64_t stop = this->high; stop > this->high - this->kShifts; --stop) {
      std::vector<TypeParam> expected;
      for (int64_t i = stop - tile; i < stop; ++i)
        expected.push_back(this->valueAt(i));
      kernel.launch({this->view(), this->y.view({tile}), stop - 3 * tile, stop});
      ASSERT_EQ(this->y.read(), expected) << "up to " << stop;
    }
  }
}

} // namespace
} // namespace kiln::test

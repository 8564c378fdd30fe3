// Operands for the tests of `dot`, in each way that they can lie in memory, and a kernel for them.
#pragma once

#include "tests/random/Memory.h"
#include "tests/random/Products.h"
#include "tests/runtime/Support.h"

namespace kiln::test {

using fuzz::Element;
using fuzz::Tile;
using Fill = fuzz::TensorParameter::Fill;

inline constexpr const char *kMatmulSource = R"(
kernel matmul[T: (bf16, f16, f32, i8), S: (f32, i32)](
    a: T[M, K], b: T[K, N], out c: S[M, N], const BM = 128, const BN = 128, const BK = 64,
):
    grid(cdiv(M, BM), cdiv(N, BN))
    rows = program_id(0) * BM + arange(BM)[:, None]
    cols = program_id(1) * BN + arange(BN)[None, :]
    total = zeros([BM, BN], S)
    for start in range(0, K, BK):
        k = start + arange(BK)
        total = dot(load(a[rows, k[None, :]]), load(b[k[:, None], cols]), total)
    store(c[rows, cols], total)
)";

enum class Order : uint8_t {
  Rows,     ///< Each starts at a multiple of 16 bytes.
  Columns,  ///< Likewise.
  Odd,      ///< By rows that start anywhere.
  Reversed, ///< As `Rows`, with the last first.
};

Tile randomTile(Element element, int64_t rows, int64_t columns, Fill fill, uint64_t seed);
Tile tileOf(Element element, int64_t rows, int64_t columns, const std::vector<double> &values);
Tile zerosOfProduct(const Tile &a, const Tile &b);

/// A tile on a device. Its buffer ends with its last element, and its gaps have every bit set,
/// which is NaN.
class Matrix {
public:
  Matrix(const Tile &tile, Order order, Device device);

  Tensor view() const;
  /// Whether it holds these bits, with all NaNs as one, and its gaps are as they were.
  ::testing::AssertionResult holds(const Tile &expected) const;

private:
  fuzz::Bytes bytesWith(const Tile &tile) const;

  fuzz::Placement place;
  Buffer buffer;
};

/// A test that knows which tensor cores its device has, or stands in for.
class ProductTest : public DeviceTest {
protected:
  Tile reference(const Tile &a, const Tile &b) const;

  /// Whether `matmul` gives the reference's bits. The CPU also makes a checked run.
  ::testing::AssertionResult multiplies(const Tile &a, const Tile &b, std::array<Order, 3> orders,
                                        std::vector<Argument> tile = {},
                                        const std::string &schedule = {}) const;
};

} // namespace kiln::test

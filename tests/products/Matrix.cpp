#include "tests/products/Matrix.h"

#include "tests/random/Runner.h"

namespace kiln::test {
namespace {

fuzz::Placement placementOf(const fuzz::Type &type, Order order) {
  const int64_t rows = type.shape[0], columns = type.shape[1], chunk = 16 / bytesOf(type.element);
  const auto padded = [&](int64_t length) { return (length / chunk + 1) * chunk; };
  switch (order) {
  case Order::Rows:
    return {"", type.element, type.shape, {padded(columns), 1}, chunk};
  case Order::Columns:
    return {"", type.element, type.shape, {1, padded(rows)}, chunk};
  case Order::Odd:
    return {"", type.element, type.shape, {columns + 1 + columns % 2, 1}, 1};
  case Order::Reversed:
    break;
  }
  return {"", type.element, type.shape, {-padded(columns), 1}, rows * padded(columns)};
}

size_t bytesFor(const fuzz::Placement &place) {
  int64_t last = place.origin;
  place.forEachPosition([&](int64_t position) { last = std::max(last, position); });
  return (last + 1) * bytesOf(place.element);
}

} // namespace

Tile randomTile(Element element, int64_t rows, int64_t columns, Fill fill, uint64_t seed) {
  fuzz::Random random(seed);
  Tile tile{{element, {rows, columns}}, std::vector<fuzz::Bits>(rows * columns)};
  for (fuzz::Bits &bits : tile.elements)
    bits = fuzz::randomElement(random, element, fill);
  return tile;
}

Tile tileOf(Element element, int64_t rows, int64_t columns, const std::vector<double> &values) {
  Tile tile{{element, {rows, columns}}, {}};
  for (int64_t at = 0; at < rows * columns; ++at)
    tile.elements.push_back(encode(element, values[at % values.size()]));
  return tile;
}

Tile zerosOfProduct(const Tile &a, const Tile &b) {
  return tileOf(a.type.element == Element::I8 ? Element::I32 : Element::F32, a.type.shape[0],
                b.type.shape[1], {0});
}

Matrix::Matrix(const Tile &tile, Order order, Device device)
    : place(placementOf(tile.type, order)), buffer(device, bytesFor(place)) {
  buffer.write(bytesWith(tile).data(), buffer.size());
}

fuzz::Bytes Matrix::bytesWith(const Tile &tile) const {
  fuzz::Bytes bytes(buffer.size(), 0xff);
  auto element = tile.elements.begin();
  place.forEachPosition([&](int64_t at) { writeElement(bytes, place.element, at, *element++); });
  return bytes;
}

Tensor Matrix::view() const {
  return {static_cast<char *>(buffer.data()) + place.origin * bytesOf(place.element),
          *parseDType(spelling(place.element)), place.shape, place.strides, buffer.device()};
}

::testing::AssertionResult Matrix::holds(const Tile &expected) const {
  fuzz::Bytes bytes(buffer.size());
  buffer.device().synchronize();
  buffer.read(bytes.data(), bytes.size());
  Tile found{expected.type, {}};
  place.forEachPosition(
      [&](int64_t at) { found.elements.push_back(readElement(bytes, place.element, at)); });
  for (size_t at = 0; at < found.elements.size(); ++at) {
    const fuzz::Bits is = found.elements[at], wanted = expected.elements[at];
    if (is != wanted && !(isNan(place.element, is) && isNan(place.element, wanted)))
      return ::testing::AssertionFailure()
             << "[" << at / place.shape[1] << ", " << at % place.shape[1] << "] has the bits " << is
             << ", and not " << wanted;
  }
  return bytes == bytesWith(found) ? ::testing::AssertionSuccess()
                                   : ::testing::AssertionFailure() << "a gap was written";
}

Tile ProductTest::reference(const Tile &a, const Tile &b) const {
  return multiplyTiles(a, b, zerosOfProduct(a, b),
                       tensorCoreOf(device.isCuda() ? fuzz::Target::Cuda : fuzz::Target::Cpu));
}

::testing::AssertionResult ProductTest::multiplies(const Tile &a, const Tile &b,
                                                   std::array<Order, 3> orders,
                                                   std::vector<Argument> tile,
                                                   const std::string &schedule) const {
  const Kernel kernel = kernelFrom(kMatmulSource, {.schedule = schedule});
  const Tile expected = reference(a, b);
  const Tile stale = tileOf(expected.type.element, a.type.shape[0], b.type.shape[1], {7});
  const Matrix left(a, orders[0], device), right(b, orders[1], device), c(stale, orders[2], device);
  tile.insert(tile.begin(), {left.view(), right.view(), c.view()});
  kernel.launch(tile);
  if (const auto result = c.holds(expected); !result || device.isCuda())
    return result;
  EXPECT_THAT(kernel.launchChecked(tile), ElementsAre());
  return c.holds(expected) << " in a checked run";
}

} // namespace kiln::test

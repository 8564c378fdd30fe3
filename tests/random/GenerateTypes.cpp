// Element types and shapes. Most shapes are the program's home shape, or close to it.
#include "tests/random/Generator.h"

#include <algorithm>
#include <numeric>

namespace kiln::fuzz {

using enum Element;

Element Generator::anyElement() {
  return static_cast<Element>(random.weighted({5, 4, 3, 10, 8, 5, 3, 5, 3, 36, 5, 3, 5, 2, 1, 2}));
}

Element Generator::tensorElement() {
  Element type = random.percent(20) ? random.oneOf({BF16, F16, U8}) : anyElement();
  return type == F4E2M1 ? U8 : type;
}

Element Generator::integerElement() {
  return random.oneOf({I8, I16, I32, I32, I64, I64, U8, U16, U32, U64});
}

Dims Generator::shapeOfCount(int64_t count) {
  Dims shape(1 + random.weighted({36, 40, 18, 6}), 1);
  for (size_t axis = shape.size(); --axis > 0;) {
    int bits = log2Of(count);
    shape[axis] =
        int64_t{1} << std::max(random.between(0, bits), random.between(0, bits / 2 + (bits > 0)));
    count /= shape[axis];
  }
  shape[0] = count;
  return shape;
}

Dims Generator::narrowed(Dims shape) {
  if (!shape.empty())
    shape[random.below(shape.size())] = 1;
  return shape;
}

Dims Generator::anyShape() {
  Dims shape = home;
  switch (random.weighted({55, 7, 8, 6, 7, 8, 9})) {
  case 1:
    return narrowed(shape);
  case 2:
    shape.erase(shape.begin() + random.below(shape.size()));
    return shape;
  case 3:
    random.shuffle(shape);
    return shape;
  case 4:
    return shapeOfCount(countOf(home));
  case 5:
    return shapeOfCount(tileLimit >> random.between(0, log2Of(tileLimit)));
  case 6:
    return {};
  default:
    return shape;
  }
}

Dims Generator::someAxes(size_t rank) {
  Dims axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  random.shuffle(axes);
  axes.resize(random.percent(55) ? 1 : random.between(1, std::ssize(axes)));
  std::ranges::sort(axes);
  return axes;
}

} // namespace kiln::fuzz

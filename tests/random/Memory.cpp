#include "tests/random/Memory.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace kiln::fuzz {
namespace {

/// A multiple of any alignment that the compiler could use.
constexpr int64_t kGuardBytes = 256;

/// Values at the ends of a type's range, and at the ties and limits of casts.
Bits edgeCase(Random &random, Element type) {
  if (random.percent(50)) {
    Bits power =
        Bits{1} << random.oneOf<int64_t>({0, widthOf(type) - 1, random.below(widthOf(type))});
    return wrap(type, (random.percent(50) ? power : -power) + random.between(-1, 1));
  }
  Exact magnitude = random.oneOf<Exact>(
      {0,   0,     INFINITY, NAN,      0.25,   0.5,    1.5,    2.5,    5,       127.5,   255.5,
       464, 61440, 65520,    16777217, 0x1p31, 0x1p32, 0x1p63, 0x1p64, 0x1p-25, 0x1p-127});
  return encode(type, random.percent(50) ? magnitude : -magnitude);
}

/// The least and the greatest power of two that a random float's magnitude is below.
std::pair<int, int> exponentsOf(Element type, TensorParameter::Fill fill) {
  using enum TensorParameter::Fill;
  bool isShort = type == Element::F16; // Of exponent bits.
  switch (fill) {
  case WideExponents:
    return isShort ? std::pair{-24, 12} : std::pair{-30, 30};
  case Subnormal:
    return isShort ? std::pair{-20, -12} : std::pair{-130, -124};
  case Tiny:
    return isShort ? std::pair{-16, -8} : std::pair{-72, -64};
  case Huge:
    return isShort ? std::pair{10, 15} : std::pair{59, 65};
  default:
    return {-1, 5};
  }
}

/// Also gives the number of elements in the buffer.
std::pair<Placement, int64_t> layOut(const Program &program, const TensorParameter &tensor) {
  const View &view = tensor.view;
  size_t rank = tensor.extents.size();
  int64_t guard = kGuardBytes / bytesOf(tensor.element), span = 1;
  Placement placement{tensor.name, tensor.element, Dims(rank), Dims(rank), guard + view.offset};
  for (size_t depth = rank; depth-- > 0;) {
    size_t axis = view.order.empty() ? depth : view.order[depth];
    int64_t step = view.steps.empty() ? 1 : view.steps[axis];
    placement.shape[axis] = extentValue(program, tensor.extents[axis]);
    placement.strides[axis] = step * span;
    int64_t size = std::max<int64_t>(placement.shape[axis], 1);
    if (step < 0)
      placement.origin -= (size - 1) * placement.strides[axis];
    span =
        span * std::max<int64_t>(size * std::abs(step), 1) + (depth + 1 == rank ? view.padding : 0);
  }
  return {placement, 2 * guard + view.offset + span};
}

} // namespace

void Placement::forEachPosition(const std::function<void(int64_t)> &visit) const {
  auto walk = [&](auto &self, size_t axis, int64_t position) -> void {
    if (axis == shape.size())
      return visit(position);
    for (int64_t i = 0; i < shape[axis]; ++i)
      self(self, axis + 1, position + i * strides[axis]);
  };
  walk(walk, 0, origin);
}

Bits readElement(const Bytes &buffer, Element type, int64_t position) {
  Bits bits = 0;
  std::memcpy(&bits, &buffer[position * bytesOf(type)], bytesOf(type));
  return bits;
}

void writeElement(Bytes &buffer, Element type, int64_t position, Bits bits) {
  std::memcpy(&buffer[position * bytesOf(type)], &bits, bytesOf(type));
}

Memory::Memory(const Program &program) {
  for (const TensorParameter &tensor : program.tensors) {
    if (!tensor.present)
      continue;
    if (tensor.aliased) {
      tensors.emplace(tensor.name, tensors.at(tensor.inplaceOf));
      continue;
    }
    auto [placement, elements] = layOut(program, tensor);
    Random random(tensor.fillSeed);
    Bytes &buffer = buffers[tensor.name];
    buffer.resize((elements * bytesOf(tensor.element) + 7) / 8 * 8);
    for (int64_t word = 0; word < std::ssize(buffer) / 8; ++word)
      writeElement(buffer, Element::U64, word, random.bits());
    placement.forEachPosition([&](int64_t position) {
      writeElement(buffer, tensor.element, position,
                   randomElement(random, tensor.element, tensor.fill));
    });
    tensors.emplace(tensor.name, placement);
  }
}

int64_t extentValue(const Program &program, const Expr &extent) {
  if (extent.kind == Expr::Kind::Literal)
    return extent.numbers[0];
  if (extent.kind != Expr::Kind::Elementwise)
    return static_cast<int64_t>(
        std::ranges::find(program.scalars, extent.name, &ScalarParameter::name)->bits);
  Bits a = extentValue(program, extent.operands[0]), b = extentValue(program, extent.operands[1]);
  return static_cast<int64_t>(exactFunction(extent.name, Element::I64)(Element::I64, a, b, 0));
}

Bits randomElement(Random &random, Element type, TensorParameter::Fill fill) {
  using enum TensorParameter::Fill;
  if (fill == AnyBits || type == Element::Bool)
    return wrap(type, random.bits());
  if (fill == SmallIntegers)
    return convert(Element::I64, type, random.between(-3, 20));
  if ((fill == WithEdgeCases && random.percent(20)) ||
      (fill == WithRareEdgeCases && random.percent(1)))
    return edgeCase(random, type);
  if (isInteger(type))
    return wrap(type, random.between(-300, 300));
  // Every bit of the significand is in use, so that a sum in another order gives other bits.
  auto significand = static_cast<double>(static_cast<int64_t>(random.bits()));
  auto [least, greatest] = exponentsOf(type, fill);
  return encode(type,
                std::ldexp(significand, static_cast<int>(random.between(least, greatest)) - 63));
}

} // namespace kiln::fuzz

// Loads, stores and atomics, alone and in the patterns that need barriers or can be merged.
#include "tests/random/Generator.h"

#include <algorithm>

namespace kiln::fuzz {

using enum Element;

constexpr size_t kMaxTensorRank = 8;

/// With `oneToOne`, every element of every program has a place of its own.
Generator::Region Generator::newRegion(Role role, const Type &type, bool oneToOne) {
  Region region{"", "", type.element, type.shape, coordinatesFor(type.shape, oneToOne), false};
  std::vector<Expr> extents;
  for (Coordinate &coordinate : region.coordinates) {
    do
      coordinate.mapping = mappingFor(coordinate, type.shape, oneToOne);
    while (coordinate.mapping.extents.size() > 1 &&
           extents.size() + region.coordinates.size() >= kMaxTensorRank);
    extents.insert(extents.end(), coordinate.mapping.extents.begin(),
                   coordinate.mapping.extents.end());
  }
  region.flattened = extents.size() > 1 && region.coordinates.back().mapping.extents.size() == 1 &&
                     random.percent(12);
  if (region.flattened) {
    Expr width = extents.back();
    extents.pop_back();
    extents.back() = width.kind == Expr::Kind::Literal ? extents.back() * width.numbers[0]
                                                       : op("*", {extents.back(), width});
  }

  bool inplace = role == Role::InOut && random.percent(40);
  std::string name = newTensor(inplace ? Role::In : role, type.element, extents, anyFill());
  region.readName = role == Role::Out ? "" : name;
  region.writeName = role == Role::In ? "" : name;
  if (inplace) {
    region.writeName = newTensor(Role::Out, type.element, extents, Fill::AnyBits);
    program.tensors.back().inplaceOf = name;
    program.tensors.back().aliased = random.percent(80);
  }
  return region;
}

Expr Generator::access(const std::string &name, const std::string &tensor,
                       std::vector<Expr> indices, Expr mask, Expr payload) {
  // A negative constant index is an error.
  for (Expr &index : indices)
    if (index.kind == Expr::Kind::Literal && toInt64(index.type.element, index.numbers[0]) < 0)
      index = newScalar(index.type.element, index.numbers[0] | 1);
  Expr expr{Expr::Kind::Access, {program.tensor(tensor).element}, name, std::move(indices)};
  expr.operands.push_back(std::move(mask));
  expr.operands.push_back(std::move(payload));
  for (const Expr &operand : expr.operands)
    expr.type.shape = broadcastShapes(expr.type.shape, operand.type.shape);
  expr.tensor = tensor;
  expr.streams = (name == "load" || name == "store") && random.percent(6);
  return expr;
}

/// With `again`, it reaches much the same elements as before from other threads, though never
/// those that another program writes.
Expr Generator::accessRegion(const std::string &name, const Region &region, Expr payload,
                             bool again) {
  std::vector<Expr> indices;
  for (const Coordinate &coordinate : region.coordinates) {
    Expr lane = lanes(region.shape, coordinate.firstAxis, coordinate.endAxis);
    if (again && (!coordinate.isGrid || region.writeName.empty()) && random.percent(35))
      lane = lane + (countOf(lane.type.shape) < 16 || random.percent(40)
                         ? integer(random.oneOf({-1, 1}))
                         : smallOffset());
    else if (again && random.percent(70))
      lane = permuted(lane);
    for (Expr &index : coordinate.mapping.indices(coordinate.base, lane))
      indices.push_back(std::move(index));
  }
  Expr mask = maskFor(region.coordinates, region.shape);
  if (region.flattened) {
    Expr width = region.coordinates.back().mapping.extents[0], column = cast(indices.back(), I64);
    indices.pop_back();
    indices.back() = op("*", {cast(indices.back(), I64), width}) + column;
    if (!region.writeName.empty() || random.percent(50))
      mask = both(mask, op("<", {column, width}));
  }
  return access(name, name == "load" ? region.readName : region.writeName, indices, mask,
                std::move(payload));
}

/// It may be left out.
Expr Generator::otherFor(const Type &type) {
  return random.percent(55)   ? Expr()
         : random.percent(75) ? constant(type.element)
                              : operand(type, 0);
}

Expr Generator::load(const Type &type, int depth) {
  std::vector<Region> earlier;
  for (const Region &region : scope.regions)
    if (!region.readName.empty() && region.shape == type.shape)
      earlier.push_back(region);
  if (!earlier.empty() && random.percent(45)) {
    Region region = random.oneOf(earlier);
    Expr loaded =
        accessRegion("load", region, otherFor({region.element, type.shape}), random.percent(50));
    return converted(broadcast(loaded, type.shape), type.element);
  }
  if (random.percent(depth > 0 ? 25 : 4))
    return gather(type, depth);

  Region region = newRegion(Role::In, type, false);
  bool optional = random.percent(5);
  program.tensors.back().optional = optional;
  program.tensors.back().present = !optional || random.percent(60);
  Expr loaded = broadcast(accessRegion("load", region, otherFor(type), false), type.shape);
  if (!optional) {
    scope.regions.push_back(region);
    return loaded;
  }
  Expr has{Expr::Kind::Has, {Bool}, region.readName};
  return {Expr::Kind::Conditional, type, "", {has, loaded, leaf(type, 0)}};
}

/// Elements of a table, or whole rows of it, at indices that come from data.
Expr Generator::gather(const Type &type, int depth) {
  bool byRows = !type.shape.empty() && random.percent(50);
  Type indexType{integerElement(), type.shape};
  if (byRows)
    indexType.shape.back() = 1;
  std::vector<Expr> extents{newExtent(random.between(8, 24))};
  Expr index = op("%", value(indexType, depth - 1), 21);
  std::vector<Expr> indices{random.percent(50) ? index : op("-", index, 2)};
  if (byRows) {
    extents.push_back(extentFor(type.shape.back(), 1));
    indices.push_back(lanes(type.shape, type.shape.size() - 1, type.shape.size()));
  }
  std::string table = newTensor(Role::In, type.element, extents, anyFill());
  // Check mode wants either of these.
  if (random.percent(60))
    return access("load", table, indices, {}, constant(type.element));
  Expr wide = cast(indices[0], I64);
  return access("load", table, indices, both(op(">=", wide, 0), op("<", {wide, extents[0]})), {});
}

void Generator::write(Expr access) { emit({Statement::Kind::Write, {}, {std::move(access)}}); }

void Generator::store(Expr value) {
  if (value.type.element == F4E2M1)
    value = cast(std::move(value), random.oneOf({F32, BF16}));
  if (Dims shape = value.type.shape; !shape.empty() && random.percent(3)) {
    // The elements along one axis share a place, and the mask lets one of them through.
    size_t axis = random.below(shape.size());
    Expr chosen = op("==", lanes(shape, axis, axis + 1), random.below(shape[axis]));
    shape[axis] = 1;
    Expr store =
        accessRegion("store", newRegion(Role::Out, {value.type.element, shape}), value, false);
    store.operands[store.indexCount()] = both(store.mask(), chosen);
    return write(store);
  }
  Region region = newRegion(random.percent(12) ? Role::InOut : Role::Out, value.type);
  if (!region.readName.empty() || random.percent(94)) {
    write(accessRegion("store", region, std::move(value), false));
    scope.regions.push_back(region);
    return;
  }
  program.tensors.back().optional = true;
  program.tensors.back().present = random.percent(70);
  Expr has{Expr::Kind::Has, {Bool}, region.writeName};
  emit({Statement::Kind::If, {}, {has}, nested([&] {
          write(accessRegion("store", region, value, false));
        })});
}

/// Comes back to elements that this program writes.
void Generator::revisit() {
  if (scope.inLoop && random.percent(25))
    return recurrence();
  std::vector<Region> written;
  std::ranges::copy_if(scope.regions, std::back_inserter(written),
                       [](const Region &region) { return !region.writeName.empty(); });
  bool isNew = written.empty() || random.percent(15);
  Region region =
      isNew ? newRegion(Role::InOut, {tensorElement(), anyShape()}) : random.oneOf(written);
  if (isNew)
    scope.regions.push_back(region);

  Type type{region.element, region.shape};
  bool takesAtomics =
      region.readName == region.writeName && isInteger(type.element) && widthOf(type.element) >= 32;
  for (int64_t left = random.between(1 + isNew, 2); left > 0; --left) {
    bool readable = !region.readName.empty(), again = random.percent(70);
    Expr old = readable
                   ? broadcast(accessRegion("load", region, otherFor(type), random.percent(70)),
                               type.shape)
                   : Expr();
    if (readable && random.percent(isNew && left == 1 ? 0 : 35)) {
      define(old);
      continue;
    }
    Expr fresh = value(type, 1);
    if (readable && random.percent(60))
      fresh = isStorage(type.element) || type.element == Bool ? old : old + fresh;
    write(accessRegion(takesAtomics && random.percent(30) ? "atomic_add" : "store", region, fresh,
                       again));
  }
}

/// A new `inout` tensor with a row for each program, and the indices of this program's row.
std::pair<std::string, std::vector<Expr>> Generator::ownRow(Element element, const Expr &length) {
  std::vector<Expr> extents, indices;
  for (const Walk &walk : scope.walks)
    if (walk.isGrid) {
      extents.push_back(walk.steps);
      indices.push_back(walk.step);
    }
  extents.push_back(length);
  return {newTensor(Role::InOut, element, extents, Fill::Ordinary), indices};
}

/// Each step of a loop reads what its neighbours write, or stops just short of it.
void Generator::recurrence() {
  const Walk walk = scope.walks.back();
  Type type{random.oneOf({F32, F32, I32, U8, I64}), walk.block == 1 ? Dims() : Dims{walk.block}};
  auto [tensor, from] = ownRow(type.element, walk.extent);
  std::vector<Expr> to = from;
  to.push_back(walk.base + lanes(type.shape, 0, type.shape.size()));
  from.push_back(to.back() + integer(random.oneOf<int64_t>(
                                 {-1, -1, 1, 0, -4, -walk.block, walk.block, 1 - walk.block})));
  write(access("store", tensor, to, {}, access("load", tensor, from, {}, {}) + operand(type, 0)));
}

/// Writes and reads one row through tiles of any shape at any offset.
void Generator::scratch() {
  int64_t length = countOf(home);
  Expr extent =
      random.percent(50) ? integer(length) : newExtent(length + random.oneOf({0, 1, 16, 37}));
  Element element = tensorElement();
  auto [tensor, rows] = ownRow(element, extent);

  for (int64_t count = random.between(2, 4), i = 0; i < count; ++i) {
    Dims shape = anyShape();
    Expr lane = permuted(lanes(shape, 0, shape.size())), mask;
    int64_t spare = std::max<int64_t>(length - countOf(shape), 0);
    Expr offset = random.oneOf({integer(0), integer(0), integer(random.between(0, spare)),
                                integer(spare), scope.walks.back().step});
    if (random.percent(12)) { // A scatter: the order comes from data.
      lane = op("^", {lane, op("&", cast(leaf({integerElement()}, 0), I64), countOf(shape) - 1)});
      mask = op("<", {lane + offset, extent});
    }
    std::vector<Expr> indices = rows;
    indices.push_back(lane + offset);
    if (!mask && !scope.cursors.empty() && random.percent(50)) {
      indices.back() = scope.cursors.back();
      shape = indices.back().type.shape;
    }
    if (i == 1 ? random.percent(25) : random.percent(60))
      write(access("store", tensor, indices, mask, value({element, shape}, 1)));
    else if (mask || random.percent(75))
      define(access("load", tensor, indices, mask, {}));
    else {
      indices.back() = bent(indices.back(), random.between(1, 2));
      define(access("load", tensor, indices, {}, {}));
    }
  }
}

void Generator::atomic() {
  Type type{random.oneOf({I32, I32, I64, U32, U64, F32, F32, F64}), anyShape()};
  std::string name = random.oneOf({"atomic_add", "atomic_add", "atomic_min", "atomic_max"});
  Expr operand = value(type, 2);
  // Sums of small whole numbers are exact, and so the same in any order.
  bool unordered = name == "atomic_add" && isFloat(type.element);
  if (unordered) {
    name = "unordered_add";
    operand = cast(op("&", cast(operand, I32), 7), type.element);
  }
  Fill fill = unordered ? Fill::SmallIntegers : anyFill();

  if (random.percent(35)) { // A histogram.
    Expr bins = newExtent(random.between(1, 40));
    Expr index = op("%", {cast(value({integerElement(), type.shape}, 1), I64), bins + integer(1)});
    std::string tensor = newTensor(Role::InOut, type.element, {bins}, fill);
    return write(access(name, tensor, {index}, op("<", {index, bins}), operand));
  }
  Region region = newRegion(
      Role::Out, {type.element, random.oneOf({type.shape, narrowed(type.shape), {}})}, false);
  program.tensors.back().role = Role::InOut;
  program.tensors.back().fill = fill;
  write(accessRegion(name, region, operand, false));
}

/// Several accesses that together fill blocks of a tensor, such as 2 + 32 bytes, or nearly do.
void Generator::packedAccesses() {
  Element element = random.percent(60) ? U8 : tensorElement();
  bool interleaved = random.percent(50);
  int64_t width = std::min<int64_t>(random.oneOf({4, 8, 16, 32, 32, 64}), tileLimit);
  Dims widths =
      interleaved
          ? Dims(random.oneOf({2, 2, 3, 3, 4}), width)
          : random.oneOf<Dims>(
                {{2, width}, {2, width}, {1, width}, {width, 4}, {width, width}, {2, 2, width}});
  int64_t length = 0;
  for (int64_t part : widths)
    length += part;
  length += random.percent(12) ? random.oneOf({-1, 1, 2}) : 0;

  Dims shape(home.begin(), home.end() - (home.size() > 1));
  while (countOf(shape) * width > tileLimit)
    *std::ranges::max_element(shape) /= 2;
  // A few bytes are not worth merging.
  while (countOf(shape) * width * bytesOf(element) < 512 && random.percent(92))
    shape.back() *= 2;
  shape.push_back(1);
  std::vector<Expr> extents, blocks;
  std::vector<Coordinate> coordinates = coordinatesFor(shape, true);
  for (const Coordinate &coordinate : coordinates) {
    // A tile of its own that is cut short would never take the path for full tiles.
    bool isOwn =
        coordinate.base.kind == Expr::Kind::Literal && coordinate.endAxis > coordinate.firstAxis;
    extents.push_back(isOwn && random.percent(70)
                          ? newExtent(countOf(position(coordinate, shape).type.shape))
                          : coordinate.extent);
    blocks.push_back(position(coordinate, shape));
  }
  bool flat = random.percent(30);
  if (flat)
    extents.back() = extents.back() * length;
  else
    extents.push_back(random.percent(85) ? integer(length) : newExtent(length));
  Role role = interleaved && random.percent(30) ? Role::In
              : random.percent(30)              ? Role::InOut
                                                : Role::Out;
  std::string tensor = newTensor(role, element, extents, Fill::Ordinary);

  Expr sharedMask = random.percent(10) ? bound(coordinates, shape) : Expr();
  std::vector<Expr> stores;
  int64_t start = 0;
  for (int64_t part : widths) {
    shape.back() = part;
    Expr place =
        lanes(shape, shape.size() - 1, shape.size()) * (interleaved ? std::ssize(widths) : 1) +
        integer(start);
    start += (interleaved ? 1 : part) + (random.percent(6) ? random.oneOf({-1, 1}) : 0);
    std::vector<Expr> indices = blocks;
    if (flat)
      indices.back() = indices.back() * length + place;
    else
      indices.push_back(place);
    Expr mask = random.percent(6) ? predicate(shape, 0) : sharedMask;
    // A load between two stores keeps them apart.
    Expr data = value({element, shape}, 1);
    if (random.percent(90)) {
      data = define(data);
      unread.erase(data.name);
    }
    stores.push_back(access("store", tensor, indices, mask, data));
  }
  random.shuffle(stores);
  Expr sharedOther = otherFor({element});
  auto loadLike = [&](const Expr &store) {
    define(access("load", tensor, {store.operands.begin(), store.operands.end() - 2},
                  random.percent(85) ? store.mask() : Expr(),
                  random.percent(90) ? sharedOther : otherFor({element})));
  };
  bool loadsFirst = role == Role::In || (role == Role::InOut && random.percent(50));
  for (const Expr &one : stores) {
    if (loadsFirst)
      loadLike(one);
    if (loadsFirst && role == Role::InOut && random.percent(15))
      write(random.oneOf(stores));
  }
  if (role == Role::In)
    return;
  for (const Expr &one : stores) {
    write(one);
    if (role == Role::InOut && random.percent(30))
      loadLike(random.oneOf(stores));
  }
}

} // namespace kiln::fuzz

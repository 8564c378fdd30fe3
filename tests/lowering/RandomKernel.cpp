#include "tests/lowering/RandomKernel.h"

#include "dialect/Kinds.h"
#include "dialect/TileBuilder.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering::test {
namespace {

using Role = Argument::Role;
using Values = SmallVector<Value>;

constexpr int64_t kMaxElements = 16;
constexpr unsigned kMaxDepth = 2;

/// Every tile has two axes. Each statement adds what it computes to the values in scope.
class Builder {
public:
  Builder(MLIRContext &context, Random &random, bool exchanges)
      : b(UnknownLoc::get(&context), &context), random(random), exchanges(exchanges),
        home{int64_t{1} << random.below(2), int64_t{2} << random.below(3)} {}

  KernelOp build() {
    const std::vector<Argument> arguments = {{Role::Address, "x"}, {Role::Address, "y"},
                                             {Role::Extent, "N"},  {Role::Extent, "M"},
                                             {Role::Scalar, "s"},  {Role::Scalar, "t"}};
    auto kernel = KernelOp::create(b, "random", arguments);
    kernel.setWarps(1);
    for (unsigned index = 0; index < arguments.size(); ++index)
      kernel.assumeMultiple(index, index < 2 ? random.oneOf({8, 16}) : random.oneOf({1, 1, 4, 16}));
    b.setInsertionPointToStart(kernel.getBody());
    const ValueRange given = kernel.getBody()->getArguments();
    scope.assign(given.begin() + 2, given.end());
    extent = given[2];
    input = view("x", Access::In, DType::I16, given[0]);
    output = view("y", Access::Out, DType::I64, given[1]);

    const Value size = random.oneOf({extent, given[3], number(random.between(1, 5))});
    counters.push_back({GridOp::create(b, size, number(1), number(1)).getX(), size});
    scope.append({counters[0].value, b.iota(home)});
    statements(random.between(6, 16));
    return kernel;
  }

private:
  /// A program's id or a loop's counter, and a number that it usually stays below.
  struct Counter {
    Value value, limit;
  };

  Value number(int64_t value) { return b.constant(DType::I64, value); }
  DType someInteger() { return random.percent(40) ? DType::I64 : kIntegerTypes[random.below(8)]; }

  Value view(StringRef name, Access access, DType dtype, Value address) {
    const Value stride = random.percent(15) ? scope.back() : number(random.oneOf({1, 1, 1, 2, -1}));
    return ViewOp::create(b, ViewType::get(b.getContext(), b.type(dtype), 1), name, access, address,
                          extent, stride, ArrayAttr());
  }

  /// Recent values are likelier, so that chains grow.
  Value some() {
    const int64_t count = std::ssize(scope);
    return scope[count - 1 -
                 random.below(random.percent(60) ? std::min<int64_t>(count, 3) : count)];
  }

  /// A value in scope with this shape and element, or else a constant.
  Value someOf(ArrayRef<int64_t> shape, DType dtype) {
    for (int tries = random.percent(40) ? 0 : 4; tries > 0; --tries)
      if (const Value value = some(); !isTile(value) || shapeOf(value.getType()) == shape)
        return b.broadcast(b.cast(value, dtype), shape);
    const int64_t bits = someNumber(random, isInteger(dtype) ? dtype : DType::I8);
    return b.broadcast(b.constant(dtype, bits), shape);
  }
  Value someLike(Value like) { return someOf(shapeOf(like.getType()), dtypeOf(like.getType())); }
  Value someScalar() { return someOf({}, DType::I64); }
  Value someTile() {
    const Value value = some();
    return isTile(value) ? value : b.broadcast(value, home);
  }

  Value someTest(ArrayRef<int64_t> shape) {
    const Value lhs = someOf(shape, someInteger());
    return b.compare(random.oneOf(kPredicates), lhs, someLike(lhs));
  }

  void statements(int64_t count) {
    while (count-- > 0) {
      const int nests = depth < kMaxDepth;
      switch (random.weighted({50, 10, 20, exchanges ? 5 : 0, 9 * nests, 3 * nests, 4 * nests})) {
      case 0:
        scope.push_back(elementwise());
        break;
      case 1:
        scope.push_back(rearranged());
        break;
      case 2:
        access();
        break;
      case 3:
        exchange();
        break;
      case 4:
        random.percent(25) ? copyingLoop() : forLoop();
        break;
      case 5:
        whileLoop();
        break;
      default:
        branch();
      }
    }
  }

  template <typename Kind>
  std::optional<Kind> someKind(const std::vector<Kind> &kinds, DType dtype) {
    for (int tries = 0; tries < 10; ++tries)
      if (const Kind kind = random.oneOf(kinds);
          traitsOf(kind).domain.contains(dtype) &&
          (!isFloat(dtype) || referenceFor(stringifyEnum(kind), dtype)))
        return kind;
    return std::nullopt;
  }

  Value elementwise() {
    const Value a = some();
    const DType dtype = dtypeOf(a.getType());
    const ArrayRef<int64_t> shape = shapeOf(a.getType());
    if (isFloat(dtype) && random.percent(30))
      return FmaOp::create(b, a, someLike(a), someLike(a));
    switch (isInteger(dtype) ? random.weighted({42, 8, 10, 6, 16, 2, 6, 10})
                             : random.weighted({10, 5, 5, 5, 50})) {
    case 0:
      if (const std::optional<BinaryKind> kind = someKind(kBinaryKinds, dtype))
        return random.percent(80) ? b.binary(*kind, a, someLike(a))
                                  : b.binary(*kind, someLike(a), a);
      return a;
    case 1:
      if (const std::optional<UnaryKind> kind = someKind(kUnaryKinds, dtype))
        return b.unary(*kind, a);
      return a;
    case 2:
      return b.compare(random.oneOf(kPredicates), a, someLike(a));
    case 3:
      return b.select(someTest(shape), a, someLike(a));
    case 4:
      return b.cast(a,
                    random.percent(90) ? someInteger() : random.oneOf({DType::F32, DType::Bool}));
    case 5:
      return b.bitcast(a, *integerOf(bitWidth(dtype), !isSigned(dtype)));
    case 6:
      return nearlyRounded(a);
    default:
      return isTile(a) ? b.add(b.iota(shape, dtype), someLike(a))
                       : b.add(b.broadcast(a, home), b.iota(home, dtype));
    }
  }

  /// The ways in which people end a loop before `a`, and near misses of them.
  Value nearlyRounded(Value a) {
    const Value size =
        random.percent(60) ? b.constant(a.getType(), random.oneOf({2, 3, 4, 8})) : someLike(a);
    const auto usually = [&](Value value) { return random.percent(85) ? value : someLike(a); };
    switch (random.below(4)) {
    case 0:
      return b.sub(a, b.binary(BinaryKind::Mod, usually(a), size));
    case 1:
      return b.mul(b.binary(BinaryKind::FloorDiv, a, size), usually(size));
    case 2:
      return b.binary(BinaryKind::Min, usually(a), someLike(a));
    default:
      return b.sub(a, size);
    }
  }

  /// An aligned box within `shape`: its offsets, and its own shape.
  std::pair<fuzz::Dims, fuzz::Dims> someBox(ArrayRef<int64_t> shape) {
    fuzz::Dims offsets, sizes;
    for (int64_t whole : shape) {
      sizes.push_back(std::max<int64_t>(whole >> random.oneOf({0, 0, 1, 3}), 1));
      offsets.push_back(random.below(whole / sizes.back()) * sizes.back());
    }
    return {offsets, sizes};
  }

  Value rearranged() {
    const Value tile = someTile();
    const ArrayRef<int64_t> shape = shapeOf(tile.getType());
    const int64_t count = elementCount(tile.getType());
    const auto shaped = [&](ArrayRef<int64_t> sizes) {
      return TileType::get(sizes, elementOf(tile.getType()));
    };
    if (count == 1 && random.percent(70))
      return ToScalarOp::create(b, elementOf(tile.getType()), tile);
    switch (random.weighted({20, 20, 20, 30, exchanges ? 10 : 0})) {
    case 0:
      return b.reshape(tile, count == fuzz::countOf(home) && shape != ArrayRef(home)
                                 ? home
                                 : fuzz::Dims{count, 1});
    case 1: {
      const int64_t room = kMaxElements / count;
      return b.broadcast(tile, shape[0] == 1   ? fuzz::Dims{room, shape[1]}
                               : shape[1] == 1 ? fuzz::Dims{shape[0], room}
                                               : shape.vec());
    }
    case 2:
      return TransposeOp::create(b, shaped({shape[1], shape[0]}), tile, ArrayRef<int64_t>{1, 0});
    case 3: {
      const auto [offsets, sizes] = someBox(shape);
      return SliceOp::create(b, shaped(sizes), tile, offsets);
    }
    default:
      return ConvertLayoutOp::create(b, tile.getType(), tile);
    }
  }

  /// A tile goes through a buffer part by part. Sometimes a round takes another tile or part, or
  /// forgets the rounds before it.
  void exchange() {
    const Value tile = someTile();
    const auto [offsets, sizes] = someBox(shapeOf(tile.getType()));
    const auto type = TileType::get(sizes, elementOf(tile.getType()));
    const IndexBits unstored(random.below(elementCount(type)) & random.below(elementCount(type)));
    SmallVector<unsigned> places;
    for (IndexBits place : IndexMap::dropping(indexBits(type), unstored))
      places.push_back(place.value());
    const Value buffer =
        SharedAllocOp::create(b, SharedType::get(b.getContext(), sizes, type.getElementType(),
                                                 SharedLayoutAttr::get(b.getContext(), places)));
    Value read;
    for (IndexBits part : unstored.subsets()) {
      SharedStoreOp::create(
          b, buffer, random.percent(95) ? tile : someLike(tile),
          random.percent(95) ? part.value() : 0,
          b.getDenseI64ArrayAttr(random.percent(95) ? offsets : fuzz::Dims(2, 0)));
      read =
          SharedLoadOp::create(b, type, buffer, random.percent(95) ? read : Value(), part.value());
      scope.push_back(read);
    }
  }

  /// Most follow a counter, as real indices do.
  void access() {
    const Counter counter = random.percent(75) ? counters.back() : random.oneOf(counters);
    Value index = b.cast(random.percent(85) ? someTile() : some(), DType::I64);
    if (random.percent(65)) {
      Value start = b.mul(counter.value, random.oneOf<int64_t>({1, 1, 1, 1, 1, 1, -1, 2, 16}));
      start = b.add(start, random.percent(90) ? number(random.oneOf({0, 0, 0, 0, 1, -1, 4, -4}))
                                              : someScalar());
      index = b.add(b.broadcast(start, home), b.mul(b.iota(home), random.oneOf({1, 1, 1, 2, -1})));
    }
    const ArrayRef<int64_t> shape = shapeOf(index.getType());
    Value mask;
    if (random.percent(60)) {
      const DType dtype = random.percent(70) ? DType::I64 : someInteger();
      Value lhs = b.cast(index, dtype);
      if (dtype != DType::I64)
        lhs = b.add(lhs, someOf(shape, dtype));
      Value rhs =
          b.broadcast(b.cast(random.percent(70) ? counter.limit : someScalar(), dtype), shape);
      if (random.percent(20))
        std::swap(lhs, rhs);
      mask = b.compare(random.percent(40) ? Predicate::Lt : random.oneOf(kPredicates), lhs, rhs);
    }
    scope.push_back(index);
    if (random.percent(50)) {
      const Value other = random.percent(30) ? someOf(shape, DType::I16) : Value();
      scope.push_back(LoadOp::create(b, withElement(index.getType(), b.type(DType::I16)), input,
                                     index, mask, other, /*stream=*/false));
    }
    StoreOp::create(b, output, index, someOf(shape, DType::I64), mask, /*stream=*/false);
  }

  /// Copies a tile at a time, as a real kernel does. These are the masks that get proved.
  void copyingLoop() {
    const Value stop = random.percent(50) ? extent : nearlyRounded(extent);
    auto loop = scf::ForOp::create(b, number(0), stop, number(fuzz::countOf(home)));
    b.setInsertionPointToStart(loop.getBody());
    const Value index = b.add(b.broadcast(loop.getInductionVar(), home), b.iota(home));
    const Value data = LoadOp::create(b, TileType::get(home, b.type(DType::I16)), input, index,
                                      Value(), Value(), /*stream=*/false);
    StoreOp::create(b, output, index, b.cast(data, DType::I64), Value(), /*stream=*/false);
    leave(loop);
  }

  Values someValues() {
    Values values(random.between(1, 3));
    for (Value &value : values)
      value = some();
    return values;
  }

  /// Fills `block`, and gives values to pass on, one like each of `like`. Most of these are a step
  /// away from their model, and some are another of the models.
  Values fill(Block *block, ValueRange like) {
    b.setInsertionPointToStart(block);
    const size_t outer = scope.size();
    llvm::append_range(scope, block->getArguments());
    ++depth;
    statements(random.between(1, 5));
    --depth;
    Values results;
    for (Value model : like) {
      const Value other = like[random.below(like.size())];
      if (other != model && other.getType() == model.getType() && random.percent(50))
        results.push_back(other);
      else if (isInteger(dtypeOf(model.getType())) && random.percent(70))
        results.push_back(b.binary(
            random.oneOf({BinaryKind::Add, BinaryKind::Add, BinaryKind::Shr, BinaryKind::Max}),
            model, random.percent(50) ? b.constant(model.getType(), 1) : someLike(model)));
      else
        results.push_back(someLike(model));
    }
    scope.resize(outer);
    return results;
  }

  void leave(Operation *op) {
    b.setInsertionPointAfter(op);
    llvm::append_range(scope, op->getResults());
  }

  void branch() {
    const Values like = someValues();
    auto op = scf::IfOp::create(b, ValueRange(like).getTypes(), someTest({}), /*addThenBlock=*/true,
                                /*addElseBlock=*/true);
    for (Block *block : {op.thenBlock(), op.elseBlock()})
      scf::YieldOp::create(b, fill(block, like));
    leave(op);
  }

  void forLoop() {
    const Value limit = random.percent(70) ? extent : someScalar();
    Value start = random.percent(60) ? number(0) : someScalar();
    Value stop = random.percent(50) ? limit : nearlyRounded(limit);
    Value step = random.percent(80)
                     ? number(random.oneOf<int64_t>({fuzz::countOf(home), 1, 4, 8, 12}))
                     : b.binary(BinaryKind::Max, someScalar(), 1);
    if (random.percent(10)) { // At one end of `i64`.
      start = number(random.percent(50) ? INT64_MIN : INT64_MAX - 31);
      stop = b.add(start, random.between(20, 31));
    } else if (random.percent(10)) { // From one end to the other.
      start = number(INT64_MIN);
      stop = number(INT64_MAX);
      step = number((UINT64_MAX - random.between(1, 8)) / random.between(2, 3));
    }
    auto loop = scf::ForOp::create(b, start, stop, step, someValues());
    counters.push_back({loop.getInductionVar(), limit});
    scf::YieldOp::create(b, fill(loop.getBody(), loop.getRegionIterArgs()));
    counters.pop_back();
    leave(loop);
  }

  /// It carries the count of its trips last.
  void whileLoop() {
    Values initial = someValues();
    initial.push_back(number(0));
    const auto types = llvm::to_vector(ValueRange(initial).getTypes());
    auto loop = scf::WhileOp::create(b, types, initial);
    const SmallVector<Location> places(types.size(), b.getLoc());
    for (Region *region : {&loop.getBefore(), &loop.getAfter()}) {
      Block *block = b.createBlock(region, {}, types, places);
      Values next = fill(block, block->getArguments().drop_back());
      const Value count = block->getArguments().back();
      next.push_back(b.add(count, 1));
      if (region == &loop.getBefore())
        scf::ConditionOp::create(b, b.compare(Predicate::Lt, count, random.between(0, 24)), next);
      else
        scf::YieldOp::create(b, next);
    }
    leave(loop);
  }

  TileBuilder b;
  Random &random;
  const bool exchanges;
  const fuzz::Dims home;
  Value extent, input, output;
  Values scope;
  std::vector<Counter> counters;
  unsigned depth = 0;
};

} // namespace

OwningOpRef<KernelOp> randomKernel(MLIRContext &context, Random &random, bool exchanges) {
  return Builder(context, random, exchanges).build();
}

Launch randomLaunch(KernelOp kernel, Random &random) {
  Launch launch{{}, random.between(-2, 2)};
  for (auto [argument, multiple] :
       llvm::zip(kernel.describeArguments(), kernel.getArgumentMultiples())) {
    int64_t value = someNumber(random, DType::I64);
    if (argument.role == Role::Extent)
      value = std::array<int64_t, 3>{random.between(multiple, 48), 0,
                                     value & (kExtentLimit - 1)}[random.weighted({75, 15, 10})];
    launch.arguments.push_back(value & -multiple);
  }
  return launch;
}

} // namespace kiln::lowering::test

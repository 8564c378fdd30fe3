// The generator's state, shared by the Generate*.cpp files.
//
// A program is built around one "home" tile shape. The grid and the loops are `Walk`s that move a
// block of it along an extent. An access turns walks and tile axes into `Coordinate`s, which tell
// all of its elements apart, and bends each into an index by a `Mapping`. Tensors are declared as
// accesses need them, and a value that nothing has read by the end of its scope is stored.
#pragma once

#include "tests/random/Memory.h"

namespace kiln::fuzz {

/// These leave out a term of 0 and a factor of 1, as a person would.
Expr operator+(const Expr &a, const Expr &b);
Expr operator*(const Expr &a, int64_t factor);
/// `a & b`, where either may be left out.
Expr both(const Expr &a, const Expr &b);
int log2Of(int64_t powerOfTwo);

class Generator {
public:
  explicit Generator(Random &random) : random(random) {}

  Program generate(bool hasDots);

private:
  using Role = TensorParameter::Role;
  using Fill = TensorParameter::Fill;

  /// What may decide a branch or a loop. Programs that share a block become one, in a way that
  /// depends on it.
  enum class Flow { Any, SameInEveryProgram, None };

  struct Variable {
    Expr name;
    bool assignable;
  };

  /// A grid axis or a loop. Its step number `step`, of `steps`, covers `block` from `base`.
  struct Walk {
    Expr base, extent, step, steps;
    int64_t block;
    bool isGrid;
  };

  struct Mapping {
    std::vector<Expr> extents;
    std::function<std::vector<Expr>(const Expr &base, const Expr &lane)> indices;
  };

  /// Runs from `base` through the tile axes `[firstAxis, endAxis)`.
  struct Coordinate {
    Expr base, extent;
    size_t firstAxis = 0, endAxis = 0;
    bool isGrid = false;
    Mapping mapping = {};
  };

  /// The part of a tensor that one access reached, for later ones to come back to.
  struct Region {
    std::string readName, writeName; ///< They differ for an `inplace` pair; either may be empty.
    Element element;
    Dims shape;
    std::vector<Coordinate> coordinates;
    bool flattened; ///< Whether the last two indices are made into one.
  };

  /// What the products of a program have in common.
  struct ProductPlan {
    bool isMatmul = false; ///< Whether it opens with a matrix product as people write one.
    bool isTidy = false; ///< Whether nearly all of its boxes are plain, so that a whole loop's are.
    Element element = Element::BF16; ///< Of the operands.
    int64_t depth = 1;               ///< The operands' common axis.
    std::optional<Fill> unusualFill;
    std::set<std::string> matrices; ///< The tensors that boxes are taken from.
  };

  /// Where a tile of a product lies, and the walks that choose which product it is.
  struct Place {
    Walk rows, columns;
    std::vector<Walk> others;
  };

  /// An access to a tile of two axes, before its tensor is declared.
  struct Box {
    Dims shape;
    std::vector<Expr> extents, indices;
    std::vector<Coordinate> coordinates; ///< Of the rows and the columns, for masks.
  };

  struct Scope {
    std::vector<Variable> variables;
    std::vector<Expr> cursors; ///< Variables that hold indices, and never data.
    std::vector<Walk> walks;
    std::vector<Region> regions;
    int64_t repeats = 1; ///< How often its statements run in a launch.
    int depth = 0;
    bool inLoop = false; ///< One that `break` may leave.
    bool inSpread = false;
    bool mayReturn = true;
    std::vector<Type> results; ///< What `return` gives.
  };

  // Generate.cpp: the launch.
  void chooseGrid();
  Expr newExtent(int64_t value);
  Expr extentFor(int64_t block, int64_t steps);
  Expr newScalar(Element type, Bits bits);
  int64_t stepsWithin(int64_t most);
  std::string newTensor(Role role, Element type, std::vector<Expr> extents, Fill fill);
  View viewFor(const TensorParameter &tensor);
  Fill anyFill();
  void chooseWarps();
  void chooseSchedule(bool hasSpreads);
  std::string newName(const std::string &prefix);

  // GenerateStatements.cpp
  Block nested(const std::function<void()> &fill);
  void statements(int64_t count);
  void statement();
  void emit(Statement statement) { block->push_back(std::move(statement)); }
  Expr define(Expr value, bool assignable = true);
  Expr intermediate(Expr value);
  void declare(const Expr &name, bool assignable);
  void update();
  Expr mixed(const Expr &old, Expr fresh);
  void branch();
  void jump();
  void loop();
  void call();
  void combineTuples();
  void storeUnread(size_t firstVariable);
  Expr condition();
  Expr sharedCondition();

  // GenerateSpreads.cpp
  void spreads();
  void enterSpread(const Walk &walk, int64_t steps);

  // GenerateTypes.cpp
  Element anyElement();
  Element tensorElement();
  Element integerElement();
  Dims anyShape();
  Dims shapeOfCount(int64_t count);
  Dims narrowed(Dims shape);
  Dims someAxes(size_t rank);
  Type anyType() { return {anyElement(), anyShape()}; }

  // GenerateExpressions.cpp
  Expr value(const Type &type, int depth);
  Expr operand(const Type &type, int depth);
  Expr constant(Element type);
  Expr leaf(const Type &type, int depth);
  Expr converted(Expr value, Element type);
  Expr fitted(Expr value, const Dims &shape);
  Expr collapsed(Expr value, const Dims &axes, bool keepAxes);
  Expr arithmetic(const Type &type, int depth);
  Expr predicate(const Dims &shape, int depth);
  Expr bitcast(const Type &type, int depth);
  Expr rearrangement(const Type &type, int depth);
  Expr reduction(const Type &type, int depth);
  Expr scan(const Type &type, int depth);
  static Expr combined(const std::string &name, std::vector<Expr> values, const Dims &axes,
                       bool keepAxes);

  // GenerateLookUps.cpp
  Expr table(Element type, int64_t length);
  Expr takeIndex(const Dims &shape, int64_t axis, int64_t length, int depth);
  Expr taken(Expr input, const Dims &shape, int64_t axis, int depth);
  Expr lookUp(const Type &type, int depth);
  Expr ordering(const Type &type, int depth);
  void useLookUp();

  // GenerateIndices.cpp
  std::vector<Coordinate> coordinatesFor(const Dims &shape, bool forEveryProgram);
  Expr lanes(const Dims &shape, size_t firstAxis, size_t endAxis);
  Expr permuted(const Expr &lane);
  Expr position(const Coordinate &coordinate, const Dims &shape);
  Expr smallOffset();
  Mapping mappingFor(const Coordinate &coordinate, const Dims &shape, bool oneToOne);
  Mapping narrowMapping(const Expr &extent);
  Mapping foldingMapping(const Expr &extent);
  Expr bound(const std::vector<Coordinate> &coordinates, const Dims &shape);
  Expr maskFor(const std::vector<Coordinate> &coordinates, const Dims &shape);

  // GenerateArithmetic.cpp
  Expr someLimit();
  Expr indexTerm(const Dims &shape, Element type);
  static Expr nearWrap(Element type, int64_t distance);
  Expr bent(Expr index, int64_t steps);
  Expr earlyStop(const Expr &extent, int64_t block);
  void newCursor();
  void useCursor();

  // GenerateChains.cpp
  Expr ramp(const Type &type);
  Expr disguised(const Type &type, int64_t number);
  Expr chainOperand(const Type &type, int depth);
  Expr chainTest(const Type &type, int depth);
  Expr chain(const Type &type, int depth);
  void useChain();
  void compareNarrowed();

  // GenerateRanges.cpp
  void rangeNearLimits(Statement &loop, Walk &walk, int64_t steps);

  // GenerateAccesses.cpp
  Region newRegion(Role role, const Type &type, bool oneToOne = true);
  Expr access(const std::string &name, const std::string &tensor, std::vector<Expr> indices,
              Expr mask, Expr payload);
  Expr accessRegion(const std::string &name, const Region &region, Expr payload, bool again);
  Expr otherFor(const Type &type);
  Expr load(const Type &type, int depth);
  Expr gather(const Type &type, int depth);
  void write(Expr access);
  void store(Expr value);
  void revisit();
  std::pair<std::string, std::vector<Expr>> ownRow(Element element, const Expr &length);
  void recurrence();
  void scratch();
  void atomic();
  void packedAccesses();

  // GenerateProducts.cpp
  void planProducts();
  Element productElement();
  Fill unusualFill();
  Fill productFill();
  Expr product(Expr a, Expr b, Expr start);
  bool mayBeProduct(const Type &type) const;
  Expr anyProduct(const Type &type, int depth);
  void useProduct();

  // GenerateMatmuls.cpp
  void matmul();
  Place placeOfTile();
  void walkLoop(int64_t size, int64_t steps, const std::function<void(const Walk &)> &body);
  Expr newTotal(const Place &place);
  Expr singleProduct(const Place &place, Expr start);
  void accumulate(const Expr &total, const Place &place);
  void innerLoop(const Expr &total, const Place &place, int64_t dots,
                 const std::function<void(const Walk &)> &body);
  void addProduct(const Expr &total, const Expr &a, const Expr &b);
  void productLoop(const Expr &total, const Place &place);
  void twinLoop(const Expr &total, const Place &place);
  void attentionLoop(const Expr &total, const Place &place);
  void storeTotal(const Expr &total, const Place &place);

  // GenerateMatrices.cpp
  Walk singleStep(int64_t size);
  Expr boxIndex(const Walk &walk, size_t axis);
  Box boxAt(const Walk &rows, const Walk &columns);
  void addScalarAxis(Box &box, const Expr &index, const Expr &extent);
  Expr boxMask(const Box &box);
  std::string newMatrix(Role role, Element element, const Box &box);
  bool gatherRows(Box &box);
  Expr loadBox(Element element, const Walk &rows, const Walk &columns);
  Expr matrix(Element element, const Walk &rows, const Walk &columns);
  void storeBox(Expr value, const Place &place);
  View matrixView(const TensorParameter &tensor);

  Random &random;
  Program program;
  Dims home;
  int64_t tileLimit = 1;
  int64_t repeatLimit = 1;
  int plainness = 0; ///< The chance that an index, a mask or a view is the ordinary one.
  /// A kind of statement that this program has many of.
  void (Generator::*favourite)() = nullptr;
  int deepest = 0; ///< Limits expressions. The barriers of deep ones would hide a missing one.
  bool usesInexact = false;
  bool hasShortPrograms = false; ///< Many of them, as a block may hold several.
  Flow flow = Flow::Any;
  std::optional<ProductPlan> products; ///< Only a program that has one has a `dot`.
  int statementsLeft = 0;
  int nameCount = 0;
  Scope scope;
  Block *block = nullptr;
  std::set<std::string> unread;
};

} // namespace kiln::fuzz

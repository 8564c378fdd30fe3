// A random program as a typed tree, with everything else that one launch of it needs.
#pragma once

#include "tests/random/Numbers.h"

#include <functional>
#include <optional>
#include <set>
#include <vector>

namespace kiln::fuzz {

/// A scalar has no axes.
using Dims = std::vector<int64_t>;
int64_t countOf(const Dims &shape);
Dims broadcastShapes(const Dims &a, const Dims &b);

struct Type {
  Element element = Element::I64;
  Dims shape = {};

  bool operator==(const Type &) const = default;
};

struct Expr {
  enum class Kind {
    None,        ///< An operand that is left out.
    Literal,     ///< `numbers` holds its bits.
    Constant,    ///< The name of an untyped constant.
    Name,        ///< Of a variable, a scalar parameter or an extent.
    Has,         ///< Whether the parameter `name` is present.
    Grid,        ///< `name` is `program_id` or `num_programs`; `numbers` holds the axis.
    Arange,      ///< As long as its type says.
    Table,       ///< `numbers` holds the bits of its elements.
    Elementwise, ///< `name` is the operator or the built-in.
    Conditional, ///< `operands[1] if operands[0] else operands[2]`.
    Cast,
    Bitcast,
    Broadcast,
    Reshape,
    Transpose, ///< `numbers` holds the order.
    Slice,     ///< `numbers` holds the axis and the start.
    Concat,    ///< `numbers` holds the axis.
    Take,      ///< `numbers` holds the axis.
    Sort,      ///< `numbers` holds the axis, and whether it descends.
    Top,       ///< One result of `topk`. `numbers` holds the axis, and which result.
    Combine,   ///< The reduction or scan `name`; `numbers` holds the axes.
    Dot,       ///< `name` is `dot` or `@`. The third operand may be left out.
    Access,    ///< `name` is `load`, `store` or an atomic. See `mask` and `payload`.
  };

  Kind kind = Kind::None;
  Type type = {}; ///< Of the first result, if there are several.
  std::string name = {};
  std::vector<Expr> operands = {};
  Dims numbers = {};
  std::string tensor = {};         ///< Of an access.
  bool streams = false;            ///< Of an access.
  std::vector<Expr> combiner = {}; ///< The results of a user's function of a0, a1... and b0, b1...

  explicit operator bool() const { return kind != Kind::None; }

  /// An access's operands are its indices, then these two.
  size_t indexCount() const { return operands.size() - 2; }
  const Expr &mask() const { return operands[indexCount()]; }
  /// A load's `other`, or the value that is written.
  const Expr &payload() const { return operands.back(); }
};

Expr literal(Element type, Bits bits);
Expr integer(int64_t value, Element type = Element::I64);
Expr named(const std::string &name, const Type &type = {});
Expr arange(int64_t size);
Expr op(const std::string &function, std::vector<Expr> operands);
/// These three return their operand where it has the right type already.
Expr cast(Expr value, Element to);
Expr reshape(Expr value, const Dims &shape);
Expr broadcast(Expr value, const Dims &shape);
/// With `keepAxis` false, `size` is 1 and the axis goes.
Expr slice(Expr value, int64_t axis, int64_t start, int64_t size, bool keepAxis = true);
Expr transpose(Expr value, const Dims &order);
Element resultOfDot(Element operands);
Expr dot(Expr a, Expr b, Expr start = {});

/// `a OP b`, where `b` takes the type of `a`. Two `i64` numbers give a number.
Expr op(const std::string &function, Expr a, int64_t b);

/// Of a `spread` loop.
inline constexpr int64_t kWays = 128;

struct Statement;
using Block = std::vector<Statement>;

struct Statement {
  enum class Kind {
    Assign, ///< `names` take `values`, or the results of one `reduce` or `scan`.
    Write,  ///< A store or an atomic.
    Assert,
    If,
    While,
    For,    ///< Over `range` of the three `values`.
    Unroll, ///< Likewise.
    Spread, ///< Likewise. `names` are the counter, and then the variables that it carries.
    Call,   ///< `names` take the results of a `def` of `body`, which is passed all that it reads.
    Break,
    Continue,
    Return,
  };

  Kind kind;
  std::vector<std::string> names = {};
  std::vector<Expr> values = {};
  Block body = {};
  Block orElse = {};
};

/// How a tensor lies in memory. The default is contiguous and aligned.
struct View {
  Dims order = {};     ///< The axes, outermost first; empty for row-major.
  Dims steps = {};     ///< What each stride is multiplied by; empty for ones.
  int64_t padding = 0; ///< Elements after each innermost row.
  int64_t offset = 0;  ///< Elements from an aligned address.
};

struct TensorParameter {
  enum class Role { In, Out, InOut };
  /// What it holds at the start.
  enum class Fill {
    Ordinary,
    SmallIntegers,
    WithEdgeCases,
    AnyBits,
    // The rest are for the operands of a `dot`.
    WithRareEdgeCases, ///< Most rows have none.
    WideExponents,     ///< Most terms of a sum lose bits, or are lost.
    Subnormal,         ///< Or just above that.
    Tiny,              ///< Products are about the least normal `f32`, or as near as may be.
    Huge,              ///< Sums of products are about the largest `f32`, likewise.
  };

  std::string name;
  Role role = Role::In;
  Element element = Element::F32;
  std::vector<Expr> extents = {};
  bool optional = false;
  bool present = true;
  std::string inplaceOf = {}; ///< The input that this output may be.
  bool aliased = false;       ///< Whether it is that input in this launch.
  View view = {};
  Fill fill = Fill::Ordinary;
  uint64_t fillSeed = 0;
};

struct ScalarParameter {
  enum class Role { RunTime, Optional, Absent, Constant, Extent, FixedExtent };

  std::string name;
  Role role = Role::RunTime;
  Element element = Element::I64;
  Bits bits = 0;

  bool isExtent() const { return role >= Role::Extent; }
};

struct Program {
  std::vector<TensorParameter> tensors;
  std::vector<ScalarParameter> scalars;
  std::optional<Element> typeParameter; ///< The type that the kernel calls `T`.
  std::vector<Expr> requirements;
  std::vector<Expr> grid;
  Block body;
  /// The schedule. A field of 0 is left to the compiler.
  int warps = 0, unroll = 0, stages = 0, cluster = 0, pack = 0;
  std::string otherTarget; ///< A GPU that it is also compiled for, if any.
  /// A tensor or an extent, if any, that is tidier in an earlier call. That call's code may assume
  /// more, and its guards must keep this launch from it.
  std::string tidiedFirst;
  bool checked = false; ///< Whether it also runs in check mode.

  const TensorParameter &tensor(const std::string &name) const;
};

/// Parents come before their children.
void forEachExpr(const Expr &root, const std::function<void(const Expr &)> &visit);
void forEachExpr(const Block &block, const std::function<void(const Expr &)> &visit);
/// The variables and parameters that `block` reads, and the tensors that it writes.
std::set<std::string> namesIn(const Block &block);
/// Drops the parameters that nothing mentions. Extents that no tensor mentions become scalars.
void pruneParameters(Program &program);

} // namespace kiln::fuzz

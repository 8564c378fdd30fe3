// The state of the checker. It is an interpreter: it runs all that is constant, inlines every
// call, and emits IR for the rest. Checking stops at the first error.
#pragma once

#include "kernels_dsl/frontend/check/Scope.h"
#include "kernels_dsl/frontend/syntax/SourceFile.h"
#include "support/Schedule.h"
#include "support/Specialization.h"
#include "support/Try.h"

#include "llvm/ADT/DenseMap.h"

namespace kiln::ir {
class TileBuilder;
} // namespace kiln::ir

namespace kiln::frontend {

class Context;
struct HeaderParts;
struct Loop;

/// Where the code being checked will run, which limits what it may do.
enum class Phase : uint8_t {
  Formula,  ///< An extent or a default: constants alone, and no IR.
  Constant, ///< A file's `const`, which may be typed.
  Header,   ///< On the host too: no memory, and no place in the grid.
  Combiner, ///< Within `reduce` or `scan`: pure scalar code.
  Body,
};

/// A kernel, an inlined call or a file-level constant. It is current for as long as it lives.
class Frame {
public:
  Frame(Context &context, const SourceFile &file, const ast::DefDecl *def = nullptr,
        llvm::StringRef callSite = {});
  Frame(const Frame &) = delete;
  Frame &operator=(const Frame &) = delete;
  ~Frame();

  const SourceFile &file;
  const ast::DefDecl *const def;
  Frame *const caller;
  const llvm::StringRef callSite; ///< In the caller's file.
  mlir::LocationAttr callLocation;
  Scope scope;
  Loop *loop = nullptr; ///< The innermost.

private:
  Context &context;
};

class Context {
public:
  Context(const SourceFile &mainFile, const support::Specialization &specialization)
      : mainFile(mainFile), specialization(specialization) {}

  Scope &scope() const { return frame->scope; }

  /// An error at a place in the current file, with the chain of calls that led there.
  llvm::Error error(llvm::StringRef place, Diag diag, Words words = {}) const;
  /// The error of using a name that has a fault.
  llvm::Error error(llvm::StringRef place, llvm::StringRef name, const Fault &fault) const;

  /// Gives the operations emitted from now on this place.
  void moveTo(llvm::StringRef place) const;

  /// Takes from the budget of operations.
  llvm::Error spend(llvm::StringRef place, size_t operations = 1);
  /// Each goes one level deeper. The caller restores `depth` or `regions`.
  llvm::Error descend(llvm::StringRef place);
  llvm::Error enterRegion(llvm::StringRef place);

  /// Refuses `place`, which needs IR, in a formula.
  llvm::Error needRunTime(llvm::StringRef place) const;
  /// Refuses `place`, which touches memory or prints, anywhere but in the body.
  llvm::Error needBody(llvm::StringRef place) const;
  /// Refuses a tile that is past a limit, or out of place. An empty shape is a scalar's.
  llvm::Error checkShape(llvm::StringRef place, llvm::ArrayRef<int64_t> shape);
  /// Refuses a tile of this size if it is too large for the warps of `schedule`.
  llvm::Error checkFitsWarps(llvm::StringRef place, int64_t elements) const;

  const SourceFile &mainFile;
  const support::Specialization &specialization;
  Phase phase = Phase::Formula;
  Frame *frame = nullptr;
  ir::TileBuilder *builder = nullptr;

  /// Empty while the constant is being evaluated.
  llvm::DenseMap<const ast::ConstDecl *, std::optional<Value>> constants;
  /// The names of the kernel's own parameters. A value given for one replaces no file-level
  /// constant.
  llvm::SmallVector<llvm::StringRef> hiddenConstants;
  /// File-level constants are emitted before this, where all else can see them.
  mlir::Operation *prologueEnd = nullptr;

  HeaderParts *header = nullptr;
  llvm::SmallVector<mlir::Value, 3> programIds;
  llvm::SmallVector<mlir::Value, 3> programCounts;
  unsigned gridRank = 0;
  support::Schedule schedule;
  int64_t largestTile = 0;

  size_t spent = 0;
  unsigned depth = 0;
  unsigned regions = 0;
};

} // namespace kiln::frontend

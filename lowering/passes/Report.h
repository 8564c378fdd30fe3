// What lowering decided, for people who want to know why a kernel is fast or slow.
#pragma once

#include "lowering/analysis/Coverage.h"
#include "lowering/analysis/Narrowness.h"
#include "support/Schedule.h"
#include "support/Teams.h"

#include <string>
#include <vector>

namespace kiln::lowering {

struct SourcePosition {
  std::string file = {};
  unsigned line = 0;
  unsigned column = 0;
};

/// One access as compiled. An access of the source has two of these if its tail was split off.
struct AccessReport {
  enum class Method : uint8_t {
    Direct,
    Window, ///< Whole chunks are moved, and shifted in registers.
    Merged, ///< Neighbouring stores go through shared memory.
    Chunks, ///< By `cp.async`.
    Boxes,  ///< By the TMA.
  };

  SourcePosition position = {};
  std::string operation; ///< "load", "store" or "atomic".
  std::string tensor;
  unsigned bytes = 0; ///< The width of one instruction.
  bool masked = false;
  bool inTail = false; ///< It runs only for tiles that are not full.
  Method method = Method::Direct;
  Narrowness narrowness = {};
};

/// A place where threads exchange values or wait for each other.
struct ExchangeReport {
  SourcePosition position;
  std::string operation; ///< Such as "convert_layout", "reduce" or "barrier".
  unsigned shuffles = 0; ///< Values shuffled by each thread.
  unsigned barriers = 0;
  bool inLoop = false;
  bool inTail = false;
};

/// How an operand reaches a matrix product.
struct OperandReport {
  enum class Path : uint8_t {
    Registers,
    Stored, ///< Threads store it to shared memory.
    Chunks, ///< By `cp.async`.
    Boxes,  ///< By the TMA.
  };

  Path path = Path::Stored;
  llvm::StringRef obstacle = {}; ///< To a faster path. It is a literal.
  unsigned stages = 1;
};

struct ProductReport {
  SourcePosition position;
  std::array<int64_t, 3> shape; ///< M, N and K.
  support::DType dtype;
  llvm::StringRef instruction; ///< "wgmma", "mma" or "fma".
  llvm::StringRef obstacle;    ///< To a faster one.
  std::array<OperandReport, 2> operands = {};
};

struct PassTime {
  std::string pass;
  double milliseconds = 0;
};

struct Report {
  support::Schedule schedule; ///< Its open fields are those that each launch chooses.
  /// How each launch picks its shape. It matters only if its teams are open.
  support::ShapeChooser chooser;
  /// These two are complete only under `Options::explains`.
  std::vector<AccessReport> accesses;
  WholeTensors wholeTensors;
  std::vector<ExchangeReport> exchanges;
  std::vector<ProductReport> products;
  /// The rows of programs that are walked together, or 0 if they go in the grid's own order.
  int64_t bandHeight = 0;
  /// The built-ins in use, such as "approx_exp2", whose bits may differ between runs or targets.
  std::vector<std::string> inexactBuiltins;
  std::vector<PassTime> passTimes;
  /// Why the kernel does not fit its machine, if that is why a pass failed.
  std::string refusal;
};

} // namespace kiln::lowering

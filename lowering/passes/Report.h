// What lowering decided, for people who want to know why a kernel is fast or slow.
#pragma once

#include "support/Schedule.h"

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
  SourcePosition position = {};
  std::string operation; ///< "load", "store" or "atomic".
  std::string tensor;
  unsigned bytes = 0; ///< The width of one instruction.
  bool masked = false;
  bool inTail = false; ///< It runs only for tiles that are not full.
  std::string note;    ///< Why it is narrower than 16 bytes, or how it was widened.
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

struct PassTime {
  std::string pass;
  double milliseconds = 0;
};

struct Report {
  support::Schedule schedule; ///< With no field open.
  std::vector<AccessReport> accesses;
  std::vector<ExchangeReport> exchanges;
  /// The built-ins in use, such as "approx_exp2", whose bits may differ between runs or targets.
  std::vector<std::string> inexactBuiltins;
  std::vector<PassTime> passTimes;
};

} // namespace kiln::lowering

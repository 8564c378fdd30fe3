// The choices that change a kernel's speed, and never its bits.
#pragma once

#include "support/Limits.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <array>
#include <string>

namespace llvm::json {
class Path;
class Value;
} // namespace llvm::json

namespace kiln::support {

/// A field of 0 is open. The caller fills some, the kernel's source some of the rest, and lowering
/// all that remain. A new choice is a member here and a row of `kScheduleFields`.
struct Schedule {
  unsigned warps = 0;
  /// How many iterations of an innermost loop are done at a time.
  unsigned unroll = 0;
  /// How many iterations of an innermost loop have loads in flight: 2 is the API's `prefetch`.
  unsigned stages = 0;
  /// The blocks of one program.
  unsigned cluster = 0;
  /// The programs of one block.
  unsigned pack = 0;

  /// The inverse of `text`.
  static llvm::Expected<Schedule> parse(llvm::StringRef text);
  /// Such as "warps=4, unroll=2". It leaves out the open fields.
  std::string text() const;

  llvm::Error validate() const;
  /// This, with its open fields taken from `other`.
  Schedule orElse(const Schedule &other) const;

  bool operator==(const Schedule &) const = default;
};

struct ScheduleField {
  llvm::StringLiteral name;
  llvm::StringLiteral noun; ///< What a message calls it.
  unsigned Schedule::*member;
  unsigned most;
  bool isPowerOfTwo = true;

  /// Every value that it may take, rising.
  llvm::SmallVector<unsigned> choices() const;
};

inline constexpr std::array kScheduleFields = {
    ScheduleField{"warps", "the warp count", &Schedule::warps, kMaxWarps},
    ScheduleField{"unroll", "unroll", &Schedule::unroll, 4},
    ScheduleField{"stages", "the stage count", &Schedule::stages, kMaxStages,
                  /*isPowerOfTwo=*/false},
    ScheduleField{"cluster", "the cluster's size", &Schedule::cluster, kMaxCluster},
    ScheduleField{"pack", "pack", &Schedule::pack, kMaxPack},
};

llvm::json::Value toJSON(const Schedule &schedule);
bool fromJSON(const llvm::json::Value &json, Schedule &schedule, llvm::json::Path path);

} // namespace kiln::support

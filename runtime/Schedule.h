// The choices that change a kernel's speed, and never its results.
#pragma once

#include "lowering/Pipeline.h"

#include <optional>
#include <string>

namespace kiln::runtime {

inline constexpr unsigned kMaxUnroll = 4;

/// What is 0 or unset is left to the tuner, the kernel or the compiler.
struct Schedule {
  unsigned warps = 0;
  unsigned unroll = 0;
  std::optional<bool> prefetch;

  lowering::LoopSchedule loops() const {
    const lowering::LoopSchedule usual;
    return {unroll == 0 ? usual.unroll : unroll, prefetch.value_or(usual.prefetch)};
  }

  /// One line for each choice.
  std::string describe() const {
    auto count = [](unsigned value) { return value == 0 ? "the default" : std::to_string(value); };
    const char *prefetching = !prefetch ? "the default" : *prefetch ? "on" : "off";
    return "warps = " + count(warps) + "\nunroll = " + count(unroll) + "\nprefetch is " +
           prefetching;
  }
};

} // namespace kiln::runtime

// What the compiler knows of a GPU.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <algorithm>
#include <optional>
#include <string>

namespace kiln::support {

struct InstructionSet {
  unsigned capability = 0; ///< 90 for sm_90.
  /// As in sm_90a, which has instructions that later GPUs lack.
  bool isSpecific = false;

  std::string name() const { return "sm_" + std::to_string(capability) + (isSpecific ? "a" : ""); }
  bool runsOn(unsigned gpuCapability) const {
    return isSpecific ? gpuCapability == capability : gpuCapability >= capability;
  }
  bool operator==(const InstructionSet &) const = default;
};

/// Instructions that not every machine has.
struct Features {
  bool convertsFp8 = false;
  bool comparesBf16 = false;
};

/// Estimates that steer choices of speed. They were tuned on an H100, and never change a result.
struct Costs {
  // In instructions of one thread.
  double memoryInstruction = 4;
  double sectorRead = 1;
  double sectorPartlyRead = 2;
  double sectorWritten = 2;
  /// A transpose that writes half sectors runs at a third of the speed of one that writes them all.
  double sectorPartlyWritten = 8;
  double windowShift = 18;
  double windowMask = 60;
  double shuffle = 4;
  double sharedAccess = 2;
  double barrier = 60;

  /// How often a loop is taken to run, and a rare tail, for each run of the code around it.
  double loopTrips = 16;
  double rareTailRuns = 1.0 / 64;

  /// A larger tile goes through shared memory in rounds, which leaves room for other blocks.
  unsigned exchangeBytes = 48 << 10;
  /// The most data that a program keeps in registers only to store it later.
  unsigned delayedStoreBytes = 48 << 10;
};

struct Machine {
  /// Oldest first. The SM count of each is that of a common card; a device gives its own.
  static llvm::ArrayRef<Machine> all();
  /// Takes "sm_90", "sm_90a" and so on.
  static std::optional<Machine> named(llvm::StringRef name);
  /// The latest machine whose code runs on this GPU and on all later ones.
  static std::optional<Machine> portableFor(unsigned gpuCapability);
  /// sm_90: what the CPU stands in for, and what is compiled for when no target is named.
  static const Machine &standard();

  /// The most shared memory that one exchange between warps may take.
  unsigned exchangeBytes() const { return std::min(costs.exchangeBytes, sharedBytes); }

  InstructionSet isa;
  Features features;
  unsigned sharedBytes = 0; ///< The most that one block may have.
  unsigned smCount = 0;
  unsigned maxCluster = 1; ///< The most blocks that can run together and reach each other's memory.
  unsigned warpsPerSm = 64;
  unsigned registersPerSm = 64 << 10;
  unsigned registersPerThread = 255;
  Costs costs = {};
};

} // namespace kiln::support

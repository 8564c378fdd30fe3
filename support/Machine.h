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
  bool sleepsAtGates = false; ///< `mbarrier.try_wait`. Without it, a wait spins.
  /// Whether its tensor cores round as Hopper's do, and not as Ampere's.
  bool hasHopperSums = false;
  /// `wgmma`, and with it the TMA. Code that uses them is for sm_90a, whatever the machine's name.
  bool hasWarpgroups = false;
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
  /// Under a mask, a chain of stores may end in any run, and each lane must ask its neighbours.
  double maskedChainFactor = 4;
  double shuffle = 4;
  double sharedAccess = 2;
  double barrier = 60;
  /// One comes before an exchange's loads, and mostly another before its buffer is used again.
  double barriersOfExchange = 1.75;

  /// How often a loop is taken to run, and a rare tail, for each run of the code around it.
  double loopTrips = 16;
  double rareTailRuns = 1.0 / 64;

  /// A larger tile goes through shared memory in rounds, which leaves room for other blocks.
  unsigned exchangeBytes = 48 << 10;
  /// The most data that a program keeps in registers only to store it later.
  unsigned delayedStoreBytes = 48 << 10;
};

/// What the driver takes from an SM's shared memory for each block.
inline constexpr unsigned kReservedSharedBytes = 1 << 10;

struct Machine {
  /// Oldest first. The SM count of each is that of a common card; a device gives its own.
  static llvm::ArrayRef<Machine> all();
  /// Takes "sm_90", "sm_90a" and so on.
  static std::optional<Machine> named(llvm::StringRef name);
  /// The latest machine whose code runs on this GPU and on all later ones.
  static std::optional<Machine> portableFor(unsigned gpuCapability);
  /// sm_90: what is compiled for when no target is named.
  static const Machine &standard();

  /// For code that need run on this GPU alone, and so may use what later ones lack.
  Machine withOwnInstructions() const;

  /// The most shared memory that one exchange between warps may take.
  unsigned exchangeBytes() const { return std::min(costs.exchangeBytes, sharedBytes); }
  /// The shared memory that each block may have, if an SM is to hold this many.
  unsigned sharedBytesOfEach(unsigned blocks) const {
    return (sharedBytes + kReservedSharedBytes) / blocks - kReservedSharedBytes;
  }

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

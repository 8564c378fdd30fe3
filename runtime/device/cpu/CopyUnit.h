// The mbarriers, `cp.async` and the TMA of one block.
#pragma once

#include "runtime/device/cpu/UnitCall.h"
#include "support/TensorMap.h"

#include <map>
#include <vector>

namespace kiln::runtime::cpu {

/// Each copy is as unkind as the hardware may be. One to shared memory spoils its target as it
/// starts, and lands only when a warp waits at its gate. One from there reads at its warp's drain.
class CopyUnit {
public:
  void reset(unsigned warps);
  /// Whether no copy is on its way.
  bool isDone() const;

  void initGates(const UnitCall &call);
  void arrive(const UnitCall &call);
  void follow(const UnitCall &call);
  /// Whether the warp may go on.
  bool tryToPass(const UnitCall &call);

  void readChunks(const UnitCall &call);
  void readBox(const UnitCall &call);
  void writeBox(const UnitCall &call);
  void drain(const UnitCall &call);

private:
  struct Chunk {
    const std::byte *source;
    std::byte *target;
    uint32_t bytes;
  };

  struct Box {
    const support::BoundMap *map;
    uint32_t address;
    std::array<int32_t, support::kMaxMapRank> origin;

    static Box of(const UnitCall &call);
    uint32_t bytes() const { return map->lineBytes() * map->box[1]; }
    /// Calls `move` with each chunk in shared memory, and what the tensor has of it.
    template <typename Move>
    void forEachChunk(std::byte *shared, Move move) const;
  };

  struct Gate {
    uint32_t count = 0;
    uint32_t turns = 0;
    // What it lacks for its next turn.
    int64_t arrivals = 0, bytes = 0;
    // What comes when its copies land.
    std::vector<Chunk> chunks = {};
    std::vector<Box> boxes = {};
    uint32_t followers = 0;

    void add(const UnitCall &call, int64_t arrived, int64_t announced);
  };

  /// What one warp has started.
  struct Started {
    std::vector<Chunk> chunks;
    std::vector<Box> stores;
  };

  Gate &gateAt(const UnitCall &call, size_t word);

  std::map<uint32_t, Gate> gates; ///< By their addresses.
  std::vector<Started> started;
};

} // namespace kiln::runtime::cpu

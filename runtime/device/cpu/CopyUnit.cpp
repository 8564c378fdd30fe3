#include "runtime/device/cpu/CopyUnit.h"

#include "llvm/ADT/STLExtras.h"

#include <algorithm>

namespace kiln::runtime::cpu {
namespace {

using support::kMaxAccessBytes;
using support::kWarpSize;

constexpr uint32_t kGateBytes = 8, kBoxAlignment = 128;
/// A NaN in each type of float.
constexpr std::byte kSpoilt{0xff};

void fillChunk(std::byte *target, const std::byte *source, size_t bytes) {
  std::fill(std::copy_n(source, bytes, target), target + kMaxAccessBytes, std::byte());
}

} // namespace

CopyUnit::Box CopyUnit::Box::of(const UnitCall &call) {
  constexpr size_t kFirstOfOrigin = 4;
  Box box{reinterpret_cast<const support::BoundMap *>(call.uniformPair(0)), call.uniform(2), {}};
  const support::BoundMap &map = *box.map;
  uint64_t places = map.address;
  for (size_t axis = 0; axis < map.rank; ++axis) {
    box.origin[axis] = static_cast<int32_t>(call.uniform(kFirstOfOrigin + axis));
    places |= axis == 0 ? uint64_t{map.elementBytes} * box.origin[0] : map.strides[axis];
  }
  call.expect(places % kMaxAccessBytes == 0, "copies a box whose rows are not 16-byte aligned");
  call.shared(box.address, box.bytes(), kBoxAlignment);
  return box;
}

template <typename Move>
void CopyUnit::Box::forEachChunk(std::byte *shared, Move move) const {
  const uint32_t line = map->lineBytes();
  for (uint32_t offset = 0; offset < bytes(); offset += kMaxAccessBytes) {
    std::array<int64_t, support::kMaxMapRank> index = {offset % line / map->elementBytes,
                                                       offset / line};
    uint64_t first = map->address;
    bool isInRange = true;
    for (size_t axis = 0; axis < map->rank; ++axis) {
      index[axis] += origin[axis];
      isInRange &= static_cast<uint64_t>(index[axis]) < map->extents[axis];
      first += index[axis] * map->strides[axis];
    }
    const uint64_t left = isInRange ? (map->extents[0] - index[0]) * map->elementBytes : 0;
    move(shared + swizzle(address + offset, line), reinterpret_cast<std::byte *>(first),
         std::min<size_t>(left, kMaxAccessBytes));
  }
}

void CopyUnit::Gate::add(const UnitCall &call, int64_t arrived, int64_t announced) {
  arrivals -= arrived;
  bytes += announced;
  call.expect(arrivals >= 0, "arrives at a gate that has all its arrivals");
  if (arrivals == 0 && bytes == 0) {
    arrivals = count;
    ++turns;
  }
}

void CopyUnit::reset(unsigned warps) {
  gates.clear();
  started.assign(warps, {});
}

bool CopyUnit::isDone() const {
  const auto hasLanded = [](const Gate &gate) { return gate.chunks.empty() && gate.boxes.empty(); };
  const auto hasEnded = [](const Started &own) { return own.chunks.empty() && own.stores.empty(); };
  return llvm::all_of(llvm::make_second_range(gates), hasLanded) && llvm::all_of(started, hasEnded);
}

CopyUnit::Gate &CopyUnit::gateAt(const UnitCall &call, size_t word) {
  const auto found = gates.find(call.uniform(word));
  call.expect(found != gates.end(), "uses a gate that has not been made");
  return found->second;
}

void CopyUnit::initGates(const UnitCall &call) {
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    if (!call.word(1, lane))
      continue;
    call.shared(call.word(0, lane), kGateBytes, kGateBytes);
    Gate &gate = gates[call.word(0, lane)];
    gate.arrivals = gate.count = call.unit.details.count;
  }
}

void CopyUnit::arrive(const UnitCall &call) {
  const uint32_t bytes = call.unit.details.count;
  gateAt(call, 0).add(call, bytes ? 1 : kWarpSize, bytes);
}

void CopyUnit::follow(const UnitCall &call) {
  Gate &gate = gateAt(call, 0);
  llvm::append_range(gate.chunks, started[call.warp()].chunks);
  started[call.warp()].chunks.clear();
  gate.followers += kWarpSize;
}

bool CopyUnit::tryToPass(const UnitCall &call) {
  Gate &gate = gateAt(call, 0);
  const uint32_t parity = call.uniform(1);
  if (gate.turns % 2 != parity)
    return true;
  for (const Chunk &chunk : gate.chunks)
    fillChunk(chunk.target, chunk.source, chunk.bytes);
  int64_t landed = 0;
  for (const Box &box : gate.boxes) {
    box.forEachChunk(call.block.shared, fillChunk);
    landed += box.bytes();
  }
  gate.chunks.clear();
  gate.boxes.clear();
  gate.add(call, std::exchange(gate.followers, 0), -landed);
  return gate.turns % 2 != parity;
}

void CopyUnit::readChunks(const UnitCall &call) {
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    if (!call.word(4, lane))
      continue;
    const uint64_t source = call.word(0, lane) | uint64_t{call.word(1, lane)} << 32;
    const uint32_t bytes = call.word(3, lane);
    call.expect(source % kMaxAccessBytes == 0 && bytes <= kMaxAccessBytes,
                "copies a chunk that is misaligned or too long");
    if (bytes != 0)
      for (const uint64_t end : {source, source + bytes - 1})
        call.noteRead(lane, end);
    std::byte *target = call.shared(call.word(2, lane), kMaxAccessBytes, kMaxAccessBytes);
    std::fill_n(target, kMaxAccessBytes, kSpoilt);
    started[call.warp()].chunks.push_back(
        {reinterpret_cast<const std::byte *>(source), target, bytes});
  }
}

void CopyUnit::readBox(const UnitCall &call) {
  const Box box = Box::of(call);
  std::fill_n(call.block.shared + box.address, box.bytes(), kSpoilt);
  gateAt(call, 3).boxes.push_back(box);
}

void CopyUnit::writeBox(const UnitCall &call) {
  const Box box = Box::of(call);
  call.expect(std::ranges::min(box.origin) >= 0, "stores a box at a negative index");
  started[call.warp()].stores.push_back(box);
}

/// As on an H100, a chunk is written whole if any of it is in range.
void CopyUnit::drain(const UnitCall &call) {
  std::vector<Box> &stores = started[call.warp()].stores;
  for (const Box &box : stores)
    box.forEachChunk(call.block.shared,
                     [](const std::byte *chunk, std::byte *target, size_t bytes) {
                       std::copy_n(chunk, bytes ? kMaxAccessBytes : 0, target);
                     });
  stores.clear();
}

} // namespace kiln::runtime::cpu

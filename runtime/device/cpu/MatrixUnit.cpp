#include "runtime/device/cpu/MatrixUnit.h"

#include "llvm/ADT/ArrayRef.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <utility>

namespace kiln::runtime::cpu {
namespace {

using support::kMaxAccessBytes;
using support::kWarpSize;

constexpr unsigned kCellLines = 8, kWarpRows = 16, kGroupWarps = 4;
constexpr unsigned kWordsOfLine = kMaxAccessBytes / sizeof(uint32_t);

using Rows = std::array<Factors, kWarpRows>;

TensorCore coreOf(const UnitCall &call) {
  return {static_cast<support::DType>(call.unit.details.element),
          call.unit.details.hasHopperSums != 0};
}

/// One line of the two cells that hold the halves of a step.
StepBytes lineOfCells(const UnitCall &call, size_t firstHalf, size_t secondHalf, unsigned line) {
  std::array<uint32_t, size_t{2} * kWordsOfLine> words{};
  for (unsigned at = 0; at < words.size(); ++at)
    words[at] = call.word(at < kWordsOfLine ? firstHalf : secondHalf,
                          line * kWordsOfLine + at % kWordsOfLine);
  return std::bit_cast<StepBytes>(words);
}

Rows rowsOfCells(const UnitCall &call, const TensorCore &core, size_t firstCell) {
  Rows rows{};
  for (unsigned row = 0; row < kWarpRows; ++row) {
    const size_t cell = firstCell + row / kCellLines;
    rows[row] = core.decode(lineOfCells(call, cell, cell + 2, row % kCellLines));
  }
  return rows;
}

/// Takes one step of the sums that start at word `first`.
void accumulate(const UnitCall &call, const TensorCore &core, const Rows &rows,
                llvm::ArrayRef<Factors> columns, size_t first) {
  for (size_t number = 0; number < columns.size() / 2; ++number)
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      uint32_t &sum = call.word(first + number, lane);
      sum = core.step(rows[lane / 4 + number / 2 % 2 * kCellLines],
                      columns[number / 4 * kCellLines + size_t{2} * (lane % 4) + number % 2], sum);
    }
}

} // namespace

void readCells(const UnitCall &call) {
  const Unit::Details &details = call.unit.details;
  std::array<std::array<uint16_t, kCellLines>, kWarpSize> lines{};
  for (unsigned lane = 0; lane < details.count * kCellLines; ++lane) {
    const uint32_t address = call.word(0, lane);
    std::memcpy(&lines[lane], call.shared(address, kMaxAccessBytes, kMaxAccessBytes),
                kMaxAccessBytes);
    call.noteRead(lane, address);
  }
  for (size_t cell = 0; cell < details.count; ++cell)
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const auto element = [&](unsigned place) -> uint32_t {
        return details.transposesA ? lines[cell * kCellLines + place][lane / 4]
                                   : lines[cell * kCellLines + lane / 4][place];
      };
      call.word(cell, lane) = element(lane % 4 * 2) | element(lane % 4 * 2 + 1) << 16;
    }
}

void multiplyInWarp(const UnitCall &call) {
  constexpr size_t kFirstOfA = 4, kFirstOfB = 8;
  const TensorCore core = coreOf(call);
  std::array<Factors, kCellLines> columns{};
  for (unsigned column = 0; column < kCellLines; ++column)
    columns[column] = core.decode(lineOfCells(call, kFirstOfB, kFirstOfB + 1, column));
  accumulate(call, core, rowsOfCells(call, core, kFirstOfA), columns, 0);
}

/// Decodes a descriptor as the PTX manual lays it out, and shares nothing with what encodes one.
Chains::Lines Chains::readLines(const UnitCall &call, uint64_t descriptor, bool isTransposed,
                                uint32_t first) {
  const auto field = [&](unsigned shift) -> uint32_t {
    return (descriptor >> shift & 0x3fff) << 4;
  };
  call.expect(descriptor >> 62 != 0, "has a descriptor with no swizzle");
  const uint32_t leading = field(16), stride = field(32), line = 256 >> (descriptor >> 62);
  const auto chunkAt = [&](uint32_t offset) {
    Chunk &chunk = read.emplace_back(swizzle(field(0) + offset, line));
    std::memcpy(&chunk.bytes, call.shared(chunk.address, kMaxAccessBytes, kMaxAccessBytes),
                kMaxAccessBytes);
    call.noteRead(0, chunk.address);
    return chunk.bytes;
  };
  const auto startOfLine = [&](uint32_t number) {
    return number / kCellLines * stride + number % kCellLines * line;
  };

  Lines lines{};
  if (!isTransposed) {
    for (uint32_t at = 0; at < kCellLines; ++at)
      for (const uint32_t half : {0U, kMaxAccessBytes})
        std::ranges::copy(chunkAt(startOfLine(first + at) + half), &lines[at][half]);
    return lines;
  }
  constexpr size_t kBytes = sizeof(uint16_t);
  const uint32_t across = first * kBytes;
  for (uint32_t k = 0; k < Factors::kFloats; ++k) {
    const auto chunk = chunkAt(across / line * leading + across % line + startOfLine(k));
    for (size_t at = 0; at < kCellLines; ++at)
      std::memcpy(&lines[at][k * kBytes], &chunk[at * kBytes], kBytes);
  }
  return lines;
}

void Chains::start(const UnitCall &call) {
  const Unit::Details &details = call.unit.details;
  const TensorCore core = coreOf(call);
  size_t next = size_t{details.bands} * details.count / 2;
  const auto readOperand = [&](llvm::MutableArrayRef<Factors> factors, bool isTransposed,
                               uint32_t first) {
    const uint64_t descriptor = call.uniformPair(std::exchange(next, next + 2));
    for (uint32_t at = 0; at < factors.size(); at += kCellLines)
      std::ranges::transform(readLines(call, descriptor, isTransposed, first + at), &factors[at],
                             [&](const StepBytes &bytes) { return core.decode(bytes); });
  };

  columns.resize(details.count);
  for (unsigned step = 0; step < details.steps; ++step) {
    readOperand(columns, details.transposesB, 0);
    for (size_t band = 0; band < details.bands; ++band) {
      Rows rows{};
      if (details.holdsA)
        rows = rowsOfCells(call, core, std::exchange(next, next + 4));
      else
        readOperand(rows, details.transposesA, call.warp() % kGroupWarps * kWarpRows);
      accumulate(call, core, rows, columns, band * details.count / 2);
    }
  }
  ends.push_back(read.size());
}

void Chains::await(const UnitCall &call) {
  for (; ends.size() > call.unit.details.count; ends.erase(ends.begin())) {
    const size_t count = ends.front();
    for (const Chunk &chunk : llvm::ArrayRef(read).take_front(count))
      call.expect(std::ranges::equal(chunk.bytes,
                                     std::span(call.block.shared + chunk.address, kMaxAccessBytes)),
                  "waits for a product whose operand has changed since it started");
    read.erase(read.begin(), read.begin() + static_cast<ptrdiff_t>(count));
    for (size_t &end : ends)
      end -= count;
  }
}

void Chains::clear() {
  read.clear();
  ends.clear();
}

} // namespace kiln::runtime::cpu

#include "runtime/device/cpu/UnitCall.h"

#include "runtime/device/cpu/Checker.h"

namespace kiln::runtime::cpu {

uint32_t UnitCall::uniform(size_t number) const {
  const uint32_t *first = &word(number, 0);
  expect(std::count(first, first + support::kWarpSize, *first) == support::kWarpSize,
         "has lanes that disagree on an operand of the whole warp");
  return *first;
}

std::byte *UnitCall::shared(uint32_t address, uint32_t bytes, uint32_t alignment) const {
  expect(uint64_t{address} + bytes <= block.sharedBytes, "reaches past the end of shared memory");
  expect(address % alignment == 0, "has a misaligned address in shared memory");
  return block.shared + address;
}

void UnitCall::noteRead(unsigned lane, uint64_t address) const {
  Checker::onAccess(&block, firstThread + lane, &unit.site, address, /*isActive=*/1);
}

void UnitCall::expect(bool holds, const char *fault) const {
  if (!holds)
    Worker::abandon(&block, {unit.site.position, warp(), fault});
}

} // namespace kiln::runtime::cpu

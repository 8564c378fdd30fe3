#include "runtime/device/cuda/EncodedMap.h"

#include "support/Limits.h"

#include <bit>

namespace kiln::runtime::cuda {

llvm::Error EncodedMap::encode(const Driver &driver, const support::BoundMap &map) {
  constexpr std::array kTypes = {kMapOfBytes, kMapOfHalves, kMapOfWords, kMapOfDoubleWords};
  constexpr std::array kSwizzles = {kNoSwizzle, kSwizzle32, kSwizzle64, kSwizzle128};
  constexpr std::array<uint32_t, support::kMaxMapRank> kEveryElement = {1, 1, 1, 1, 1};
  return driver.check(driver.encodeTensorMap(
                          bytes.data(), kTypes[std::countr_zero(map.elementBytes)], map.rank,
                          reinterpret_cast<void *>(map.address), map.extents.data(),
                          &map.strides[1], map.box.data(), kEveryElement.data(), kNoInterleave,
                          kSwizzles[std::countr_zero(map.lineBytes() / support::kMaxAccessBytes)],
                          kPromoteBy128, kFillWithZeros),
                      "describe a tensor to the TMA");
}

} // namespace kiln::runtime::cuda

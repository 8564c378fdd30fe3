#include "tools/kiln/Value.h"

#include "tools/tensorfile/ElementType.h"
#include "tools/tensorfile/FileError.h"
#include "tools/tensorfile/Npy.h"
#include "tools/tensorfile/SafetensorsReader.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/xxhash.h"

#include <cmath>
#include <numbers>

namespace kiln::tool {
namespace {

using llvm::StringRef;
using tensorfile::TensorType;

[[noreturn]] void refuse(const Assignment &given, const std::string &cause) {
  throw ArgumentError(given.name + "=" + given.value + ": " + cause);
}

/// Parses the "4096x151936:bf16" that follows "randn:".
TensorType parseType(const Assignment &given) {
  const auto [generator, rest] = StringRef(given.value).split(':');
  const auto [extents, dtypeName] = rest.split(':');
  if (dtypeName.empty())
    refuse(given, "there is no dtype; write it like " + generator.str() + ":16x256:f32");

  TensorType type;
  if (!extents.empty())
    for (StringRef extent : llvm::split(extents, 'x'))
      if (extent.starts_with("-") || extent.getAsInteger(10, type.shape.emplace_back()))
        refuse(given, "the shape " + quote(extents) + " is not extents joined by 'x', like 16x256");

  std::vector<std::string> known;
  for (const tensorfile::ElementType &element : tensorfile::kElementTypes) {
    type.dtype = element.dtype;
    if (known.emplace_back(nameOf(element.dtype)) == dtypeName)
      return type;
  }
  refuse(given, "no tensor has dtype " + quote(dtypeName) + hintFor(dtypeName, known, "dtypes"));
}

/// Sets the tensor, on all cores, to the bits that `pairAt(i)` gives for elements 2i and 2i + 1.
template <typename PairAt>
void generate(HostTensor &tensor, PairAt pairAt) {
  const size_t count = tensor.elementCount();
  const auto generateAs = [&]<typename Bits>(Bits) {
    constexpr size_t kChunk = 1 << 18;
    auto *elements = reinterpret_cast<Bits *>(tensor.mutableBytes().data());
    const auto generateChunk = [&](size_t chunk) {
      for (size_t at = chunk * kChunk; at < std::min(count, (chunk + 1) * kChunk); at += 2) {
        const auto [first, second] = pairAt(at / 2);
        elements[at] = static_cast<Bits>(first);
        if (at + 1 < count)
          elements[at + 1] = static_cast<Bits>(second);
      }
    };
    if (count <= kChunk)
      return generateChunk(0);
    llvm::parallelFor(0, (count + kChunk - 1) / kChunk, generateChunk);
  };
  switch (tensor.elementSize()) {
  case 1:
    return generateAs(uint8_t{0});
  case 2:
    return generateAs(uint16_t{0});
  case 4:
    return generateAs(uint32_t{0});
  default:
    return generateAs(uint64_t{0});
  }
}

/// The SplitMix64 sequence, which can be entered at any index.
uint64_t randomBits(uint64_t seed, uint64_t index) {
  uint64_t z = seed + (index + 1) * 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

HostTensor randomTensor(const TensorType &type, uint64_t seed) {
  HostTensor tensor(type);
  generate(tensor, [&](size_t index) {
    // The Box-Muller transform: 40 bits for the radius, so that the tails reach past 7.
    const uint64_t bits = randomBits(seed, index);
    const float uniform = static_cast<float>((bits >> 24) + 1) * 0x1p-40F;
    const float radius = std::sqrt(-2 * std::log(uniform));
    const float angle = static_cast<float>(bits & 0xFFFFFF) * 0x1p-23F * std::numbers::pi_v<float>;
    return std::pair(castBits(radius * std::cos(angle), type.dtype),
                     castBits(radius * std::sin(angle), type.dtype));
  });
  return tensor;
}

bool isCheckpoint(StringRef path) {
  return path.ends_with_insensitive(".safetensors") || path.ends_with_insensitive(".json") ||
         llvm::sys::fs::is_directory(path);
}

/// The shortest start of `value` that `accepts` takes, and that a colon or nothing follows. Both a
/// path and a tensor's name may hold colons.
StringRef findPath(StringRef value, llvm::function_ref<bool(StringRef)> accepts) {
  for (size_t end = 1; end <= value.size(); ++end)
    if ((end == value.size() || value[end] == ':') && accepts(value.take_front(end)))
      return value.take_front(end);
  return {};
}

HostTensor readFromCheckpoint(StringRef path, const std::string &name) {
  const tensorfile::SafetensorsReader reader(path.str());
  if (reader.contains(name))
    return reader.read(name);
  const std::string seen =
      name.empty() ? "no ':TENSOR' follows it" : "it has no tensor " + quote(name);
  throw tensorfile::FileError(path, seen + hintFor(name, reader.names(), "tensors"));
}

} // namespace

HostTensor loadTensor(const Assignment &given, uint64_t seed) {
  const StringRef value = given.value;
  if (value.starts_with("zeros:"))
    return HostTensor(parseType(given));
  if (value.starts_with("randn:"))
    return randomTensor(parseType(given), randomBits(llvm::xxh3_64bits(given.name), seed));

  const auto exists = [](StringRef path) { return llvm::sys::fs::exists(path); };
  if (exists(value) && !isCheckpoint(value))
    return tensorfile::readNpy(given.value);
  // A file of another name may be a checkpoint too, as those in a download cache are.
  StringRef path = findPath(value, isCheckpoint);
  if (path.empty())
    path = findPath(value, exists);
  if (!path.empty())
    return readFromCheckpoint(path, value.substr(path.size() + 1).str());
  if (value.ends_with_insensitive(".npy"))
    return tensorfile::readNpy(given.value);
  refuse(given, "a value is a number, FILE.npy, FILE.safetensors:TENSOR, randn:SHAPE:DTYPE or "
                "zeros:SHAPE:DTYPE");
}

HostTensor filledTensor(const std::string &name, const TensorType &type, Number number) {
  const std::optional<uint64_t> bits = convertedBits(number, type.dtype);
  if (!bits)
    refuse({name, formatNumber(number, DType::F64)},
           "the tensor's dtype, " + std::string(nameOf(type.dtype)) + ", has no such value");
  HostTensor tensor(type);
  if (*bits != 0)
    generate(tensor, [&](size_t) { return std::pair(*bits, *bits); });
  return tensor;
}

} // namespace kiln::tool

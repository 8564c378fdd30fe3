#include "tests/runtime/MockCode.h"

#include <cstdint>
#include <cstring>
#include <elf.h>
#include <string_view>

namespace mock {
namespace {

template <typename T>
T readAt(const char *at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

/// A `.nv.info` section is a list of attributes: a format, a kind, and a value or its size.
std::vector<size_t> readParameterSizes(const char *at, const char *end) {
  constexpr char kSizedFormat = 4, kParameter = 0x17;
  std::vector<size_t> sizes;
  for (; at < end; at += 4 + (at[0] == kSizedFormat ? readAt<uint16_t>(at + 2) : 0)) {
    if (at[0] != kSizedFormat || at[1] != kParameter)
      continue;
    const size_t ordinal = readAt<uint16_t>(at + 8);
    sizes.resize(std::max(sizes.size(), ordinal + 1));
    sizes[ordinal] = readAt<uint32_t>(at + 12) >> 18;
  }
  return sizes;
}

} // namespace

Code::Code(const void *image) {
  const auto *bytes = static_cast<const char *>(image);
  if (std::strncmp(bytes, ELFMAG, SELFMAG) == 0) {
    readCubin(bytes);
  } else {
    ptx = bytes;
    readPtx();
  }
}

void Code::readPtx() {
  auto after = [&](const std::string &words) { return ptx.find(words) + words.size(); };
  capability = std::stoi(ptx.substr(after("\n.target sm_"), 3));
  const size_t dotted = after("\n.version ");
  ptxVersion = 10 * (ptx[dotted] - '0') + (ptx[dotted + 2] - '0');

  // Each is `.param .u64 name`, or `.param .align 64 .b8 map[128]`.
  const size_t start = after(".entry ");
  std::vector<size_t> &sizes = parameterSizes[ptx.substr(start, ptx.find('(', start) - start)];
  const size_t end = ptx.find(')', start);
  for (size_t at = ptx.find(".param .", start); at < end; at = ptx.find(".param .", at + 1))
    sizes.push_back(ptx.substr(at + 8, 5) == "align" ? 128 : std::stoi(ptx.substr(at + 9, 2)) / 8);
}

void Code::readCubin(const char *image) {
  constexpr int kAbiOfCuda13 = 8;
  const auto header = readAt<Elf64_Ehdr>(image);
  capability = static_cast<uint8_t>(header.e_flags >>
                                    (header.e_ident[EI_ABIVERSION] >= kAbiOfCuda13 ? 8 : 0));

  auto sectionAt = [&](size_t index) {
    return readAt<Elf64_Shdr>(image + header.e_shoff + index * header.e_shentsize);
  };
  const char *names = image + sectionAt(header.e_shstrndx).sh_offset;
  constexpr std::string_view kPrefix = ".nv.info.";
  for (size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr section = sectionAt(index);
    const char *contents = image + section.sh_offset;
    if (const std::string_view name = names + section.sh_name; name.starts_with(kPrefix))
      parameterSizes[std::string(name.substr(kPrefix.size()))] =
          readParameterSizes(contents, contents + section.sh_size);
  }
}

} // namespace mock

// How the C++ API fails. A part of <kiln/kiln.h>.
#pragma once

#include <kiln/kiln_c.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace kiln {

enum class Status : kiln_status {
  Source = KILN_ERROR_SOURCE,     ///< The kernel's source or bundle is wrong, or cannot be read.
  Argument = KILN_ERROR_ARGUMENT, ///< The call was refused. Nothing ran.
  Check = KILN_ERROR_CHECK,       ///< A checked launch found a fault in the kernel.
  System = KILN_ERROR_SYSTEM,     ///< The driver, the device or the operating system failed.
  Bug = KILN_ERROR_BUG,           ///< A bug in Kiln.
  Stopped = KILN_ERROR_STOPPED,   ///< See `kiln_set_stop_check`.
};

class Error : public std::runtime_error {
public:
  Error(Status status, const std::string &message) : std::runtime_error(message), code(status) {}

  Status status() const { return code; }

private:
  Status code;
};

namespace detail {

inline void check(kiln_status status) {
  if (status != KILN_OK)
    throw Error(static_cast<Status>(status), kiln_last_error());
}

inline std::string take(kiln_bytes bytes) {
  auto release = [](kiln_bytes *owned) { kiln_bytes_free(*owned); };
  std::unique_ptr<kiln_bytes, decltype(release)> owner(&bytes, release);
  return {bytes.data, bytes.size};
}

/// The bytes that a C function gives through its last parameter.
template <typename Function, typename... Inputs>
std::string bytesFrom(Function function, Inputs... inputs) {
  kiln_bytes bytes{};
  check(function(inputs..., &bytes));
  return take(bytes);
}

/// A zeroed C struct that states its size.
template <typename Struct>
Struct sized() {
  Struct result{};
  result.size = sizeof result;
  return result;
}

} // namespace detail
} // namespace kiln

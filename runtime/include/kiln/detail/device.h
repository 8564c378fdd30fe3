// Devices, and memory and timing for programs that have no CUDA toolkit. A part of <kiln/kiln.h>.
#pragma once

#include <kiln/detail/error.h>

#include <exception>
#include <utility>

namespace kiln {

/// A `CUstream` or `cudaStream_t`. Null is the default stream.
using Stream = void *;

/// 0 where there is no usable CUDA device.
inline int cudaDeviceCount() {
  int32_t count = 0;
  return kiln_cuda_device_count(&count) == KILN_OK ? count : 0;
}

/// Why there is no usable CUDA device, or "" if there is one.
inline std::string whyNoCuda() {
  int32_t count = 0;
  return kiln_cuda_device_count(&count) == KILN_OK ? "" : kiln_last_error();
}

class Device {
public:
  explicit Device(const kiln_device &device) : device(device) {}

  static Device cpu() { return Device(kiln_device{KILN_CPU, 0}); }
  static Device cuda(int index = 0) { return Device(kiln_device{KILN_CUDA, index}); }
  /// The first GPU that Kiln supports, else the CPU.
  static Device best() {
    for (int index = 0, count = cudaDeviceCount(); index < count; ++index)
      if (kiln_device_target(cuda(index).raw(), nullptr) == KILN_OK)
        return cuda(index);
    return cpu();
  }

  bool isCuda() const { return device.kind == KILN_CUDA; }
  int index() const { return device.index; }
  /// Such as "NVIDIA H100 80GB HBM3".
  std::string name() const { return detail::bytesFrom(kiln_device_name, device); }
  /// What Kiln compiles for on this device: "cpu", "sm_90" and so on.
  std::string target() const { return detail::bytesFrom(kiln_device_target, device); }

  void synchronize() const { detail::check(kiln_synchronize(device)); }

  /// The seconds that the device takes over what `work()` puts on the default stream.
  template <typename Work>
  double time(Work &&work) const {
    std::exception_ptr thrown;
    auto guarded = [&] {
      try {
        work();
      } catch (...) {
        thrown = std::current_exception();
      }
    };
    double seconds = 0;
    auto call = [](void *user) { (*static_cast<decltype(guarded) *>(user))(); };
    kiln_status status = kiln_time(device, call, &guarded, &seconds);
    if (thrown)
      std::rethrow_exception(thrown);
    detail::check(status);
    return seconds;
  }

  kiln_device raw() const { return device; }

  friend bool operator==(Device a, Device b) {
    return a.isCuda() == b.isCuda() && a.index() == b.index();
  }
  friend bool operator!=(Device a, Device b) { return !(a == b); }

private:
  kiln_device device;
};

/// Memory on a device, zeroed at first. On CUDA its copies are in order with the default stream.
class Buffer {
public:
  Buffer(Device device, size_t size) : memory(nullptr, Free{device}), bytes(size) {
    void *allocated = nullptr;
    detail::check(kiln_allocate(device.raw(), size, &allocated));
    memory.reset(allocated);
  }

  void *data() const { return memory.get(); }
  size_t size() const { return bytes; }
  Device device() const { return memory.get_deleter().device; }

  /// `from` and `to` are memory of the host, or of this buffer's device.
  void write(const void *from, size_t size, size_t offset = 0) {
    detail::check(kiln_copy(device().raw(), range(offset, size), from, size));
  }
  void read(void *to, size_t size, size_t offset = 0) const {
    detail::check(kiln_copy(device().raw(), to, range(offset, size), size));
  }
  void zero() { detail::check(kiln_zero(device().raw(), data(), bytes)); }

private:
  struct Free {
    Device device;
    void operator()(void *memory) const { kiln_free(device.raw(), memory); }
  };

  void *range(size_t offset, size_t size) const {
    if (offset > bytes || size > bytes - offset)
      throw Error(Status::Argument, std::to_string(size) + " bytes at offset " +
                                        std::to_string(offset) + " do not fit a buffer of " +
                                        std::to_string(bytes));
    return static_cast<char *>(data()) + offset;
  }

  std::unique_ptr<void, Free> memory;
  size_t bytes;
};

} // namespace kiln

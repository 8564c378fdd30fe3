// Launches the PTX of `kiln compile axpy.kiln` with the Driver API alone: it does not link Kiln.
// The comment that opens the PTX gives the entry, the parameters, the grid and the block below.
#include <cuda.h>

#include <array>
#include <cstdint>
#include <iostream>
#include <stdexcept>
#include <vector>

namespace {

void check(CUresult result) {
  const char *text = nullptr;
  if (result != CUDA_SUCCESS)
    throw std::runtime_error(cuGetErrorString(result, &text) == CUDA_SUCCESS ? text
                                                                             : "CUDA failed");
}

/// The first that can run PTX for sm_80.
CUdevice findGpu() {
  CUdevice device = 0;
  if (cuInit(0) == CUDA_SUCCESS) {
    for (int index = 0; cuDeviceGet(&device, index) == CUDA_SUCCESS; ++index) {
      int major = 0;
      check(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
      if (major >= 8)
        return device;
    }
  }
  throw std::runtime_error("there is no GPU of sm_80 or later");
}

CUdeviceptr upload(const std::vector<float> &values) {
  CUdeviceptr memory = 0;
  check(cuMemAlloc(&memory, values.size() * sizeof(float)));
  check(cuMemcpyHtoD(memory, values.data(), values.size() * sizeof(float)));
  return memory;
}

} // namespace

int main(int argc, char **argv) try {
  if (argc != 2)
    throw std::runtime_error("usage: driver_api FILE.ptx");
  const CUdevice device = findGpu();
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction axpy = nullptr;
  check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxSetCurrent(context));
  check(cuModuleLoad(&module, argv[1]));
  check(cuModuleGetFunction(&axpy, module, "axpy"));

  int64_t size = 5000;
  float a = 3;
  CUdeviceptr x = upload(std::vector<float>(size, 2));
  CUdeviceptr y = upload(std::vector<float>(size, 1));
  std::array<void *, 4> parameters = {&x, &y, &a, &size};
  const auto programs = static_cast<unsigned>((size + 1023) / 1024);
  check(cuLaunchKernel(axpy, programs, 1, 1, 128, 1, 1, 0, nullptr, parameters.data(), nullptr));

  std::vector<float> values(size);
  check(cuMemcpyDtoH(values.data(), y, values.size() * sizeof(float)));
  std::cout << "1 + 3 * 2 = " << values.back() << "\n";
  return values == std::vector<float>(size, 7) ? 0 : 1;
} catch (const std::exception &error) {
  std::cerr << error.what() << "\n";
  return 1;
}

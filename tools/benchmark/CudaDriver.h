// Calls the CUDA driver from a program that must still start where there is none.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace kiln::driver {

inline void *find(const char *symbol) {
  static void *const library = dlopen("libcuda.so.1", RTLD_NOW);
  void *found = library ? dlsym(library, symbol) : nullptr;
  if (!found)
    throw std::runtime_error(std::string("the NVIDIA driver has no ") + symbol);
  return found;
}

inline void check(CUresult result, const char *call) {
  if (result != CUDA_SUCCESS)
    throw std::runtime_error(std::string(call) + " failed with error " + std::to_string(result));
}

} // namespace kiln::driver

#define KILN_SPELLING(name) #name
/// The function, under the versioned name that cuda.h gives it.
#define KILN_DRIVER(name)                                                                          \
  reinterpret_cast<decltype(&(name))>(kiln::driver::find(KILN_SPELLING(name)))
/// Calls it, and throws if it fails.
#define KILN_CU(name, ...) kiln::driver::check(KILN_DRIVER(name)(__VA_ARGS__), #name)

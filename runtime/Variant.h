// A kernel's loaded code for one shape class on one kind of device.
#pragma once

#include "runtime/Compiler.h"
#include "runtime/Target.h"
#include "runtime/device/cpu/CpuKernel.h"
#include "runtime/device/cuda/Code.h"

#include <atomic>

namespace kiln::runtime {

/// The lines that say what a request asks for, such as "T = bf16" and "V is a multiple of 16".
std::vector<std::string> describeChoices(const Request &request);

/// Text that is equal exactly where the code is. Its first line names the kernel.
std::string keyOf(const Request &request, const Target &target);

struct Variant {
  /// The bytes that the disk cache keeps. For a GPU, its context must be current.
  static llvm::Expected<std::string>
  build(const Request &request, llvm::function_ref<llvm::Error(const frontend::Header &)> accept);
  /// Takes what `build` gave for this request, and needs no MLIR.
  static llvm::Expected<std::shared_ptr<const Variant>> load(const Request &request,
                                                             std::string image);

  ~Variant();

  std::string image;
  llvm::StringRef code; ///< The object file or the cubin, within `image`.
  frontend::Header header;
  std::vector<support::Argument> arguments;
  std::vector<support::Assumption> assumptions;
  /// The indices of the arguments that a launch passes.
  std::vector<unsigned> passed;
  support::Schedule schedule;
  support::LaunchShape launch;

  /// One of these two is set.
  std::unique_ptr<CpuKernel> cpu;
  std::unique_ptr<cuda::Code> gpu;

  /// By the clock of `CodeCache`.
  mutable std::atomic<uint64_t> lastUse = 0;
};

} // namespace kiln::runtime

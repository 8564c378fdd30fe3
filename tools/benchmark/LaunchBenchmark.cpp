// Measures what Kiln adds to a bare `cuLaunchKernel`, and prints JSON. With `--processes` it also
// measures the time to a new process's first result, with an empty disk cache and with a full one.
#include "tools/benchmark/CudaDriver.h"

#include <kiln/kiln.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <iomanip>
#include <iostream>
#include <map>
#include <regex>

namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kRows = 4;
constexpr int64_t kWidth = 256;
/// Few enough that the stream's queue never fills, so the host's time alone is measured.
constexpr int kLaunchesPerBatch = 200;
constexpr int kBatches = 201;
constexpr int kProcesses = 3;

double secondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

kiln::Kernel loadKernel() { return kiln::Module::fromLibrary("logprob").kernel("forward"); }

/// The five tensors of `logprob.forward` with entropy, each in an allocation of its own.
struct Tensors {
  kiln::Tensor allocate(kiln::DType dtype, const kiln::Shape &shape) {
    return {buffers.emplace_back(device, shape.elements() * kiln::sizeOf(dtype)), dtype, shape};
  }
  std::vector<kiln::Argument> list() const { return {logits, target, logprob, logZ, entropy}; }

  kiln::Device device = kiln::Device::cuda();
  std::vector<kiln::Buffer> buffers;
  kiln::Tensor logits = allocate(kiln::DType::BF16, {kRows, kWidth});
  kiln::Tensor target = allocate(kiln::DType::I64, {kRows});
  kiln::Tensor logprob = allocate(kiln::DType::F32, {kRows});
  kiln::Tensor logZ = allocate(kiln::DType::F32, {kRows});
  kiln::Tensor entropy = allocate(kiln::DType::F32, {kRows});
};

/// The same variant's PTX, launched as its opening comment says.
class BareLaunch {
public:
  BareLaunch(const std::string &ptx, const Tensors &tensors) {
    auto address = [](const kiln::Tensor &tensor) {
      return reinterpret_cast<uint64_t>(tensor.data());
    };
    constexpr uint64_t kOne = 0x3F800000;
    values = {{"logits", address(tensors.logits)},
              {"target", address(tensors.target)},
              {"logprob", address(tensors.logprob)},
              {"log_z", address(tensors.logZ)},
              {"entropy", address(tensors.entropy)},
              {"logits.stride(0)", kWidth},
              {"temperature", kOne},
              {"logit_scale", kOne},
              {"M", kRows},
              {"V", kWidth}};
    const std::string comment = ptx.substr(0, ptx.find("\n\n"));
    const std::regex parameter(R"(// +\d+  \w+ +(\S+))");
    for (std::sregex_iterator at(comment.begin(), comment.end(), parameter), end; at != end; ++at)
      parameters.push_back(&values.at((*at)[1]));
    threads = std::stoi(comment.substr(comment.find("Block:") + 6));

    CUmodule module = nullptr;
    KILN_CU(cuModuleLoadData, &module, ptx.c_str());
    KILN_CU(cuModuleGetFunction, &function, module, "forward");
  }

  void operator()(CUstream stream) {
    kiln::driver::check(
        launch(function, kRows, 1, 1, threads, 1, 1, 0, stream, parameters.data(), nullptr),
        "cuLaunchKernel");
  }

private:
  decltype(&cuLaunchKernel) launch = KILN_DRIVER(cuLaunchKernel);
  CUfunction function = nullptr;
  unsigned threads = 0;
  std::map<std::string, uint64_t> values;
  std::vector<void *> parameters;
};

void measureLaunches() {
  const Tensors t;
  const Tensors u;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  KILN_CU(cuDevicePrimaryCtxRetain, &context, 0);
  KILN_CU(cuCtxSetCurrent, context);
  KILN_CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  const kiln::Kernel kernel = loadKernel();
  const kiln::Prepared prepared = kernel.prepare(t.list());
  BareLaunch bare(kernel.compile(t.list()), t);

  struct Way {
    const char *name;
    std::function<void()> launch;
    std::vector<double> times = {};
  };
  std::vector<Way> ways = {
      {"driver_seconds", [&] { bare(stream); }},
      {"kiln_seconds",
       [&] { kernel.launch({t.logits, t.target, t.logprob, t.logZ, t.entropy}, stream); }},
      // The plan was made for `t`, so these addresses are tested for overlap at each launch.
      {"kiln_other_addresses_seconds",
       [&] { kernel.launch({u.logits, u.target, u.logprob, u.logZ, u.entropy}, stream); }},
      {"prepared_seconds", [&] { prepared.launch(stream); }}};
  // The ways take turns, so that a drift in the machine's speed touches all alike.
  for (int batch = 0; batch < kBatches; ++batch) {
    for (Way &way : ways) {
      const Clock::time_point start = Clock::now();
      for (int launch = 0; launch < kLaunchesPerBatch; ++launch)
        way.launch();
      way.times.push_back(secondsSince(start) / kLaunchesPerBatch);
      KILN_CU(cuStreamSynchronize, stream);
    }
  }
  for (const Way &way : ways)
    std::cout << "  \"" << way.name << "\": " << median(way.times) << ",\n";
}

/// From loading the module to the result, with the context already made.
void printFirstLaunch() {
  const Tensors tensors;
  const Clock::time_point start = Clock::now();
  loadKernel().launch(tensors.list());
  tensors.device.synchronize();
  std::cout << secondsSince(start) << " " << kiln::cacheStatistics().compiles;
}

double firstLaunchOfNewProcess(int compilesExpected) {
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  // NOLINTNEXTLINE(bugprone-command-processor): the command is this program.
  FILE *child = popen(("'" + self + "' --first-launch").c_str(), "r");
  std::string output(256, 0);
  output.resize(child ? std::fread(output.data(), 1, output.size(), child) : 0);
  if (!child || pclose(child) != 0 || !output.ends_with(" " + std::to_string(compilesExpected)))
    throw std::runtime_error("a new process did not use the cache as expected: " + output);
  return std::stod(output);
}

void measureFirstLaunches() {
  std::vector<double> cold;
  std::vector<double> cached;
  for (int process = 0; process < kProcesses; ++process) {
    kiln::clearCache();
    cold.push_back(firstLaunchOfNewProcess(1));
    cached.push_back(firstLaunchOfNewProcess(0));
  }
  std::cout << "  \"cold_process_seconds\": " << median(cold) << ",\n"
            << "  \"disk_hit_process_seconds\": " << median(cached) << ",\n";
}

} // namespace

int main(int argc, char **argv) try {
  const std::string option = argc > 1 ? argv[1] : "";
  if (option == "--first-launch") {
    printFirstLaunch();
    return 0;
  }
  if (argc > 2 || (argc == 2 && option != "--processes"))
    throw std::runtime_error("the only option is --processes");
  setenv("CUDA_CACHE_DISABLE", "1", 1);
  const std::string device = kiln::Device::cuda().name();
  std::string folder = std::filesystem::temp_directory_path() / "kiln-latency-XXXXXX";
  if (!mkdtemp(folder.data()))
    throw std::runtime_error("cannot make the folder " + folder);
  setenv("KILN_CACHE_DIR", folder.c_str(), 1);

  std::cout << std::setprecision(4) << "{\n";
  measureLaunches();
  if (option == "--processes")
    measureFirstLaunches();
  std::cout << "  \"device\": \"" << device << "\"\n}\n";
  std::filesystem::remove_all(folder);
} catch (const std::exception &error) {
  std::cerr << "kiln-launch-benchmark: error: " << error.what() << "\n";
  return 1;
}

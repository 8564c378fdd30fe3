// Captures a launch in a CUDA graph and replays it. With no GPU it repeats the launch on the CPU.
#include <kiln/kiln.h>

#include <cuda_runtime_api.h>

#include <iostream>

namespace {

constexpr const char *kSource = R"(
kernel count(inout counters: i32[N], step: i32):
    grid(cdiv(N, 256))
    i = program_id(0) * 256 + arange(256)
    store(counters[i], load(counters[i]) + step)
)";
constexpr int kCounters = 1000;
constexpr int kStep = 3;
constexpr int kReplays = 10;

void check(cudaError_t result) {
  if (result != cudaSuccess)
    throw std::runtime_error(cudaGetErrorString(result));
}

void replayInGraph(const kiln::Prepared &prepared, int gpu) {
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  check(cudaSetDevice(gpu));
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));

  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  prepared.launch(stream);
  check(cudaStreamEndCapture(stream, &graph));

  check(cudaGraphInstantiateWithFlags(&replay, graph, 0));
  for (int i = 0; i < kReplays; ++i)
    check(cudaGraphLaunch(replay, stream));
  check(cudaStreamSynchronize(stream));

  check(cudaGraphExecDestroy(replay));
  check(cudaGraphDestroy(graph));
  check(cudaStreamDestroy(stream));
}

} // namespace

int main() try {
  const kiln::Device device = kiln::Device::best();
  const kiln::Buffer counters(device, sizeof(int32_t) * kCounters);

  // A plain launch can be captured too. Preparing moves the compile to a time of your choosing.
  const kiln::Prepared prepared = kiln::Module::fromString(kSource).kernel().prepare(
      {kiln::Tensor(counters, kiln::DType::I32, {kCounters}), kStep});
  if (device.isCuda())
    replayInGraph(prepared, device.index());
  else
    for (int i = 0; i < kReplays; ++i)
      prepared.launch();

  std::vector<int32_t> values(kCounters);
  counters.read(values.data(), counters.size());
  std::cout << kReplays << (device.isCuda() ? " replays of a graph on " : " plain launches on ")
            << device.name() << " counted to " << values.back() << "\n";
  return values == std::vector<int32_t>(kCounters, kStep * kReplays) ? 0 : 1;
} catch (const std::exception &error) {
  std::cerr << error.what() << "\n";
  return 1;
}

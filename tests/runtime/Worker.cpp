// A process for the cache's tests to start. It runs `y = f(x)` once and prints what that took.
//
//   runtime_worker FILE.kiln cpu|cuda CONSTANT [killed|full|unprivileged|closed]
#include <kiln/kiln.h>

#include <csignal>
#include <iostream>
#include <sys/resource.h>
#include <unistd.h>

namespace {

/// A write past the limit raises SIGXFSZ, and if that is ignored, fails as on a full disk.
bool hinder(const std::string &how) {
  constexpr uid_t kNobody = 65534;
  if (how == "unprivileged")
    return getuid() != 0 || setuid(kNobody) == 0;
  if (how == "closed")
    return close(STDIN_FILENO) == 0 && close(STDOUT_FILENO) == 0 && close(STDERR_FILENO) == 0;
  if (how == "full")
    std::signal(SIGXFSZ, SIG_IGN);
  const rlimit none{0, 0};
  const rlimit partOfAnEntry{100, 100};
  return setrlimit(RLIMIT_CORE, &none) == 0 && setrlimit(RLIMIT_FSIZE, &partOfAnEntry) == 0;
}

} // namespace

int main(int argc, char **argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  const kiln::Kernel kernel = kiln::Module::fromFile(words.at(1)).kernel();
  const kiln::Device device = words.at(2) == "cuda" ? kiln::Device::cuda() : kiln::Device::cpu();
  std::array<float, 3> values = {1, 2, 3};
  kiln::Buffer x(device, sizeof values);
  const kiln::Buffer y(device, sizeof values);
  x.write(values.data(), sizeof values);
  if (words.size() > 4 && !hinder(words[4]))
    return 2;

  kernel.launch({kiln::Tensor(x, kiln::DType::F32, {3}),
                 kiln::Tensor(y, kiln::DType::F32, {3}),
                 {"C", std::stod(words.at(3))}});
  y.read(values.data(), sizeof values);
  std::cout << values[0] << " " << values[1] << " " << values[2]
            << (kiln::cacheStatistics().compiles == 0 ? " cached" : " compiled");
} catch (const std::exception &error) {
  std::cout << error.what();
  return 1;
}

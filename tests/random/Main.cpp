// kiln-random: runs, prints and reduces random programs. All work is done in child processes, so
// that a crash or a hang costs one seed.
#include "tests/random/Generate.h"
#include "tests/random/Reducer.h"
#include "tests/random/Runner.h"

#include <kiln/kiln.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <iostream>

#include <getopt.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace kiln::fuzz;

namespace {

constexpr const char *kUsage = R"(usage: kiln-random --seeds A[..B] [OPTION]...
Runs the random program of each seed from A to B, and compares its results with an evaluator's.

  --cuda        run on the first GPU instead of the CPU
  --dot         give every program a matrix product, and not one in eight
  --jobs N      share the seeds among N processes
  --seconds N   start no seed after N seconds
  --print       print each program with its launch, and do not run it
  --ptx         print each program's PTX for sm_90, and do not run it
  --reduce      shrink each program that has a fault, and print it
)";

constexpr unsigned kSecondsPerProgram = 60;
constexpr int kSkipped = 77;

struct Options {
  uint64_t first = 1, last = 0;
  Target target = Target::Cpu;
  CaseOptions cases;
  uint64_t jobs = 1;
  uint64_t seconds = UINT32_MAX;
  bool print = false;
  bool ptx = false;
  bool reduce = false;
};

std::optional<Options> parseOptions(int argc, char **argv) {
  const option known[] = {{"seeds", required_argument, nullptr, 's'},
                          {"cuda", no_argument, nullptr, 'c'},
                          {"jobs", required_argument, nullptr, 'j'},
                          {"seconds", required_argument, nullptr, 't'},
                          {"print", no_argument, nullptr, 'p'},
                          {"ptx", no_argument, nullptr, 'x'},
                          {"reduce", no_argument, nullptr, 'r'},
                          {"dot", no_argument, nullptr, 'd'},
                          {}};
  auto parseNumber = [](const std::string &text, uint64_t &number) {
    number = std::strtoull(text.c_str(), nullptr, 10);
    return std::to_string(number) == text;
  };
  Options options;
  for (int letter = 0; (letter = getopt_long(argc, argv, "", known, nullptr)) != -1;) {
    std::string text = optarg ? optarg : "";
    size_t dots = text.find("..");
    if (letter == 'c')
      options.target = Target::Cuda;
    options.cases.needsDot |= letter == 'd';
    options.print |= letter == 'p';
    options.ptx |= letter == 'x';
    options.reduce |= letter == 'r';
    if (letter == '?' || (letter == 'j' && !parseNumber(text, options.jobs)) ||
        (letter == 't' && !parseNumber(text, options.seconds)) ||
        (letter == 's' &&
         !(parseNumber(text.substr(0, dots), options.first) &&
           parseNumber(text.substr(dots == std::string::npos ? 0 : dots + 2), options.last))))
      return std::nullopt;
  }
  if (optind != argc || options.first > options.last || options.jobs == 0)
    return std::nullopt;
  return options;
}

/// Objects that parent and children see alike. They last as long as the process.
template <typename T>
T *shared(size_t count = 1) {
  void *memory =
      mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    throw std::bad_alloc();
  return new (memory) T[count]();
}

pid_t spawn(const std::function<void()> &work) {
  pid_t child = fork();
  if (child < 0)
    throw std::runtime_error(std::string("cannot start a process: ") + std::strerror(errno));
  if (child == 0) {
    work();
    _exit(0);
  }
  return child;
}

int statusOf(const std::function<void()> &work) {
  int status = 0;
  waitpid(spawn(work), &status, 0);
  return status;
}

Fault crashOf(int status) {
  if (!WIFSIGNALED(status))
    return {Fault::Kind::Crash, "exit status " + std::to_string(WEXITSTATUS(status))};
  return {Fault::Kind::Crash,
          WTERMSIG(status) == SIGALRM ? "it hangs" : strsignal(WTERMSIG(status))};
}

/// Asks in a child, since a process that has used CUDA cannot fork one that does.
bool hasGpu() {
  return statusOf([] {
           if (std::string why = kiln::whyNoCuda(); !why.empty()) {
             std::cerr << "skipped: " + why + "\n";
             _exit(kSkipped);
           }
         }) == 0;
}

/// Likewise.
TensorCore askForTensorCore(Target target) {
  auto *core = shared<TensorCore>();
  if (statusOf([&] { *core = tensorCoreOf(target); }) != 0)
    throw std::runtime_error("cannot tell which tensor cores the GPU has");
  return *core;
}

/// Nothing for a program that passes, or that is not valid.
std::optional<Fault> runIsolated(const Program &program, const Options &options) {
  struct Reply {
    std::optional<Fault::Kind> kind;
    char message[4096];
  };
  static auto *reply = shared<Reply>();
  *reply = {};
  std::optional<Evaluation> expected;
  try {
    expected = evaluate(program, askKiln, options.cases.core);
  } catch (const InvalidProgram &) {
    return std::nullopt;
  }
  int status = statusOf([&] {
    alarm(kSecondsPerProgram);
    if (std::optional<Fault> fault = run(program, *expected, options.target)) {
      reply->kind = fault->kind;
      fault->message.copy(reply->message, sizeof reply->message - 1);
    }
  });
  if (status != 0)
    return crashOf(status);
  return reply->kind ? std::optional(Fault{*reply->kind, reply->message}) : std::nullopt;
}

/// What stays the same of a fault while its program shrinks.
std::string signatureOf(const std::optional<Fault> &fault) {
  if (!fault || fault->kind == Fault::Kind::WrongBits)
    return fault ? "wrong bits" : "";
  std::string text = fault->message.substr(0, fault->message.find('\n'));
  std::erase_if(text, [](unsigned char letter) { return std::isdigit(letter); });
  return text.substr(0, 50);
}

/// In one write, since other processes print too.
void report(uint64_t seed, const std::string &text) {
  std::cout << "seed " + std::to_string(seed) + ": " + text + "\n" << std::flush;
}

class Sweep {
public:
  explicit Sweep(const Options &options) : options(options) {}

  /// Says whether every program passed.
  bool runAll() {
    std::map<pid_t, uint64_t *> workers;
    auto start = [&](uint64_t *seed) { workers[spawn([&] { work(*seed); })] = seed; };
    auto *seeds = shared<uint64_t>(options.jobs);
    for (uint64_t job = 0; job < options.jobs; ++job)
      start(&seeds[job]);
    while (!workers.empty()) {
      int status = 0;
      uint64_t *seed = workers.extract(wait(&status)).mapped();
      if (status != 0) {
        report(*seed, crashOf(status).message);
        ++totals->faults;
      }
      if (totals->taken <= options.last - options.first && !isOutOfTime())
        start(seed);
    }
    if (!options.print && !options.ptx)
      std::cout << totals->passed << " programs passed (" << totals->checked
                << " in check mode too, " << totals->inexact << " with inexact functions), "
                << totals->faults << " failed\n";
    return totals->faults == 0;
  }

private:
  struct Totals {
    std::atomic<uint64_t> taken, passed, checked, inexact, faults;
  };

  bool isOutOfTime() const { return std::chrono::steady_clock::now() > deadline; }

  /// Ends at a fault, which may have harmed the process or its CUDA context.
  void work(uint64_t &seed) {
    while (!isOutOfTime() && (seed = options.first + totals->taken++) <= options.last) {
      alarm(options.reduce ? 0 : kSecondsPerProgram);
      auto [program, expected] = generateCase(seed, askKiln, options.cases);
      if (options.print)
        std::cout << "# seed " + std::to_string(seed) + "\n" + describe(program) << std::flush;
      if (options.ptx)
        std::cout << ptxOf(program) << std::flush;
      if (options.print || options.ptx)
        continue;
      std::optional<Fault> fault =
          options.reduce ? runIsolated(program, options) : run(program, expected, options.target);
      if (fault) {
        ++totals->faults;
        return report(seed, options.reduce ? reduced(program, *fault) : fault->message);
      }
      ++totals->passed;
      totals->checked += program.checked && options.target == Target::Cpu;
      totals->inexact += expected.activity.borrowedBits;
    }
  }

  std::string reduced(const Program &program, Fault fault) const {
    Program smallest = reduce(program, [&](const Program &candidate) {
      std::optional<Fault> found = runIsolated(candidate, options);
      if (signatureOf(found) != signatureOf(fault))
        return false;
      fault = *found;
      return true;
    });
    return fault.message + "\n\n" + describe(smallest);
  }

  Options options;
  Totals *totals = shared<Totals>();
  std::chrono::steady_clock::time_point deadline =
      std::chrono::steady_clock::now() + std::chrono::seconds(options.seconds);
};

} // namespace

int main(int argc, char **argv) {
  std::optional<Options> options = parseOptions(argc, argv);
  if (!options) {
    std::cerr << kUsage;
    return 2;
  }
  // No program comes twice, so the cache on disk would only fill up.
  setenv("KILN_CACHE_DIR", "", 1);
  if (options->target == Target::Cuda && !hasGpu())
    return kSkipped;
  options->cases.core = askForTensorCore(options->target);
  return Sweep(*options).runAll() ? 0 : 1;
}

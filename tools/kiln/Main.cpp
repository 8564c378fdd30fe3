// The `kiln` tool: a client of <kiln/kiln.h>. docs/tool.md is its manual.
#include "tools/kiln/Commands.h"
#include "tools/tensorfile/FileError.h"
#include "tools/tensorfile/Inputs.h"
#include "tools/tensorfile/Process.h"
#include "tools/tensorfile/Temporaries.h"

#include "llvm/Support/raw_ostream.h"

#include <kiln/kiln.h>

#include <csignal>
#include <tuple>
#include <unistd.h>

namespace kiln::tool {
namespace {

using llvm::StringRef;

constexpr size_t kAny = SIZE_MAX;

constexpr StringRef kOverview = R"(
KERNEL is a .kiln file, or a library name such as q8_0.pack. For run, bench and list it may be a
.kilnb bundle. `kiln COMMAND --help` says more.
Exit status: 0 success, 1 an error in the source, arguments or files, 2 wrong usage, 70 a bug in Kiln.
)";

constexpr StringRef kAssumptions = R"(
It needs no GPU. Tensors are taken to be contiguous and aligned, and extents that lead no tensor to
be multiples of 256, as is a product's K, unless --shape gives them. Optional outputs are present
and inputs absent.
)";

constexpr StringRef kBundling = R"(
It needs no GPU, and makes cubins if it finds the driver or ptxas. Each combination of the values
gets code for any layout of its tensors. Without -D, a type parameter has its first choice, and a
constant its default. Optional outputs are present and inputs absent; one that both --with and
--without name gets code both ways. For example:
  kiln bundle logprob --kernel forward -D T=bf16,f16 --target sm_80,sm_90 -o logprob.kilnb
)";

constexpr StringRef kInspecting = R"(
Given the arguments of `kiln bench`, it shows the code that they would launch. With no values it
needs no GPU, and assumes what `kiln compile` does.
)";

constexpr StringRef kValues = R"(
A VALUE is one of:
  0.5, -3, inf, True         a scalar, or every element of a tensor
  FILE.npy                   a NumPy array
  FILE.safetensors:TENSOR    one tensor of a file, or of the shards of an index (FILE.json:TENSOR)
  randn:4096x151936:bf16     normal random numbers
  zeros:4096:i64             zeros

`out` tensors are allocated and zeroed. For example:
  kiln run logprob.forward logits=randn:8x50257:bf16 target=0 temperature=0.7
)";

std::vector<Command> allCommands() {
  using Options = std::vector<const Option *>;
  const auto compiling = [](const Options &own) {
    Options options = {&kKernel, &kDefine,  &kWarps,  &kSchedule, &kShape,
                       &kWith,   &kWithout, &kTarget, &kGeneric};
    options.insert(options.end(), own.begin(), own.end());
    return options;
  };
  const auto running = [](const Options &own) {
    Options options = {&kKernel,  &kDefine, &kWarps, &kSchedule, &kShape,
                       &kWithout, &kInputs, &kSeed,  &kDevice};
    options.insert(options.end(), own.begin(), own.end());
    return options;
  };
  constexpr StringRef kCall = "KERNEL NAME=VALUE...";
  return {
      {"check",
       "FILE...",
       1,
       kAny,
       "Report the errors in source files",
       "\nEach kernel is tried with its default types and constants, up to its first "
       "error.\nSuccess prints nothing, or with --json an empty list.\n",
       {&kDefine, &kWarps, &kSchedule, &kJson},
       check},
      {"compile", "KERNEL", 1, 1, "Print a kernel's PTX, or another stage", kAssumptions,
       compiling({&kEmit, &kOutput}), compile},
      {"bundle",
       "SOURCE -o FILE.kilnb",
       1,
       1,
       "Compile kernels ahead of time, for launches with no JIT",
       kBundling,
       {&kKernels, &kDefines, &kShapes, &kWith, &kWithout, &kTargets, &kSchedule, &kOutput,
        &kDepfile},
       bundle},
      {"run", kCall, 1, kAny,
       "Run a kernel, and summarise its outputs or save them as .safetensors", kValues,
       running({&kCheck, &kOutput}), run},
      {"inspect", "KERNEL [NAME=VALUE...]", 1, kAny,
       "Show a kernel's accesses, barriers, registers and compile time", kInspecting,
       compiling({&kInputs, &kSeed, &kDevice, &kRuns, &kBytes, &kPtx, &kJson}), inspect},
      {"bench", kCall, 1, kAny, "Time a kernel against the device's copy bandwidth", kValues,
       running({&kRuns, &kBytes, &kJson}), bench},
      {"tune", kCall, 1, kAny, "Find a kernel's fastest schedule, and keep it for later launches",
       kValues, running({&kJson}), tune},
      {"list",
       "[KERNEL...]",
       0,
       kAny,
       "List the library's kernels",
       "\nGiven a kernel, a library module or a file, it prints signatures and doc strings. For "
       "a\nbundle it adds the choices that there is code for.\n",
       {&kJson},
       list},
      {"cache",
       "info|clear",
       1,
       1,
       "Describe or empty the disk cache",
       "\nThe cache is in KILN_CACHE_DIR, else in the XDG cache folder.\n",
       {},
       cache},
  };
}

void printOverview(const std::vector<Command> &commands) {
  llvm::outs() << "usage: kiln COMMAND [ARGUMENT...]\n\n"
               << "Kiln compiles tile kernels to PTX, and runs them on a GPU or the CPU.\n\n";
  Table rows;
  for (const Command &command : commands)
    rows.push_back({command.name.str(), command.summary.str()});
  printTable(rows, 2);
  llvm::outs() << kOverview;
}

const Command &findCommand(const std::vector<Command> &commands, StringRef name) {
  std::vector<std::string> known;
  for (const Command &command : commands) {
    if (command.name == name)
      return command;
    known.push_back(command.name.str());
  }
  const std::string seen = name.empty() ? "no command" : "unknown command " + quote(name);
  throw UsageError(seen + hintFor(name, known, "commands") +
                   "\nusage: kiln COMMAND [ARGUMENT...], or kiln --help");
}

bool asksForHelp(StringRef word) { return word == "--help" || word == "-h"; }

ExitStatus dispatch(std::span<const StringRef> words) {
  const std::vector<Command> commands = allCommands();
  const StringRef first = words.empty() ? "" : words.front();
  if (first == "--version")
    llvm::outs() << "kiln " << version() << "\n";
  else if (first == "help" && words.size() > 1)
    findCommand(commands, words[1]).printHelp();
  else if (first == "help" || asksForHelp(first))
    printOverview(commands);
  else if (const Command &command = findCommand(commands, first);
           std::ranges::any_of(words, asksForHelp))
    command.printHelp();
  else
    return command.run(CommandLine(command, words.subspan(1)));
  return kSuccess;
}

ExitStatus dispatchAndReport(std::span<const StringRef> words) {
  try {
    const ExitStatus status = dispatch(words);
    tensorfile::finishReading();
    if (const std::error_code code = tensorfile::finishPrinting())
      throw tensorfile::FileError("standard output", "write", code);
    return status;
  } catch (const std::bad_alloc &) {
    return reportError(std::runtime_error("out of memory"));
  } catch (const std::exception &error) {
    return reportError(error);
  }
}

/// No input may crash Kiln, so a crash has the exit status of a bug.
void exitAsBug(int) {
  tensorfile::removeTemporaries();
  constexpr StringRef kMessage = "kiln: error: Kiln crashed, which is a bug in Kiln\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(kCompilerBug);
}

} // namespace
} // namespace kiln::tool

int main(int argc, char **argv) {
  using namespace kiln::tool;
  kiln::tensorfile::prepareProcess("kiln");
  for (int signal : {SIGABRT, SIGFPE, SIGILL, SIGSEGV, SIGTRAP})
    std::signal(signal, exitAsBug);
  const ExitStatus status = dispatchAndReport(std::vector<llvm::StringRef>(argv + 1, argv + argc));
  std::ignore = kiln::tensorfile::finishPrinting(); // An error's own message may have failed.
  return status;
}

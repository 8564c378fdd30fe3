#include "runtime/jit/bundler/Bundler.h"

#include "runtime/interface/Failure.h"
#include "runtime/jit/bundler/Forms.h"
#include "runtime/jit/bundler/ShapeClasses.h"
#include "support/SourceFault.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/ThreadPool.h"

#include <atomic>
#include <deque>

namespace kiln::runtime {
namespace {

using support::Specialization;

/// One shape class of one program, for one target.
struct Job {
  const KernelHandle &handle;
  size_t kernel;
  Specialization specialization;
  std::vector<Guard> guards;
  const support::Target &target;
  /// Empty if it did not run, since another failed.
  std::optional<llvm::Expected<Forms>> result = {};
};

llvm::Expected<std::vector<support::Target>> parseTargets(llvm::ArrayRef<const char *> names) {
  std::vector<support::Target> targets;
  for (const char *name : names) {
    const support::Target target = KILN_TRY(support::Target::parse(name));
    if (!target.isGpu())
      return refuse("a bundle holds code only for GPUs, so 'cpu' cannot be one of its targets");
    if (!llvm::is_contained(llvm::map_range(targets, std::mem_fn(&support::Target::name)),
                            target.name()))
      targets.push_back(target);
  }
  if (targets.empty())
    targets.push_back(support::Target::gpu(support::Machine::standard()));
  return targets;
}

llvm::Error requireOptionals(llvm::ArrayRef<KernelHandle> handles,
                             llvm::ArrayRef<kiln_argument> definitions) {
  for (const kiln_argument &definition : definitions) {
    auto hasIt = [&](const KernelHandle &handle) {
      const support::Parameter *parameter = handle.signature().findParameter(definition.name);
      return parameter && parameter->optional;
    };
    if ((definition.kind == KILN_ARGUMENT_PRESENT || definition.kind == KILN_ARGUMENT_ABSENT) &&
        llvm::none_of(handles, hasIt))
      return refuse(llvm::Twine("'") + definition.name + "' is not an optional parameter");
  }
  return llvm::Error::success();
}

void addProgram(BundledKernel &kernel, const Program &program) {
  if (kernel.findProgram(program.choices.given))
    return;
  auto choice = llvm::find_if(kernel.choices, [&](const BundledChoice &other) {
    return other.formulas.chosen == program.choice.formulas.chosen;
  });
  if (choice == kernel.choices.end())
    choice = kernel.choices.insert(choice, program.choice);
  choice->programs.push_back({program.choices.given});
}

std::string textOf(const llvm::json::Value &value) { return llvm::formatv("{0}", value); }

class Bundler {
public:
  Bundler(std::vector<support::Target> targets, support::Schedule schedule)
      : targets(std::move(targets)), schedule(schedule) {}

  llvm::Error plan(const KernelHandle &handle, llvm::ArrayRef<kiln_argument> definitions) {
    BundledKernel &kernel = kernels.emplace_back(BundledKernel{handle.source().interface()});
    kernel.interface.files.clear();
    const std::vector<Program> programs = KILN_TRY(programsOf(handle, definitions, warnings));
    for (const Program &program : programs) {
      addProgram(kernel, program);
      const std::vector<std::vector<Guard>> classes = KILN_TRY(shapeClassesOf(handle, program));
      for (const std::vector<Guard> &guards : classes)
        addJobs(handle, program.choices.given, guards);
    }
    return llvm::Error::success();
  }

  /// Jobs start in order, so the first failure is the same on any number of cores.
  void runJobs() {
    std::atomic<bool> hasFailed = false;
    llvm::DefaultThreadPool pool;
    for (Job &job : jobs) {
      pool.async([&] {
        if (hasFailed)
          return;
        job.result.emplace(compileForms(
            {{job.specialization, job.guards, schedule, job.target}, JitSource::of(job.handle)}));
        if (!*job.result)
          hasFailed = true;
      });
    }
    pool.wait();
  }

  llvm::Expected<MadeBundle> finish() {
    KILN_TRY(firstFailure());
    for (Job &job : jobs) {
      llvm::append_range(warnings, (*job.result)->warnings);
      for (Form &form : (*job.result)->all)
        kernels[job.kernel].findProgram(job.specialization)->variants.push_back(store(form));
    }
    BundleIndex index{KILN_VERSION, {}, schedule};
    for (const support::Target &target : targets)
      index.targets.push_back(target.name());
    for (const BundledKernel &kernel : kernels)
      index.kernels.push_back({kernel.interface.signature.name, store(textOf(toJSON(kernel)))});
    sections.front() = textOf(toJSON(index));

    const llvm::SetVector<llvm::StringRef> distinct(warnings.begin(), warnings.end());
    return MadeBundle{KILN_TRY(BundleFile::pack(sections)), {distinct.begin(), distinct.end()}};
  }

private:
  void addJobs(const KernelHandle &handle, const Specialization &specialization,
               const std::vector<Guard> &guards) {
    if (llvm::none_of(jobs, [&](const Job &job) {
          return &job.handle == &handle && job.specialization == specialization &&
                 job.guards == guards;
        }))
      for (const support::Target &target : targets)
        jobs.push_back({handle, kernels.size() - 1, specialization, guards, target});
  }

  llvm::Error firstFailure() {
    llvm::Error first = llvm::Error::success();
    for (Job &job : jobs) {
      llvm::Error error = job.result ? job.result->takeError() : llvm::Error::success();
      if (first)
        llvm::consumeError(std::move(error));
      else
        first = llvm::handleErrors(std::move(error), [&](const support::SourceFault &fault) {
          const std::string choice = describe(job.handle, {job.specialization, {}});
          return llvm::make_error<support::SourceFault>(fault.message() + "\nnote: this is for " +
                                                        job.target.name() +
                                                        (choice.empty() ? "" : ", with " + choice));
        });
    }
    return first;
  }

  SectionId store(std::string contents) {
    sections.push_back(std::move(contents));
    return sections.size() - 1;
  }

  BundledVariant store(Form &form) {
    const support::LaunchShape &launch = form.interface.launch;
    BundledVariant variant{{}, form.isa, launch.sharedBytes, launch.persistentBlocks};
    for (const Guard &guard : form.interface.guards)
      variant.assumptions.push_back(guard.assumption);
    variant.interface = store(textOf(toJSON(form.interface)));
    variant.ptx = store(std::move(form.ptx));
    if (form.cubin) {
      variant.cubin = store(std::move(form.cubin->bytes));
      variant.registers = form.cubin->registers;
    }
    return variant;
  }

  std::vector<support::Target> targets;
  support::Schedule schedule;
  std::vector<BundledKernel> kernels;
  std::deque<Job> jobs;
  std::vector<std::string> sections = {""}; ///< The first is for the index.
  std::vector<std::string> warnings;
};

} // namespace

llvm::Expected<MadeBundle> makeBundle(const SourceModule &module, const BundleRequest &request) {
  Bundler bundler(KILN_TRY(parseTargets(request.targets)), request.schedule);
  const std::vector<KernelHandle> handles =
      KILN_TRY(module.handlesFor(request.kernels, request.definitions, request.schedule));
  if (handles.empty())
    return module.kernel("").takeError();
  KILN_TRY(requireOptionals(handles, request.definitions));
  for (const KernelHandle &handle : handles)
    KILN_TRY(bundler.plan(handle, request.definitions));
  bundler.runJobs();
  return bundler.finish();
}

} // namespace kiln::runtime

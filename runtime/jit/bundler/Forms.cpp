#include "runtime/jit/bundler/Forms.h"

#include "runtime/interface/Failure.h"
#include "runtime/jit/Compiler.h"
#include "runtime/jit/Image.h"
#include "runtime/jit/Statistics.h"
#include "support/DoesNotFit.h"
#include "support/ForkGuard.h"
#include "support/Stopwatch.h"

namespace kiln::runtime {
namespace {

using support::Machine;

llvm::Expected<Form> compileFor(const Request &asked, const Machine &machine) {
  const support::Target target = support::Target::gpu(machine);
  const Request request{{asked.specialization, asked.guards, asked.schedule, target}, asked.source};
  support::Stopwatch stopwatch;
  auto acceptAny = [](const support::Header &) { return llvm::Error::success(); };
  Compiled compiled = KILN_TRY(compile(request, Product::Code, acceptAny, Purpose::Bundle));
  recordCompile(request.source.interface().label(), compiled.code.isa.name(),
                stopwatch.milliseconds(), "it goes in a bundle");
  VariantInterface interface = KILN_TRY(interfaceOf(request, compiled));
  interface.files.clear();
  return Form{std::move(interface), compiled.code.isa, std::move(compiled.code.contents)};
}

/// None if the kernel is too large for the machine.
llvm::Expected<std::optional<Form>> compileIfFits(const Request &request, const Machine &machine) {
  std::optional<Form> form;
  KILN_TRY(llvm::handleErrors(compileFor(request, machine).moveInto(form),
                              [](const support::DoesNotFit &) {}));
  return form;
}

/// With no more shared memory than every later GPU has.
Machine forLaterGpus(Machine machine) {
  for (const Machine &later : Machine::all())
    if (machine.isa.runsOn(later.isa.capability))
      machine.sharedBytes = std::min(machine.sharedBytes, later.sharedBytes);
  return machine;
}

llvm::Error addPortableForm(const Request &request, Forms &forms) {
  const Machine &own = request.target.machine;
  const Machine least = forLaterGpus(own);
  const bool isSpecific = forms.all.front().isa.isSpecific;
  if (!isSpecific && forms.all.front().interface.launch.sharedBytes <= least.sharedBytes)
    return llvm::Error::success();
  std::optional<Form> form = KILN_TRY(compileIfFits(request, least));
  if (!form) {
    forms.warnings.push_back("some code of kernel '" + request.signature().name + "' for " +
                             own.isa.name() +
                             " needs more shared memory than some later GPUs have");
    if (isSpecific)
      form = KILN_TRY(compileIfFits(request, own));
  }
  if (form)
    forms.all.push_back(std::move(*form));
  return llvm::Error::success();
}

/// With no assembler for the target, the driver assembles the PTX when it is first launched.
llvm::Error addCubins(const support::Target &target, Forms &forms) {
  for (Form &form : forms.all) {
    // Beside sm_90a code, that for sm_90 runs only on later generations.
    if (form.isa != forms.all.front().isa)
      continue;
    KILN_TRY(llvm::handleErrors(
        cuda::assemble(form.ptx, form.isa).moveInto(form.cubin), [&](const Failure &failure) {
          forms.warnings.push_back("there are no cubins for " + target.name() +
                                   ", so each first launch will wait for the driver's compiler: " +
                                   llvm::StringRef(failure.message()).split('\n').first.str());
        }));
  }
  return llvm::Error::success();
}

} // namespace

llvm::Expected<Forms> compileForms(const Request &request) {
  support::ForkGuard guard;
  const Machine &machine = request.target.machine;
  Forms forms;
  forms.all.push_back(KILN_TRY(compileFor(request, machine.withOwnInstructions())));
  if (forms.all.front().interface.launch.persistentBlocks) {
    support::Schedule blockForEach = request.schedule;
    blockForEach.pack = 1;
    forms.all.push_back(
        KILN_TRY(compileFor(request.with(blockForEach), machine.withOwnInstructions())));
  }
  if (!machine.isa.isSpecific)
    KILN_TRY(addPortableForm(request, forms));
  KILN_TRY(addCubins(request.target, forms));
  return forms;
}

} // namespace kiln::runtime

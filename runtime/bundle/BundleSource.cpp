#include "runtime/bundle/BundleSource.h"

#include "runtime/bundle/Facts.h"
#include "runtime/device/cuda/Assemble.h"
#include "runtime/interface/Failure.h"
#include "support/ForkGuard.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

namespace kiln::runtime {
namespace {

/// Two bundles of one source, or a bundle and its source, must not share launch plans.
KernelInterface interfaceIn(const BundleFile &file, KernelInterface kernel) {
  kernel.digest = file.checksum();
  return kernel;
}

/// A driver may refuse a cubin as late as when it enters a context.
llvm::Expected<std::shared_ptr<const Variant>> loadCubin(VariantInterface interface,
                                                         std::string cubin,
                                                         std::optional<unsigned> registers,
                                                         const support::Machine &machine) {
  fitToGpu(interface, machine, registers);
  auto variant = KILN_TRY(Variant::onGpu(std::move(interface), std::move(cubin)));
  KILN_TRY(variant->gpu->loadIntoContext());
  return variant;
}

llvm::Expected<const cuda::Gpu &> currentGpu() {
  llvm::Expected<const cuda::Driver &> driver = cuda::Driver::get();
  if (!driver)
    return driver.takeError();
  return driver->gpu(driver->currentGpu().value_or(0));
}

} // namespace

BundleSource::BundleSource(std::shared_ptr<const BundleFile> file, BundledKernel kernel)
    : VariantSource(interfaceIn(*file, kernel.interface)), file(std::move(file)),
      kernel(std::move(kernel)) {}

llvm::Expected<std::shared_ptr<const support::Formulas>>
BundleSource::formulas(const support::Specialization &given) const {
  const support::Signature &signature = interface().signature;
  for (const BundledChoice &choice : kernel.choices)
    if (Resolved resolved(signature, choice, given); resolved.matches)
      return std::make_shared<const support::Formulas>(
          support::Formulas{std::move(resolved.specialization), choice.formulas.parameters});
  // A default may depend on the types, so a choice that has them words the call best.
  const auto nearest = llvm::find_if(kernel.choices, [&](const BundledChoice &choice) {
    return std::ranges::includes(choice.formulas.chosen.types, given.types);
  });
  const BundledChoice &model = nearest == kernel.choices.end() ? kernel.choices.front() : *nearest;
  const support::Specialization wanted = Resolved(signature, model, given).specialization;
  for (const support::Parameter &parameter : signature.parameters)
    if (model.formulas.chosen.constants.contains(parameter.name) &&
        !wanted.constants.contains(parameter.name))
      return refuse("give '" + parameter.name + "' a value, since " + file->name() +
                    " has no default for '" + parameter.text + "'");
  return refuseChoice(file->name(), kernel, wanted);
}

llvm::Expected<support::Constant>
BundleSource::constant(llvm::StringRef name, const support::Specialization &specialization,
                       const support::Extents &extents) const {
  for (const BundledChoice &choice : kernel.choices) {
    const auto &constants = choice.fileConstants.constants;
    if (const auto found = constants.find(std::string_view(name));
        found != constants.end() && Resolved(interface().signature, choice, specialization).matches)
      return found->second;
  }
  return VariantSource::constant(name, specialization, extents);
}

llvm::Expected<BundleSource::Shared> BundleSource::find(const VariantRequest &request,
                                                        AcceptHeader) const {
  if (!request.target.isGpu())
    return refuse(file->name() + " is a bundle, which has code only for GPUs, but " +
                  (request.specialization.check ? "a checked launch runs" : "the tensors are") +
                  " on the CPU");
  const BundledProgram *program = kernel.findProgram(request.specialization);
  if (!program)
    return refuseChoice(file->name(), kernel, request.specialization);
  llvm::Expected<const cuda::Gpu &> gpu = currentGpu();
  if (!gpu)
    return gpu.takeError();

  const support::Machine &machine = request.target.machine;
  const GpuTraits traits{gpu->capability, machine.smCount, machine.sharedBytes};
  const std::vector<const BundledVariant *> ranked = rankVariants(*program, request.guards, traits);
  if (ranked.empty())
    return refuseGpu(*program, *gpu);

  // A driver that is too old for the best code's PTX may still take an earlier GPU's.
  support::ForkGuard guard;
  std::lock_guard lock(mutex);
  std::string refusal;
  for (const BundledVariant *variant : ranked) {
    if (variant->assumptions != ranked.front()->assumptions)
      break;
    Shared &slot = loaded[{variant, traits.capability, traits.smCount, traits.sharedBytes}];
    if (!slot)
      KILN_TRY(llvm::handleErrors(load(*program, *variant, machine, traits).moveInto(slot),
                                  [&](std::unique_ptr<Failure> failure) -> llvm::Error {
                                    if (failure->status != KILN_ERROR_SYSTEM)
                                      return {std::move(failure)};
                                    refusal = refusal.empty() ? failure->message() : refusal;
                                    return llvm::Error::success();
                                  }));
    if (slot)
      return slot;
  }
  return systemFailure("the driver takes no code of kernel '" + interface().signature.name +
                       "' in " + file->name() + ": " + refusal);
}

llvm::Expected<BundleSource::Shared> BundleSource::load(const BundledProgram &program,
                                                        const BundledVariant &variant,
                                                        const support::Machine &machine,
                                                        GpuTraits gpu) const {
  VariantInterface code = KILN_TRY(readVariant(*file, interface().signature, program, variant));
  if (cubinRunsOn(variant, gpu)) {
    std::string cubin = KILN_TRY(file->section(*variant.cubin));
    if (std::optional<Shared> accepted =
            llvm::expectedToOptional(loadCubin(code, std::move(cubin), variant.registers, machine)))
      return *accepted;
  }
  const std::string ptx = KILN_TRY(file->section(variant.ptx));
  cuda::Cubin cubin = KILN_TRY(
      cuda::assembleWithDriver(llvm::cantFail(cuda::Driver::get()), ptx,
                               variant.isa.isSpecific ? std::optional(variant.isa) : std::nullopt));
  return loadCubin(std::move(code), std::move(cubin.bytes), cubin.registers, machine);
}

llvm::Error BundleSource::refuseGpu(const BundledProgram &program, const cuda::Gpu &gpu) const {
  std::set<std::string> targets;
  bool lacksRoom = false;
  for (const BundledVariant &variant : program.variants) {
    targets.insert(variant.isa.name());
    lacksRoom |= variant.isa.runsOn(gpu.capability);
  }
  return refuse(llvm::formatv(
      "{0} has no code of kernel '{1}' that runs on {2}, which is sm_{3}{4}; it has code for {5}",
      file->name(), interface().signature.name, gpu.name, gpu.capability,
      lacksRoom ? llvm::formatv(" with {0} bytes of shared memory", gpu.sharedBytes).str() : "",
      llvm::join(targets, ", ")));
}

} // namespace kiln::runtime

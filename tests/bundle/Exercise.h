// Does all that launches do with a bundle's data, short of calling the driver. It serves the tests
// of damage, and the fuzzer.
#pragma once

#include "runtime/bundle/BundleModule.h"
#include "runtime/interface/DTypes.h"
#include "runtime/launch/Maps.h"
#include "runtime/launch/ShapeClass.h"
#include "support/Try.h"

#include <deque>

namespace kiln::runtime::test {

/// A dense tensor for each that a program has.
struct TrialCall {
  explicit TrialCall(const KernelHandle &handle) : call(handle) {}

  llvm::Error bind(const Binding &binding) {
    for (const support::Parameter &parameter : call.handle.signature().parameters) {
      if (parameter.kind != support::Parameter::Kind::Tensor ||
          !binding.specialization.has(parameter))
        continue;
      std::vector<int64_t> &shape = shapes.emplace_back(parameter.shape.size());
      KILN_TRY(binding.shapeOf(parameter, shape));
      tensors.push_back({reinterpret_cast<void *>(shapes.size() << 40),
                         toPublic(binding.specialization.dtypeOf(parameter)),
                         static_cast<int32_t>(shape.size()),
                         shape.data(),
                         nullptr,
                         {KILN_CUDA, 0},
                         0});
      arguments.push_back({parameter.name.c_str(), KILN_ARGUMENT_TENSOR, {&tensors.back()}});
    }
    return call.match(arguments);
  }

  std::deque<std::vector<int64_t>> shapes;
  std::deque<kiln_tensor> tensors;
  std::vector<kiln_argument> arguments;
  Call call;
};

/// Counts the blocks of every launch.
inline llvm::Error exercise(const BundleFile &file, const KernelHandle &handle,
                            const BundledProgram &program, uint64_t &blocks) {
  Choices choices{program.specialization, {}};
  for (const std::string &extent : handle.signature().extents)
    choices.extents[extent] = 112;
  TrialCall trial(handle);
  KILN_TRY(trial.bind(KILN_TRY(Binding::of(Call(handle), choices))));
  const Call &call = trial.call;
  const Binding binding = KILN_TRY(Binding::of(call));
  if (binding.specialization != program.specialization)
    return llvm::Error::success();

  const auto arguments = argumentsOf(handle.signature(), binding.specialization);
  Plan plan;
  KILN_TRY(plan.layOut(call, binding, arguments));
  const std::vector<Guard> guards = classify(call, binding, arguments);
  const support::Machine &machine = support::Machine::standard();
  for (const BundledVariant *stored :
       rankVariants(program, guards, {90, machine.smCount, machine.sharedBytes})) {
    auto variant = std::make_shared<Variant>();
    variant->interface = KILN_TRY(readVariant(file, handle.signature(), program, *stored));
    fitToGpu(variant->interface, machine, stored->registers);
    plan.variant = variant;
    KILN_TRY(plan.evaluate(handle.source()));
    BoundMaps maps;
    bindMaps(plan, call, maps);
    blocks += plan.shape.blocksFor(plan.grid)[0] * (plan.shape.threads / plan.shape.slots > 0);
  }
  return llvm::Error::success();
}

/// The blocks that a launch of each variant of each kernel would have, all told.
inline llvm::Expected<uint64_t> exercise(const std::string &bytes) {
  const std::unique_ptr<BundleModule> module = KILN_TRY(BundleModule::fromBytes(bytes));
  const BundleFile file = KILN_TRY(BundleFile::open({bytes, nullptr}, "<bundle>"));
  KILN_TRY(module->describe());
  uint64_t blocks = 0;
  for (size_t index = 0; const char *name = module->kernelName(index); ++index) {
    const auto source = KILN_TRY(module->variantsOf(name, {}));
    const KernelHandle handle = KILN_TRY(KernelHandle::make(source, {}, {}));
    for (const BundledChoice &choice :
         static_cast<const BundleSource &>(*source).contents().choices)
      for (const BundledProgram &program : choice.programs)
        KILN_TRY(exercise(file, handle, program, blocks));
  }
  return blocks;
}

/// Each section, with those that hold code left empty.
inline std::vector<std::string> sectionsOfData(const BundleFile &file) {
  std::vector<std::string> sections;
  while (std::optional<std::string> next = llvm::expectedToOptional(file.section(sections.size())))
    sections.push_back(next->starts_with('{') ? std::move(*next) : "");
  return sections;
}

} // namespace kiln::runtime::test

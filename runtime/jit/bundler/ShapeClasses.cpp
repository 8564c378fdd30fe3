#include "runtime/jit/bundler/ShapeClasses.h"

#include "runtime/interface/DTypes.h"
#include "runtime/jit/Trial.h"
#include "runtime/launch/ShapeClass.h"
#include "support/Try.h"

#include "llvm/Support/MathExtras.h"

#include <deque>
#include <numeric>

namespace kiln::runtime {
namespace {

using support::Extents;
using support::Parameter;
using Guards = std::vector<Guard>;
using Role = support::Argument::Role;
/// The tensors whose last two axes change places in memory.
using Transposed = std::vector<llvm::StringRef>;

/// It aligns any row, even after a division by a block's size. No vector this long is a short one.
constexpr int64_t kRoundExtent = 8192;

/// The round one first, and then a multiple of each smaller power of two.
std::vector<int64_t> trialSizes() {
  std::vector<int64_t> sizes = {kRoundExtent};
  for (int64_t step = kRoundExtent / 4; step > 0; step /= 2)
    sizes.push_back(kRoundExtent - step);
  return sizes;
}

/// Each pair of the extents that are not given takes each pair of sizes, and all take each size
/// together. That is every combination for most kernels, and few enough for the rest.
std::vector<Extents> trialExtents(const Guards &guards, const Extents &given) {
  std::vector<std::string> open;
  for (const auto &[argument, assumption] : guards)
    if (argument.role == Role::Extent && !given.contains(argument.name))
      open.push_back(argument.name);
  const std::vector<int64_t> sizes = trialSizes();
  std::vector<Extents> trials;
  for (int64_t size : sizes) {
    Extents &extents = trials.emplace_back(given);
    for (const std::string &name : open)
      extents[name] = size;
  }
  const Extents round = trials.front();
  for (auto [index, first] : llvm::enumerate(open)) {
    for (const std::string &second : llvm::drop_begin(open, index + 1)) {
      for (int64_t firstSize : sizes) {
        for (int64_t secondSize : sizes) {
          Extents &extents = trials.emplace_back(round);
          extents[first] = firstSize;
          extents[second] = secondSize;
        }
      }
    }
  }
  return trials;
}

/// A dense tensor that has no memory. Its address, 0, is aligned to anything.
struct TrialTensor {
  TrialTensor(support::DType dtype, std::vector<int64_t> sizes, bool isTransposed)
      : shape(std::move(sizes)), strides(shape.size()), raw{nullptr,
                                                            toPublic(dtype),
                                                            static_cast<int32_t>(shape.size()),
                                                            shape.data(),
                                                            strides.data(),
                                                            {KILN_CUDA, 0},
                                                            0} {
    std::vector<size_t> order(shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (isTransposed)
      std::swap(order[0], order[1]);
    int64_t stride = 1;
    for (size_t axis : order) {
      strides[axis] = stride;
      if (int64_t next = 0; !llvm::MulOverflow(stride, std::max<int64_t>(shape[axis], 1), next))
        stride = next;
    }
  }

  std::vector<int64_t> shape, strides;
  kiln_tensor raw;
};

/// None if a size cannot be worked out for the binding's extents.
std::optional<Guards> classOfDense(const KernelHandle &handle, const Binding &binding,
                                   const Transposed &transposed) {
  std::deque<TrialTensor> tensors;
  std::vector<kiln_argument> arguments;
  for (const Parameter &parameter : handle.signature().parameters) {
    if (parameter.kind != Parameter::Kind::Tensor || !binding.specialization.has(parameter))
      continue;
    std::vector<int64_t> shape(parameter.shape.size());
    if (llvm::errorToBool(binding.shapeOf(parameter, shape)))
      return std::nullopt;
    tensors.emplace_back(binding.specialization.dtypeOf(parameter), std::move(shape),
                         llvm::is_contained(transposed, parameter.name));
    arguments.push_back({parameter.name.c_str(), KILN_ARGUMENT_TENSOR, {&tensors.back().raw}});
  }
  Call call(handle);
  if (llvm::errorToBool(call.match(arguments)))
    return std::nullopt;
  return classify(call, binding, argumentsOf(handle.signature(), binding.specialization));
}

/// Adds to the class that assumes nothing which axis of each tensor is dense.
Guards withDenseAxes(Guards guards, const support::Signature &signature,
                     const Transposed &transposed = {}) {
  for (auto &[argument, assumption] : guards) {
    const size_t fromEnd = llvm::is_contained(transposed, argument.name) ? 2 : 1;
    if (argument.role == Role::Stride &&
        argument.axis + fromEnd == signature.findParameter(argument.name)->shape.size())
      assumption = {support::Assumption::Kind::Equals, 1};
  }
  return guards;
}

/// Each input that is a matrix alone, and then all of them.
std::vector<Transposed> transpositions(const support::Signature &signature,
                                       const Program &program) {
  std::vector<Transposed> all;
  Transposed together;
  for (const Parameter &parameter : signature.parameters) {
    if (parameter.shape.size() < 2 || parameter.access != support::Access::In ||
        !program.choices.given.has(parameter) ||
        llvm::any_of(llvm::ArrayRef(parameter.shape).take_back(2),
                     [](const support::Axis &axis) { return axis.formula.names.empty(); }))
      continue;
    all.push_back({parameter.name});
    together.emplace_back(parameter.name);
  }
  if (together.size() > 1)
    all.push_back(together);
  return all;
}

/// So that a strided or misaligned vector, such as a bias, does not cost the matrices their speed.
Guards withAnyVectors(Guards guards, const Guards &anything, const support::Signature &signature) {
  for (auto [guard, loose] : llvm::zip_equal(guards, anything))
    if (const Parameter *tensor = signature.findParameter(guard.argument.name);
        tensor && tensor->shape.size() == 1)
      guard = loose;
  return guards;
}

bool agreeOnInputs(const support::Signature &signature, const Guards &some, const Guards &others) {
  return std::ranges::equal(some, others, [&](const Guard &one, const Guard &other) {
    const Parameter *parameter = signature.findParameter(one.argument.name);
    return one == other || !parameter || parameter->access != support::Access::In;
  });
}

/// The class of the round extents comes first, if any does.
std::vector<Guards> denseClasses(const KernelHandle &handle, const Program &program,
                                 Binding binding, const Guards &anything,
                                 const Transposed &transposed = {}) {
  std::vector<Guards> classes, ruledOut;
  for (const Extents &extents : trialExtents(anything, program.choices.extents)) {
    binding.extents = extents;
    const std::optional<Guards> guards = classOfDense(handle, binding, transposed);
    if (!guards || llvm::is_contained(classes, *guards))
      continue;
    if (!llvm::errorToBool(checkRequires(program.outline.header, withExtents(anything, extents))))
      classes.push_back(*guards);
    else if (!llvm::is_contained(ruledOut, *guards))
      ruledOut.push_back(*guards);
  }
  // If no trial meets the kernel's `require`s, they tell nothing of which classes can.
  return classes.empty() ? ruledOut : classes;
}

} // namespace

llvm::Expected<std::vector<Guards>> shapeClassesOf(const KernelHandle &handle,
                                                   const Program &program) {
  const support::Signature &signature = handle.signature();
  const Call noTensors(handle);
  const Binding binding = KILN_TRY(Binding::of(noTensors, {program.choices.given, {}}));
  const Guards anything = classify(
      noTensors, binding, argumentsOf(signature, binding.specialization), Unseen::Anything);

  std::vector<Guards> classes = denseClasses(handle, program, binding, anything);
  if (!classes.empty())
    classes.push_back(withAnyVectors(classes.front(), anything, signature));
  if (const auto given = llvm::make_first_range(program.choices.extents); !given.empty())
    llvm::append_range(classes, denseClasses(handle.withFixed({given.begin(), given.end()}),
                                             program, binding, anything));
  classes.push_back(withDenseAxes(anything, signature));
  classes.push_back(anything);
  if (!program.outline.hasProducts)
    return classes;

  for (const Transposed &transposed : transpositions(signature, program)) {
    const std::vector<Guards> all = denseClasses(handle, program, binding, anything, transposed);
    llvm::copy_if(all, std::back_inserter(classes),
                  [&](const Guards &one) { return agreeOnInputs(signature, one, all.front()); });
    classes.push_back(withDenseAxes(anything, signature, transposed));
  }
  return classes;
}

} // namespace kiln::runtime

#include "runtime/launch/Plan.h"

#include "runtime/interface/Failure.h"
#include "runtime/launch/Scalar.h"

#include "llvm/Support/FormatVariadic.h"

namespace kiln::runtime {
namespace {

using support::Parameter;
using Role = support::Argument::Role;

std::string geometryOf(const View &view) {
  return "shape " + formatShape(view.shape) + " and strides " + formatShape(view.strides);
}

const char *verbFor(Overlap found) { return found == Overlap::Yes ? "overlaps" : "may overlap"; }

/// For two tensors whose spans meet, of which the first is written.
llvm::Error checkPair(const RawCall &call, const Plan::Tensor &first, const Plan::Tensor &next) {
  const support::Signature &signature = call.handle.signature();
  const unsigned output = first.parameter;
  const unsigned other = next.parameter;
  const View written(first.in(call));
  const View second(next.in(call));
  const bool mayBeSame = llvm::any_of(signature.inplace, [&](support::InplacePair pair) {
    return std::minmax(pair.output, pair.input) == std::minmax(output, other);
  });
  if (mayBeSame && isSameView(written, second))
    return llvm::Error::success();
  const Overlap found = overlap(written, second);
  if (found == Overlap::No)
    return llvm::Error::success();
  return refuse(llvm::formatv(
      "argument '{0}' is written, and {1} argument '{2}'; {3}", signature.parameters[output].name,
      verbFor(found), signature.parameters[other].name,
      mayBeSame ? "to run in place they must be the very same view"
                : "they may share no element, unless the kernel declares them 'inplace'"));
}

} // namespace

llvm::Error Plan::layOut(const Call &call, const Binding &binding,
                         llvm::ArrayRef<support::Argument> arguments) {
  device = call.device();
  values.resize(arguments.size());
  for (unsigned index = 0; index < arguments.size(); ++index) {
    const support::Argument &argument = arguments[index];
    const unsigned slot = *call.handle.findSlot(argument.name);
    if (argument.role == Role::Extent) {
      auto found = binding.extents.find(argument.name);
      if (found == binding.extents.end())
        return missingExtent(argument.name);
      values[index] = found->second;
      continue;
    }
    const Parameter &parameter = call.handle.signature().parameters[slot];
    if (argument.role == Role::Address)
      tensors.push_back({slot, index, parameter.access != support::Access::In});
    if (argument.role != Role::Scalar)
      continue;
    scalars.push_back({slot, index, argument.dtype});
    if (!parameter.defaultValue)
      continue;
    // A default that cannot be evaluated is a fault only where it is needed.
    llvm::Error error = binding.defaultOf(parameter).moveInto(scalars.back().defaultBits);
    if (error && !call.slots[slot])
      return error;
    llvm::consumeError(std::move(error));
  }
  return fit(call);
}

llvm::Error Plan::fit(const Call &call) {
  for (Tensor &tensor : tensors)
    KILN_TRY(fitTensor(call, tensor));
  for (Scalar &scalar : scalars) {
    scalar.position = call.positionOf(scalar.parameter);
    if (!scalar.position && !scalar.defaultBits)
      return refuse("argument '" + call.handle.slotNames()[scalar.parameter] + "' is missing");
    values[scalar.argument] = scalar.defaultBits.value_or(0);
  }
  KILN_TRY(fillIn(call, values));
  return checkOverlaps(*this, call);
}

llvm::Error Plan::fitTensor(const Call &call, Tensor &tensor) {
  const Parameter &parameter = call.handle.signature().parameters[tensor.parameter];
  tensor.position = *call.positionOf(tensor.parameter);
  const View view(tensor.in(call));
  auto fail = [&](const llvm::Twine &what) {
    return refuse("argument '" + parameter.name + "' " + what);
  };

  const std::optional<Span> span = view.span();
  if (!span)
    return fail("has " + geometryOf(view) + ", which span more memory than there can be");
  if (view.address == 0 && !span->empty())
    return fail("is a null pointer, with shape " + formatShape(view.shape));
  if (view.address % view.elementSize != 0)
    return fail(llvm::formatv("is at {0:x}, which is not a multiple of its element size, {1}",
                              view.address, view.elementSize));
  if (const Overlap found = tensor.written ? overlapsItself(view) : Overlap::No;
      found != Overlap::No)
    return fail(llvm::Twine("is written, and ") + verbFor(found) + " itself: it has " +
                geometryOf(view));

  tensor.span = *span;
  // A stride that no element depends on is passed as 0, which is a multiple of anything.
  for (auto [axis, stride] : llvm::enumerate(view.strides))
    values[tensor.argument + 1 + axis] = view.shape[axis] > 1 && !span->empty() ? stride : 0;
  return llvm::Error::success();
}

llvm::Expected<bool> Plan::fillIn(const RawCall &call, ArgumentValues &into) const {
  for (const Tensor &tensor : tensors)
    into[tensor.argument] = reinterpret_cast<uintptr_t>(tensor.in(call).data);
  bool changed = false;
  for (const Scalar &scalar : scalars) {
    if (!scalar.position)
      continue;
    const uint64_t bits = KILN_TRY(toScalar(call.arguments[*scalar.position], scalar.dtype,
                                            call.handle.slotNames()[scalar.parameter]));
    changed |= bits != values[scalar.argument];
    into[scalar.argument] = bits;
  }
  return changed;
}

llvm::Error Plan::evaluate(const support::Header &header) {
  return header.evaluate(values).moveInto(grid);
}

llvm::Error Plan::evaluate(const VariantSource &source) {
  KILN_TRY(variant->inFilesOf(source, evaluate(variant->interface.header)));
  shape = variant->interface.shapeFor(grid, values);
  return llvm::Error::success();
}

llvm::Error checkOverlaps(const Plan &plan, const RawCall &call) {
  struct Range {
    uintptr_t begin, end;
  };
  llvm::SmallVector<Range, 16> ranges;
  ranges.resize_for_overwrite(plan.tensors.size());
  Range *const first = ranges.data();
  Range *next = first;
  for (const Plan::Tensor &tensor : plan.tensors) {
    const auto address = reinterpret_cast<uintptr_t>(tensor.in(call).data);
    const Range range{address + tensor.span.begin, address + tensor.span.end};
    for (const Range *other = first; other != next; ++other) {
      if (range.begin >= other->end || other->begin >= range.end)
        continue;
      const Plan::Tensor &earlier = plan.tensors[other - first];
      if (tensor.written || earlier.written)
        KILN_TRY(tensor.written ? checkPair(call, tensor, earlier)
                                : checkPair(call, earlier, tensor));
    }
    *next++ = range;
  }
  return llvm::Error::success();
}

} // namespace kiln::runtime

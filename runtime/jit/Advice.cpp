#include "runtime/jit/Advice.h"

#include "runtime/launch/ShapeClass.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

namespace kiln::runtime {
namespace {

using llvm::formatv;
using lowering::AccessReport;
using support::kMaxAccessBytes;
using Cause = lowering::Narrowness::Cause;

constexpr llvm::StringLiteral kNotWorthIt = ", and one of its own would cost more than it saves";

class Adviser {
public:
  Adviser(const AccessReport &access, const lowering::Report &report, const Request &request,
          const Widths &widths)
      : access(access), report(report), signature(request.signature()),
        specialization(request.specialization), widths(widths),
        tensor(*signature.findParameter(access.tensor)), name(access.tensor),
        axis(access.narrowness.axis), number(access.narrowness.number), vector(vectorOf(access)) {}

  Advice advise() const {
    switch (access.narrowness.cause) {
    case Cause::None:
      return {};
    case Cause::Scalar:
      return {"it is a scalar"};
    case Cause::Halo:
      return {"overlapping loads are read once, and this is the edge of each thread's run"};
    case Cause::Atomic:
      return {"an atomic updates one element at a time"};

    case Cause::ShortTile:
      return {formatv("its tile has only {0}", elements(number)),
              formatv("take at least {0} adjacent elements at once", vector)};
    case Cause::NoUnitStride:
      return {formatv("{0}.stride({1}) is not known to be 1", name, axis),
              formatv("pass a contiguous {0}", name)};
    case Cause::AcrossRows:
      return {formatv("only axis {0} has a stride of 1, and the tile takes {1} along it", axis,
                      elements(number)),
              formatv("index axis {0} with arange({1}) or more, or lay {2} out so that the "
                      "tile's long axis has a stride of 1",
                      axis, vector, name)};
    case Cause::Gather:
      return {formatv("it is a {0}: its index on axis {1} is loaded for each element",
                      access.operation == "load" ? "gather" : "scatter", axis),
              formatv("if the elements come in runs, load one index for each run, and write "
                      "index[:, None] * {0} + arange({0})[None, :]",
                      vector)};
    case Cause::Irregular:
      return {formatv("its index on axis {0} is not known to rise by 1 from one element to the "
                      "next",
                      axis),
              "index with start + arange(n) in i64, and leave bounds to the mask; reorder values "
              "with take or reshape"};
    case Cause::Step:
      return step();

    case Cause::UnknownStride:
      if (widths.alignmentOfStride(tensor, axis) < kMaxAccessBytes ||
          widths.alignmentOfAddress(tensor) < kMaxAccessBytes)
        return untested(formatv("{0}.stride({1})", name, axis), *widths.innermostCount(tensor));
      return {formatv("{0}.stride({1}) is not known to be a multiple of {2}", name, axis, vector),
              formatv("pad the rows of {0} to a multiple of {1} elements", name, vector)};
    case Cause::OddStride:
      return {formatv("{0}.stride({1}) is {2}, which is not a multiple of {3}", name, axis, number,
                      vector),
              formatv("pad the axes after axis {0} to a multiple of {1} elements", axis, vector)};
    case Cause::Offset:
      return {
          formatv("its index on axis {0} is not known to start at a multiple of {1}", axis, vector),
          formatv("start it at {0} * k; if an extent or a scalar sets the start, make that a "
                  "const, or write start // {0} * {0}",
                  vector)};
    case Cause::Address:
      if (const auto count = widths.innermostCount(tensor);
          count && std::min(widths.alignmentOfAddress(tensor),
                            widths.alignmentOfStride(tensor, 0)) < kMaxAccessBytes)
        return untested("the address of " + name, *count);
      return {formatv("the address of {0} is not known to be a multiple of {1} bytes", name,
                      kMaxAccessBytes),
              formatv("pass {0} at an address, and with rows, that are {1}-byte aligned", name,
                      kMaxAccessBytes)};

    case Cause::Extent:
      return extent();
    case Cause::Mask:
      return {formatv("its mask may change within a run of {0}", vector),
              formatv("compare with a bound that is written as a multiple of {0}, or drop the mask "
                      "and choose the values with where",
                      vector)};

    case Cause::FewElements:
      return fewElements();
    case Cause::Partner:
      return partner();
    case Cause::LargerTile:
      return {"its layout follows from that of a larger tile" + kNotWorthIt.str()};
    case Cause::Cheaper:
      return {"its layout suits the tile's other operations" + kNotWorthIt.str()};
    }
    llvm_unreachable("not a cause");
  }

private:
  static std::string elements(int64_t count) {
    return formatv("{0} element{1}", count, count == 1 ? "" : "s");
  }

  Advice step() const {
    const std::string cause = formatv("its index on axis {0} steps by {1}", axis, number);
    if (number < 0)
      return {cause, "index in rising order, and reverse the values with take"};
    if (access.operation == "load")
      return {cause, "load the whole range, then reshape it and slice out the elements"};
    return {cause, "store the elements between as well, so that the stores fill the range"};
  }

  std::vector<std::string> extentsOn(size_t position) const {
    std::vector<std::string> names = tensor.shape[position].formula.names;
    std::erase_if(
        names, [&](const std::string &one) { return !llvm::is_contained(signature.extents, one); });
    return names;
  }

  std::string compileIn(size_t position) const {
    auto declare = [](const std::string &extent) { return "'const " + extent + ": i64'"; };
    return formatv("declare {0}, and make {1} a multiple of {2}; each new value then compiles",
                   llvm::join(llvm::map_range(extentsOn(position), declare), " and "),
                   tensor.shape[position].formula.text, vector);
  }

  Advice untested(const std::string &what, size_t count) const {
    return {formatv("{0} is not taken to be aligned, so that a new {1} needs no compile", what,
                    llvm::join(extentsOn(count), " or ")),
            compileIn(count)};
  }

  Advice extent() const {
    const support::Axis &bound = tensor.shape[axis];
    const std::string cause =
        formatv("axis {0} may end within a run, as {1} is not known to be a multiple of {2}", axis,
                bound.formula.text, vector);
    if (extentsOn(axis).empty())
      return {cause, formatv("pad the axis to a multiple of {0}", vector)};
    if (bound.kind == support::Axis::Kind::Extent && widths.isTested(bound.formula.text))
      return {cause, formatv("make {0} a multiple of {1}", bound.formula.text, kExtentMultiple)};
    return {cause, compileIn(axis)};
  }

  Advice fewElements() const {
    const int64_t warps = report.schedule.warps, threads = warps * support::kWarpSize;
    const int64_t fitting = number / (support::kWarpSize * vector);
    const std::string larger =
        formatv("a tile of {0} with schedule(warps={1})", threads * vector, warps);
    return {formatv("its tile of {0} is too small to give each of {1} threads {2} elements", number,
                    threads, vector),
            fitting > 0 ? formatv("write schedule(warps={0}), or use {1}", fitting, larger).str()
                        : "use " + larger};
  }

  Advice partner() const {
    const AccessReport &other = report.accesses[*access.narrowness.partner];
    const std::string which =
        formatv("the {0} of {1} at {2}:{3}{4}", other.operation, other.tensor,
                llvm::sys::path::filename(other.position.file), other.position.line,
                other.inTail && !access.inTail ? ", in the tail" : "");
    if (other.narrowness.cause != Cause::None)
      return {"its layout suits " + which, "widen that " + other.operation + " first"};
    const std::string cause = "its layout suits " + which + kNotWorthIt.str();
    if (vectorOf(other) >= vector)
      return {cause};
    return {cause, formatv("give {0} and {1} elements of one size", name, other.tensor)};
  }

  int64_t vectorOf(const AccessReport &one) const {
    const support::Parameter &parameter = *signature.findParameter(one.tensor);
    return kMaxAccessBytes / support::byteSize(specialization.dtypeOf(parameter));
  }

  const AccessReport &access;
  const lowering::Report &report;
  const support::Signature &signature;
  const support::Specialization &specialization;
  const Widths &widths;
  const support::Parameter &tensor;
  const std::string &name;
  const unsigned axis;
  const int64_t number;
  const int64_t vector; ///< The elements in the widest access.
};

} // namespace

Advice adviseOn(const AccessReport &access, const lowering::Report &report, const Request &request,
                const Widths &widths) {
  if (access.method == AccessReport::Method::Chunks)
    return {"cp.async brings it to shared memory"};
  if (access.method == AccessReport::Method::Boxes)
    return {"the TMA moves it, and tests its bounds"};
  if (access.method == AccessReport::Method::Merged) {
    const std::string merged = "neighbouring stores are merged through shared memory";
    if (access.bytes == kMaxAccessBytes)
      return {merged};
    return {formatv("{0}, into ranges that are not known to be {1}-byte aligned", merged,
                    kMaxAccessBytes),
            formatv("make the rows of {0}, and each program's part of them, multiples of {1} bytes",
                    access.tensor, kMaxAccessBytes)};
  }
  Advice advice = Adviser(access, report, request, widths).advise();
  if (access.method == AccessReport::Method::Window)
    advice.cause += access.operation == "load"
                        ? "; so it reads whole chunks, and shifts and masks in registers"
                        : "; so it writes whole chunks, and single elements at their ends";
  return advice;
}

} // namespace kiln::runtime

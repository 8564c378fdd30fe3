#include "lowering/passes/Passes.h"

#include "lowering/analysis/SharedPlacement.h"
#include "lowering/passes/Refuse.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// `before` bytes of other spaces come first.
LogicalResult setOffsets(const SharedPlacement &placement, unsigned before, const Machine &machine,
                         Report &report) {
  for (auto [alloc, offset] : placement.offsets) {
    const unsigned start = before + offset, end = start + alloc.getBytes();
    if (end > machine.sharedBytes)
      return refuse(alloc, report,
                    "this needs " + Twine(end - start) + " bytes of shared memory after " +
                        Twine(start) + " that are in use, which is " +
                        Twine(end - machine.sharedBytes) + " more than " + machine.isa.name() +
                        " has");
    alloc.setOffset(offset);
  }
  return success();
}

/// Each team and each slot has buffers of its own, so a block may not hold as many as were asked.
void shedTeams(KernelOp kernel, unsigned teamBytes, unsigned programBytes, unsigned limit) {
  while (kernel.getTeams() > 1U && programBytes + *kernel.getTeams() * teamBytes > limit)
    kernel.setTeams(*kernel.getTeams() / 2);
  while (kernel.getSlots() > 1U && *kernel.getSlots() * (programBytes + teamBytes) > limit)
    kernel.setSlots(*kernel.getSlots() / 2);
}

} // namespace

LogicalResult allocateShared(KernelOp kernel, const Options &options, Report &report) {
  const Machine &machine = options.machine;
  const SharedPlacement team(kernel, Space::Team), program(kernel, Space::Program),
      kept(kernel, Space::Kept);
  const unsigned programBytes = llvm::alignTo(program.total, team.alignment);
  if (failed(setOffsets(program, 0, machine, report)) ||
      failed(setOffsets(team, programBytes, machine, report)) ||
      failed(setOffsets(kept, 0, machine, report)))
    return failure();
  if (programBytes)
    kernel.setProgramBytes(programBytes);
  if (kept.total)
    kernel.setKeptBytes(kept.total);
  shedTeams(kernel, team.total, programBytes,
            options.keepsRecipe ? kMaxStaticSharedBytes : machine.sharedBytes);
  return success();
}

} // namespace kiln::lowering

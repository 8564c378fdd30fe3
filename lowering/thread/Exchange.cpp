#include "lowering/thread/Exchange.h"

#include "lowering/layout/Route.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Gets from other lanes the elements that would otherwise be missing from this thread. Index bits
/// that move from registers to threads stay in registers for now.
Fragment fetchFromLanes(ThreadBuilder &builder, const Fragment &held, const Layout &wanted,
                        unsigned offset) {
  const Layout &from = held.layout;
  const unsigned undecided = from.inRegisters() & wanted.threads.reach();
  Fragment fetched{wanted.gathering(undecided), {}};
  fetched.registers.resize(fetched.layout.registerCount());

  const auto laneOf = [&](unsigned index) { return from.threads.preimage(index & from.inLanes()); };
  BitMap laneOfThread;
  for (unsigned index : wanted.threads)
    laneOfThread.push_back(laneOf(index));
  const Value firstLane = builder.fromThread(laneOfThread);

  // Registers that come from one lane share a shuffle.
  std::array<SmallVector<unsigned>, kWarpSize> targetsByLane;
  const auto indexOf = [&](unsigned target) { return fetched.layout.registers(target) ^ offset; };
  for (unsigned target = 0; target < fetched.registers.size(); ++target)
    targetsByLane[laneOf(indexOf(target))].push_back(target);
  for (auto [lane, targets] : llvm::enumerate(targetsByLane)) {
    if (targets.empty())
      continue;
    const auto sent =
        llvm::map_to_vector(targets, [&](unsigned target) { return held.at(indexOf(target)); });
    const auto received =
        builder.shuffle(ShuffleKind::Index, builder.binary(BinaryKind::Xor, firstLane, lane), sent);
    for (auto [target, elements] : llvm::zip(targets, received))
      fetched.registers[target] = elements;
  }
  return fetched;
}

/// Picks, by this thread's number, among the registers whose indices differ from `index` in `open`.
Values pickRegister(ThreadBuilder &builder, const Fragment &held, const Layout &wanted,
                    unsigned index, unsigned open) {
  if (!open)
    return held.at(index);
  const unsigned bit = open & -open;
  return builder.selectEach(builder.threadHas(wanted.threads.preimage(bit), 0),
                            pickRegister(builder, held, wanted, index, open ^ bit),
                            pickRegister(builder, held, wanted, index ^ bit, open ^ bit));
}

Fragment pickRegisters(ThreadBuilder &builder, const Fragment &held, const Layout &wanted,
                       unsigned offset) {
  const unsigned open = held.layout.inRegisters() & wanted.threads.reach();
  Fragment picked{wanted, {}};
  for (unsigned target = 0; target < wanted.registerCount(); ++target)
    picked.registers.push_back(
        pickRegister(builder, held, wanted, wanted.registers(target) ^ offset, open));
  return picked;
}

} // namespace

Fragment exchange(ThreadBuilder &builder, const Fragment &held, const Layout &wanted,
                  unsigned offset) {
  switch (routeBetween(held.layout, wanted)) {
  case Route::Registers:
    return pickRegisters(builder, held, wanted, offset);
  case Route::Shuffles:
    return pickRegisters(builder, fetchFromLanes(builder, held, wanted, offset), wanted, 0);
  case Route::SharedMemory:
    return exchangeThroughSharedMemory(builder, held, wanted, offset);
  }
  llvm_unreachable("unknown route");
}

} // namespace kiln::lowering

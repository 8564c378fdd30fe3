#include "lowering/thread/Exchange.h"

#include "lowering/layout/Route.h"

#include <map>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Gets from other lanes the elements that would otherwise be missing from this thread. Index bits
/// that move from registers to threads stay in registers for now.
Fragment fetchFromLanes(ThreadBuilder &builder, const Fragment &held, const Layout &wanted,
                        IndexBits offset) {
  const Layout &from = held.layout;
  Fragment fetched{wanted.gathering(from.inRegisters())};
  fetched.registers.resize(fetched.layout.registerCount());

  const auto laneOf = [&](IndexBits index) {
    return from.threads.preimage(index & from.inLanes());
  };
  BitMap<ThreadBits, ThreadBits> laneOfThread;
  for (IndexBits index : wanted.threads)
    laneOfThread.push_back(laneOf(index));
  const Value firstLane = builder.fromThread(laneOfThread);

  // Registers that come from one lane share a shuffle.
  std::map<ThreadBits, SmallVector<RegisterBits>> targetsByLane;
  const auto indexOf = [&](RegisterBits to) { return fetched.layout.registers(to) ^ offset; };
  for (RegisterBits target : fetched.layout.eachRegister())
    targetsByLane[laneOf(indexOf(target))].push_back(target);
  for (const auto &[lane, targets] : targetsByLane) {
    const auto sent =
        llvm::map_to_vector(targets, [&](RegisterBits target) { return held.at(indexOf(target)); });
    const Value source = builder.binary(BinaryKind::Xor, firstLane, lane.value());
    for (auto [target, elements] :
         llvm::zip(targets, builder.shuffle(ShuffleKind::Index, source, sent)))
      fetched.registers[target] = elements;
  }
  return fetched;
}

/// Picks, by this thread's number, among the registers whose indices differ from `index` in `open`.
Values pickRegister(ThreadBuilder &builder, const Fragment &held, const Layout &wanted,
                    IndexBits index, IndexBits open) {
  if (!open)
    return held.at(index);
  const IndexBits bit = open.lowest();
  return builder.selectEach(builder.threadHas(wanted.threads.preimage(bit)),
                            pickRegister(builder, held, wanted, index, open ^ bit),
                            pickRegister(builder, held, wanted, index ^ bit, open ^ bit));
}

Fragment pickRegisters(ThreadBuilder &builder, const Fragment &held, const Layout &wanted,
                       IndexBits offset) {
  const IndexBits open = held.layout.inRegisters() & wanted.threads.reach();
  Fragment picked{wanted};
  for (RegisterBits target : wanted.eachRegister())
    picked.registers.push_back(
        pickRegister(builder, held, wanted, wanted.registers(target) ^ offset, open));
  return picked;
}

} // namespace

Fragment exchange(ThreadBuilder &builder, const Fragment &held, const Layout &wanted,
                  IndexBits offset) {
  if (routeBetween(held.layout, wanted) == Route::Registers)
    return pickRegisters(builder, held, wanted, offset);
  return pickRegisters(builder, fetchFromLanes(builder, held, wanted, offset), wanted, {});
}

} // namespace kiln::lowering

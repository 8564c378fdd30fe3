#include "lowering/layout/LayoutSearch.h"

#include "lowering/layout/Route.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

// Costs are in instructions of one thread.
constexpr double kMemoryInstruction = 4;
constexpr double kSectorRead = 1;
constexpr double kSectorPartlyRead = 2;
constexpr double kSectorWritten = 2;
/// A transpose that writes half sectors runs at a third of the speed of one that writes whole ones.
constexpr double kSectorPartlyWritten = 8;
constexpr double kWindowShift = 18;
constexpr double kWindowMask = 60;
constexpr double kShuffle = 4;
constexpr double kSharedAccess = 2;
constexpr double kBarrier = 60;

/// A thread's run is 16 bytes at most, which is four bits of an index into bytes. Longer runs can
/// still win, by keeping a reduction within a thread.
constexpr unsigned kVectorRunBits = 4;
constexpr unsigned kMaxRunBits = 6;
constexpr size_t kMaxOrders = 4;

using Order = SmallVector<unsigned>;

double conversionCost(const Layout &held, const Layout &wanted) {
  switch (routeBetween(held, wanted)) {
  case Route::Registers:
    return held.threads == wanted.threads ? 0 : held.registerCount();
  case Route::Shuffles:
    return kShuffle * wanted.registerCount();
  case Route::SharedMemory:
    return kBarrier + kSharedAccess * (held.registerCount() + wanted.registerCount());
  }
  llvm_unreachable("unknown route");
}

double accessCost(const AccessPattern &pattern, const Layout &layout) {
  const AccessPlan plan = pattern.plan(layout);
  const unsigned sectors = pattern.sectorsPerInstruction(layout);
  const unsigned bytes = plan.runBytes << llvm::popcount(layout.inLanes());
  const bool isPartial = bytes < sectors * kSectorBytes;
  const double perSector = pattern.isLoad ? (isPartial ? kSectorPartlyRead : kSectorRead)
                                          : (isPartial ? kSectorPartlyWritten : kSectorWritten);
  double perRun = kMemoryInstruction + perSector * sectors;
  if (plan.method == AccessPlan::Method::Window)
    perRun += kWindowShift + (plan.run.reach() & ~pattern.uniformMask ? kWindowMask : 0);
  return (layout.registerCount() >> plan.run.size()) * perRun;
}

double combiningCost(Operation *op, Layout layout) {
  auto reduce = dyn_cast<ReduceOp>(op);
  const unsigned combined = combinedBits(op);
  double cost = 0;
  const Order order = reduce ? reductionOrder(reduce, layout) : Order(bitsOf(combined));
  for (ArrayRef<unsigned> later = order; !later.empty();) {
    const unsigned mask = 1U << later.consume_front();
    if (layout.inWarps() & mask) {
      const Layout gathered = layout.gathering(layout.inWarps() & combined);
      cost += conversionCost(layout, gathered);
      layout = gathered;
    }
    const bool shuffles = layout.inLanes() & mask;
    const unsigned spare = shuffles && reduce ? spareBitOf(layout, later) : 0;
    layout = spare ? layout.scattering(spare, mask) : layout.without(mask);
    cost += layout.registerCount() * (1 + (shuffles ? kShuffle : 0));
  }
  return cost * op->getNumOperands();
}

class Search {
public:
  Search(const LayoutGraph &graph, unsigned warpBits)
      : groups(graph.groups()), warpBits(warpBits), chosen(groups.size()) {
    for (const TileGroup &group : groups)
      for (const GroupAccess &access : group.accesses)
        if (access.isDetachable)
          ownLayouts[access.op] = std::ranges::min(
              candidates(access.pattern.bitsByStep()), {},
              [&](const Layout &layout) { return accessCost(access.pattern, layout); });
  }

  LayoutChoice run();

private:
  using Trial = llvm::SmallMapVector<unsigned, Layout, 8>;

  SmallVector<Layout> candidates(const Order &order) const;
  SmallVector<Order> ordersFor(unsigned seed) const;
  Trial spread(unsigned seed, const Layout &layout) const;
  double detachedCost(const GroupAccess &access, const Layout &layout) const;
  double costOf(const Trial &trial) const;

  ArrayRef<TileGroup> groups;
  unsigned warpBits;
  std::vector<std::optional<Layout>> chosen;
  DenseMap<Operation *, Layout> ownLayouts;
};

SmallVector<Layout> Search::candidates(const Order &order) const {
  const unsigned bits = order.size(), threadBits = kLaneBits + warpBits;
  const unsigned spare = bits > threadBits ? bits - threadBits : 0;
  // A run may be longer than an even share, leaving some threads with copies, to fill a vector.
  const unsigned longest = std::min({bits, kMaxRunBits, std::max(spare, kVectorRunBits)});
  SmallVector<Layout> layouts;
  for (unsigned runBits = 0; runBits <= longest; ++runBits)
    for (const bool warpsLast : {false, true})
      if (!warpsLast || runBits < spare)
        layouts.push_back(Layout::blocked(order, runBits, warpBits, warpsLast));
  return layouts;
}

/// The orders in which the seed's bits lie in memory for its accesses, and the row-major one.
SmallVector<Order> Search::ordersFor(unsigned seed) const {
  SmallVector<Order> orders{llvm::to_vector_of<unsigned>(llvm::seq(groups[seed].bits))};
  for (const GroupAccess &access : groups[seed].accesses)
    if (const Order order = access.pattern.bitsByStep();
        orders.size() < kMaxOrders && !llvm::is_contained(orders, order))
      orders.push_back(order);
  return orders;
}

Search::Trial Search::spread(unsigned seed, const Layout &layout) const {
  Trial trial;
  trial.insert({seed, layout});
  for (size_t next = 0; next < trial.size(); ++next) {
    const auto [group, known] = *(trial.begin() + next);
    for (const GroupLink &link : groups[group].links)
      if (!chosen[link.to] && !trial.contains(link.to))
        trial.insert({link.to, known.renamed(link.map)});
  }
  return trial;
}

double Search::detachedCost(const GroupAccess &access, const Layout &layout) const {
  if (!access.isDetachable)
    return HUGE_VAL;
  const Layout &own = ownLayouts.at(access.op);
  return accessCost(access.pattern, own) +
         (access.pattern.isLoad ? conversionCost(own, layout) : conversionCost(layout, own));
}

double Search::costOf(const Trial &trial) const {
  double cost = 0;
  for (const auto &[index, layout] : trial) {
    const TileGroup &group = groups[index];
    cost += group.work * layout.registerCount();
    for (const GroupAccess &access : group.accesses)
      cost += access.weight *
              std::min(accessCost(access.pattern, layout), detachedCost(access, layout));
    for (auto [op, weight] : group.combinings)
      cost += weight * combiningCost(op, layout);
    for (const GroupLink &link : group.links) {
      const Layout &other = chosen[link.to] ? *chosen[link.to] : trial.find(link.to)->second;
      cost += link.weight *
              (link.fixedBits
                   ? conversionCost(layout, other.renamed(link.map.inverse(groups[link.to].bits)))
                   : conversionCost(layout.renamed(link.map), other));
    }
  }
  return cost;
}

LayoutChoice Search::run() {
  auto seeds = llvm::to_vector_of<unsigned>(llvm::seq(groups.size()));
  std::ranges::sort(seeds, std::greater(), [&](unsigned group) {
    double traffic = 0;
    for (const GroupAccess &access : groups[group].accesses)
      traffic += access.weight;
    return std::tuple(groups[group].heat, groups[group].bits, traffic, ~group);
  });

  for (unsigned seed : seeds) {
    if (chosen[seed])
      continue;
    Trial best;
    double bestCost = HUGE_VAL;
    for (const Order &order : ordersFor(seed))
      for (const Layout &layout : candidates(order)) {
        Trial trial = spread(seed, layout);
        if (const double cost = costOf(trial); cost < bestCost) {
          bestCost = cost;
          best = std::move(trial);
        }
      }
    for (const auto &[group, layout] : best)
      chosen[group] = layout;
  }

  LayoutChoice choice;
  for (auto [group, layout] : llvm::zip(groups, chosen)) {
    choice.ofGroup.push_back(*layout);
    for (const GroupAccess &access : group.accesses)
      if (detachedCost(access, *layout) < accessCost(access.pattern, *layout))
        choice.ofAccess[access.op] = ownLayouts.at(access.op);
  }
  return choice;
}

} // namespace

LayoutChoice searchLayouts(const LayoutGraph &graph, unsigned warpBits) {
  return Search(graph, warpBits).run();
}

} // namespace kiln::lowering

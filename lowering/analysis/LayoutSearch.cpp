#include "lowering/analysis/LayoutSearch.h"

#include "lowering/analysis/LayoutCosts.h"
#include "lowering/analysis/Provenance.h"

#include "llvm/ADT/MapVector.h"

#include <cmath>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Runs that are longer than one access can still win, by keeping a reduction within a thread.
constexpr unsigned kMaxRunBits = 6;
/// Sixteen bytes are the most that a thread loads only to join them.
constexpr unsigned kMaxJoinedBits = 4;
constexpr size_t kMaxOrders = 4;

/// Whether an access is known not to want the end of its tile, as after `skip-padding`.
bool endsInPadding(const GroupAccess &access, const IndexAnalysis &analysis) {
  const Value mask = cast<AccessOpInterface>(access.op).getMask();
  return llvm::any_of(conjunctsOf(mask), [&](const Conjunct &conjunct) {
    auto test = conjunct.condition.getDefiningOp<CompareOp>();
    return test && test.getPredicate() == Predicate::Lt && test.getLhs().getDefiningOp<IotaOp>() &&
           elementCount(test.getType()) == elementCount(mask.getType()) &&
           analysis[test.getRhs()].range.max < elementCount(mask.getType());
  });
}

/// What a group's accesses say of the layouts that are worth trying.
struct Bounds {
  /// The bits of the run that fills the widest access with the narrowest elements.
  unsigned vectorRunBits;
  /// Padding is skipped in registers, but would leave the last warps idle.
  bool isPadded = false;

  Bounds(const TileGroup &group, const IndexAnalysis &analysis) {
    unsigned bytes = group.accesses.empty() ? 1 : kMaxAccessBytes;
    for (const GroupAccess &access : group.accesses) {
      bytes = std::min(bytes, access.pattern.elementBytes);
      isPadded = isPadded || endsInPadding(access, analysis);
    }
    vectorRunBits = llvm::Log2_32(kMaxAccessBytes / bytes);
  }
};

class Search {
public:
  Search(const LayoutGraph &graph, unsigned warpBits, const Costs &costs)
      : graph(graph), groups(graph.groups), warpBits(warpBits), costs(costs),
        chosen(groups.size()) {
    for (const TileGroup &group : groups) {
      const Bounds bounds(group, graph.analysis);
      for (const GroupAccess &access : group.accesses)
        if (access.isDetachable)
          ownLayouts[access.op] = std::ranges::min(
              candidates(bounds, access.pattern.bitsByStep()), {},
              [&](const Layout &layout) { return accessCost(costs, access.pattern, layout); });
    }
  }

  LayoutChoice run();

private:
  using Trial = llvm::SmallMapVector<unsigned, Layout, 8>;

  SmallVector<Layout> candidates(const Bounds &bounds, const BitOrder &order) const;
  SmallVector<BitOrder> ordersFor(unsigned seed) const;
  SmallVector<Layout> candidatesFor(unsigned seed) const;
  Trial spread(unsigned seed, const Layout &layout) const;
  double detachedCost(const GroupAccess &access, const Layout &layout) const;
  double moveCost(const GroupMove &move, unsigned group, const Trial &trial) const;
  double costOf(const Trial &trial) const;

  const LayoutGraph &graph;
  ArrayRef<TileGroup> groups;
  unsigned warpBits;
  const Costs &costs;
  std::vector<std::optional<Layout>> chosen;
  DenseMap<Operation *, Layout> ownLayouts;
};

SmallVector<Layout> Search::candidates(const Bounds &bounds, const BitOrder &order) const {
  const unsigned bits = order.size(), threadBits = kLaneBits + warpBits;
  const unsigned spare = bits > threadBits ? bits - threadBits : 0;
  // A run may be longer than an even share, leaving some threads with copies, to fill a vector.
  const unsigned longest = std::min({bits, kMaxRunBits, std::max(spare, bounds.vectorRunBits)});
  SmallVector<Layout> layouts;
  for (unsigned runBits = 0; runBits <= longest; ++runBits)
    for (const bool warpsLast : {false, true})
      if (!warpsLast || (runBits < spare && !bounds.isPadded))
        layouts.push_back(Layout::blocked(order, runBits, warpBits, warpsLast));
  return layouts;
}

/// The orders in which the seed's bits lie in memory for its accesses, and the row-major one.
SmallVector<BitOrder> Search::ordersFor(unsigned seed) const {
  SmallVector<BitOrder> orders{IndexBits::first(groups[seed].bits).each()};
  for (const GroupAccess &access : groups[seed].accesses)
    if (const BitOrder order = access.pattern.bitsByStep();
        orders.size() < kMaxOrders && !llvm::is_contained(orders, order))
      orders.push_back(order);
  return orders;
}

/// Beside the coalesced layouts, those that make a link to a settled group free, by keeping in
/// registers the few bits that it drops. So each thread loads all the bytes that a `bitcast` joins.
SmallVector<Layout> Search::candidatesFor(unsigned seed) const {
  SmallVector<Layout> layouts;
  const Bounds bounds(groups[seed], graph.analysis);
  for (const BitOrder &order : ordersFor(seed))
    layouts.append(candidates(bounds, order));
  llvm::append_range(layouts, llvm::make_first_range(groups[seed].wishes));
  for (const GroupLink &link : groups[seed].links) {
    const IndexBits dropped = link.map.ignored();
    if (!chosen[link.to] || !dropped || dropped.count() > kMaxJoinedBits)
      continue;
    Layout layout = chosen[link.to]->renamed(link.map.inverse(groups[link.to].bits));
    const BitOrder lowest = dropped.each();
    layout.registers.insert(layout.registers.begin(), lowest.begin(), lowest.end());
    if (!llvm::is_contained(layouts, layout))
      layouts.push_back(std::move(layout));
  }
  return layouts;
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
  return accessCost(costs, access.pattern, own) + (access.pattern.isLoad
                                                       ? conversionCost(costs, own, layout)
                                                       : conversionCost(costs, layout, own));
}

/// What `move` adds to the cost of `group`, which is one of its ends.
double Search::moveCost(const GroupMove &move, unsigned group, const Trial &trial) const {
  const auto layoutOf = [&](unsigned end) -> const Layout * {
    if (chosen[end])
      return &*chosen[end];
    // An end that is still open can follow the other, if it is as large.
    const bool follows = !trial.contains(end) && groups[end].bits == groups[group].bits;
    const auto *tried = trial.find(follows ? group : end);
    return tried == trial.end() ? nullptr : &tried->second;
  };
  const Layout *held = layoutOf(move.from), *wanted = layoutOf(move.to);
  const bool isCountedAtOtherEnd = group != move.to && trial.contains(move.to);
  return held && wanted && !isCountedAtOtherEnd ? move.cost(costs, *held, *wanted) : 0;
}

double Search::costOf(const Trial &trial) const {
  double cost = 0;
  for (const auto &[index, layout] : trial) {
    const TileGroup &group = groups[index];
    cost += group.work * layout.registerCount();
    for (const GroupAccess &access : group.accesses)
      cost += access.runs *
              std::min(accessCost(costs, access.pattern, layout), detachedCost(access, layout));
    for (auto [op, runs] : group.combinings)
      cost += runs * combiningCost(costs, op, layout);
    for (const auto &[wish, runs] : group.wishes)
      cost += runs * conversionCost(costs, layout, wish);
    for (const GroupMove &move : group.moves)
      cost += moveCost(move, index, trial);
    for (const GroupLink &link : group.links) {
      const Layout &other = chosen[link.to] ? *chosen[link.to] : trial.find(link.to)->second;
      cost +=
          link.runs * (link.fixedBits
                           ? conversionCost(costs, layout,
                                            other.renamed(link.map.inverse(groups[link.to].bits)))
                           : conversionCost(costs, layout.renamed(link.map), other));
    }
  }
  return cost;
}

LayoutChoice Search::run() {
  auto seeds = llvm::to_vector_of<unsigned>(llvm::seq(groups.size()));
  std::ranges::sort(seeds, std::greater(), [&](unsigned group) {
    double traffic = 0;
    for (const GroupAccess &access : groups[group].accesses)
      traffic += access.runs;
    return std::tuple(groups[group].mostRuns, groups[group].bits, traffic, ~group);
  });

  for (auto [group, layout] : llvm::zip(groups, chosen))
    layout = group.pinned;
  for (unsigned seed : seeds)
    if (groups[seed].pinned)
      for (const auto &[group, layout] : spread(seed, *groups[seed].pinned))
        chosen[group] = layout;

  for (unsigned seed : seeds) {
    if (chosen[seed])
      continue;
    Trial best;
    double bestCost = HUGE_VAL;
    for (const Layout &layout : candidatesFor(seed)) {
      Trial trial = spread(seed, layout);
      if (const double cost = costOf(trial); cost < bestCost) {
        bestCost = cost;
        best = std::move(trial);
      }
    }
    for (const auto &[group, layout] : best)
      chosen[group] = layout;
  }

  LayoutChoice choice{graph, warpBits};
  for (auto [group, layout] : llvm::zip(groups, chosen)) {
    choice.ofGroup.push_back(*layout);
    for (const GroupAccess &access : group.accesses)
      if (detachedCost(access, *layout) < accessCost(costs, access.pattern, *layout))
        choice.ofAccess[access.op] = ownLayouts.at(access.op);
  }
  return choice;
}

} // namespace

LayoutChoice searchLayouts(const LayoutGraph &graph, unsigned warpBits, const Costs &costs) {
  return Search(graph, warpBits, costs).run();
}

} // namespace kiln::lowering

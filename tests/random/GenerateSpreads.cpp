// `spread` loops: alone, and in series that come back to the same elements, which may stay on chip.
#include "tests/random/Generator.h"

#include <algorithm>

namespace kiln::fuzz {

using enum Statement::Kind;

void Generator::spreads() {
  // Each walk adds an axis to the tensors that are written, which have at most 8.
  if (products || scope.inSpread || scope.walks.size() > 2)
    return loop();
  int64_t size = random.percent(80) ? home.back() : 1,
          steps = stepsWithin(random.oneOf({3, 10, 40}));
  // So that a way has several iterations.
  if (scope.repeats * countOf(home) <= 1024 && random.percent(30))
    steps = random.oneOf({kWays, kWays + 1, random.between(kWays, 3 * kWays)});
  Expr extent = extentFor(size, steps), count = size == 1 ? extent : op("cdiv", extent, size);
  Expr counter = named(newName("j")), start = random.percent(75) ? integer(0) : smallOffset();
  Expr covered = start.kind == Expr::Kind::Literal ? counter + integer(-start.numbers[0])
                                                   : op("-", {counter, start});
  std::vector<Expr> bounds{start, extent + start, integer(size)};
  // No two iterations write one element, as no two programs do.
  Walk walk{covered, extent, size == 1 ? covered : op("//", covered, size), count, size, true};
  if (random.percent(30)) {
    bounds = {start, count + start, integer(1)};
    walk = {covered * size, extent, covered, count, size, true};
  }

  std::optional<Region> row;
  Expr piece; // The load from `row`.
  for (int left = 1 + random.weighted({35, 50, 15}); left > 0; --left) {
    Statement statement{Spread, {counter.name}, bounds};
    if (row && random.percent(12)) // A near miss.
      statement.values[1] = op("-", bounds[1], random.oneOf({int64_t{1}, size}));
    std::vector<Expr> carried(random.weighted({25, 45, 20, 10}));
    for (Expr &variable : carried) {
      Element type = random.percent(50) ? Element::F32 : anyElement();
      variable = named(newName("v"), {type});
      emit({Assign, {variable.name}, {random.percent(60) ? constant(type) : value({type}, 1)}});
      statement.names.push_back(variable.name);
    }

    statement.body = nested([&] {
      enterSpread(walk, steps);
      if (!row) {
        row = newRegion(random.percent(25) ? Role::InOut : Role::In, {tensorElement(), home});
        piece = accessRegion("load", *row, otherFor({row->element}), false);
      } else if (random.percent(15)) {
        piece = accessRegion("load", *row, otherFor({row->element}), random.percent(50));
      }
      scope.regions.push_back(*row);
      Expr loaded = define(broadcast(piece, home));
      for (const Expr &variable : carried) {
        scope.variables.push_back({variable, true});
        Expr fresh = random.percent(60) ? converted(fitted(loaded, {}), variable.type.element)
                                        : value(variable.type, 1);
        emit({Assign, {variable.name}, {mixed(variable, fresh)}});
      }
      if (random.percent(70))
        statements(random.between(1, 2));
      if (!row->writeName.empty() && random.percent(60))
        write(accessRegion("store", *row, value({row->element, home}, 1), false));
      for (const Expr &variable : carried)
        unread.erase(variable.name);
    });
    emit(std::move(statement));

    for (Expr &variable : carried) {
      variable.type.shape = {kWays};
      declare(variable, true);
      // As a row's total is, for the next loop to read.
      if (left > 1)
        define(collapsed(variable, {0}, false));
    }
  }
}

/// Iterations see all that came before them, and change none of it.
void Generator::enterSpread(const Walk &walk, int64_t steps) {
  scope.walks.push_back(walk);
  scope.repeats *= steps;
  scope.inSpread = true;
  scope.inLoop = scope.mayReturn = false;
  scope.cursors.clear();
  for (Variable &variable : scope.variables)
    variable.assignable = false;
  std::erase_if(scope.regions, [](const Region &region) { return region.readName.empty(); });
  for (Region &region : scope.regions)
    region.writeName.clear();
}

} // namespace kiln::fuzz

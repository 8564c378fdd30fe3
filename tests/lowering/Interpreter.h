// Runs one program of a kernel in the tile form, an operation and a whole tile at a time.
#pragma once

#include "tests/lowering/BruteForce.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/DenseMap.h"

#include <functional>
#include <utility>
#include <vector>

namespace kiln::lowering::test {

struct Launch {
  std::vector<int64_t> arguments;
  int64_t program = 0; ///< Its place on each axis of the grid, modulo that axis's size.
};

/// Tensors have one axis, and a load gives a function of the index.
class Interpreter {
public:
  /// False if it gave up, on a grid that no launch has or on a long loop.
  bool run(ir::KernelOp kernel, const Launch &launch);

  /// The latest value.
  const Tile &operator[](mlir::Value value) const { return tiles.at(value); }
  int64_t scalar(mlir::Value value) const { return numberAt((*this)[value], 0); }

  /// Called whenever a value is computed, and before each load and store.
  std::function<void(mlir::Value)> onValue = [](mlir::Value) {};
  std::function<void(ir::AccessOpInterface)> onAccess = [](ir::AccessOpInterface) {};

  /// The index and the value of each element stored, in order.
  std::vector<std::pair<int64_t, uint64_t>> stored;
  /// Whether an access that claims to be in bounds was not.
  bool leftItsTensor = false;

private:
  using Tiles = std::vector<Tile>;

  /// Gives the operands of the block's terminator.
  Tiles run(mlir::Block &block, const Tiles &arguments);
  Tiles run(mlir::Operation *op);
  Tiles runFor(mlir::scf::ForOp loop);
  Tiles runWhile(mlir::scf::WhileOp loop);
  Tiles runGrid(ir::GridOp grid);
  Tiles runAccess(ir::AccessOpInterface access);
  void runSharedStore(ir::SharedStoreOp store);
  Tile runSharedLoad(ir::SharedLoadOp load) const;
  Tile compute(mlir::Operation *op) const;
  Tiles all(mlir::ValueRange values) const;
  void define(mlir::ValueRange values, const Tiles &results);
  bool mayLoop();

  llvm::DenseMap<mlir::Value, Tile> tiles;
  /// The whole tile of each buffer's latest store, and the part of it that the buffer holds.
  llvm::DenseMap<mlir::Value, std::pair<Tile, unsigned>> buffers;
  int64_t program = 0;
  unsigned trips = 0;
  bool hasGivenUp = false;
};

} // namespace kiln::lowering::test

// A product by `mma.sync`, with `ldmatrix` to bring its operands from shared memory.

#include "lowering/thread/Operands.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

constexpr unsigned kCellBits = 3;

/// Reads an operand's cells, in the order that the instruction takes them.
class CellReader {
public:
  /// `neighbour` is the bit of the result that tells two sets of cells apart, or none for one set.
  CellReader(Distributor &thread, MultiplyOp product, unsigned number, IndexBits neighbour)
      : builder(thread.builder), operand(thread, product, number),
        count(number == 0 || neighbour ? 4 : 2) {
    const ProductShape &shape = operand.shape;
    BitMap<ThreadBits, IndexBits> places =
        builder.layoutOf(product).threads.then(operand.fromResult);
    for (unsigned bit = 0; bit < kCellBits; ++bit)
      places[bit] = operand.isTransposed()
                        ? shape.depth(number, bit)
                        : operand.fromResult(number ? shape.column(bit) : shape.row(bit));
    places[kCellBits + number] = operand.fromResult(neighbour);
    places[kCellBits + 1 - number] = shape.atDepth(number, shape.stepDepth() / 2);
    base = operand.baseOf(places);
  }

  /// From the result's element `first`, for the step that starts at `depth`.
  Values read(IndexBits first, int64_t depth) {
    const IndexBits index =
        operand.fromResult(first) | operand.shape.atDepth(operand.number, depth);
    const SmallVector<Type> types(count, builder.type(DType::U32));
    return ReadCellsOp::create(builder, types, operand.addressOf(base, index),
                               operand.isTransposed())
        .getWords();
  }

private:
  ThreadBuilder &builder;
  const BufferOperand operand;
  const unsigned count;
  BufferOperand::Base base;
};

} // namespace

void multiplyByMma(Distributor &thread, MultiplyOp product) {
  ThreadBuilder &builder = thread.builder;
  const ProductShape shape = shapeOfProduct(product);
  const Layout layout = builder.layoutOf(product);
  // One read of the second operand serves two instructions, where a warp has 16 columns.
  const IndexBits paired = shape.column(kCellBits) & layout.inRegisters();
  const IndexBits inInstruction = shape.column(0) | shape.row(kCellBits);
  const IndexBits repeats = layout.inRegisters() & ~inInstruction & ~paired;
  std::optional<CellReader> a;
  if (!isTile(product.getA()))
    a.emplace(thread, product, 0, shape.row(kCellBits));
  CellReader b(thread, product, 1, paired);

  Registers sums = thread.registersOf(product.getStart());
  const auto multiply = [&](IndexBits first, ValueRange rows, ValueRange columns) {
    SmallVector<RegisterBits, 4> numbers;
    for (IndexBits within : {IndexBits(), shape.column(0), shape.row(kCellBits), inInstruction})
      numbers.push_back(layout.registers.preimage(first | within));
    const Values starts = valuesOf(sums, numbers);
    auto step = WarpMmaOp::create(builder, ValueRange(starts).getTypes(),
                                  product.getB().getType().getElementType(), rows, columns, starts);
    for (auto [number, sum] : llvm::zip(numbers, step.getSums()))
      sums[number] = sum;
  };

  const auto rowStarts = (repeats & shape.rows()).subsets();
  for (int64_t depth = 0; depth < shape.k; depth += shape.stepDepth()) {
    const auto rows = llvm::map_to_vector(rowStarts, [&](IndexBits row) {
      return a ? a->read(row, depth) : cellsInRegisters(thread, product, row, depth);
    });
    for (IndexBits column : (repeats & shape.columns()).subsets()) {
      const Values cells = b.read(column, depth);
      for (IndexBits half : paired.subsets())
        for (auto [row, rowCells] : llvm::zip(rowStarts, rows))
          multiply(row | column | half, rowCells, ValueRange(cells).slice(half ? 2 : 0, 2));
    }
  }
  thread.define(product, std::move(sums));
}

} // namespace kiln::lowering

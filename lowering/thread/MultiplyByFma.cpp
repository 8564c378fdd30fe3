// A product of `f32`: a loop over K, a few at a time, with both operands in shared memory.

#include "lowering/thread/Operands.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// One read gives this many of K, where lines run along it.
constexpr int64_t kDepthOfTrip = 4;

/// The thread's rows or columns of an operand, for `depth` places of K from `first`.
Fragment readSlice(ThreadBuilder &builder, const BufferOperand &operand, const Layout &result,
                   Value first, int64_t depth) {
  Fragment slice{result.renamed(operand.fromResult)};
  BitMap<IndexBits, OffsetBits> ofDepth;
  for (unsigned bit = 0; operand.shape.depth(operand.number, bit); ++bit) {
    const IndexBits index = operand.shape.depth(operand.number, bit);
    const bool isInSlice = depth >> bit > 1;
    if (isInSlice)
      slice.layout.registers.push_back(index);
    ofDepth.push_back(isInSlice ? OffsetBits() : operand.shared.offsets(index));
  }
  BufferOperand::Base base = operand.baseOf(slice.layout.threads);
  base.offset = builder.binary(BinaryKind::Xor, base.offset, builder.apply(ofDepth, first));
  base.reach |= ofDepth.reach();

  slice.registers.resize(slice.layout.registerCount());
  const Run run = operand.shared.runIn(slice.layout);
  for (RegisterBits number : slice.layout.eachRegister()) {
    const IndexBits index = slice.layout.registers(number);
    if (index & run.reach())
      continue;
    const auto members = registersOfRun(slice.layout, run, number);
    const Values read = builder.readShared(operand.addressOf(base, index), builder.type(DType::F32),
                                           members.size());
    for (auto [member, element] : llvm::zip(members, read))
      slice.registers[member] = {element};
  }
  return slice;
}

} // namespace

void multiplyByFma(Distributor &thread, MultiplyOp product) {
  ThreadBuilder &builder = thread.builder;
  const BufferOperand a(thread, product, 0), b(thread, product, 1);
  const ProductShape &shape = a.shape;
  const Layout layout = builder.layoutOf(product);
  const int64_t depth = std::min(shape.k, kDepthOfTrip);
  builder.spaceStart = builder.word(0);

  const auto number = [&](int64_t value) { return builder.constant(DType::I64, value); };
  const Value zero = number(0), end = number(shape.k), step = number(depth);
  auto loop =
      scf::ForOp::create(builder, zero, end, step, Values(thread.registersOf(product.getStart())));
  builder.setInsertionPointToStart(loop.getBody());
  const Value first = builder.cast(loop.getInductionVar(), DType::U32);
  const Fragment rows = readSlice(builder, a, layout, first, depth);
  const Fragment columns = readSlice(builder, b, layout, first, depth);
  Registers sums(Values(loop.getRegionIterArgs()));
  for (int64_t k = 0; k < depth; ++k)
    for (RegisterBits each : layout.eachRegister()) {
      const IndexBits index = layout.registers(each);
      sums[each] =
          FmaOp::create(builder, rows.at(a.fromResult(index) | shape.atDepth(0, k))[0],
                        columns.at(b.fromResult(index) | shape.atDepth(1, k))[0], sums[each]);
    }
  scf::YieldOp::create(builder, Values(sums));

  // Adding +0 turns -0 into +0, and changes nothing else.
  builder.setInsertionPointAfter(loop);
  const auto unsignedZero = [&](Value sum) { return builder.add(sum, 0); };
  thread.define(product, llvm::map_to_vector<4>(loop.getResults(), unsignedZero));
}

} // namespace kiln::lowering

#include "codegen/nvptx/PtxUnits.h"

#include "codegen/common/Descriptors.h"
#include "codegen/nvptx/PtxBuilder.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/Support/FormatVariadic.h"

namespace kiln::codegen {
namespace {

using llvm::formatv;
using Names = llvm::SmallVector<std::string, 4>;

std::string vectorOf(ArrayRef<std::string> names) { return "{" + llvm::join(names, ", ") + "}"; }

/// Some lines of PTX that LLVM keeps together and in their place. Results are named before inputs.
class Assembly {
public:
  explicit Assembly(ScalarBuilder &b) : b(b) {}

  /// They start as `initial`, unless that is empty.
  Names results(mlir::TypeRange types, ArrayRef<Value *> initial = {}) {
    Names names;
    for (mlir::Type type : types) {
      resultTypes.push_back(b.typeOf(ir::dtypeOf(type)));
      names.push_back(constrain("=" + registerClassOf(resultTypes.back())));
    }
    for (auto [number, value] : llvm::enumerate(initial)) {
      inputs.push_back(value);
      constrain(std::to_string(number));
    }
    return names;
  }

  std::string input(Value *value) {
    inputs.push_back(value);
    return constrain(value->getType()->isPointerTy() ? "l" : registerClassOf(value->getType()));
  }
  std::string vector(ArrayRef<Value *> values) {
    return vectorOf(llvm::map_to_vector(values, [&](Value *value) { return input(value); }));
  }
  /// What starts an instruction that runs under `predicate`, which may be null.
  std::string when(Value *predicate) { return predicate ? "@" + input(predicate) + " " : ""; }

  Assembly &line(std::string text) {
    lines.push_back(std::move(text));
    return *this;
  }

  Values emit() {
    constrain("~{memory}");
    llvm::Type *result =
        resultTypes.empty() ? b.getVoidTy() : llvm::StructType::get(b.getContext(), resultTypes);
    const auto types = llvm::map_to_vector(inputs, [](Value *value) { return value->getType(); });
    const std::string body = llvm::join(lines, ";\n\t") + ";";
    llvm::CallInst *call =
        b.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(result, types, false),
                                          lines.size() > 1 ? "{\n\t" + body + "\n\t}" : body,
                                          llvm::join(constraints, ","), /*hasSideEffects=*/true),
                     inputs);
    call->setConvergent();
    return llvm::map_to_vector<4>(llvm::seq<unsigned>(resultTypes.size()),
                                  [&](unsigned at) { return b.CreateExtractValue(call, at); });
  }

private:
  std::string constrain(std::string constraint) {
    constraints.push_back(std::move(constraint));
    return "$" + std::to_string(constraints.size() - 1);
  }

  ScalarBuilder &b;
  Names lines, constraints;
  Values inputs;
  llvm::SmallVector<llvm::Type *> resultTypes;
};

/// Such as "k16" and "f32.bf16.bf16".
struct Step {
  explicit Step(mlir::Type element)
      : isInteger(element.isInteger()), depth(isInteger ? "k32" : "k16"),
        sum(isInteger ? "s32" : "f32"),
        factor(isInteger ? "s8" : support::nameOf(ir::dtypeOf(element))) {}

  bool isInteger;
  llvm::StringRef depth, sum, factor;
};

/// Emits one operation.
class UnitWriter {
public:
  UnitWriter(ScalarBuilder &b, const UnitOperands &get, Value *sharedStart)
      : b(b), get(get), sharedStart(sharedStart), code(b) {}

  Values emit(ir::ReadCellsOp op) {
    const std::string cells = vectorOf(code.results(op.getResultTypes()));
    return finish("ldmatrix.sync.aligned.m8n8.x{0}{1}.shared.b16 {2}, {3}", op.getNumResults(),
                  op.getTransposed() ? ".trans" : "", cells, shared(op.getAddress()));
  }

  Values emit(ir::WarpMmaOp op) {
    const Step step(op.getElement());
    const std::string sums = vectorOf(code.results(op.getResultTypes(), get(op.getStarts())));
    const std::string rows = code.vector(get(op.getA())), columns = code.vector(get(op.getB()));
    return finish("mma.sync.aligned.m16n8{0}.row.col.{1}.{2}.{2}.{1} {3}, {4}, {5}, {3}",
                  step.depth, step.sum, step.factor, sums, rows, columns);
  }

  /// The chain is one piece, since ptxas serialises one that has anything else on its sums.
  Values emit(ir::GroupMmaOp op) {
    const Step step(op.getElement());
    const Names sums = code.results(op.getResultTypes(), get(op.getStarts()));
    const size_t bands = op.getBands(), sumsOfBand = sums.size() / bands;
    const ir::PanelsAttr aPanels = op.getAPanelsAttr(), bPanels = op.getBPanels();
    const Values cells = get(op.getA());
    const std::string aStart = aPanels ? startOf(op.getA().front()) : "",
                      bStart = startOf(op.getB());
    std::string options = step.isInteger ? "" : ", 1, 1";
    for (ir::PanelsAttr panels : {aPanels, bPanels})
      if (panels && !step.isInteger)
        options += panels.getTransposed() ? ", 1" : ", 0";

    code.line(".reg .b32 low").line(".reg .b64 rows, columns").line("wgmma.fence.sync.aligned");
    for (size_t depth = 0; depth < bPanels.getOffsets().size(); ++depth) {
      describe("columns", bStart, descriptorOf(bPanels, depth));
      for (size_t band = 0; band < bands; ++band) {
        const size_t number = depth * bands + band;
        if (aPanels)
          describe("rows", aStart, descriptorOf(aPanels, number));
        const std::string rows =
            aPanels ? "rows" : code.vector(ArrayRef(cells).slice(4 * number, 4));
        code.line(
            formatv("wgmma.mma_async.sync.aligned.m64n{0}{1}.{2}.{3}.{3} {4}, {5}, columns, {6}{7}",
                    2 * sumsOfBand, step.depth, step.sum, step.factor,
                    vectorOf(ArrayRef(sums).slice(band * sumsOfBand, sumsOfBand)), rows,
                    depth > 0 || !op.getStarts().empty() ? 1 : 0, options));
      }
    }
    return finish("wgmma.commit_group.sync.aligned");
  }

  Values emit(ir::GroupWaitOp op) {
    code.results(op.getResultTypes(), get(op.getSums()));
    return finish("wgmma.wait_group.sync.aligned {0}", op.getPending());
  }

  Values emit(ir::GateInitOp op) {
    const std::string guard = code.when(get(op.getPredicate()));
    return finish("{0}mbarrier.init.shared.b64 {1}, {2}", guard, shared(op.getGate()),
                  op.getCount());
  }

  Values emit(ir::GateArriveOp op) {
    if (!op.getBytes())
      return finish("mbarrier.arrive.shared.b64 _, {0}", shared(op.getGate()));
    electLeader();
    return finish("@leads mbarrier.arrive.expect_tx.shared.b64 _, {0}, {1}", shared(op.getGate()),
                  op.getBytes());
  }

  Values emit(ir::GateFollowOp op) {
    return finish("cp.async.mbarrier.arrive.noinc.shared.b64 {0}", shared(op.getGate()));
  }

  Values emit(ir::GateWaitOp op) {
    const std::string gate = shared(op.getGate()), parity = code.input(get(op.getParity()));
    code.line(".reg .pred turned")
        .line(formatv("again: mbarrier.{0}_wait.parity.shared.b64 turned, {1}, {2}",
                      b.features.sleepsAtGates ? "try" : "test", gate, parity))
        .line("@!turned bra again");
    return finish("bar.warp.sync -1");
  }

  Values emit(ir::ReadChunkOp op) {
    Value *predicate = get(op.getPredicate());
    if (op.getEnd()) {
      Value *left = b.CreateSub(get(op.getEnd()), get(op.getSource()));
      Value *isLast = b.CreateICmpULT(left, b.getInt64(support::kMaxAccessBytes));
      predicate = predicate ? predicate : b.getTrue();
      const auto byBytes = [&] { return UnitWriter(b, get, sharedStart).copyByBytes(op); };
      b.ifElse(b.CreateAnd(isLast, predicate), byBytes, [] { return Values(); });
      predicate = b.CreateAnd(b.CreateNot(isLast), predicate);
    }
    const std::string guard = code.when(predicate), address = shared(op.getAddress());
    const std::string source = code.input(get(op.getSource()));
    const bool isWhole = ir::constantOf(op.getBytes()) == support::kMaxAccessBytes;
    return finish("{0}cp.async.cg.shared.global {1}, [{2}], 16{3}", guard, address, source,
                  isWhole ? "" : ", " + code.input(get(op.getBytes())));
  }

  Values emit(ir::ReadBoxOp op) {
    electLeader();
    const std::string address = shared(op.getAddress()), source = boxOf(op);
    return finish(
        "@leads cp.async.bulk.tensor.{0}d.shared::cluster.global.mbarrier::complete_tx::bytes "
        "{1}, {2}, {3}",
        op.getOrigin().size(), address, source, shared(op.getGate()));
  }

  Values emit(ir::WriteBoxOp op) {
    electLeader();
    const std::string target = boxOf(op);
    code.line(formatv("@leads cp.async.bulk.tensor.{0}d.global.shared::cta.bulk_group {1}, {2}",
                      op.getOrigin().size(), target, shared(op.getAddress())));
    return finish("cp.async.bulk.commit_group");
  }

  Values emit(ir::DrainOp) { return finish("cp.async.bulk.wait_group.read 0"); }
  Values emit(ir::AsyncFenceOp) { return finish("fence.proxy.async.shared::cta"); }

private:
  Values finish(const char *format, const auto &...parts) {
    return code.line(formatv(format, parts...)).emit();
  }

  /// The fence puts the bytes before the thread's arrival at its gate.
  Values copyByBytes(ir::ReadChunkOp op) {
    const std::string source = code.input(get(op.getSource())),
                      bytes = code.input(get(op.getBytes()));
    code.line(".reg .b64 from").line(".reg .b32 done, to, byte").line(".reg .pred more");
    code.line(formatv("mov.b64 from, {0}", source)).line("mov.b32 done, 0");
    code.line("next: .pragma \"nounroll\"")
        .line("mov.b32 byte, 0")
        .line(formatv("setp.lt.u32 more, done, {0}", bytes))
        .line("@more ld.global.nc.u8 byte, [from]")
        .line(formatv("add.u32 to, {0}, done", code.input(addressOf(op.getAddress()))))
        .line("st.shared.u8 [to], byte")
        .line("add.u64 from, from, 1")
        .line("add.u32 done, done, 1")
        .line("setp.lt.u32 more, done, 16")
        .line("@more bra next");
    return finish("fence.acq_rel.cta");
  }

  Value *addressOf(mlir::Value offset) { return b.CreateAdd(get(offset), sharedStart); }
  std::string shared(mlir::Value offset) { return "[" + code.input(addressOf(offset)) + "]"; }
  std::string startOf(mlir::Value offset) {
    return code.input(addressInDescriptor(b, addressOf(offset)));
  }

  void describe(llvm::StringRef name, llvm::StringRef start, uint64_t descriptor) {
    code.line(formatv("add.u32 low, {0}, {1:x}", start, llvm::Lo_32(descriptor)))
        .line(formatv("mov.b64 {0}, {{low, {1:x}}", name, llvm::Hi_32(descriptor)));
  }

  std::string boxOf(auto op) {
    const std::string map = code.input(get(op.getMap()));
    return "[" + map + ", " + code.vector(get(op.getOrigin())) + "]";
  }

  /// Sets `leads` in one lane, the same each time.
  void electLeader() { code.line(".reg .pred leads").line("elect.sync _|leads, -1"); }

  ScalarBuilder &b;
  const UnitOperands &get;
  Value *sharedStart;
  Assembly code;
};

} // namespace

Values emitUnitAsPtx(ScalarBuilder &b, mlir::Operation *op, const UnitOperands &operands,
                     Value *sharedStart) {
  return UnitOps::dispatch(
      op, [&](auto known) { return UnitWriter(b, operands, sharedStart).emit(known); });
}

} // namespace kiln::codegen

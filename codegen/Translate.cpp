#include "codegen/Translate.h"

#include "codegen/common/Emitter.h"
#include "codegen/math/Arithmetic.h"
#include "codegen/math/Casts.h"
#include "codegen/math/Division.h"
#include "codegen/math/Encodings.h"
#include "codegen/math/PackedCasts.h"
#include "codegen/math/Words.h"
#include "dialect/Teams.h"
#include "support/CompilerBug.h"

#include "codegen/common/UnitOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

namespace kiln::codegen {
namespace {

namespace scf = mlir::scf;
using llvm::AtomicRMWInst;
using llvm::BasicBlock;
using support::DType;

using PerThreadOps =
    OpList<ir::BinaryOp, ir::ConstantOp, ir::CastOp, ir::UnaryOp, ir::FmaOp, ir::CompareOp,
           ir::SelectOp, ir::BitcastOp, ir::PackOp, ir::UnpackOp, ir::ReadOp, ir::WriteOp,
           ir::SendOp, ir::PrefetchOp, ir::UpdateOp, ir::CoordinateOp, ir::ShuffleOp, ir::BarrierOp,
           ir::NoteOp, ir::AssertOp, ir::PrintOp, ir::DivideAllOp, ir::PairAbsOp, ir::PairExtremeOp,
           ir::PairReduceOp, ir::PairCompareOp, ir::CastPackOp, ir::RoundToF4Op, ir::NudgeOp,
           ir::CursorOp, ir::MoveCursorOp, scf::IfOp, scf::ForOp, scf::WhileOp>;

DType dtypeOf(mlir::Value value) { return ir::dtypeOf(value.getType()); }

bool hasInstructionsFor(mlir::Operation *op, const support::Features &features) {
  if (auto compare = mlir::dyn_cast<ir::PairCompareOp>(op))
    return ir::PairCompareOp::existsFor(ir::dtypeOf(compare.getHalf()), features);
  if (auto pack = mlir::dyn_cast<ir::CastPackOp>(op))
    return ir::CastPackOp::existsFor(ir::dtypeOf(pack.getElement()), pack.getInputs().size(),
                                     features);
  return features.hasWarpgroups || !WarpgroupOps::contains(op);
}

Extreme extremeOf(auto op) { return {op.getKind() == ir::BinaryKind::Max, op.getSkipsNan()}; }

/// The innermost position, for an operation that was inlined.
Origin positionOf(mlir::Operation *op) {
  auto location = op->getLoc()->findInstanceOf<mlir::FileLineColRange>();
  if (!location)
    return {};
  return {location.getFilename(), location.getStartLine(), location.getStartColumn()};
}

/// Each `emit` gives the values of its operation's results.
class Translator {
public:
  explicit Translator(Emitter &emitter) : emitter(emitter), b(emitter.builder()) {}

  llvm::Error run(ir::KernelOp kernel, llvm::StringRef entry) {
    KernelOutline outline{entry.str(), positionOf(kernel), {}};
    for (mlir::Value argument : kernel.getBody()->getArguments())
      outline.parameters.push_back(typeOf(argument));
    const auto maps = kernel.getTensorMaps();
    outline.parameters.append(maps.size(), b.getPtrTy());
    outline.launch = kernel.getLaunchShape();
    outline.hasOpenBlock = ir::teamsOf(kernel).hasOpenBlock();
    outline.registers = kernel.getRegisters().value_or(0);
    outline.checked = kernel.getChecked();
    std::string fault;
    kernel.getBody()->walk([&](mlir::Operation *op) {
      if (UnitOps::contains(op))
        outline.sharedAlignment = support::kSwizzlePeriod;
      if (mlir::isa<ir::ShuffleOp, ir::BarrierOp>(op) || UnitOps::contains(op) ||
          meetingPlaces.contains(op))
        meetingPlaces.insert(op->getParentOp());
      const llvm::StringRef name = op->getName().getStringRef();
      if (!PerThreadOps::contains(op) && !UnitOps::contains(op) &&
          !mlir::isa<scf::YieldOp, scf::ConditionOp>(op))
        fault = ("'" + name + "' is left in the per-thread program").str();
      else if (!hasInstructionsFor(op, b.features))
        fault = ("'" + name + "' needs an instruction that the machine lacks").str();
    });
    outline.threadsMeet = meetingPlaces.contains(kernel);
    hasTeams = ir::teamsOf(kernel).areSeveral();
    if (!fault.empty())
      return llvm::make_error<support::CompilerBug>(fault);

    const Values parameters = emitter.begin(outline);
    for (auto [map, parameter] : llvm::zip(maps, ArrayRef(parameters).take_back(maps.size())))
      tensorMaps[map] = parameter;
    emitBlock(*kernel.getBody(), ArrayRef(parameters).drop_back(maps.size()));
    emitter.end();
    promoteCursors();
    return llvm::Error::success();
  }

private:
  Value *get(mlir::Value value) { return value ? translated.lookup(value) : nullptr; }
  Values get(mlir::ValueRange values) {
    return llvm::map_to_vector<4>(values, [&](mlir::Value value) { return get(value); });
  }
  void define(mlir::ValueRange names, ArrayRef<Value *> values) {
    for (auto [name, value] : llvm::zip_equal(names, values))
      translated[name] = value;
  }
  llvm::Type *typeOf(mlir::Value value) { return b.typeOf(dtypeOf(value)); }

  /// Gives the operands of the block's terminator.
  Values emitBlock(mlir::Block &block, ArrayRef<Value *> arguments = {}) {
    define(block.getArguments(), arguments);
    for (mlir::Operation &op : block) {
      if (op.hasTrait<mlir::OpTrait::IsTerminator>())
        return get(op.getOperands());
      emitter.locate(positionOf(&op));
      define(op.getResults(),
             UnitOps::contains(&op)
                 ? emitter.useUnit(&op, {translated, tensorMaps})
                 : PerThreadOps::dispatch(&op, [&](auto known) { return emit(known); }));
    }
    return {};
  }

  // Arithmetic.

  Values emit(ir::ConstantOp op) {
    const auto integer = mlir::dyn_cast<mlir::IntegerAttr>(op.getValue());
    const llvm::APInt bits =
        integer ? integer.getValue()
                : mlir::cast<mlir::FloatAttr>(op.getValue()).getValue().bitcastToAPInt();
    llvm::Type *type = typeOf(op);
    return {b.CreateBitCast(b.getInt(bits.zext(type->getScalarSizeInBits())), type)};
  }

  Values emit(ir::UnaryOp op) {
    return {emitUnary(b, op.getKind(), dtypeOf(op), get(op.getInput()))};
  }

  Values emit(ir::BinaryOp op) {
    return {emitBinary(b, op.getKind(), dtypeOf(op), get(op.getLhs()), get(op.getRhs()))};
  }

  Values emit(ir::FmaOp op) { return {b.fma(get(op.getA()), get(op.getB()), get(op.getC()))}; }

  Values emit(ir::CompareOp op) {
    return {emitCompare(b, op.getPredicate(), dtypeOf(op.getLhs()), get(op.getLhs()),
                        get(op.getRhs()))};
  }

  Values emit(ir::SelectOp op) {
    return {b.CreateSelect(get(op.getCondition()), get(op.getIfTrue()), get(op.getIfFalse()))};
  }

  /// The low word of a shifted pair of words is one instruction. LLVM would not find it, and would
  /// cut the word's bytes out of all 64 bits. Null for any other cast.
  Value *emitAsFunnelShift(ir::CastOp op) {
    ir::BinaryOp shift = ir::definedAs(ir::BinaryKind::Shr, op.getInput());
    auto pair = shift ? shift.getLhs().getDefiningOp<ir::PackOp>() : nullptr;
    if (!pair || dtypeOf(op) != DType::U32 || dtypeOf(pair) != DType::U64 ||
        dtypeOf(pair.getElements()[0]) != DType::U32 ||
        llvm::computeKnownBits(get(shift.getRhs()), b.module.getDataLayout()).getMaxValue().uge(32))
      return nullptr;
    const Values words = get(pair.getElements());
    return b.CreateIntrinsic(
        llvm::Intrinsic::fshr, b.getInt32Ty(),
        {words[1], words[0], b.CreateTrunc(get(shift.getRhs()), b.getInt32Ty())});
  }

  Values emit(ir::CastOp op) {
    if (Value *word = emitAsFunnelShift(op))
      return {word};
    return {emitCast(b, get(op.getInput()), dtypeOf(op.getInput()), dtypeOf(op))};
  }

  Values emit(ir::PackOp op) {
    Values parts = get(op.getElements());
    for (Value *&part : parts)
      part = b.bitsOf(part);
    return {b.join(parts)};
  }

  Values emit(ir::UnpackOp op) { return split(b, get(op.getWord()), typeOf(op.getResult(0))); }

  Values emit(ir::BitcastOp op) {
    return {emitBitcast(b, get(op.getInput()), dtypeOf(op.getInput()), dtypeOf(op))};
  }

  // What the scalar passes write.

  Values emit(ir::DivideAllOp op) {
    return emitSharedDivision(b, get(op.getNumerators()), get(op.getDivisor()),
                              get(op.getNoneTiny()));
  }

  Values emit(ir::PairAbsOp op) {
    return {b.absOfPair(ir::dtypeOf(op.getHalf()), get(op.getPair()))};
  }

  Values emit(ir::PairExtremeOp op) {
    return {b.extremeOfPairs(extremeOf(op), ir::dtypeOf(op.getHalf()), get(op.getLhs()),
                             get(op.getRhs()))};
  }

  Values emit(ir::PairReduceOp op) {
    return {b.extremeWithinPair(extremeOf(op), dtypeOf(op), get(op.getPair()))};
  }

  Values emit(ir::PairCompareOp op) {
    return {emitPairCompare(b, op.getPredicate(), ir::dtypeOf(op.getHalf()), get(op.getLhs()),
                            get(op.getRhs()))};
  }

  Values emit(ir::CastPackOp op) {
    return {emitPackedCast(b, get(op.getInputs()), ir::dtypeOf(op.getElement()))};
  }

  Values emit(ir::RoundToF4Op op) {
    auto source = op.getInput().getDefiningOp<ir::UnaryOp>();
    return {emitRoundToF4(b, get(op.getInput()), source && source.getKind() == ir::UnaryKind::Abs)};
  }

  Values emit(ir::NudgeOp op) { return {emitNudge(b, get(op.getInput()))}; }

  // Threads and memory.

  Values emit(ir::CoordinateOp op) { return {emitter.coordinate(op.getKind())}; }

  Values emit(ir::ShuffleOp op) {
    return moveAsWords(b, get(op.getValues()), [&](ArrayRef<Value *> words) {
      return emitter.shuffle(op.getKind(), get(op.getLane()), words);
    });
  }

  Values emit(ir::BarrierOp op) {
    emitter.barrier(op.getScope());
    return {};
  }

  Values emit(ir::ReadOp op) {
    llvm::Type *type = typeOf(op.getResult(0));
    const Place place{op.getTensor().value_or(""), get(op.getAddress()), get(op.getPredicate()),
                      op.getInvariant(), op.getStream()};
    Values fallbacks = get(op.getFallbacks());
    fallbacks.resize(op.getNumResults(), llvm::Constant::getNullValue(type));
    return fromMemoryWords(b, emitter.read(place, toMemoryWords(b, fallbacks)), type);
  }

  Values emit(ir::WriteOp op) {
    const Place place{op.getTensor().value_or(""), get(op.getAddress()), get(op.getPredicate()),
                      /*invariant=*/false, op.getStream()};
    emitter.write(place, toMemoryWords(b, get(op.getValues())));
    return {};
  }

  Values emit(ir::SendOp op) {
    const Place place{.tensor = "",
                      .address = get(op.getAddress()),
                      .predicate = get(op.getPredicate()),
                      .rank = get(op.getRank())};
    emitter.write(place, toMemoryWords(b, get(op.getValue())));
    return {};
  }

  Values emit(ir::PrefetchOp op) {
    emitter.prefetch(get(op.getAddress()), get(op.getPredicate()));
    return {};
  }

  Values emit(ir::UpdateOp op) {
    const Place place{op.getTensor(), get(op.getAddress()), get(op.getPredicate())};
    const DType dtype = dtypeOf(op.getValue());
    Value *value = get(op.getValue());
    const bool isMax = op.getKind() == ir::AtomicKind::Max;
    if (op.getKind() == ir::AtomicKind::Add)
      emitter.update(place, support::isFloat(dtype) ? AtomicRMWInst::FAdd : AtomicRMWInst::Add,
                     value);
    else if (support::isFloat(dtype))
      updateExtreme(place, isMax, value);
    else if (support::isSigned(dtype))
      emitter.update(place, isMax ? AtomicRMWInst::Max : AtomicRMWInst::Min, value);
    else
      emitter.update(place, isMax ? AtomicRMWInst::UMax : AtomicRMWInst::UMin, value);
    return {};
  }

  /// Positive floats are ordered as signed integers, and negative ones as unsigned in reverse. That
  /// puts one NaN at each end: the one that wins stands for a NaN given, or one found in memory.
  void updateExtreme(const Place &place, bool isMax, Value *value) {
    const unsigned width = value->getType()->getScalarSizeInBits();
    Value *winningNan =
        b.getInt(isMax ? llvm::APInt::getSignedMaxValue(width) : llvm::APInt::getAllOnes(width));
    const auto ofPositive = isMax ? AtomicRMWInst::Max : AtomicRMWInst::Min;
    const auto ofNegative = isMax ? AtomicRMWInst::UMin : AtomicRMWInst::UMax;
    const auto where = [&](Value *condition) {
      return Place{place.tensor, place.address,
                   place.predicate ? b.CreateAnd(place.predicate, condition) : condition};
    };

    Value *bits = b.bitsOf(value);
    bits = b.CreateSelect(b.isNan(value), winningNan, bits);
    Value *isNegative = b.CreateIsNeg(bits);
    Value *old = emitter.fetchUpdate(where(b.CreateNot(isNegative)), ofPositive, bits);
    old = b.CreateSelect(isNegative, emitter.fetchUpdate(where(isNegative), ofNegative, bits), old);
    emitter.update(where(b.isNan(b.floatOf(old))), isMax ? ofPositive : ofNegative, winningNan);
  }

  // Cursors are on the stack while the kernel is built, and then become values.

  Value *slotOf(unsigned cursor) {
    llvm::AllocaInst *&slot = cursors[cursor];
    if (!slot) {
      BasicBlock &entry = b.GetInsertBlock()->getParent()->front();
      llvm::IRBuilder<> atStart(&entry, entry.begin());
      slot = atStart.CreateAlloca(b.getInt32Ty());
      atStart.CreateStore(b.getInt32(0), slot);
    }
    return slot;
  }

  Values emit(ir::CursorOp op) { return {b.CreateLoad(b.getInt32Ty(), slotOf(op.getNumber()))}; }

  Values emit(ir::MoveCursorOp op) {
    b.CreateStore(get(op.getValue()), slotOf(op.getNumber()));
    return {};
  }

  void promoteCursors() {
    if (cursors.empty())
      return;
    llvm::DominatorTree dominators(*cursors.front().second->getFunction());
    llvm::PromoteMemToReg(llvm::to_vector(llvm::make_second_range(cursors)), dominators);
  }

  // Debugging aids.

  Values emit(ir::NoteOp op) {
    Values addresses;
    for (auto [address, predicate] : llvm::zip_equal(op.getAddresses(), op.getPredicates()))
      addresses.push_back(b.CreateSelect(get(predicate), get(address), b.getInt64(0)));
    emitter.note(op.getEffect(), op.getTensor(), addresses);
    return {};
  }

  Values emit(ir::AssertOp op) {
    const DType dtype = op.getValue() ? dtypeOf(op.getValue()) : DType::I64;
    const DType shown = support::isUnsigned(dtype) ? DType::U64 : DType::I64;
    Value *value = op.getValue() ? emitCast(b, get(op.getValue()), dtype, shown) : nullptr;
    emitter.require(get(op.getCondition()), op.getMessage(), value, support::isSigned(shown));
    return {};
  }

  Values emit(ir::PrintOp op) {
    std::string format;
    Values printed;
    for (auto [i, text] : llvm::enumerate(op.getTexts().getAsValueRange<mlir::StringAttr>())) {
      for (char letter : text)
        format.append(letter == '%' ? 2 : 1, letter ? letter : ' ');
      if (i < op.getValues().size())
        printed.push_back(printable(op.getValues()[i], format));
    }
    emitter.print(format + '\n', printed);
    return {};
  }

  /// Promotes a value for `printf`, and appends its conversion to the format.
  Value *printable(mlir::Value original, std::string &format) {
    const DType dtype = dtypeOf(original);
    Value *value = get(original);
    if (dtype == DType::Bool) {
      format += "%s";
      Value *yes = b.CreateGlobalString("True", "kiln$text");
      return b.CreateSelect(value, yes, b.CreateGlobalString("False", "kiln$text"));
    }
    if (support::isInteger(dtype)) {
      format += support::isSigned(dtype) ? "%lld" : "%llu";
      return emitCast(b, value, dtype, DType::I64);
    }
    format += dtype == DType::F64 ? "%.17g" : "%.9g";
    // The bitcast hides a NaN's sign.
    return emitBitcast(b, emitCast(b, value, dtype, DType::F64), DType::F64, DType::F64);
  }

  // Control flow.

  /// Where threads meet, a warp's lanes must all take one way. The driver cannot see that of a
  /// reduction's result, or of a team's own data, and would keep a slow way for lanes that part.
  Value *decide(mlir::Operation *op, Value *condition) {
    return hasTeams && meetingPlaces.contains(op) ? emitter.agreed(condition) : condition;
  }

  Values emit(scf::IfOp op) {
    return b.ifElse(
        decide(op, get(op.getCondition())), [&] { return emitBlock(*op.thenBlock()); },
        [&] { return op.elseBlock() ? emitBlock(*op.elseBlock()) : Values(); });
  }

  /// Starts a loop that carries values; `repeat` ends it.
  std::pair<BasicBlock *, Values> beginLoop(ArrayRef<Value *> initial) {
    BasicBlock *before = b.GetInsertBlock(), *head = b.createBlock("loop");
    b.CreateBr(head);
    b.SetInsertPoint(head);
    Values carried;
    for (Value *value : initial) {
      llvm::PHINode *phi = b.CreatePHI(value->getType(), 2);
      phi->addIncoming(value, before);
      carried.push_back(phi);
    }
    return {head, carried};
  }

  /// Ends a trip: back to `head` if `continues`, and else to `exit`. Both are null for always.
  void repeat(BasicBlock *head, ArrayRef<Value *> next, Value *continues = nullptr,
              BasicBlock *exit = nullptr) {
    Value *isPollFarOff = emitter.countTrip();
    if (!isPollFarOff)
      return linkBack(head, continues ? b.CreateCondBr(continues, head, exit) : b.CreateBr(head),
                      next);
    // The count shares the loop's own branch. One more in each trip would spill what it carries.
    BasicBlock *aside = b.createBlock("aside");
    Value *goesStraightOn = continues ? b.CreateAnd(continues, isPollFarOff) : isPollFarOff;
    linkBack(head, b.CreateCondBr(goesStraightOn, head, aside), next);
    b.SetInsertPoint(aside);
    if (continues) {
      BasicBlock *poll = b.createBlock("poll");
      b.CreateCondBr(continues, poll, exit);
      b.SetInsertPoint(poll);
    }
    emitter.poll();
    linkBack(head, b.CreateBr(head), next);
  }

  /// Makes `branch` an edge back to `head`. Unrolling is lowering's choice, so none follows.
  void linkBack(BasicBlock *head, llvm::BranchInst *branch, ArrayRef<Value *> next) {
    for (auto [phi, value] : llvm::zip(head->phis(), next))
      phi.addIncoming(value, branch->getParent());
    llvm::LLVMContext &context = b.getContext();
    auto *rolled =
        llvm::MDNode::get(context, llvm::MDString::get(context, "llvm.loop.unroll.disable"));
    auto *loop = llvm::MDNode::getDistinct(context, {nullptr, rolled});
    loop->replaceOperandWith(0, loop);
    branch->setMetadata(llvm::LLVMContext::MD_loop, loop);
  }

  Values emit(scf::ForOp op) {
    Value *first = get(op.getLowerBound()), *end = get(op.getUpperBound());
    Value *step = get(op.getStep());
    Values initial = get(op.getInitArgs());
    const auto loop = [&] {
      // `index < end - step` is `index + step < end`, with no overflow.
      Value *limit = b.CreateBinaryIntrinsic(llvm::Intrinsic::ssub_sat, end, step);
      Values state = initial;
      state.insert(state.begin(), first);
      const auto [head, carried] = beginLoop(state);
      const Values results = emitBlock(*op.getBody(), carried);

      emitter.locate(positionOf(op));
      Value *continues = decide(op, b.CreateICmpSLT(carried[0], limit));
      state = results;
      state.insert(state.begin(), b.CreateAdd(carried[0], step));
      BasicBlock *exit = b.createBlock("exit");
      repeat(head, state, continues, exit);
      b.SetInsertPoint(exit);
      return results;
    };
    return b.ifElse(decide(op, b.CreateICmpSLT(first, end)), loop, [&] { return initial; });
  }

  Values emit(scf::WhileOp op) {
    const auto [head, carried] = beginLoop(get(op.getInits()));
    Values passed = emitBlock(*op.getBeforeBody(), carried);
    Value *continues = decide(op, passed.front());
    passed.erase(passed.begin());
    BasicBlock *test = b.GetInsertBlock(), *body = b.createBlock("body");
    b.SetInsertPoint(body);
    const Values next = emitBlock(*op.getAfterBody(), passed);
    repeat(head, next);

    BasicBlock *exit = b.createBlock("exit");
    b.SetInsertPoint(test);
    b.CreateCondBr(continues, body, exit);
    b.SetInsertPoint(exit);
    return passed;
  }

  Emitter &emitter;
  ScalarBuilder &b;
  llvm::DenseMap<mlir::Value, Value *> translated;
  llvm::DenseMap<mlir::Attribute, Value *> tensorMaps;
  llvm::MapVector<unsigned, llvm::AllocaInst *> cursors;
  llvm::DenseSet<mlir::Operation *> meetingPlaces; ///< Those that hold what a whole warp runs.
  bool hasTeams = false;
};

} // namespace

llvm::Error translate(ir::KernelOp kernel, llvm::StringRef entry, Emitter &emitter) {
  return Translator(emitter).run(kernel, entry);
}

} // namespace kiln::codegen

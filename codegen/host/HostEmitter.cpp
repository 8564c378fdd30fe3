// The per-thread program on the host: a function of one thread, which becomes a coroutine if it
// must wait for others. HostInterface.h describes the other side.

#include "codegen/host/Coroutine.h"
#include "codegen/host/Host.h"
#include "codegen/host/HostBuilder.h"
#include "dialect/Types.h"
#include "support/Arguments.h"
#include "support/HostInterface.h"

#include "codegen/host/HostUnits.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace kiln::codegen {
namespace {

namespace host = support::host;
using host::Block;
using host::Pause;
using host::Site;

Site::Kind kindOf(ir::Effect effect) {
  switch (effect) {
  case ir::Effect::Load:
    return Site::Kind::Load;
  case ir::Effect::Store:
    return Site::Kind::Store;
  case ir::Effect::AtomicAdd:
    return Site::Kind::AtomicAdd;
  case ir::Effect::AtomicMin:
    return Site::Kind::AtomicMin;
  case ir::Effect::AtomicMax:
    return Site::Kind::AtomicMax;
  }
  llvm_unreachable("unknown effect");
}

class HostEmitter final : public Emitter {
public:
  HostEmitter(Module &module, const support::Machine &machine) : b(module, machine.features) {}

  ScalarBuilder &builder() override { return b; }

  Values begin(const KernelOutline &kernel) override {
    outline = kernel;
    start = createFunction("kiln$start", b.getPtrTy(), {b.getPtrTy(), b.getInt32Ty()});
    block = start->getArg(0);
    thread = start->getArg(1);

    Value *slots = loadField(b.getPtrTy(), offsetof(Block, arguments));
    Values parameters;
    for (auto [i, type] : enumerate(outline.parameters)) {
      Value *slot = b.CreateConstGEP1_64(b.getInt64Ty(), slots, i);
      parameters.push_back(type->isIntegerTy(1)
                               ? b.CreateIsNotNull(b.CreateLoad(b.getInt8Ty(), slot))
                               : b.CreateLoad(type, slot));
    }
    return parameters;
  }

  void end() override {
    Constant *resume = ConstantPointerNull::get(b.getPtrTy());
    if (outline.threadsMeet)
      resume = endCoroutine();
    else
      b.CreateRet(resume);
    position = outline.position;
    GlobalVariable *kernel =
        constant({start, resume, positionText(), constant(pauses), describe(outline.launch),
                  b.getInt32(shuffleWords), b.getInt32(outline.checked)});
    kernel->setName(host::kKernelSymbol);
    kernel->setLinkage(GlobalValue::ExternalLinkage);
  }

  void locate(const Origin &next) override {
    if (next.line)
      position = next;
  }

  Value *coordinate(ir::Coordinate kind) override {
    const auto number = [&](size_t offset) { return loadField(b.getInt32Ty(), offset); };
    const auto blockId = [&](size_t axis) {
      return number(offsetof(Block, id) + axis * sizeof(uint32_t));
    };
    const bool hasOneSlot = !outline.hasOpenBlock && outline.launch.slots == 1;
    switch (kind) {
    case ir::Coordinate::Thread:
      return hasOneSlot ? thread : b.CreateURem(thread, number(offsetof(Block, slotThreads)));
    case ir::Coordinate::Slot:
      return b.CreateUDiv(thread, number(offsetof(Block, slotThreads)));
    case ir::Coordinate::Threads:
      return number(offsetof(Block, slotThreads));
    case ir::Coordinate::Slots:
      return number(offsetof(Block, slots));
    case ir::Coordinate::Rank:
      return number(offsetof(Block, rank));
    case ir::Coordinate::Ranks:
      return number(offsetof(Block, ranks));
    case ir::Coordinate::SharedBytes:
      return number(offsetof(Block, sharedBytes));
    case ir::Coordinate::BlockX:
      return blockId(0);
    case ir::Coordinate::BlockY:
      return blockId(1);
    case ir::Coordinate::BlockZ:
      return blockId(2);
    }
    llvm_unreachable("unknown coordinate");
  }

  Values shuffle(ir::ShuffleKind kind, Value *lane, ArrayRef<Value *> words) override {
    send(words);
    pause(Pause::Kind::Shuffle);
    return receive(kind == ir::ShuffleKind::Xor ? b.CreateXor(thread, lane) : lane, words.size());
  }

  Values useUnit(mlir::Operation *op, const UnitOperands &operands) override {
    const auto run = [&](const host::Unit::Details &details, StringRef tensor,
                         ArrayRef<Value *> words, size_t results) {
      const auto fields =
          std::bit_cast<std::array<uint32_t, sizeof(details) / sizeof(uint32_t)>>(details);
      const unsigned bytes = tensor.empty() ? support::kMaxAccessBytes : 1;
      send(words);
      pause(Pause::Kind::Unit, constant({site(Site::Kind::Load, tensor, bytes)->getInitializer(),
                                         ConstantDataArray::get(b.getContext(), fields)}));
      return receive(thread, results);
    };
    return emitUnitOnHost(b, op, operands, run);
  }

  void barrier(ir::Scope scope) override {
    if (scope == ir::Scope::Warp) // It is a shuffle of nothing.
      return pause(Pause::Kind::Shuffle);
    pause(scope == ir::Scope::Block ? Pause::Kind::Barrier : Pause::Kind::ClusterBarrier);
  }

  Values read(const Place &place, ArrayRef<Value *> fallbacks) override {
    Value *first = pointerTo(place, Site::Kind::Load, fallbacks);
    Values words;
    for (auto [i, fallback] : enumerate(fallbacks)) {
      Type *type = fallback->getType();
      words.push_back(orFallback(place, b.CreateLoad(type, element(first, type, i)), fallback));
    }
    return words;
  }

  void write(const Place &place, ArrayRef<Value *> words) override {
    Value *first = pointerTo(place, Site::Kind::Store, words);
    for (auto [i, word] : enumerate(words))
      b.CreateStore(word, element(first, word->getType(), i));
  }

  void update(const Place &place, AtomicRMWInst::BinOp op, Value *value) override {
    fetchUpdate(place, op, value);
  }

  /// This access alone branches, since even an atomic of the sink would be slow.
  Value *fetchUpdate(const Place &place, AtomicRMWInst::BinOp op, Value *value) override {
    Value *pointer = pointerTo(place, Site::Kind::Atomic, value);
    const auto atomic = [&] {
      return Values{b.CreateAtomicRMW(op, pointer, value, {}, AtomicOrdering::Monotonic)};
    };
    if (!place.predicate)
      return atomic()[0];
    return b.ifElse(place.predicate, atomic, [&] { return Values{value}; })[0];
  }

  void print(StringRef format, ArrayRef<Value *> values) override {
    Values arguments{text(format)};
    append_range(arguments, values);
    auto *type = FunctionType::get(b.getVoidTy(), b.getPtrTy(), /*isVarArg=*/true);
    b.CreateCall(b.module.getOrInsertFunction(host::kPrint.name, type), arguments);
  }

  Value *countTrip() override {
    Value *countdown = field(offsetof(Block, untilPoll));
    Value *left = b.CreateSub(b.CreateLoad(b.getInt32Ty(), countdown), b.getInt32(1));
    b.CreateStore(left, countdown);
    return b.CreateIsNotNeg(left);
  }

  void poll() override { call(host::kPoll.name, b.getVoidTy(), block); }

  void note(ir::Effect effect, StringRef tensor, ArrayRef<Value *> addresses) override {
    if (!outline.checked)
      return;
    Value *&list = noteLists[addresses.size()];
    if (!list)
      list = IRBuilder<>(&start->front(), start->front().begin())
                 .CreateAlloca(ArrayType::get(b.getInt64Ty(), addresses.size()));
    for (auto [i, address] : enumerate(addresses))
      b.CreateStore(address, element(list, b.getInt64Ty(), i));
    call(host::kCheckNote.name, b.getVoidTy(),
         {block, thread, site(kindOf(effect), tensor, addresses.size()), list});
  }

  void require(Value *condition, StringRef message, Value *value, bool isSigned) override {
    if (!outline.checked)
      return;
    const auto withValue = isSigned ? Site::Kind::AssertWithSigned : Site::Kind::AssertWithUnsigned;
    call(host::kCheckAssert.name, b.getVoidTy(),
         {block, thread, site(value ? withValue : Site::Kind::Assert, message, 0),
          value ? value : b.getInt64(0), b.CreateZExt(condition, b.getInt32Ty())});
  }

private:
  Function *createFunction(StringRef name, Type *result, ArrayRef<Type *> parameters) {
    Function *function = Function::Create(FunctionType::get(result, parameters, false),
                                          Function::InternalLinkage, name, b.module);
    function->setDoesNotThrow();
    b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", function));
    return function;
  }

  Value *call(StringRef name, Type *result, ArrayRef<Value *> arguments) {
    const auto types = map_to_vector(arguments, [](Value *value) { return value->getType(); });
    return b.CreateCall(b.module.getOrInsertFunction(name, FunctionType::get(result, types, false)),
                        arguments);
  }

  Value *element(Value *first, Type *type, size_t index) {
    return index ? b.CreateConstGEP1_64(type, first, index) : first;
  }
  Value *field(size_t offset) { return element(block, b.getInt8Ty(), offset); }
  Value *loadField(Type *type, size_t offset) { return b.CreateLoad(type, field(offset)); }

  // Coroutines.

  /// A lane's first word in one of its warp's two tables.
  Value *columnOf(size_t table, Value *lane) {
    Value *inWarp = b.CreateZExt(b.CreateAnd(lane, support::kWarpSize - 1), b.getInt64Ty());
    return b.CreateGEP(b.getInt32Ty(), loadField(b.getPtrTy(), table), inWarp);
  }

  void send(ArrayRef<Value *> words) {
    shuffleWords = std::max<unsigned>(shuffleWords, words.size());
    Value *own = columnOf(offsetof(Block, outgoing), thread);
    for (auto [i, word] : enumerate(words))
      b.CreateStore(word, element(own, b.getInt32Ty(), i * support::kWarpSize));
  }

  Values receive(Value *lane, size_t count) {
    shuffleWords = std::max<unsigned>(shuffleWords, count);
    Value *source = columnOf(offsetof(Block, incoming), lane);
    return map_to_vector<4>(seq(count), [&](size_t i) -> Value * {
      return b.CreateLoad(b.getInt32Ty(), element(source, b.getInt32Ty(), i * support::kWarpSize));
    });
  }

  void pause(Pause::Kind kind, Constant *unit = nullptr) {
    b.CreateStore(b.getInt32(pauses.size()), field(offsetof(Block, pause)));
    pauses.push_back(
        ConstantStruct::getAnon({positionText(), b.getInt32(static_cast<uint32_t>(kind)),
                                 unit ? unit : ConstantPointerNull::get(b.getPtrTy())}));
    markPause(b);
  }

  /// Gives the function that resumes.
  Function *endCoroutine() {
    BasicBlock *ended = b.createBlock("ended");
    b.CreateBr(ended);
    b.SetInsertPoint(ended);
    pause(Pause::Kind::End);
    b.CreateBr(ended);
    return declareResume(b.module);
  }

  // Memory.

  Value *pointerTo(const Place &place, Site::Kind kind, ArrayRef<Value *> words) {
    Value *address = b.CreateZExt(place.address, b.getInt64Ty());
    if (outline.checked) {
      const unsigned bytes = words.size() * words[0]->getType()->getScalarSizeInBits() / 8;
      call(host::kCheckAccess.name, b.getVoidTy(),
           {block, thread, site(kind, place.tensor, bytes), address,
            place.predicate ? b.CreateZExt(place.predicate, b.getInt32Ty()) : b.getInt32(1)});
    }
    Value *pointer = place.tensor.empty() ? b.CreatePtrAdd(sharedMemoryOf(place.rank), address)
                                          : b.CreateIntToPtr(address, b.getPtrTy());
    return place.predicate ? orFallback(place, pointer, field(offsetof(Block, sink))) : pointer;
  }

  /// A rank may be anything where its predicate is false.
  Value *sharedMemoryOf(Value *rank) {
    if (!rank)
      return loadField(b.getPtrTy(), offsetof(Block, shared));
    return b.CreateLoad(b.getPtrTy(), b.CreateGEP(b.getPtrTy(), field(offsetof(Block, peers)),
                                                  b.CreateAnd(rank, support::kMaxCluster - 1)));
  }

  Value *orFallback(const Place &place, Value *value, Value *fallback) {
    return place.predicate ? b.CreateSelect(place.predicate, value, fallback) : value;
  }

  // Constants.

  GlobalVariable *constant(ArrayRef<Constant *> fields) {
    Constant *value = ConstantStruct::getAnon(b.getContext(), fields);
    GlobalVariable *&variable = constants[value];
    if (!variable)
      variable =
          new GlobalVariable(b.module, value->getType(), true, GlobalValue::PrivateLinkage, value);
    return variable;
  }

  Constant *describe(const support::LaunchShape &shape) {
    const auto [threads, sharedBytes, cluster, pack, slots, asksForShared, persistentBlocks] =
        shape;
    return ConstantStruct::getAnon({b.getInt32(threads), b.getInt32(sharedBytes),
                                    b.getInt32(cluster), b.getInt32(pack), b.getInt32(slots),
                                    b.getInt8(asksForShared), b.getInt32(persistentBlocks)});
  }

  Constant *text(StringRef contents) {
    return constant(ConstantDataArray::getString(b.getContext(), contents));
  }

  Constant *positionText() {
    return text((position.file + ":" + Twine(position.line) + ":" + Twine(position.column)).str());
  }

  GlobalVariable *site(Site::Kind kind, StringRef subject, unsigned count) {
    return constant({positionText(), text(subject), b.getInt32(static_cast<uint32_t>(kind)),
                     b.getInt32(count)});
  }

  HostBuilder b;
  KernelOutline outline;
  Origin position;
  Function *start = nullptr;
  Value *block = nullptr;
  Value *thread = nullptr;
  unsigned shuffleWords = 0;
  SmallVector<Constant *> pauses;
  DenseMap<Constant *, GlobalVariable *> constants;
  DenseMap<size_t, Value *> noteLists; ///< By length.
};

} // namespace

std::unique_ptr<Emitter> createHostEmitter(Module &module, const support::Machine &machine) {
  return std::make_unique<HostEmitter>(module, machine);
}

} // namespace kiln::codegen

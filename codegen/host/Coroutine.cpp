#include "codegen/host/Coroutine.h"

#include "support/HostInterface.h"

#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace kiln::codegen {
namespace {

constexpr StringRef kPause = "kiln$pause";

/// Lays out a thread's frame.
class Frame {
public:
  explicit Frame(const DataLayout &layout) : layout(layout) {}

  /// Gives the offset of a new slot.
  uint64_t reserve(Type *type) {
    const uint64_t offset = alignTo(bytes, layout.getABITypeAlign(type));
    bytes = offset + layout.getTypeStoreSize(type);
    return offset;
  }
  uint64_t size() const { return bytes; }

private:
  const DataLayout &layout;
  uint64_t bytes = 0;
};

class Splitter {
public:
  Splitter(Function &start, Function &resume)
      : start(start), resume(resume), b(start.getContext()), frame(start.getDataLayout()),
        base(resume.getArg(0)), placeSlot(frame.reserve(b.getInt32Ty())) {}

  void run(const Function &pause) {
    cutAt(pause, moveBody());
    saveWhatCrosses();
    buildStart();
  }

private:
  Value *addressOf(uint64_t slot) { return slot ? b.CreatePtrAdd(base, b.getInt64(slot)) : base; }

  /// Gives the jump to where the thread goes on, which as yet knows only the beginning.
  SwitchInst *moveBody() {
    BasicBlock *beginning = &start.getEntryBlock();
    b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", &resume));
    resume.splice(resume.end(), &start);
    // What is on the stack is scratch for one call, so it need not outlive a pause.
    for (Instruction &instruction : make_early_inc_range(*beginning))
      if (isa<AllocaInst>(instruction))
        instruction.moveBefore(*b.GetInsertBlock(), b.GetInsertPoint());
    for (Argument &argument : start.args()) {
      const uint64_t slot = argumentSlots.emplace_back(frame.reserve(argument.getType()));
      argument.replaceAllUsesWith(b.CreateLoad(argument.getType(), addressOf(slot)));
    }
    return b.CreateSwitch(b.CreateLoad(b.getInt32Ty(), addressOf(placeSlot)), beginning);
  }

  /// Each pause becomes a return, and what follows it a case of `dispatch`.
  void cutAt(const Function &pause, SwitchInst *dispatch) {
    SmallVector<CallInst *> marks;
    for (Instruction &instruction : instructions(resume))
      if (auto *call = dyn_cast<CallInst>(&instruction); call && call->getCalledOperand() == &pause)
        marks.push_back(call);
    // From the last, since each cut moves the rest of its block.
    for (CallInst *mark : reverse(marks)) {
      BasicBlock *before = mark->getParent();
      ConstantInt *place = b.getInt32(marks.size() - dispatch->getNumCases());
      dispatch->addCase(place, before->splitBasicBlock(mark, "resumed"));
      mark->eraseFromParent();
      before->getTerminator()->eraseFromParent();
      b.SetInsertPoint(before);
      b.CreateStore(place, addressOf(placeSlot));
      b.CreateRetVoid();
    }
  }

  /// A pause can come between a value and its use just where the value no longer dominates the use.
  void saveWhatCrosses() {
    const DominatorTree dominators(resume);
    SmallVector<std::pair<Instruction *, SmallVector<Use *, 2>>, 0> crossings;
    for (Instruction &value : instructions(resume)) {
      SmallVector<Use *, 2> uses;
      for (Use &use : value.uses())
        if (!dominators.dominates(value.getParent(), placeOf(use)->getParent()))
          uses.push_back(&use);
      if (!uses.empty())
        crossings.emplace_back(&value, std::move(uses));
    }

    for (const auto &[value, uses] : crossings) {
      const uint64_t slot = frame.reserve(value->getType());
      b.SetInsertPoint(isa<PHINode>(value) ? value->getParent()->getFirstInsertionPt()
                                           : std::next(value->getIterator()));
      b.CreateStore(value, addressOf(slot));
      for (Use *use : uses) {
        b.SetInsertPoint(placeOf(*use));
        Value *saved = b.CreateLoad(value->getType(), addressOf(slot));
        if (auto *phi = dyn_cast<PHINode>(use->getUser())) // It may list a block twice.
          phi->setIncomingValueForBlock(b.GetInsertBlock(), saved);
        else
          use->set(saved);
      }
    }
  }

  /// The instruction before which a used value must be at hand.
  static Instruction *placeOf(const Use &use) {
    auto *user = cast<Instruction>(use.getUser());
    auto *phi = dyn_cast<PHINode>(user);
    return phi ? phi->getIncomingBlock(use)->getTerminator() : user;
  }

  void buildStart() {
    b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", &start));
    const FunctionCallee allocate = start.getParent()->getOrInsertFunction(
        support::host::kAllocate.name, b.getPtrTy(), b.getPtrTy(), b.getInt32Ty(), b.getInt64Ty());
    base = b.CreateCall(allocate, {start.getArg(0), start.getArg(1), b.getInt64(frame.size())});
    b.CreateStore(b.getInt32(0), addressOf(placeSlot));
    for (auto [argument, slot] : zip_equal(start.args(), argumentSlots))
      b.CreateStore(&argument, addressOf(slot));
    b.CreateRet(base);
  }

  Function &start;
  Function &resume;
  IRBuilder<> b;
  Frame frame;
  Value *base; ///< The frame's address, in the function being built.
  const uint64_t placeSlot;
  SmallVector<uint64_t, 2> argumentSlots;
};

} // namespace

void markPause(IRBuilderBase &builder) {
  Module &module = *builder.GetInsertBlock()->getModule();
  builder.CreateCall(module.getOrInsertFunction(kPause, builder.getVoidTy()));
}

Function *declareResume(Module &module) {
  LLVMContext &context = module.getContext();
  FunctionCallee resume = module.getOrInsertFunction("kiln$resume", Type::getVoidTy(context),
                                                     PointerType::getUnqual(context));
  return cast<Function>(resume.getCallee());
}

void splitAtPauses(Module &module) {
  Function *pause = module.getFunction(kPause);
  if (!pause)
    return;
  Function &resume = *declareResume(module);
  resume.setLinkage(Function::InternalLinkage);
  resume.setDoesNotThrow();
  Splitter(*cast<CallInst>(pause->user_back())->getFunction(), resume).run(*pause);
  pause->eraseFromParent();
}

} // namespace kiln::codegen

#include "codegen/nvptx/PairExtremes.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace kiln::codegen {
namespace {

constexpr StringLiteral kSelectHalves =
    " p, $2, $3; mov.b64 {a, b}, $2; mov.b64 {c, d}, $3;"
    " selp.b32 e, a, c, p; selp.b32 f, b, d, p; mov.b64 $0, {e, f};"
    " selp.b32 e, c, a, p; selp.b32 f, d, b, p; mov.b64 $1, {e, f}; }";

/// `first` comes before `second`, its opposite.
void exchangeOnce(MinMaxIntrinsic &first, MinMaxIntrinsic &second) {
  IRBuilder<> b(&first);
  Type *word = b.getInt64Ty();
  const std::string text = "{ .reg .pred p; .reg .b32 a, b, c, d, e, f; setp." +
                           std::string(first.isMin() ? "lt" : "gt") +
                           (first.isSigned() ? ".s64" : ".u64") + kSelectHalves.str();
  auto *type = FunctionType::get(StructType::get(word, word), {word, word}, /*isVarArg=*/false);
  CallInst *both = b.CreateCall(InlineAsm::get(type, text, "=l,=l,l,l", /*hasSideEffects=*/false),
                                {first.getLHS(), first.getRHS()});
  both->setDoesNotAccessMemory();
  first.replaceAllUsesWith(b.CreateExtractValue(both, 0));
  second.replaceAllUsesWith(b.CreateExtractValue(both, 1));
}

void pairWithin(BasicBlock &block) {
  using Key = std::tuple<Intrinsic::ID, Value *, Value *>;
  DenseMap<Key, MinMaxIntrinsic *> unpaired;
  SmallVector<std::pair<MinMaxIntrinsic *, MinMaxIntrinsic *>> pairs;
  for (Instruction &instruction : block) {
    auto *extreme = dyn_cast<MinMaxIntrinsic>(&instruction);
    if (!extreme || !extreme->getType()->isIntegerTy(64) || isa<Constant>(extreme->getRHS()))
      continue;
    const auto [low, high] = std::minmax({extreme->getLHS(), extreme->getRHS()}, std::less());
    const Key opposite{getInverseMinMaxIntrinsic(extreme->getIntrinsicID()), low, high};
    if (MinMaxIntrinsic *earlier = unpaired.lookup(opposite)) {
      pairs.emplace_back(earlier, extreme);
      unpaired.erase(opposite);
    } else {
      unpaired[{extreme->getIntrinsicID(), low, high}] = extreme;
    }
  }
  for (auto [first, second] : pairs) {
    exchangeOnce(*first, *second);
    first->eraseFromParent();
    second->eraseFromParent();
  }
}

} // namespace

void pairExtremes(Module &module) {
  for (Function &function : module)
    for (BasicBlock &block : function)
      pairWithin(block);
}

} // namespace kiln::codegen

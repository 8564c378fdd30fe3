// The per-thread program on a GPU. Memory instructions are inline PTX: LLVM has no predicated
// access, and would be free to narrow a plain load or to sink it to its first use.

#include "codegen/nvptx/Ptx.h"
#include "codegen/nvptx/PtxBuilder.h"
#include "dialect/Types.h"
#include "support/Arguments.h"
#include "support/Teams.h"

#include "codegen/nvptx/PtxUnits.h"
#include "support/TensorMap.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;

namespace kiln::codegen {
namespace {

constexpr unsigned kSharedAddressSpace = 3;

/// Builds one memory instruction, operand by operand.
class MemoryInstruction {
public:
  MemoryInstruction(ScalarBuilder &b, const Place &place, std::string opcode)
      : b(b), place(place), text(std::move(opcode)) {}

  /// Must come first. Under a predicate, each result starts as its fallback.
  MemoryInstruction &results(ArrayRef<Value *> fallbacks) {
    resultType = fallbacks[0]->getType();
    SmallVector<std::string> names;
    for (Value *fallback : fallbacks) {
      resultTypes.push_back(inRegister(fallback)->getType());
      names.push_back(constrain("=" + registerClassOf(resultTypes.back())));
    }
    if (place.predicate)
      for (auto [i, fallback] : enumerate(fallbacks))
        bind(inRegister(fallback), std::to_string(i));
    return list(names);
  }

  MemoryInstruction &data(ArrayRef<Value *> words) {
    return list(map_to_vector(words, [&](Value *word) {
      // A narrow store takes the low bits of any register, so neither cast needs an instruction.
      if (auto *cut = dyn_cast<TruncInst>(word); cut && cut->getSrcTy()->isIntegerTy(32))
        return bind(cut->getOperand(0));
      return bind(word->getType()->isIntegerTy(16) ? word : inRegister(word));
    }));
  }

  /// Constants that the address adds move into the instruction, so neighbours share a register.
  MemoryInstruction &address(Value *sharedStart) {
    using namespace PatternMatch;
    Value *base = place.address, *inner = nullptr;
    int64_t offset = 0;
    for (const APInt *term = nullptr; match(base, m_c_Add(m_Value(inner), m_APInt(term))) &&
                                      term->isSignedIntN(24) && isInt<24>(offset);
         base = inner)
      offset += term->getSExtValue();
    if (place.tensor.empty())
      base = b.CreateAdd(base, sharedStart);
    if (place.rank) {
      auto *type = FunctionType::get(b.getInt32Ty(), {b.getInt32Ty(), b.getInt32Ty()}, false);
      base = b.CreateCall(InlineAsm::get(type, "mapa.shared::cluster.u32 $0, $1, $2;", "=r,r,r",
                                         /*hasSideEffects=*/true),
                          {base, place.rank});
    }
    return list("[" + bind(base) + (offset ? "+" + std::to_string(offset) : "") + "]");
  }

  Values emit() {
    if (place.predicate)
      text = "@" + bind(place.predicate) + " " + text;
    if (!place.invariant)
      constrain("~{memory}");
    Type *result = resultTypes.empty() ? b.getVoidTy() : resultTypes[0];
    if (resultTypes.size() > 1)
      result = StructType::get(b.getContext(), resultTypes);
    const auto types = map_to_vector(inputs, [](Value *input) { return input->getType(); });
    CallInst *call = b.CreateCall(InlineAsm::get(FunctionType::get(result, types, false),
                                                 text + ";", join(constraints, ","), true),
                                  inputs);
    Values words;
    for (unsigned i = 0; i < resultTypes.size(); ++i)
      words.push_back(b.CreateTruncOrBitCast(
          resultTypes.size() > 1 ? b.CreateExtractValue(call, i) : call, resultType));
    return words;
  }

private:
  /// Values of 8 and 16 bits may take a 32-bit register.
  Value *inRegister(Value *word) {
    return word->getType()->getScalarSizeInBits() < 32 ? b.CreateZExt(word, b.getInt32Ty()) : word;
  }

  std::string constrain(std::string constraint) {
    constraints.push_back(std::move(constraint));
    return "$" + std::to_string(constraints.size() - 1);
  }

  std::string bind(Value *input, const std::string &tiedTo = {}) {
    inputs.push_back(input);
    return constrain(tiedTo.empty() ? registerClassOf(input->getType()) : tiedTo);
  }

  MemoryInstruction &list(ArrayRef<std::string> names) {
    text += separator;
    text += names.size() == 1 ? names[0] : "{" + join(names, ", ") + "}";
    separator = ", ";
    return *this;
  }

  ScalarBuilder &b;
  const Place &place;
  std::string text;
  StringRef separator = " ";
  SmallVector<std::string> constraints;
  Values inputs;
  Type *resultType = nullptr;
  SmallVector<Type *> resultTypes;
};

/// Such as ".global.cs.nc.v4.b32".
std::string transferSuffix(const Place &place, ArrayRef<Value *> words) {
  std::string text = place.rank ? ".shared::cluster" : ".shared";
  if (!place.tensor.empty())
    text = std::string(".global") + (place.stream ? ".cs" : "") + (place.invariant ? ".nc" : "");
  if (words.size() > 1)
    text += ".v" + std::to_string(words.size());
  return text + ".b" + std::to_string(words[0]->getType()->getIntegerBitWidth());
}

/// Such as ".global.max.s32".
std::string atomicSuffix(AtomicRMWInst::BinOp op, Value *value) {
  const auto name = [op]() -> std::string {
    switch (op) {
    case AtomicRMWInst::Add:
      return "add.u";
    case AtomicRMWInst::FAdd:
      return "add.f";
    case AtomicRMWInst::Min:
      return "min.s";
    case AtomicRMWInst::Max:
      return "max.s";
    case AtomicRMWInst::UMin:
      return "min.u";
    case AtomicRMWInst::UMax:
      return "max.u";
    default:
      llvm_unreachable("not an atomic of the language");
    }
  };
  return ".global." + name() + std::to_string(value->getType()->getScalarSizeInBits());
}

Intrinsic::ID registerOf(ir::Coordinate kind) {
  switch (kind) {
  case ir::Coordinate::Thread:
    return Intrinsic::nvvm_read_ptx_sreg_tid_x;
  case ir::Coordinate::Slot:
    return Intrinsic::nvvm_read_ptx_sreg_tid_y;
  case ir::Coordinate::Threads:
    return Intrinsic::nvvm_read_ptx_sreg_ntid_x;
  case ir::Coordinate::Slots:
    return Intrinsic::nvvm_read_ptx_sreg_ntid_y;
  case ir::Coordinate::Rank:
    return Intrinsic::nvvm_read_ptx_sreg_cluster_ctarank;
  case ir::Coordinate::Ranks:
    return Intrinsic::nvvm_read_ptx_sreg_cluster_nctarank;
  case ir::Coordinate::SharedBytes:
    return Intrinsic::nvvm_read_ptx_sreg_dynamic_smem_size;
  case ir::Coordinate::BlockX:
    return Intrinsic::nvvm_read_ptx_sreg_ctaid_x;
  case ir::Coordinate::BlockY:
    return Intrinsic::nvvm_read_ptx_sreg_ctaid_y;
  case ir::Coordinate::BlockZ:
    return Intrinsic::nvvm_read_ptx_sreg_ctaid_z;
  }
  llvm_unreachable("every coordinate is handled");
}

class PtxEmitter final : public Emitter {
public:
  PtxEmitter(Module &module, const support::Machine &machine)
      : b(module, machine.features), lines(module) {}

  ScalarBuilder &builder() override { return b; }

  Values begin(const KernelOutline &outline) override {
    const support::LaunchShape &launch = outline.launch;
    threads = outline.hasOpenBlock ? support::kMaxChosenThreads : launch.threads / launch.slots;
    const auto inMemory = map_to_vector(outline.parameters, [&](Type *type) -> Type * {
      return type->isIntegerTy(1) ? b.getInt8Ty() : type;
    });
    kernel = Function::Create(FunctionType::get(b.getVoidTy(), inMemory, false),
                              Function::ExternalLinkage, outline.entry, b.module);
    kernel->setCallingConv(CallingConv::PTX_Kernel);
    for (Argument &argument : kernel->args())
      if (argument.getType()->isPointerTy())
        declareTensorMap(argument);
    kernel->setDoesNotThrow();
    const std::string slots = launch.slots > 1 ? "," + std::to_string(launch.slots) : "";
    kernel->addFnAttr(outline.hasOpenBlock ? "nvvm.maxntid" : "nvvm.reqntid",
                      std::to_string(threads) + slots);
    if (outline.registers)
      kernel->addFnAttr("nvvm.maxnreg", std::to_string(outline.registers));
    b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", kernel));
    describeSource(outline);

    // Frozen, so that LLVM reads it once and not at each use.
    if (launch.sharedBytes || launch.asksForShared)
      sharedStart = b.CreateFreeze(b.CreatePtrToInt(declareShared(outline), b.getInt32Ty()));
    Values parameters;
    for (auto [argument, type] : zip_equal(kernel->args(), outline.parameters))
      parameters.push_back(type->isIntegerTy(1) ? b.CreateIsNotNull(&argument) : &argument);
    return parameters;
  }

  void end() override {
    b.CreateRetVoid();
    lines.finalize();
  }

  /// Columns are left out: they would double the number of `.loc` lines.
  void locate(const Origin &position) override {
    if (!position.line || !kernel->getSubprogram())
      return;
    DILocalScope *&scope = scopes[position.file];
    if (!scope)
      scope = lines.createLexicalBlockFile(kernel->getSubprogram(), createFile(position.file));
    b.SetCurrentDebugLocation(DILocation::get(b.getContext(), position.line, 0, scope));
  }

  Value *coordinate(ir::Coordinate kind) override {
    CallInst *value = b.CreateIntrinsic(registerOf(kind), {});
    const uint32_t limit = kind == ir::Coordinate::Thread ? threads : uint32_t{1} << 31;
    value->addRangeRetAttr(ConstantRange(APInt(32, 0), APInt(32, limit)));
    return value;
  }

  Values shuffle(ir::ShuffleKind kind, Value *lane, ArrayRef<Value *> words) override {
    const Intrinsic::ID id = kind == ir::ShuffleKind::Xor ? Intrinsic::nvvm_shfl_sync_bfly_i32
                                                          : Intrinsic::nvvm_shfl_sync_idx_i32;
    Values results;
    for (Value *word : words)
      results.push_back(
          b.CreateIntrinsic(id, {b.getInt32(~0U), word, lane, b.getInt32(support::kWarpSize - 1)}));
    return results;
  }

  Value *agreed(Value *condition) override {
    return b.CreateIntrinsic(Intrinsic::nvvm_vote_any_sync, {b.getInt32(~0U), condition});
  }

  void barrier(ir::Scope scope) override {
    switch (scope) {
    case ir::Scope::Warp:
      b.CreateIntrinsic(Intrinsic::nvvm_bar_warp_sync, {b.getInt32(~0U)});
      break;
    case ir::Scope::Block:
      b.CreateIntrinsic(Intrinsic::nvvm_barrier_cta_sync_aligned_all, {b.getInt32(0)});
      break;
    case ir::Scope::Cluster:
    case ir::Scope::Launch:
      b.CreateIntrinsic(scope == ir::Scope::Launch
                            ? Intrinsic::nvvm_barrier_cluster_arrive_relaxed_aligned
                            : Intrinsic::nvvm_barrier_cluster_arrive_aligned,
                        {});
      b.CreateIntrinsic(Intrinsic::nvvm_barrier_cluster_wait_aligned, {});
      break;
    }
  }

  Values read(const Place &place, ArrayRef<Value *> fallbacks) override {
    MemoryInstruction load(b, place, "ld" + transferSuffix(place, fallbacks));
    return load.results(fallbacks).address(sharedStart).emit();
  }

  void write(const Place &place, ArrayRef<Value *> words) override {
    MemoryInstruction store(b, place, "st" + transferSuffix(place, words));
    store.address(sharedStart).data(words).emit();
  }

  void prefetch(Value *address, Value *predicate) override {
    const Place place{
        .tensor = "any", .address = address, .predicate = predicate, .invariant = true};
    MemoryInstruction(b, place, "prefetch.global.L2").address(sharedStart).emit();
  }

  void update(const Place &place, AtomicRMWInst::BinOp op, Value *value) override {
    MemoryInstruction reduction(b, place, "red" + atomicSuffix(op, value));
    reduction.address(sharedStart).data(value).emit();
  }

  Value *fetchUpdate(const Place &place, AtomicRMWInst::BinOp op, Value *value) override {
    MemoryInstruction atomic(b, place, "atom" + atomicSuffix(op, value));
    return atomic.results(value).address(sharedStart).data(value).emit()[0];
  }

  Values useUnit(mlir::Operation *op, const UnitOperands &operands) override {
    return emitUnitAsPtx(b, op, operands, sharedStart);
  }

  void print(StringRef format, ArrayRef<Value *> values) override {
    Value *slots = ConstantPointerNull::get(b.getPtrTy());
    if (!values.empty())
      slots = IRBuilder<>(&kernel->front(), kernel->front().begin())
                  .CreateAlloca(ArrayType::get(b.getInt64Ty(), values.size()));
    for (auto [i, value] : enumerate(values))
      b.CreateStore(value, b.CreateConstGEP1_64(b.getInt64Ty(), slots, i));
    const FunctionCallee print =
        b.module.getOrInsertFunction("vprintf", b.getInt32Ty(), b.getPtrTy(), b.getPtrTy());
    b.CreateCall(print, {b.CreateGlobalString(format, "kiln$text"), slots});
  }

private:
  /// The TMA reads a map where the launch left it, so no thread may have a copy.
  void declareTensorMap(Argument &map) {
    AttrBuilder attributes(b.getContext());
    attributes.addByValAttr(ArrayType::get(b.getInt8Ty(), support::kMapBytes))
        .addAlignmentAttr(support::kMapAlignment)
        .addAttribute("nvvm.grid_constant");
    map.addAttrs(attributes);
  }

  /// What the launch must ask for is `.extern`, and has no size here.
  GlobalVariable *declareShared(const KernelOutline &outline) {
    const support::LaunchShape &launch = outline.launch;
    const bool isDynamic = launch.asksForShared || launch.dynamicSharedBytes() != 0;
    Type *type = ArrayType::get(b.getInt8Ty(), isDynamic ? 0 : launch.sharedBytes);
    auto *shared =
        new GlobalVariable(b.module, type, false,
                           isDynamic ? GlobalValue::ExternalLinkage : GlobalValue::InternalLinkage,
                           isDynamic ? nullptr : PoisonValue::get(type), "kiln$shared", nullptr,
                           GlobalValue::NotThreadLocal, kSharedAddressSpace);
    shared->setAlignment(Align(outline.sharedAlignment));
    return shared;
  }

  /// ptxas has no way to spell a double quote in a path.
  DIFile *createFile(StringRef path) {
    std::string spelt = path.str();
    std::ranges::replace(spelt, '"', '_');
    return lines.createFile(spelt, "");
  }

  /// Directives alone give `.file` and `.loc` without `.target debug`, which would stop the
  /// driver from optimising.
  void describeSource(const KernelOutline &outline) {
    const Origin &position = outline.position;
    if (!position.line)
      return;
    DIFile *file = createFile(position.file);
    lines.createCompileUnit(DISourceLanguageName(dwarf::DW_LANG_C), file, "kiln", true, "", 0, "",
                            DICompileUnit::DebugDirectivesOnly);
    kernel->setSubprogram(lines.createFunction(
        file, outline.entry, "", file, position.line,
        lines.createSubroutineType(lines.getOrCreateTypeArray({})), position.line, DINode::FlagZero,
        DISubprogram::SPFlagDefinition | DISubprogram::SPFlagOptimized));
    b.module.addModuleFlag(Module::Warning, "Debug Info Version", DEBUG_METADATA_VERSION);
    scopes[position.file] = kernel->getSubprogram();
    locate(position);
  }

  PtxBuilder b;
  DIBuilder lines;
  StringMap<DILocalScope *> scopes; ///< By file.
  Function *kernel = nullptr;
  Value *sharedStart = nullptr;
  unsigned threads = 0;
};

} // namespace

std::unique_ptr<Emitter> createPtxEmitter(Module &module, const support::Machine &machine) {
  return std::make_unique<PtxEmitter>(module, machine);
}

} // namespace kiln::codegen

#include "tests/barriers/Subject.h"

#include "codegen/Codegen.h"
#include "dialect/Context.h"
#include "dialect/Ops.h"
#include "kernels_dsl/frontend/Compile.h"
#include "kernels_dsl/frontend/Module.h"
#include "lowering/Pipeline.h"
#include "support/CompilerBug.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace kiln::test {
namespace {

using Role = support::Argument::Role;
using support::Assumption;

constexpr int64_t kPrograms = 4;

const llvm::ExitOnError orExit;

std::string sourceOf(const Case &kernel, unsigned warps) {
  return llvm::formatv(R"(const TILE = {0}
kernel k(x: u32[M, 2 * TILE], inout y: u32[M, 2 * TILE], n: i64):
    {1}
    schedule(warps={2}, stages=1, pack=1)
    grid(M)
    r, i = program_id(0), arange(TILE)
    turned = (i + 45 * n) % TILE{3}
)",
                       kernel.tile, kernel.isInPlace ? "inplace(y, x)" : "pass", warps,
                       kernel.body);
}

/// As a launch would, for aligned and contiguous tensors.
Assumption assumptionFor(const support::Argument &argument, const Case &kernel) {
  if (argument.role == Role::Stride)
    return {Assumption::Kind::Equals,
            argument.axis == 0 ? 2 * static_cast<int64_t>(kernel.tile) : 1};
  return {Assumption::Kind::MultipleOf, argument.role == Role::Address ? 16 : 1};
}

std::vector<ir::BarrierOp> barriersOf(mlir::ModuleOp module) {
  std::vector<ir::BarrierOp> barriers;
  module.walk([&](ir::BarrierOp barrier) { barriers.push_back(barrier); });
  return barriers;
}

/// The tensors of one run.
class Data {
public:
  Data(const Case &kernel, uint64_t seed)
      : kernel(kernel), width(2 * kernel.tile), ownX(kPrograms * width), y(ownX.size()) {
    std::mt19937 random(seed);
    std::ranges::generate(ownX, std::ref(random));
    std::ranges::generate(y, std::ref(random));
    // Kernels branch on this bit.
    for (int64_t row = 0; row < kPrograms; ++row)
      ownX[row * width] = (ownX[row * width] & ~1U) | (row & 1);
  }

  std::vector<uint64_t> slotsFor(llvm::ArrayRef<support::Argument> arguments) const {
    std::vector<uint64_t> slots;
    for (const support::Argument &argument : arguments)
      if (argument.role == Role::Address)
        slots.push_back(reinterpret_cast<uintptr_t>(argument.name == "x" ? x().data() : y.data()));
      else
        slots.push_back(argument.name == "n" ? kTrips : kPrograms);
    return slots;
  }

  std::vector<runtime::CheckedTensor> views() const {
    using Access = runtime::CheckedTensor::Access;
    const auto row = static_cast<int64_t>(width);
    return {{"x", Access::In, support::DType::U32, x().data(), {kPrograms, row}, {row, 1}},
            {"y", Access::InOut, support::DType::U32, y.data(), {kPrograms, row}, {row, 1}}};
  }

  void applyReference() {
    for (size_t start = 0; start < y.size(); start += width)
      kernel.reference(
          {std::span(x()).subspan(start, width), std::span(y).subspan(start, width), kernel.tile});
  }

  const std::vector<uint32_t> &result() const { return y; }

private:
  const std::vector<uint32_t> &x() const { return kernel.isInPlace ? y : ownX; }

  const Case &kernel;
  size_t width;
  std::vector<uint32_t> ownX, y;
};

} // namespace

Executable::Executable(const Case &kernel, mlir::ModuleOp module) : kernel(kernel) {
  const codegen::Artifact artifact = orExit(codegen::generate(module, support::Target::cpu()));
  arguments = artifact.arguments;
  code = orExit(runtime::CpuKernel::load(artifact.contents));
}

bool Executable::isRight(uint64_t seed) const {
  Data data(kernel, seed), expected = data;
  expected.applyReference();
  const bool deadlocks =
      llvm::errorToBool(code->run({kPrograms, 1, 1}, data.slotsFor(arguments).data(), seed));
  return !deadlocks && data.result() == expected.result();
}

std::string Executable::check(std::optional<uint64_t> seed) const {
  Data data(kernel, seed.value_or(0));
  llvm::Error error =
      code->runChecked({kPrograms, 1, 1}, data.slotsFor(arguments).data(), data.views(), seed)
          .takeError();
  EXPECT_TRUE(!error || error.isA<support::CompilerBug>());
  return llvm::toString(std::move(error));
}

Subject::Subject(const Case &kernel, unsigned warps, bool isChecked)
    : kernel(kernel), source(sourceOf(kernel, warps)), context(ir::createContext()),
      module(mlir::ModuleOp::create(mlir::UnknownLoc::get(context.get()))) {
  const auto parsed = orExit(frontend::Module::fromSource(source, kernel.name + ".kiln"));
  frontend::Specialization specialization;
  specialization.check = isChecked;
  lowering::Options options;
  options.schedule =
      orExit(frontend::compile(parsed->kernels().front(), specialization, {}, *module)).schedule;

  std::vector<Assumption> assumptions;
  ir::KernelOp op = *module->getOps<ir::KernelOp>().begin();
  for (const support::Argument &argument : op.describeArguments())
    assumptions.push_back(assumptionFor(argument, kernel));
  options.assumptions = assumptions;
  orExit(lowering::lower(*module, options, lowering::Stage::Thread));
}

std::vector<std::string> Subject::barriers() const {
  const auto lines = llvm::to_vector(llvm::split(source, '\n'));
  std::vector<std::string> texts;
  for (ir::BarrierOp barrier : barriersOf(*module)) {
    const unsigned line = barrier.getLoc()->findInstanceOf<mlir::FileLineColRange>().getStartLine();
    texts.push_back(lines[line - 1].trim().str());
  }
  return texts;
}

Executable Subject::without(size_t barrier) const {
  const mlir::OwningOpRef<mlir::ModuleOp> mutant = module.get().clone();
  barriersOf(*mutant)[barrier].erase();
  return {kernel, *mutant};
}

} // namespace kiln::test

#include "runtime/device/cuda/FitRegisters.h"

#include "support/Teams.h"
#include "support/Try.h"

#include "llvm/ADT/StringExtras.h"

namespace kiln::runtime::cuda {
namespace {

constexpr unsigned kMostRegisters = 256;
/// A few values that wait in memory cost less than the warps that their registers would.
constexpr unsigned kHarmlessStackBytes = 32;

/// The line that states a block's size.
struct Statement {
  llvm::StringRef before, line, after;
  unsigned threads = 1;
  bool isExact = false;

  static std::optional<Statement> in(llvm::StringRef ptx) {
    for (llvm::StringRef directive : {"\n.reqntid ", "\n.maxntid "}) {
      const size_t at = ptx.find(directive);
      if (at == llvm::StringRef::npos)
        continue;
      const auto [line, after] = ptx.substr(at + 1).split('\n');
      Statement found{ptx.take_front(at), line, after, 1, directive.contains("req")};
      for (llvm::StringRef text : llvm::split(line.split(' ').second, ','))
        if (unsigned size = 0; !text.trim().getAsInteger(10, size))
          found.threads *= size;
      return found;
    }
    return std::nullopt;
  }

  std::string replacedBy(const llvm::Twine &other) const {
    return (before + "\n" + other + "\n" + after).str();
  }
};

bool fits(const Cubin &cubin, unsigned threads) {
  return threads * cubin.registers.value_or(kMostRegisters) <=
         support::Machine::standard().registersPerSm;
}

} // namespace

llvm::Expected<Cubin> fitRegisters(const std::string &ptx, Assembler assemble) {
  const std::optional<Statement> size = Statement::in(ptx);
  // The largest blocks seldom fit, and a kernel picks them to have an SM to itself.
  if (!size || size->threads >= support::kMaxWarps * support::kWarpSize)
    return assemble(ptx);
  Cubin unlimited = KILN_TRY(assemble(size->replacedBy("// " + size->line)));

  // Where a launch chooses the size, the code hides memory's latency with warps alone.
  constexpr unsigned kBusyThreads = support::kBusyWarps * support::kWarpSize;
  if (!size->isExact && !fits(unlimited, kBusyThreads)) {
    Cubin lean = KILN_TRY(assemble(size->replacedBy(".maxntid " + llvm::Twine(kBusyThreads))));
    if (lean.stackBytes && *lean.stackBytes <= kHarmlessStackBytes)
      return lean;
  }
  if (fits(unlimited, size->threads))
    return unlimited;
  return assemble(ptx);
}

unsigned warpsHeld(const support::Machine &machine, unsigned registers) {
  // An SM has four parts, each with a share of the registers, which a thread takes by eights.
  constexpr unsigned kParts = 4, kGrain = 8;
  const unsigned ofWarp = support::kWarpSize * llvm::alignTo(std::max(registers, 1U), kGrain);
  return std::min(machine.warpsPerSm, machine.registersPerSm / kParts / ofWarp * kParts);
}

} // namespace kiln::runtime::cuda

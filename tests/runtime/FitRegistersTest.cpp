#include "runtime/device/cuda/FitRegisters.h"

#include <gtest/gtest.h>

namespace kiln::runtime::cuda {
namespace {

/// The line that is left for an assembler whose code wants so many registers, and spills the rest.
std::string statedFor(const std::string &line, unsigned wanted) {
  const auto assemble = [&](const std::string &ptx) -> llvm::Expected<Cubin> {
    const std::string stated = llvm::StringRef(ptx).split('\n').second.split('\n').first.str();
    const unsigned limit = stated == ".maxntid 768" ? 80 : stated == ".maxntid 512" ? 128 : 255;
    const unsigned registers = std::min(wanted, limit), spilled = 4 * (wanted - registers);
    return Cubin{stated, "", registers, spilled, spilled};
  };
  return llvm::cantFail(fitRegisters(".entry k()\n" + line + "\n{ ret; }\n", assemble)).bytes;
}

TEST(FitRegisters, CountsEveryAxisOfAnExactSize) {
  EXPECT_EQ(statedFor(".reqntid 32, 16", 128), "// .reqntid 32, 16");
  EXPECT_EQ(statedFor(".reqntid 32, 16", 129), ".reqntid 32, 16");
}

TEST(FitRegisters, TradesAFewSpillsForWarpsWhereTheLaunchChooses) {
  EXPECT_EQ(statedFor(".maxntid 512", 80), "// .maxntid 512");
  EXPECT_EQ(statedFor(".maxntid 512", 86), ".maxntid 768");
  EXPECT_EQ(statedFor(".maxntid 512", 128), "// .maxntid 512");
  EXPECT_EQ(statedFor(".maxntid 512", 129), ".maxntid 512");
}

TEST(FitRegisters, EachQuarterOfAnSmHoldsWholeWarps) {
  const support::Machine &machine = support::Machine::standard();
  EXPECT_EQ(warpsHeld(machine, 24), 64U);
  EXPECT_EQ(warpsHeld(machine, 33), 48U);
  EXPECT_EQ(warpsHeld(machine, 72), 28U);
  EXPECT_EQ(warpsHeld(machine, 73), 24U);
  EXPECT_EQ(warpsHeld(machine, 255), 8U);
}

} // namespace
} // namespace kiln::runtime::cuda

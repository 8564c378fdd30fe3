// Mutation testing: deletes each barrier of each kernel in turn, and requires that the CPU notices.

#include "tests/barriers/Subject.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <gmock/gmock.h>

namespace kiln::test {
namespace {

/// The seeds at which a whole kernel must be right, and the most that a mutant may last.
constexpr uint64_t kSeeds = 4, kSeedsForAMutant = 32;
constexpr std::array<std::optional<uint64_t>, 3> kCheckedOrders = {std::nullopt, 1, 2};

/// A barrier, by the text of its line.
struct Place {
  llvm::StringRef kernel;
  unsigned warps;
  llvm::StringRef line;
};

/// Barriers that order nothing which another does not. Their mutants must pass every run.
const std::vector<Place> kSpare = {};

/// Barriers whose loss only a checked run sees. The lanes of a warp meet at each shuffle, so where
/// one lies between the two accesses, no order of a single warp gives a wrong result.
const std::vector<Place> kSeenOnlyByCheck = {
    {"sum_between_a_load_and_a_store", 1, "store(y[r, turned], v ^ sum(v))"}};

struct Variant {
  Case kernel;
  unsigned warps;

  std::vector<std::string> linesIn(const std::vector<Place> &places) const {
    std::vector<std::string> lines;
    for (const Place &place : places)
      if (place.kernel == kernel.name && place.warps == warps)
        lines.push_back(place.line.str());
    return lines;
  }
};

void PrintTo(const Variant &variant, std::ostream *os) {
  *os << variant.kernel.name << "_" << variant.warps;
}

std::vector<Variant> variantsOf(const std::vector<Case> &corpus) {
  std::vector<Variant> variants;
  for (const Case &kernel : corpus)
    for (unsigned warps : kernel.warps)
      variants.push_back({kernel, warps});
  return variants;
}

bool isAlwaysRight(const Executable &code, uint64_t seeds) {
  return llvm::all_of(llvm::seq(seeds), [&](uint64_t seed) { return code.isRight(seed); });
}

class Barriers : public testing::TestWithParam<Variant> {
protected:
  const Variant &variant = GetParam();
  const Subject subject{variant.kernel, variant.warps, /*isChecked=*/true};
};

TEST_P(Barriers, AreEnough) {
  const Executable checked = subject.whole();
  for (const std::optional<uint64_t> &seed : kCheckedOrders)
    EXPECT_EQ(checked.check(seed), "");

  // What is learnt from checked code then holds for the code that ships.
  const Subject plain(variant.kernel, variant.warps, /*isChecked=*/false);
  EXPECT_EQ(plain.barriers(), subject.barriers());
  EXPECT_TRUE(isAlwaysRight(plain.whole(), kSeeds));
  // Else a wrong result would say nothing of a mutant.
  EXPECT_TRUE(isAlwaysRight(checked, kSeeds));
}

TEST_P(Barriers, AreEachNeeded) {
  const std::vector<std::string> barriers = subject.barriers();
  ASSERT_GE(barriers.size(), variant.kernel.fewestBarriers);

  std::vector<std::string> spare, seenOnlyByCheck;
  for (auto [number, line] : llvm::enumerate(barriers)) {
    SCOPED_TRACE("without barrier " + std::to_string(number) + ", of: " + line);
    const Executable mutant = subject.without(number);
    const bool isRight = isAlwaysRight(mutant, kSeedsForAMutant);
    const bool isSpare = isRight && mutant.check(std::nullopt).empty();
    if (isRight)
      (isSpare ? spare : seenOnlyByCheck).push_back(line);
    for (const std::optional<uint64_t> &seed : kCheckedOrders)
      if (isSpare)
        EXPECT_EQ(mutant.check(seed), "");
      else
        EXPECT_THAT(mutant.check(seed), testing::EndsWith("with no barrier between"));
  }
  EXPECT_EQ(spare, variant.linesIn(kSpare));
  EXPECT_EQ(seenOnlyByCheck, variant.linesIn(kSeenOnlyByCheck));

  RecordProperty("mutants", barriers.size());
  RecordProperty("caught_by_check", barriers.size() - spare.size());
  RecordProperty("caught_unchecked", barriers.size() - spare.size() - seenOnlyByCheck.size());
}

INSTANTIATE_TEST_SUITE_P(Tensors, Barriers, testing::ValuesIn(variantsOf(tensorHazards())),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(SharedMemory, Barriers, testing::ValuesIn(variantsOf(sharedHazards())),
                         testing::PrintToStringParamName());

} // namespace
} // namespace kiln::test

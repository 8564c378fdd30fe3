// The part of a checked run that watches tensors.
#pragma once

#include "runtime/device/cpu/ElementIndex.h"
#include "runtime/device/cpu/Reporter.h"

#include "llvm/ADT/DenseMap.h"

#include <cstdlib>
#include <deque>

namespace kiln::runtime::cpu {

/// Notes stand for the source's accesses, and show the user's races. Instructions show the
/// compiler's stray accesses.
///
/// Races between a program's threads take both. A store is judged by its instructions, which write
/// just what was asked. The rest are judged by their notes, since a wide load may read its
/// neighbours and drop them, and an atomic instruction does not show the source's kind.
class TensorChecker {
public:
  TensorChecker(const Reporter &reporter, llvm::ArrayRef<CheckedTensor> views);

  llvm::Error allocate();
  void beginProgram();

  llvm::Error checkInstruction(const Touch &touch, uint64_t address);
  llvm::Error checkNote(const Touch &touch, const uint64_t *addresses);

  /// Warnings for the outputs that were not wholly written.
  std::vector<std::string> findUnwritten() const;

private:
  using Site = support::host::Site;

  /// From `calloc` or `realloc`, which can say that memory has run out.
  struct Free {
    void operator()(void *memory) const { std::free(memory); }
  };
  template <typename T>
  using Allocation = std::unique_ptr<T[], Free>;

  /// What some things that must not race, programs or iterations, have done to an element. Until
  /// there is a race, either one has touched it, or all did the same thing: so the first one's
  /// deeds are all that need keeping.
  struct Claim {
    uint32_t by;
    uint32_t latest;  ///< A site's number, or 0 for none.
    uint32_t earlier; ///< The latest site of another kind.
  };

  /// What the launch has done to an element.
  struct History {
    Claim ofPrograms;
    uint32_t visit; ///< Its place in `visits`, if the `Visit` there points back.
  };

  /// What the running program has done to an element.
  struct Visit {
    const History *history;
    uint64_t store; ///< How many notes the program had passed at its latest store.
    Trail trail;
    uint64_t loop; ///< The spread loop that `ofIterations` is of.
    Claim ofIterations;
  };

  /// How far one thread of the running program has come.
  struct Progress {
    uint64_t notes = 0;
    uint64_t loops = 0;     ///< The spread loops that it has ended.
    uint64_t iteration = 0; ///< Of the one that it is in, counting from 1.
  };

  struct Tensor {
    const CheckedTensor &view;
    ElementIndex index;
    /// The written tensor whose memory this is: itself, an `inplace` twin, or none.
    Tensor *owner = nullptr;
    Allocation<History> histories = nullptr;
    const Site *firstStore = nullptr;
  };

  struct KnownSite {
    const Site *site;
    Tensor *tensor;
  };

  /// Records a site's deed, or gives the number of another's site that it races with.
  uint32_t findRival(Claim &claim, uint32_t by, uint32_t siteNumber) const;
  llvm::Error reportRace(uint32_t siteNumber, int64_t element, uint32_t rival,
                         const llvm::Twine &by) const;
  llvm::Error checkIterations(uint32_t siteNumber, int64_t element, const Progress &progress);
  llvm::Error checkPrograms(uint32_t siteNumber, int64_t element);
  llvm::Error checkThreads(const Touch &touch, const Tensor &tensor, int64_t element);
  llvm::Error checkRepeat(const Site &store, uint64_t note, const Tensor &tensor, int64_t element);

  llvm::Expected<Visit &> visit(const Tensor &tensor, int64_t element);
  uint32_t numberOf(const Site &site);

  const Reporter &reporter;
  std::deque<Tensor> tensors;
  std::vector<KnownSite> sites = {{}};
  llvm::DenseMap<const Site *, uint32_t> siteNumbers;

  // Of the running program.
  Allocation<Visit> visits;
  size_t visitCount = 0;
  size_t visitCapacity = 0;
  std::vector<Progress> progresses; ///< Of each thread of each block.
};

} // namespace kiln::runtime::cpu

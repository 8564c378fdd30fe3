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

  /// What the launch has done to an element. Until there is a race, either one program has touched
  /// it, or all did the same thing: so the first program's deeds are all that need keeping.
  struct History {
    uint32_t program;
    uint32_t latest;  ///< A site's number, or 0 for none.
    uint32_t earlier; ///< The latest site of another kind.
    uint32_t visit;   ///< Its place in `visits`, if the `Visit` there points back.
  };

  /// What the running program has done to an element.
  struct Visit {
    const History *history;
    uint64_t store; ///< How many notes the program had passed at its latest store.
    Trail trail;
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
  std::vector<uint64_t> notesPassed; ///< By each thread of each block.
};

} // namespace kiln::runtime::cpu

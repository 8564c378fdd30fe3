// `--check`: runs a launch's programs in order on one thread, and watches every access.
#pragma once

#include "runtime/device/cpu/ElementIndex.h"
#include "runtime/device/cpu/Worker.h"

#include "llvm/ADT/DenseMap.h"

#include <csetjmp>
#include <deque>

namespace kiln::runtime {

/// Notes, which stand for the source's accesses, show the user's races. The instructions that were
/// emitted for them show the compiler's faults.
class Checker {
public:
  Checker(const Launch &launch, llvm::ArrayRef<CheckedTensor> tensors);

  /// Gives the warnings, or the first failure.
  llvm::Expected<std::vector<std::string>> run();

  // Called by the kernel.
  using Program = support::host::Program;
  using Site = support::host::Site;
  static void onAccess(Program *program, const Site *site, uint64_t address, uint32_t isActive);
  static void onNote(Program *program, const Site *site, const uint64_t *addresses);
  static void onAssert(Program *program, const Site *site, uint64_t value, uint32_t holds);

  // Called by the worker.
  void observePause();
  void passBarrier() { ++phase; }

private:
  /// What has been done to an element. Until there is a race, either one program has touched it,
  /// or all did the same thing: so the first program's deeds are all that need keeping.
  struct History {
    uint32_t program;
    uint32_t latest;  ///< A site's number, or 0 for none.
    uint32_t earlier; ///< The latest site of another kind.
    uint32_t store;   ///< How many notes the program had passed at its latest store.
  };
  struct Free {
    void operator()(History *histories) const { std::free(histories); }
  };

  struct Tensor {
    const CheckedTensor &view;
    ElementIndex index;
    /// The written tensor whose memory this is: itself, an `inplace` twin, or none.
    Tensor *owner = nullptr;
    std::unique_ptr<History[], Free> histories = nullptr;
    const Site *firstStore = nullptr;
  };

  /// What has been done to a byte of shared memory since the last barrier.
  struct SharedByte {
    static constexpr uint16_t kNobody = 0xFFFF, kSeveral = 0xFFFE;
    uint64_t phase = 0;
    uint16_t writer = kNobody;
    uint16_t reader = kNobody;
  };

  struct KnownSite {
    const Site *site;
    Tensor *tensor;
  };

  template <typename Check>
  static void stopUnless(Program *program, Check check);
  bool runPrograms();

  // These record a failure, and return false, if they find one.
  bool checkTensorAccess(const Site &site, uint64_t address);
  bool checkSharedAccess(const Site &site, uint64_t offset);
  bool checkNote(const Site &site, const uint64_t *addresses);
  bool checkElement(uint32_t siteNumber, int64_t element);
  bool fail(const Site &site, const llvm::Twine &what);
  bool failAsBug(const char *position, const llvm::Twine &what);

  uint32_t numberOf(const Site &site);
  std::string describeProgram(int64_t number) const;
  std::vector<std::string> findUnwritten() const;

  const Launch &launch;
  std::deque<Tensor> tensors;
  std::vector<KnownSite> sites = {{}};
  llvm::DenseMap<const Site *, uint32_t> siteNumbers;
  std::vector<SharedByte> sharedBytes;
  std::vector<uint32_t> notesPassed; ///< By each thread of this program.
  uint64_t phase = 0;                ///< Counts programs and barriers.
  uint32_t program = 0;
  support::host::Pause warpPause = {}, programPause = {};

  Worker worker;
  std::jmp_buf stop;
  std::string failure;
  bool isBug = false;
};

} // namespace kiln::runtime

// How an access's elements lie in memory, and which instructions can move them.
#pragma once

#include "lowering/analysis/IndexAnalysis.h"

namespace kiln::lowering {

inline constexpr unsigned kSectorBytes = 32;

/// Whether a view is known to start where the widest access may.
bool startsAligned(ir::ViewOp view, const IndexAnalysis &analysis);

/// The instructions of one thread. Each moves a run: some registers that are adjacent in memory.
struct AccessPlan {
  enum class Method : uint8_t {
    Direct, ///< One aligned instruction moves a run, under one predicate.
    Window, ///< Aligned chunks are moved, and shifted in registers. Ragged ends go by the element.
  };

  Method method = Method::Direct;
  Run run; ///< Its index bits are all in registers.
  unsigned runBytes = 0;
  /// Every run starts at a multiple of this many bytes, which is at most `runBytes`.
  unsigned alignment = 0;
  unsigned chunkBytes = 0; ///< What one instruction moves.
  /// For a misaligned store, the index bits along which runs follow one another in memory: the
  /// lowest lanes', and then any in registers. Its threads write some of their neighbours'
  /// elements.
  Run chain;
};

struct AccessPattern {
  IndexFacts address; ///< In bytes.
  unsigned elementBytes;
  /// The index bits along which the mask does not change.
  IndexBits uniformMask = IndexBits::any();
  bool isLoad = false;
  bool isAtomic = false;

  AccessPattern(ir::AccessOpInterface access, const IndexAnalysis &analysis);
  /// A store with no mask.
  AccessPattern(IndexFacts address, unsigned elementBytes)
      : address(std::move(address)), elementBytes(elementBytes) {}

  /// Every index bit, from the shortest step through memory to the longest.
  BitOrder bitsByStep() const;
  /// The first of these index bits whose step through memory is `bytes`, or none.
  IndexBits bitWithStep(unsigned bytes, IndexBits among = IndexBits::any()) const;
  AccessPlan plan(const Layout &layout) const;
  /// The longest runs that are aligned and have one mask.
  AccessPlan directPlan(const Layout &layout) const;
  /// How many 32-byte sectors one instruction of a warp touches, at a guess.
  unsigned sectorsPerInstruction(const Layout &layout) const;
};

} // namespace kiln::lowering

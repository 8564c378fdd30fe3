#include "lowering/PassTable.h"

#include "lowering/passes/Passes.h"
#include "lowering/passes/ProductPasses.h"
#include "lowering/passes/SchedulePasses.h"
#include "lowering/passes/TeamPasses.h"
#include "lowering/scalar/Passes.h"
#include "lowering/thread/Distribute.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Lets a pass take the options or the report only if it needs them, and return nothing if it
/// cannot fail.
template <auto pass>
LogicalResult run(KernelOp kernel, const Options &options, Report &report) {
  const auto call = [&] {
    if constexpr (std::is_invocable_v<decltype(pass), KernelOp, const Options &, Report &>)
      return pass(kernel, options, report);
    else if constexpr (std::is_invocable_v<decltype(pass), KernelOp, const Options &>)
      return pass(kernel, options);
    else if constexpr (std::is_invocable_v<decltype(pass), KernelOp, Report &>)
      return pass(kernel, report);
    else
      return pass(kernel);
  };
  if constexpr (std::is_void_v<decltype(call())>) {
    call();
    return success();
  } else {
    return call();
  }
}

using enum Form;

constexpr std::array kPasses = {
    Pass{"drop-checks", Tiles, run<dropChecks>},
    Pass{"apply-assumptions", Tiles, run<applyAssumptions>},
    Pass{"eliminate-dead-values", Tiles, run<eliminateDeadValues>},
    // These two follow, since what a spread loop carries is then in memory, and no longer dies.
    Pass{"keep-tiles", Tiles, run<keepTiles>},
    Pass{"expand-spreads", Tiles, run<expandSpreads>},
    // After, so that dead results do not make a branch too long.
    Pass{"speculate-branches", Tiles, run<speculateBranches>},
    Pass{"join-interleaved", Tiles, run<joinInterleaved>}, // Before bounds make their masks differ.
    Pass{"flatten-accesses", Tiles, run<flattenAccesses>}, // Each side gets its own bounds.
    Pass{"join-overlapping", Tiles, run<joinOverlapping>},
    Pass{"mask-accesses", Tiles, run<maskAccesses>},
    // Makes the user's own bounds tests one with those just added.
    Pass{"simplify", Tiles, run<simplify>, Stage::Ir},

    Pass{"prove-masks", Tiles, run<proveMasks>},
    Pass{"simplify", Tiles, run<simplify>}, // Drops the masks just proved, so they split no tails.
    Pass{"plan-products", Tiles, run<planProducts>},
    Pass{"delay-settles", Tiles, run<delaySettles>},
    Pass{"pipeline-products", Tiles, run<pipelineProducts>},
    Pass{"order-programs", Tiles, run<orderPrograms>}, // Rings say how many blocks an SM holds.
    Pass{"start-rings-early", Tiles, run<startRingsEarly>},
    Pass{"store-boxes", Tiles, run<storeBoxes>}, // It takes the shared memory that is left.
    // After the proofs, which know a program's place as a scalar alone.
    Pass{"pack-programs", Tiles, run<packPrograms>},
    Pass{"gather-loads", Tiles, run<gatherLoads>},
    Pass{"stream-last-reads", Tiles, run<streamLastReads>},
    Pass{"gather-stores", Tiles, run<gatherStores>},
    Pass{"split-tails", Tiles, run<splitTails>},
    Pass{"simplify", Tiles, run<simplify>},        // Drops the masks of full tiles.
    Pass{"merge-stores", Tiles, run<mergeStores>}, // Takes only stores with no mask.
    Pass{"choose-warps", Tiles, run<chooseWarps>},
    Pass{"form-teams", Tiles, run<formTeams>},
    Pass{"skip-padding", Tiles, run<skipPadding>}, // Warps say how finely it can skip.
    // These two come after masks are settled, since they hide a loop's counter from the proofs.
    Pass{"unroll-loops", Tiles, run<unrollLoops>},
    Pass{"prefetch-loads", Tiles, run<prefetchLoads>},
    Pass{"defer-scalars", Tiles, run<deferScalars>},
    Pass{"choose-layouts", Tiles, run<chooseLayouts>},
    Pass{"expand-exchanges", Layouts, run<expandExchanges>},
    Pass{"allocate-shared", Layouts, run<allocateShared>},
    // Layouts say which threads share an element, and offsets which buffers share bytes.
    Pass{"place-barriers", Layouts, run<placeBarriers>, Stage::Layout},

    Pass{"distribute", Layouts, run<distribute>},
    Pass{"drop-masked", Thread, run<dropMasked>}, // Before others group the work that it drops.
    Pass{"share-divisions", Thread, run<shareDivisions>},
    Pass{"pair-halves", Thread, run<pairHalves>},
    Pass{"skip-truncations", Thread, run<skipTruncations>}, // While each cast stands alone.
    Pass{"fuse-round-trips", Thread, run<fuseRoundTrips>},
    Pass{"fuse-butterflies", Thread, run<fuseButterflies>},
    Pass{"pack-casts", Thread, run<packCasts>},
};

} // namespace

ArrayRef<Pass> passTable() { return kPasses; }

} // namespace kiln::lowering

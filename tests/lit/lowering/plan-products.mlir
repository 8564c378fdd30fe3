// RUN: kiln-opt %S/Inputs/product.mlir --machine sm_90a --plan-products | FileCheck %s --check-prefix=GROUPS
// RUN: kiln-opt %S/Inputs/product.mlir --machine sm_80 --plan-products | FileCheck %s --check-prefix=WARPS
// RUN: kiln-opt %s --plan-products | FileCheck %s

// GROUPS:      warps = 4
// GROUPS:      scf.for
// GROUPS:        kiln.shared_store %[[A:[0-9]+]],
// GROUPS:        kiln.shared_store %[[B:[0-9]+]],
// GROUPS-NEXT:   %[[STARTED:.+]] = kiln.multiply wgmma in #layout %[[A]], %[[B]],
// GROUPS-NEXT:   kiln.settle %[[STARTED]] {{.+}} reading %[[A]], %[[B]]

// WARPS:     kiln.multiply mma
// WARPS-NOT: kiln.settle

// K is padded to one step, and a first operand that is computed stays in registers.
// CHECK: kiln.multiply mma {{.+}} : !kiln.tile<2x16xf16>, !kiln.shared<16x2xf16,
kiln.kernel @short() {
  %i = kiln.iota : !kiln.tile<2x2xi64>
  %a = kiln.cast %i : !kiln.tile<2x2xi64> to !kiln.tile<2x2xf16>
  %start = kiln.cast %i : !kiln.tile<2x2xi64> to !kiln.tile<2x2xf32>
  %c = kiln.dot %a, %a, %start : !kiln.tile<2x2xf16>, !kiln.tile<2x2xf16>, !kiln.tile<2x2xf32>
  %used = kiln.cast %c : !kiln.tile<2x2xf32> to !kiln.tile<2x2xi1>
  kiln.assert %used : !kiln.tile<2x2xi1>, "used"
}
